"""The groups of `discover`."""

import shutil

import pytest
from playwright.sync_api import expect

from signlookup.annotations.verdicts import Verdicts
from signlookup.core.occurrences import Occurrence
from signlookup.dictionary.entries import Dictionary
from signlookup.lexicon.discovery import find_groups
from signlookup.lexicon.variants import find_variants
from tests.review.driving import (
    ENTRIES,
    MARKUP,
    counts,
    expect_toast,
    press,
    retype,
    search,
    stored,
)


@pytest.fixture
def found(corpus):
    yield find_groups(corpus, 3)
    (corpus.store.path / "groups.json").unlink()
    shutil.rmtree(corpus.store.path / "pruning", ignore_errors=True)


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
    stored(page, corpus)
    page.reload()
    for number in (0, 1):
        page.locator(chips).nth(number).click()
    expect(cards.first).to_contain_text("Left out")
    expect(page.locator("#group-save")).to_have_text(f"Name {len(members) - 1} signs")
    page.keyboard.type(name)
    press(page, "Enter", "Enter")
    expect(page.locator(chips).nth(1)).to_contain_text(f"✓ {name}")
    said = [(v.track.id, v.span, v.gloss, v.accepted, v.annotator) for v in stored(page, corpus)]
    assert said == [(m.track.id, m.span, name, True, "AB") for m in members[1:]]
    expect(cards.last).to_contain_text(f"✓ {name}")
    expect(cards.first).to_contain_text("Left out")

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


def test_a_name_is_corrected_disputed_and_undone(found, page, corpus):
    members, cards = found[0].members, page.locator("#members .card")

    def entries():
        return set(Dictionary(corpus).glosses()) - set(ENTRIES)

    def said(annotator):
        return [(v.gloss, v.accepted) for v in stored(page, corpus) if v.annotator == annotator]

    Verdicts(corpus.store).record(members[0], "GRAIN", False, "EF")
    press(page, "d")
    retype(page, "#group-name", "GRIAN\n")
    expect(page.locator("#group-save:enabled")).to_have_text(f"Rename {len(members)} signs")
    retype(page, "#group-name", "GRAIN\n")
    expect_toast(page, f"{len(members) - 1} signs accepted as GRAIN")
    expect_toast(page, "Another annotator disputes 1 more")
    expect(cards.first).to_contain_text("Disputed: GRAIN")
    assert (entries(), said("AB")) == ({"GRAIN"}, [("GRAIN", True)] * len(members))
    assert Dictionary(corpus).entry("GRAIN").examples[0].span == members[1].span

    retype(page, "#annotator", "CD\n")
    expect(page.locator("#group-save:enabled")).to_have_text(f"Name {len(members)} signs")
    cards.last.dblclick()
    expect(cards.last).to_contain_text("You dispute GRAIN")
    assert said("CD") == [("GRAIN", False)]

    retype(page, "#annotator", "AB\n")
    expect(cards.last).to_contain_text("Disputed: GRAIN")
    press(page, "z")
    expect(cards.last).to_contain_text("✓ GRIAN")
    assert entries() == {"GRIAN"}
    page.click("#group-form [data-do=undo]")
    expect(cards.locator(".badge:not(:empty)")).to_have_count(0)
    assert (entries(), said("AB")) == (set(), [])


def test_a_variant_is_named_though_some_of_its_tokens_are_imported(imported, found, page, corpus):
    (talk,) = corpus.store.tracks("talk.pose")
    last = [sign for sign in imported if sign.gloss == "MOON"][-1]
    Verdicts(corpus.store).record(Occurrence(talk, last.start, last.end), "MOON", True, "AB")
    (group,) = find_variants(corpus, "MOON")
    size, cards = len(group.members), page.locator("#members .card")
    press(page, "d")
    expect(page.locator("#group-summary")).to_contain_text(f"MOON: {size} tokens by 1 signer.")
    expect(page.locator("#group-save:enabled")).to_have_text(f"Name {size} signs")
    retype(page, "#group-name", "MOON-B\n")
    expect_toast(page, f"{size - 1} will count as MOON until you correct your files")
    expect(cards.get_by_text("MOON-B, not yet in its file")).to_have_count(size - 1)
    expect(cards.get_by_text("✓ MOON-B")).to_have_count(1)
    assert corpus.count("MOON*").tokens.tolist() == [size - 1, 1]
    assert "MOON-B" in Dictionary(corpus).glosses()
    page.click("#group-form [data-do=undo]")
    expect(cards.locator(".badge:not(:empty)")).to_have_count(0)
    assert corpus.count("MOON*").tokens.tolist() == [size]
    assert "MOON-B" not in Dictionary(corpus).glosses()
