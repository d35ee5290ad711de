"""This package indexes files: it finds what is new, and tracks, encodes and stores it."""
