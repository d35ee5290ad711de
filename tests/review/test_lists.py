"""The worklist, one's own verdicts, filters and addresses."""

import re
from collections import Counter

from playwright.sync_api import expect

from signlookup.linking.nms import winning_links
from tests.review.driving import (
    ENTRIES,
    LONG_NAME,
    MARKUP,
    counts,
    expect_hit,
    expect_toast,
    held,
    mark_span,
    places,
    press,
    retype,
    search,
    search_span,
    stored,
)


def test_the_worklist_counts_sorts_and_leads_from_gloss_to_gloss(page, corpus):
    proposed = Counter(hit.query for hit in winning_links(corpus))
    names, birds = page.locator("#entries .plain"), proposed["BIRD"]
    expect(names).to_have_text(ENTRIES)
    expect(counts(page, "BIRD")).to_have_text(["0", str(birds), "0", str(birds)])
    page.click("[data-sort=remaining]")
    expect(names).to_have_text(sorted(ENTRIES, key=lambda gloss: -proposed[gloss]))
    page.click("[data-sort=gloss]")
    retype(page, "#worklist-find", "bír")
    expect(names).to_have_text(["BIRD"])
    press(page, "Control+a", "Backspace")

    page.click("#entries >> text=BIRD")
    expect(page.locator(".card")).to_have_count(birds)
    press(page, "Space", "r", *"a" * (birds - 2))
    expect(page.locator("#finished")).to_be_hidden()
    press(page, "a")
    expect(page.locator("#finished")).to_contain_text("BIRD is finished")
    press(page, "g")
    expect(page.locator("#query-name")).to_have_text("HOUSE")
    press(page, "l")
    expect(counts(page, "BIRD")).to_have_text(
        [str(birds - 1), str(birds), str(birds), "✓ Finished"]
    )
    page.select_option("#worklist-status", "remaining")
    expect(names).to_have_text([MARKUP, "HOUSE"])


def test_the_next_gloss_gives_way_to_a_search(page):
    opened = []
    page.on("request", lambda sent: sent.url.endswith("/glosses") and opened.append(sent.post_data))
    with page.expect_response("**/api/worklist") as counted, held(page, "worklist") as asked:
        press(page, "g")
        asked()
        search(page, "house")
    counted.value.finished()
    search(page, "bird")
    assert opened == ['{"gloss":"house"}', '{"gloss":"bird"}']


def test_a_gloss_is_not_finished_by_verdicts_under_another(page, corpus):
    page.click("#entries >> text=BIRD")
    expect(page.locator(".card:focus")).to_be_visible()
    retype(page, "#label", "CROW")
    press(page, "Enter", "r")
    retype(page, "#label", "CA")
    press(page, "Escape", *"r" * (page.locator(".card").count() - 1))
    assert {verdict.gloss for verdict in stored(page, corpus)} == {"CROW"}
    expect(page.locator(".card .badge").last).to_have_text("✕ Rejected")
    expect(page.locator("#finished")).to_be_hidden()


def test_any_of_ones_verdicts_is_found_and_changed(page, corpus):
    best = corpus.search("HOUSE")[0]
    search(page, "house")
    retype(page, "#label", "NO ENTRY")
    press(page, "Enter", "Space", "r", "r")
    search(page, "bird")
    press(page, "a", "v")
    rows = page.locator("#own tbody tr")
    expect(rows.locator("th")).to_have_text(["BIRD", "NO ENTRY", "NO ENTRY"])
    retype(page, "#own-find", "entry")
    expect(rows).to_have_count(2)
    rows.last.click()
    expect(page.locator(".card")).to_have_count(2)
    expect_hit(page, 2)
    press(page, "a")
    said = [(verdict.gloss, verdict.accepted) for verdict in stored(page, corpus)]
    assert said == [("NO ENTRY", False), ("BIRD", True), ("NO ENTRY", True)]
    assert stored(page, corpus)[-1].start == best.start


def test_filters_are_in_sight_for_as_long_as_they_hold(page):
    search(page, "house")
    signer, shown = page.get_by_label("signer", exact=True), page.locator(".card .signer")
    signer.focus()
    for name in ("Ana", "Ben"):
        press(page, "ArrowDown")
        expect(shown.first).to_have_text(name)
        expect(signer).to_be_focused()
    press(page, "Escape")
    search(page, "bird")
    assert set(shown.all_inner_texts()) == {"Ben"}
    expect(signer).to_have_class("active")

    page.focus("#add-filter")
    press(page, *"reg", "Enter", "Enter")
    page.get_by_label("region").select_option("north")
    expect(page.locator("#weak")).to_have_text("There are no hits within these filters.")
    page.get_by_label("region").select_option(MARKUP)
    expect(shown.first).to_have_text("Ben")
    page.click("#home")
    page.reload()
    expect(page.locator("#filters .active")).to_have_count(2)
    expect(counts(page, "BIRD").last).to_have_text("1")
    page.click("#clear-filters")
    expect(page.locator("#filters .active")).to_have_count(0)


