"""This package publishes the dictionary as a static web site."""
