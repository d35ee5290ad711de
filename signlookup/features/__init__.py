"""This package holds the extractors, which turn a tracked person into a feature for each frame."""
