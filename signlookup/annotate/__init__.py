"""This package drafts annotations: where signs are, what the articulators do, and glosses."""
