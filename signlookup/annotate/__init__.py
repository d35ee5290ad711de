"""Pre-annotation: where the signs are, what the articulators do, and which signs they may be."""
