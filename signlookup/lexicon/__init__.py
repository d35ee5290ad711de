"""Concordance, counts, discovery and audit."""
