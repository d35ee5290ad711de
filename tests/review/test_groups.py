"""The groups of `discover`."""

import pytest
from playwright.sync_api import expect

from signlookup.annotations.verdicts import Verdicts
from signlookup.lexicon.discovery import find_groups
from tests.review.driving import MARKUP, counts, press, search, stored


@pytest.fixture
def found(corpus):
    yield find_groups(corpus, 3)
    (corpus.store.path / "groups.json").unlink()


def test_without_groups_the_page_says_how_to_get_them(page):
    press(page, "d")
    expect(page.locator("#group-summary code")).to_have_text("signlookup discover")


def test_a_group_is_pruned_and_named_at_once(found, page, corpus):
    members, cards, chips = found[1].members, page.locator("#members .card"), "#group-list button"
    name = f"NEW {MARKUP.upper()}"
    press(page, "d")
    page.locator(chips).nth(1).click()
    page.reload()
    expect(cards).to_have_count(len(members))
    page.wait_for_selector("#members video[src]")
    cards.first.click()
    for number in (0, 1):
        page.locator(chips).nth(number).click()
    expect(cards.first).to_contain_text("Left out")
    expect(page.locator("#group-save")).to_have_text(f"Name {len(members) - 1} signs")
    page.keyboard.type(name)
    press(page, "Enter", "Enter")
    expect(page.locator(chips).nth(1)).to_contain_text(f"✓ {name}")
    said = [(v.track.id, v.span, v.gloss, v.accepted, v.annotator) for v in stored(page, corpus)]
    assert said == [(m.track.id, m.span, name, True, "AB") for m in members[1:]]
    expect(cards.last).to_be_disabled()
    expect(cards.first).to_be_enabled()

    press(page, "Escape", "l")
    expect(counts(page, "NEW").first).to_have_text(str(len(members) - 1))
    search(page, name)


def test_naming_a_group_leaves_ones_rejections(found, page, corpus):
    members = found[0].members
    Verdicts(corpus.store).record(members[0], "GRAIN", False, "AB")
    press(page, "d")
    page.locator("#members .card").last.click()
    page.keyboard.type("GRAIN")
    press(page, "Enter")
    expect(page.locator("#toast")).to_contain_text("You had rejected 1 as GRAIN")
    said = [(verdict.span, verdict.accepted) for verdict in stored(page, corpus)]
    assert said == [(member.span, member is not members[0]) for member in members[:-1]]
