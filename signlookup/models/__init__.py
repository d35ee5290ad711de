"""This package defines the networks: their layers, their forward pass and how they are run."""
