"""Extractors: from a tracked person to a feature for each frame."""
