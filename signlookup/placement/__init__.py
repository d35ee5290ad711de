"""This package puts a time from a user's file on a track of the index, and finds it again."""
