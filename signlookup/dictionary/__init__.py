"""This package keeps a dictionary of signs in the index, and makes queries of its entries."""
