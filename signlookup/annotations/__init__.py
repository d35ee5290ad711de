"""What people have said about the footage, and keeping it on the signing that it was about."""
