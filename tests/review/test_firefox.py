"""One whole pass in a second engine."""

import shutil

import pytest

from signlookup.annotations.verdicts import Verdicts
from signlookup.dictionary.entries import Dictionary
from tests.review.firefox import ENTER, RIGHT, firefox, until

pytestmark = pytest.mark.browser

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")


@pytest.mark.skipif(not FIREFOX, reason="needs Firefox on PATH")
def test_from_the_worklist_to_a_new_entry(url, corpus, tmp_path):
    with firefox(FIREFOX, tmp_path) as page:
        page.send("Navigate", url=url)
        page.expect("#worklist-summary", "to check")
        page.click("#entries tr:nth-child(2) button")
        page.expect("#query-name", "BIRD")
        until(lambda: (page.read("#hit-video", "currentTime") or 0) > 0.8, "the hit plays")
        page.click(".accept", times=2)
        page.type(" ppar")
        page.expect("#tally", "2 accepted, 1 rejected")
        page.type("z")
        page.expect("#tally", "2 accepted, 0 rejected")

        page.type("3")
        page.expect("#span[open]")
        page.point("#span-seek", -100, "Down", -50, 0)
        page.expect("#span .screen[aria-busy=false]")
        page.point("#span-seek", "Up")
        page.click("#span-start")
        page.expect("#span-start span", ":")
        page.type(RIGHT * 20 + "o")
        page.expect("#span-search:enabled")
        page.type(ENTER)
        page.expect("#query-name", " at ")
        page.type(f"arara{ENTER}a")
        page.expect("#toast", "an example of rara")

        page.send("Refresh")
        page.expect(".card .badge", "Accepted")
        page.send("Back")
        page.expect("#query-name", "BIRD")
        page.type("v")
        page.expect("#own tbody th", "rara")
    said = [(verdict.gloss, verdict.accepted) for verdict in Verdicts(corpus.store).all()]
    assert said == [("BIRD", True), ("BIRD", True), ("rara", True)]
    assert "rara" in Dictionary(corpus).glosses()
