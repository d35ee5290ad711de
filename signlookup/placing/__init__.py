"""Putting a time in a file on a track of the index, and finding it there again."""
