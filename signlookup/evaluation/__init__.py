"""Metrics, and the evaluation of search against a corpus's annotations."""
