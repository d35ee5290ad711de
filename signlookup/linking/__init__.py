"""Spotting the whole dictionary in the whole corpus."""

from signlookup.linking.contest import links
from signlookup.linking.run import Linked, link

__all__ = ["Linked", "link", "links"]
