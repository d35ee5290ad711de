"""This package serves the web page on which people search, watch hits and give verdicts."""
