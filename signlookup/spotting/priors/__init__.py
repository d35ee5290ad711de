"""This package learns from a corpus's glosses, verdicts and text, with no training step."""
