"""What a corpus's glosses, verdicts and text teach a search, with no training step."""

from signlookup.knowledge.known import Knowledge

__all__ = ["Knowledge"]