def test_reload_and_back_keep_the_search(page):
    search(page, "house")
    press(page, "Space", "ArrowRight", "ArrowRight", "p")
    end = page.inner_text("#hit-end")
    press(page, "3")
    page.select_option("#span-video", label="story-a.mp4")
    mark_span(page, 2.0, 2.8)
    press(page, "Enter")
    expect(page.locator("#query-name")).to_have_text("story-a.mp4 at 00:02.00")
    page.go_back()
    expect(page.locator("#query-name")).to_have_text("HOUSE")
    expect_hit(page, 3)
    expect(page.locator("#hit-end")).to_have_text(end)

    page.go_forward()
    expect(page.locator("#query-name")).to_contain_text("story-a.mp4")
    retype(page, "#label", "A & B #1")
    press(page, "Enter", "ArrowRight")
    listed = places(page)
    page.reload()
    expect_hit(page, 2)
    expect(page.locator("#label")).to_have_value("A & B #1")
    assert places(page) == listed
    press(page, "3")
    expect(page.locator("#span-start span")).to_have_text("0:02.00")
    page.go_back()
    expect(page.locator("#query-name")).to_have_text("HOUSE")
    page.go_back()
    expect(page.locator("#worklist")).to_be_visible()


def test_a_small_window_shows_who_signs_and_which_file_is_gone(page, corpus):
    assert page.locator("header").bounding_box()["height"] < 64
    page.select_option("#within", label=LONG_NAME)
    search(page, "house")
    signer = page.locator(".card .signer").first
    expect(signer).to_have_text(re.compile("person [12]"))
    assert signer.evaluate("name => name.scrollWidth <= name.clientWidth")
    press(page, "c")
    expect(page.locator("#hit-screen .outline")).to_be_visible()

    path = next(video.path for video in corpus.store.videos() if video.path.name == LONG_NAME)
    away = path.rename(path.with_name("away"))
    try:
        page.reload()
        expect(page.locator("#hit-screen .notice")).to_contain_text(f"{LONG_NAME} is missing")
        expect(page.locator("#hit-screen .notice code")).to_have_text("signlookup index")
    finally:
        away.rename(path)


def test_a_finished_gloss_says_so_and_g_goes_beyond_what_was_found(page, corpus):
    retype(page, "#worklist-find", "bird")
    page.click("#entries >> text=BIRD")
    expect(page.locator(".card:focus")).to_be_visible()
    press(page, "Space", *"a" * page.locator(".card").count(), "g")
    expect(page.locator("#query-name")).to_have_text(MARKUP)
    search(page, "bird")
    page.click("[data-source=proposals]")
    expect(page.locator("#finished span")).to_have_text("BIRD is finished.")
    expect(page.locator(".card")).to_have_count(0)


def test_names_can_be_read_at_1280_pixels(page):
    page.set_viewport_size({"width": 1280, "height": 720})
    search_span(page, "story-a.mp4", 2.0, 2.8)
    page.select_option("#within", label=LONG_NAME)
    expect(page.locator("#hit-name .signer")).to_contain_text("person")
    for name in ("#hit-name .file", ".card .file"):
        assert page.locator(name).first.bounding_box()["width"] > 110
    page.select_option("#within", label="story-b.mp4")
    expect(page.locator("#hit-name .signer")).to_have_text("Ben")
    cut = "e => e.scrollWidth > e.clientWidth || e.scrollHeight > e.clientHeight"
    for name in ("#query-name", "#hit-name", "#hit-name .file", ".card .file"):
        assert not page.locator(name).first.evaluate(cut), name


def test_what_cannot_be_asked_is_explained_in_plain_words(page, url):
    search(page, "house")
    for address, message in (
        (f"gloss=HOUSE&words={'a,' * 30}", "Give at most 20 words."),
        (f"gloss={'A' * 400}", "That is too long: a name or a word has at most 300 characters."),
        ("span=1,2", "That time or place is not valid."),
        ("gloss=NO%09SUCH", "'NO SUCH' is not in the dictionary"),
    ):
        page.goto(f"{url}#{address}")
        expect_toast(page, message)
