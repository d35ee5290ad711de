"""No verdict is stored that the user did not give, and none that was given is lost."""

import pytest
from playwright.sync_api import expect

from signlookup.formats.annotations import read_annotations
from tests.review.driving import (
    expect_hit,
    expect_toast,
    held,
    places,
    press,
    retype,
    search,
    serving,
    stored,
    wait_until_it_plays,
)


def test_search_play_judge_and_export_by_keyboard(page, corpus, tmp_path):
    best = corpus.search("HOUSE")[0]
    search(page, "house")
    wait_until_it_plays(page, "#query-video")
    wait_until_it_plays(page, "#hit-video")
    press(page, "s", "c")
    expect(page.locator("#hit-video")).to_have_js_property("playbackRate", 0.35)
    press(page, "c", "Space", "p", "p", "a", "r", "r", "z")
    expect(page.locator("#toast")).to_contain_text("Undone")
    expect(page.locator("#tally")).to_have_text("1 accepted, 1 rejected")
    expect_hit(page, 3)

    assert [verdict.accepted for verdict in stored(page, corpus)] == [True, False]
    press(page, "e")
    expect(page.locator("#export-count")).to_contain_text("1 accepted and 1 rejected")
    with page.expect_download() as download:
        press(page, "Tab", "Enter")
    download.value.save_as(tmp_path / "verdicts.csv")
    (sign,) = read_annotations(tmp_path / "verdicts.csv")
    assert (sign.gloss, sign.start, sign.end) == ("HOUSE", best.start, round(best.end + 0.08, 3))


def test_a_second_annotator_stays_herself(visit, corpus):
    first, second = visit(), visit()
    search(first, "house")
    press(first, "a")
    search(second, "house")
    retype(second, "#annotator", "CD")
    press(second, "Enter", "Home")
    second.locator(".card").first.click()
    press(second, "r")
    stored(second, corpus)
    second.reload()
    expect(second.locator(".card").first).to_be_visible()
    expect(second.locator("#annotator")).to_have_value("CD")
    said = {(verdict.annotator, verdict.accepted) for verdict in stored(first, corpus)}
    assert said == {("AB", True), ("CD", False)}


def test_a_typed_annotator_is_forgotten_once_serve_names_another(page):
    retype(page, "#annotator", "CD")
    press(page, "Enter")
    other = {"given": "EF", "login": "me"}
    page.route("**/api/annotator", lambda route: route.fulfill(json=other), times=1)
    for name in ("EF", "AB"):
        page.reload()
        expect(page.locator("#annotator")).to_have_value(name)


def test_a_typed_annotator_goes_along_to_another_port(visit, corpus):
    first, name = visit(), "Zoë; a=b"
    retype(first, "#annotator", name)
    press(first, "Enter")
    with serving(corpus) as elsewhere:
        page = visit(elsewhere, first.context)
        search(page, "house")
        press(page, "a")
        assert [verdict.annotator for verdict in stored(page, corpus)] == [name]
        page.close()


@pytest.mark.parametrize("box", ["#annotator", "#label", "#gloss"])
def test_typing_goes_on_when_a_search_finishes(page, corpus, box):
    search(page, "house")
    with held(page, "search") as wait:
        press(page, "/", *"bird", "Enter")
        wait()
        retype(page, box, "B")
    expect(page.locator("#query-name")).to_have_text("BIRD")
    page.keyboard.type("arbara")
    expect(page.locator(box)).to_have_value("Barbara")
    assert not stored(page, corpus)


def test_another_gloss_keeps_the_chosen_hit(page, corpus):
    search(page, "house")
    page.locator(".card").nth(4).click()
    hits = corpus.search("HOUSE")
    with held(page, "verdicts/of"):
        retype(page, "#label", "HOME")
        press(page, "Enter", "a")
        retype(page, "#label", "HUT")
        page.click(".accept")
    said = [(verdict.gloss, verdict.start) for verdict in stored(page, corpus)]
    assert said == [("HOME", hits[4].start), ("HUT", hits[5].start)]
    expect(page.locator(".card .badge:not(:empty)")).to_have_count(1)
    retype(page, "#label", "home")
    press(page, "Enter")
    expect(page.locator(".card .badge").nth(4)).to_have_text("✓ Accepted")


def test_a_double_click_is_one_verdict(page, corpus):
    search(page, "house")
    page.dblclick(".accept")
    assert len(stored(page, corpus)) == 1
    expect_hit(page, 2)


