"""Checking hits: verdicts, what follows from them, and the page on which they are given."""
