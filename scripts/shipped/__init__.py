"""This package holds what only the shipped weights and benchmarks need. It is not in the wheel."""
