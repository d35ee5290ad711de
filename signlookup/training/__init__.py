"""Fitting extractors and the Sign-Lookup Transformer."""
