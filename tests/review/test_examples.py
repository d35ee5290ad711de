"""Examples that the page saves, and entries that it renames and removes."""

import random
from contextlib import suppress

from playwright.sync_api import expect

from signlookup.annotations.verdicts import Verdicts
from signlookup.core.errors import SignlookupError
from signlookup.core.occurrences import Occurrence
from signlookup.dictionary.entries import Dictionary
from signlookup.dictionary.saved_examples import accept_as_gloss, judge, save_span, undo
from signlookup.formats.annotations import read_annotations
from tests.review.driving import (
    ENTRIES,
    choose_hit_at,
    expect_toast,
    press,
    retype,
    search_span,
    stored,
)


def saved(corpus):
    """The gloss and the start of each example that the test has added."""
    return sorted((e.gloss, e.span[0]) for e in corpus.store.examples.all() if e.in_corpus)


def signs_in(corpus, poses):
    track = corpus.store.tracks()[0]
    listed = (a for a in read_annotations(poses.annotations) if "story-a" in a.video)
    return [Occurrence(track, sign.start, sign.end) for sign in listed]


def test_an_example_goes_with_the_step_that_saved_it(page, corpus, footage):
    sign = read_annotations(footage.annotations)[1]

    def after(*keys):
        press(page, *keys)
        stored(page, corpus)
        return [gloss for gloss, _ in saved(corpus)]

    search_span(page, "story-a.mp4", sign.start, sign.end)
    for key, name in (("j", "The query"), ("k", "Hit 1")):
        press(page, key)
        page.keyboard.type("LAKE\n")
        expect_toast(page, f"{name} is now an example of LAKE")
        assert (after(), after("z")) == (["LAKE"], [])
        retype(page, "#label", "")
        press(page, "Backspace", "Enter")
    press(page, "j")
    page.keyboard.type("LAKE")
    assert after("Escape") == []

    retype(page, "#label", "LAEK\n")
    assert (after("a"), after("z"), after("a", "z")) == (["LAEK"], [], [])
    retype(page, "#label", "LAKE\n")
    own_place = "story-a.mp4", (sign.start + sign.end) / 2
    choose_hit_at(page, *own_place)
    assert after("a") == ["LAKE"]
    expect_toast(page, "The query is now an example of LAKE")
    query = saved(corpus)

    choose_hit_at(page, *own_place)
    assert after("r") == []
    expect_toast(page, "no longer an example of LAKE")
    choose_hit_at(page, *own_place)
    assert after("k") == []
    expect_toast(page, "you have rejected this sign as LAKE")
    assert after("z") == ["LAKE"] and saved(corpus) == query

    # With another accepted sign, the entry outlasts the rejection of its example.
    page.locator(".card", has_text="Ben").first.click()
    press(page, "a")
    choose_hit_at(page, *own_place)
    assert after("r") == ["LAKE"]
    assert Dictionary(corpus).entry("LAKE").examples[0].path.name == "story-b.mp4"


def test_entries_are_renamed_merged_and_removed(own_page, pose_corpus, poses):
    page, corpus, names = own_page, pose_corpus, own_page.locator("#entries .plain")
    for gloss, sign in zip(("LAEK", "POND"), signs_in(corpus, poses), strict=False):
        accept_as_gloss(corpus.store, gloss, [sign], "AB")
    # With no nudge, since the page looks by itself.
    expect(names).to_have_text(["LAEK", "POND"])

    page.get_by_label("Rename or remove LAEK").click()
    expect(page.locator("#entry-uses")).to_contain_text("1 example")
    page.keyboard.type(f"{ENTRIES[0]}\n")
    expect(names).to_have_text([ENTRIES[0], "POND"])
    page.locator("#entries .edit").first.click()
    retype(page, "#entry-name", "pond\n")
    expect(page.locator("#entry-question")).to_contain_text("POND is in use already")
    assert len(corpus.dictionary) == 2
    page.click("#entry-question button")
    expect(names).to_have_text(["POND"])

    page.click("#entries .edit")
    page.dblclick("#entry-remove")
    expect(page.locator("#entry-question")).to_contain_text("Remove 2 examples")
    page.click("#entry-question button")
    expect(page.locator("#worklist-summary")).to_contain_text("is empty")
    assert [verdict.gloss for verdict in stored(page, corpus)] == ["POND", "POND"]


def test_nobody_takes_away_the_work_of_another(pose_corpus, poses):
    store, (first, second, *_) = pose_corpus.store, signs_in(pose_corpus, poses)
    naming = accept_as_gloss(store, "LAKE", [first], "AB")
    judge(store, [first], "LAKE", False, "CD")
    assert saved(pose_corpus) == [("LAKE", first.start)]
    judge(store, [second], "LAKE", True, "CD")
    Dictionary(pose_corpus).rename("LAKE", "POND")
    undo(store, naming)
    assert saved(pose_corpus) == [("POND", second.start)]


def test_undoing_any_edits_in_reverse_passes_through_each_earlier_state(pose_corpus, poses):
    store, signs, rng = pose_corpus.store, signs_in(pose_corpus, poses)[:3], random.Random(0)

    def state():
        return saved(pose_corpus), [verdict.uid for verdict in Verdicts(store).all()]

    history = []
    for _ in range(40):
        before, (gloss, who) = state(), (rng.choice("XY"), rng.choice(["AB", "AB", "CD"]))
        kind, some = rng.randrange(3), rng.sample(signs, 2)
        if kind == 0:
            history.append((before, accept_as_gloss(store, gloss, some, who)))
        elif kind == 1:
            history.append((before, judge(store, some[:1], gloss, rng.random() < 0.5, who)))
        else:
            with suppress(SignlookupError):
                history.append((before, save_span(store, gloss, some[0], who)))
    assert any(edit.verdicts and edit.removed for _, edit in history)
    for before, edit in reversed(history):
        undo(store, edit)
        assert state() == before
