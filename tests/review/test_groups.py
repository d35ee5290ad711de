"""The groups of `discover`."""

import shutil

import pytest
from playwright.sync_api import expect
from sqlalchemy import Engine, event

from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.verdicts import Verdict, Verdicts
from signlookup.core.occurrences import Occurrence
from signlookup.dictionary.entries import Dictionary
from signlookup.lexicon.discovery import find_groups
from signlookup.lexicon.variants import find_variants
from signlookup.review.group_routes import _claims_around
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


def test_a_variant_keeps_its_hand_and_a_click_restores_its_gloss(imported, found, page, corpus):
    (talk,) = corpus.store.tracks("talk.pose")
    first, second = [(sign.start, sign.end) for sign in imported if sign.gloss == "MOON"][-2:]
    corpus.store.annotations.replace([layer.id for layer in corpus.store.annotations.sets()], [])
    said = {"accepted": True, "annotator": "AB", "made": ""}
    Verdicts(corpus.store).record_all([
        Verdict(talk, *first, "PT", proposed=first, kind="gloss", hand="left", **said),
        Verdict(talk, *first, "MOON", proposed=first, kind="gloss", hand="right", **said),
        Verdict(talk, *second, "MOON", proposed=(second[0] + 0.1, second[1]), score=0.7, **said),
    ])  # fmt: skip

    def tokens():
        return {
            (t.gloss, t.span, t.hand, v.kind, v.score, v.proposed)
            for t in TokenTable(corpus.store).all().tokens
            for v in t.verdicts
        }

    def named(gloss):
        return {(gloss if name == "MOON" else name, *rest) for name, *rest in before}

    before, cards = tokens(), page.locator("#members .card")
    find_variants(corpus, "MOON")
    press(page, "d")
    for name in ("MOON-B", "MOON-C"):
        expect(page.locator("#group-save:enabled")).to_contain_text("ame 2 signs")
        retype(page, "#group-name", f"{name}\n")
        expect(cards.get_by_text(f"✓ {name}")).to_have_count(2)
        assert tokens() == named(name)
    for number in (0, 1):
        expect(page.locator("#group-save")).to_be_enabled()
        cards.nth(number).click()
        expect(cards.nth(number)).to_contain_text("Left out")
    assert tokens() == before


def test_a_rejected_variant_is_not_reported_as_named(imported, found, page, corpus):
    (group,) = find_variants(corpus, "MOON")
    Verdicts(corpus.store).record(group.members[0], "MOON-B", False, "AB")
    press(page, "d")
    expect(page.locator("#group-save")).to_be_enabled()
    retype(page, "#group-name", "MOON-B\n")
    expect_toast(page, "You had rejected 1 as MOON-B")
    assert page.locator("#toast").inner_text().startswith(f"{len(group.members) - 1} sign")


def test_the_members_of_a_recording_are_read_together(imported, found, corpus):
    (talk,) = corpus.store.tracks("talk.pose")
    signs, queries = [Occurrence(talk, sign.start, sign.end) for sign in imported], []

    def note(*arguments):
        queries[-1] += 1

    event.listen(Engine, "before_cursor_execute", note)
    try:
        for some in (signs[:1], signs[:1], signs):
            queries.append(0)
            tokens, _ = _claims_around(corpus.store, some)
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    assert queries[2] == queries[1] > 0
    assert sum(bool(tokens.same(sign)) for sign in signs) == len(signs) // 2
