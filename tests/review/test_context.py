"""Imported glosses and text on the page, and ranking as the commands do."""

from playwright.sync_api import expect

from tests.review.driving import (
    MARKUP,
    counts,
    expect_hit,
    places,
    press,
    retype,
    search,
    search_span,
    stored,
)


def listed(page):
    return page.evaluate(
        "import('./js/state.js').then(({ state }) => state.hits.map(h => [h.proposed[0], h.score]))"
    )


def expect_ranking(page, hits):
    expect(page.locator("#busy")).to_be_hidden()
    assert listed(page) == [[hit.start, hit.score] for hit in hits[:24]]


def test_an_imported_gloss_is_listed_and_ranked_as_by_the_command(imported, page, corpus):
    half = imported[: len(imported) // 2]
    suns = [sign for sign in half if sign.gloss == "SUN"]
    expect(counts(page, "SUN").first).to_have_text(str(len(suns)))
    page.select_option("#within", label="talk.pose")
    search(page, "sun")
    expect_ranking(page, hits := corpus.search("SUN", 25, within="talk.pose"))
    expect(page.locator("#next-example")).to_contain_text("1 of 3")
    page.wait_for_selector("#query-video[src]")
    expect(page.locator("#timeline figcaption")).to_contain_text("form alone")

    page.locator(".card").nth(next(n for n, hit in enumerate(hits) if hit.glossed == "SUN")).click()
    expect(page.locator("#hit-glosses mark")).to_have_text("SUN")
    expect(page.locator("#hit-glosses bdi:has(+ mark)")).to_have_text("HOUSE")
    expect(page.locator("#hit-text")).to_contain_text(f"sunish {MARKUP}")
    expect(page.locator("#hit-word")).to_have_text("lacks the word")
    press(page, "a", "l")
    expect(counts(page, "SUN")).to_have_text([str(len(suns)), "\u2013", "1", "\u2013"])


def test_unglossed_only_is_a_filter_like_the_others(imported, page, corpus):
    proposals = int(counts(page, "BIRD").last.inner_text())
    page.check("#unglossed")
    expect(counts(page, "BIRD").first).to_have_text("0")
    left = int(counts(page, "BIRD").last.inner_text())
    assert 0 < left < proposals
    page.click("#entries >> text=BIRD")
    expect(page.locator(".card")).to_have_count(left)
    search(page, "sun")
    page.reload()
    expect_hit(page, 1)
    expect(page.locator("#filters .active")).to_have_text("Unglossed only")
    expect_ranking(page, corpus.search("SUN", 25, unglossed=True))
    expect(page.locator("#hit-glosses i")).to_have_text("not glossed")
    page.click("#clear-filters")
    expect(page.locator(".card .tags bdi").first).to_be_visible()


def test_a_word_helps_a_query_or_is_one(imported, page, corpus):
    assert page.locator("header").bounding_box()["height"] < 64
    search(page, "bird")
    retype(page, "#words", "birdish")
    press(page, "Enter")
    expect(page.locator("#hit-word")).to_be_visible()
    expect_ranking(page, corpus.search("BIRD", 25, words="birdish"))
    page.reload()
    page.locator(".card", has_text="✓ word").first.click()
    expect(page.locator("#hit-word")).to_have_text("✓ has the word")
    expect(page.locator("#words")).to_have_value("birdish")

    press(page, "4")
    page.keyboard.type(f"no {MARKUP}\n")
    expect(page.locator("#word .problem")).to_contain_text(f"does not have 'no {MARKUP}'")
    retype(page, "#word-alone", "rainish\n")
    expect(page.locator("#query-word")).to_have_text("rainish")
    page.reload()
    expect(page.locator("#weak")).to_contain_text("not probabilities")
    expect_ranking(page, corpus.search(None, 25, words="rainish"))
    assert not stored(page, corpus)
    retype(page, "#label", "DRIZZLE")
    press(page, "Enter", "a")
    expect(page.locator("#toast")).to_contain_text("now an example of DRIZZLE")


def test_the_list_only_grows_though_verdicts_change_the_ranking(page, corpus):
    search(page, "house")
    press(page, "Space", "a", "r", "a", "r", "p")
    stored(page, corpus)
    before, shown, end = listed(page), places(page), page.inner_text("#hit-end")
    assert before != [[hit.start, hit.score] for hit in corpus.search("HOUSE", 24)]
    press(page, "n")
    expect(page.locator(".card")).to_have_count(48)
    assert listed(page)[:24] == before
    assert places(page)[:24] == shown
    expect_hit(page, 5)
    expect(page.locator("#hit-end")).to_have_text(end)
    expect(page.locator(".card:not([data-verdict=''])")).to_have_count(4)


def test_the_word_is_marked_in_sight_and_a_similar_one_is_not_ticked(
    own_page, pose_corpus, tmp_path
):
    page, (first, *others) = own_page, pose_corpus.store.videos()
    texts = {first: "Para contestar", **dict.fromkeys(others, "¡Estamos contentos!")}
    rows = [f"{v.path.name},0,{v.duration},{'😀 y luego ' * 40}{text}" for v, text in texts.items()]
    (tmp_path / "text.csv").write_text("\n".join(["video,start,end,text", *rows]), "utf-8")
    pose_corpus.import_annotations(tmp_path / "text.csv")
    search_span(page, first.path.name, 2.0, 2.8)
    retype(page, "#words", "contento\n")
    for video, word, label in (
        (first, "contestar", "has a similar word"),
        (others[0], "contentos", "✓ has the word"),
    ):
        card = page.locator(".card", has_text=video.path.name).first
        expect(page.locator("#hit-word")).to_be_visible()
        card.click()
        expect(page.locator("#hit-word")).to_have_text(label)
        expect(page.locator("#hit-text mark")).to_have_text(word)
        expect(page.locator("#hit-text mark")).to_be_in_viewport(ratio=0.9)
        expect(card.locator(".tags b")).to_have_count(int("✓" in label))
