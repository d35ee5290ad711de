"""These routes serve the glossing view."""

from fastapi import APIRouter

from signlookup.spotting.open_index import OpenIndex


def gloss_routes(index: OpenIndex) -> APIRouter:
    """Make the routes of the glossing view."""
    return APIRouter()
