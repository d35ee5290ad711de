"""This package keeps verdicts, examples and annotations on their signing when videos change."""
