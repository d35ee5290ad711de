"""This package spots the whole dictionary in the whole corpus, and keeps the links."""
