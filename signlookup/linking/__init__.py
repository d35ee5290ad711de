"""Spotting the whole dictionary in the whole corpus."""

from signlookup.linking.nms import links
from signlookup.linking.run import LinkReport, link

__all__ = ["LinkReport", "link", "links"]
