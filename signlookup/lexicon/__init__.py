"""This package studies a corpus's signs: concordances, counts, discovery and audits."""
