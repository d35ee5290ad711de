"""This package trains the extractors and the Sign-Lookup Transformer."""
