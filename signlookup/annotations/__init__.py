"""This package holds imported annotations and verdicts, and turns both into tokens."""
