"""This package is the public API: `Corpus` has one method for each command."""
