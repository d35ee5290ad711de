"""This package evaluates search against the glosses of a corpus, and holds the metrics."""
