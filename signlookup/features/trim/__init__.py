"""This package finds the sign within a clip or a span, without the rests around it."""
