"""What only the shipped weights and the benchmarks need. It is not in the wheel."""
