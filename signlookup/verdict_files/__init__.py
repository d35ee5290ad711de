"""This package exports verdicts as tables and ELAN files, and imports them again."""