def test_a_hit_stretched_over_its_neighbour_leaves_it_alone(page, corpus):
    hits = corpus.search("HOUSE", top=24)
    first, second = min(
        ((a, b) for a in hits for b in hits if a.video == b.video and a.end <= b.start),
        key=lambda pair: pair[1].end - pair[0].end,
    )
    search(page, "house")
    for hit in (second, first):
        page.locator(".card").nth(hit.rank - 1).click()
        press(page, "a")
    page.locator(".card").nth(first.rank - 1).click()
    frames = round((second.end - first.end) * 25)
    press(page, *"p" * frames, *"o" * frames)
    assert sorted(v.span for v in stored(page, corpus)) == [
        (h.start, h.end) for h in (first, second)
    ]


def test_a_sign_that_is_widened_over_another_hit_answers_that_too(page, corpus):
    hits = corpus.search("HOUSE", top=24)
    first, second = min(
        ((a, b) for a in hits for b in hits if a.video == b.video and a.end <= b.start),
        key=lambda pair: pair[1].end - pair[0].end,
    )
    search(page, "house")
    cards = page.locator(".card")
    cards.nth(first.rank - 1).click()
    press(page, *"p" * round((second.end - first.end) * 25), "a")
    expect(cards.nth(second.rank - 1).locator(".badge")).to_contain_text(
        "accepted", ignore_case=True
    )
    assert [verdict.span for verdict in stored(page, corpus)] == [(first.start, second.end)]


def test_more_hits_join_a_refined_list_and_keep_corrections(page, corpus):
    search(page, "house")
    press(page, "Space", "a", "m")
    expect(page.locator(".card .badge:not(:empty)")).to_have_count(0)
    expect(page.locator("#refine")).to_have_attribute("aria-pressed", "true")
    press(page, "a", "r", "ArrowRight", "p", "p")
    stored(page, corpus)
    before = places(page)
    chosen, end = (page.inner_text(part) for part in ("#hit-rank", "#hit-end"))
    press(page, "n")
    expect(page.locator(".card").nth(len(before))).to_be_attached()
    after = places(page)
    assert after[: len(before)] == before and len(set(after)) == len(after)
    assert (page.inner_text("#hit-rank"), page.inner_text("#hit-end")) == (chosen, end)


def test_a_failed_save_returns_to_its_hit(page, corpus):
    search(page, "house")
    press(page, "a")
    stored(page, corpus)
    refused = []
    page.route("**/api/verdicts", lambda route: refused.append(route))
    press(page, "a", "ArrowLeft", "p", "ArrowRight", "r")
    expect_hit(page, 4)
    for _ in range(3):
        while not refused:
            page.evaluate("new Promise(requestAnimationFrame)")
        refused.pop().abort()
    assert len(stored(page, corpus)) == 1
    expect_hit(page, 2)
    expect(page.locator(".card .badge:not(:empty)")).to_have_count(1)
    expect(page.locator("#toast")).to_contain_text("Not stored")
    expect(page.locator("#toast code")).to_have_text("signlookup serve")


def test_undo_first_shows_a_verdict_that_is_off_screen(page, corpus):
    search(page, "house")
    press(page, "ArrowRight", "a")
    search(page, "bird")
    press(page, "z")
    expect(page.locator("#toast")).to_contain_text("Z again")
    expect(page.locator("#query-name")).to_have_text("HOUSE")
    expect_hit(page, 2)
    assert len(stored(page, corpus)) == 1
    press(page, "z")
    assert not stored(page, corpus)


def test_the_end_of_a_list_leads_back_to_unchecked_hits(page):
    search(page, "house")
    page.locator(".card").last.click()
    press(page, "r")
    expect_hit(page, 1)
    expect(page.locator("#toast")).to_be_empty()


def test_one_gesture_is_one_change_and_looks_stored_only_when_it_is(page, corpus):
    search(page, "house")
    badge = page.locator(".card .badge").first
    page.focus(".reject")
    with held(page, "verdicts"):
        for _ in range(5):
            page.keyboard.down("Enter")
        page.keyboard.up("Enter")
        expect(badge).to_have_text("Saving…")
        expect_hit(page, 2)
    expect(badge).to_have_text("✕ Rejected")
    assert len(stored(page, corpus)) == 1

    press(page, "a", "a")
    page.dblclick("#filing [data-do=undo]")
    assert [verdict.accepted for verdict in stored(page, corpus)] == [False, True]


@pytest.mark.parametrize("waiting_for", ["worklist", "search"])
def test_a_key_just_after_g_leaves_the_last_verdict(page, corpus, waiting_for):
    page.click("#entries >> text=BIRD")
    expect(page.locator(".card:focus")).to_be_visible()
    press(page, "Space", *"a" * page.locator(".card").count())
    before = stored(page, corpus)
    with held(page, waiting_for) as asked:
        press(page, "g")
        asked()
        press(page, "r", "p")
        expect_toast(page, "did nothing")
    expect(page.locator("#query-name")).to_have_text("HOUSE")
    assert stored(page, corpus) == before
