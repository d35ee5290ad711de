"""The glossing view, by keyboard alone."""

import csv
from collections import Counter
from contextlib import ExitStack

import pympi
import pytest
from playwright.sync_api import expect

from signlookup import Corpus, tracking
from signlookup.annotations.token_table import TokenTable
from signlookup.core.spans import overlap_length
from signlookup.demo.footage import STORIES, save_pose, write_pose
from signlookup.formats.clips import write_clip
from tests.review.driving import MARKUP, PATIENCE, held, press, serving, wait_until_it_plays


class View:
    """One annotator's page. Each method waits until the page is ready for the next key."""

    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.evaluate("import('./js/api.js').then(api => api.caughtUp())")
        expect(
            self.page.locator("#ending:visible, #choices[aria-busy=false]:visible")
        ).to_have_count(1)

    def press(self, *keys):
        for key in keys:
            press(self.page, key)
            self.settle()

    def type(self, text, key="Enter"):
        self.page.keyboard.type(text)
        self.press(key) if key else self.settle()

    def state(self, part):
        return self.page.evaluate("p => import('./js/gloss/work.js').then(m => m.work[p])", part)

    def offered(self):
        return self.page.locator("#choices li:visible bdi").all_inner_texts()[:-1]

    def gloss(self, gloss):
        """Gives whether one key was enough."""
        if gloss in (offered := self.offered()):
            self.press(str(offered.index(gloss) + 1))
        else:
            self.type(f"={gloss}")
        return gloss in offered


@pytest.fixture
def start(browser):
    """Starts a server, and enters the view from the start page with a button."""
    faults = []
    expect.set_options(timeout=PATIENCE)
    with ExitStack() as stack:

        def start(corpus, annotator="AB", button="#gloss-next"):
            address = stack.enter_context(serving(corpus, annotator))
            page = stack.enter_context(browser.new_context(viewport={"width": 1024, "height": 640}))
            page = page.new_page()
            page.set_default_timeout(PATIENCE)
            page.on("pageerror", lambda error: faults.append(error))
            page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
            page.goto(address)
            expect(page.locator(button)).to_be_visible()
            page.locator(button).press("Enter")
            expect(page.locator("#typed")).to_be_focused()
            (view := View(page)).settle()
            return view

        yield start
    assert not faults


@pytest.fixture
def story(tmp_path):
    """An index of one story, and the story's signs."""
    signer, glosses = STORIES["story-a"]
    signs = write_pose(tmp_path / "story.pose", glosses, signer)
    with Corpus(tmp_path / "index") as corpus:
        corpus.add(tmp_path / "story.pose")
        yield corpus, [(sign.start, sign.end, sign.gloss) for sign in signs]


def tokens(corpus):
    return sorted(TokenTable(corpus.store).all().tokens, key=lambda t: (t.span, t.gloss))


def gloss_the_stretch(view, truth):
    """Gives each proposal the gloss that it overlaps most. Gives those, and the one-key ones."""
    given, by_one_key = [], 0
    while sign := view.state("current"):
        span = sign["start"], sign["end"]
        best = max(truth, key=lambda true: overlap_length(true, span))
        if overlap_length(best, span):
            by_one_key += view.gloss(best[2])
            given.append((round(1000 * span[0]), round(1000 * span[1]), best[2]))
        else:
            view.press("-")
    return given, by_one_key


def check_count_and_tiers(corpus, given, folder):
    table = corpus.count()
    assert dict(zip(table.gloss, table.tokens, strict=True)) == Counter(g for *_, g in given)
    assert (table.glossed == table.tokens).all() and set(table.out_of) == {len(given)}
    (path,) = corpus.verdicts.export(folder, "eaf")
    document = pympi.Eaf(str(path))
    assert sorted(document.get_annotation_data_for_tier("accepted person 1 by AB")) == given
    finished = sorted(document.get_annotation_data_for_tier("signlookup finished person 1 by AB"))
    assert finished[0][0] <= given[0][0] and max(end for _, end, _ in finished) >= given[-1][1]


def test_real_footage_is_glossed_from_nothing_to_counts_and_tiers(shared, start, tmp_path):
    aec, first = shared / "data/aec", 143  # These seconds repeat a few signs many times.
    write_clip(aec / "corpus/signer-b.mp4", first, first + 13, tmp_path / "news.mp4")
    with (aec / "truth.csv").open(encoding="utf-8") as file:
        rows = [r for r in csv.DictReader(file) if r["video"] == "signer-b.mp4" and r["gloss"]]
    truth = [(float(r["start"]) - first, float(r["end"]) - first, r["gloss"]) for r in rows]
    with Corpus(tmp_path / "index") as corpus:
        corpus.add(tmp_path / "news.mp4", workers=1)
        view = start(corpus)
        wait_until_it_plays(view.page, "#player video")
        given, by_one_key = gloss_the_stretch(view, truth)
        assert len(given) >= 12 and by_one_key >= 3
        assert corpus.count().per_1000.isna().all()
        view.press("Enter")
        expect(view.page.locator("#how-far")).to_have_text("100% done")
        check_count_and_tiers(corpus, given, tmp_path / "elan")


def test_a_story_is_glossed_across_a_restart(story, start, tmp_path):
    corpus, truth = story
    view = start(corpus)
    assert view.offered() == []
    view.type("SUN")
    assert view.offered() == ["SUN"]
    wait_until_it_plays(view.page, "#choices li:first-child video")
    view.type("river")
    second = view.state("current")
    assert [token.gloss for token in tokens(corpus)] == ["SUN", "RIVER"]

    view.page.close()
    with Corpus(corpus.path) as again:
        view = start(again)
        assert view.state("current") == second
        _, by_one_key = gloss_the_stretch(view, truth)
        assert by_one_key >= 3
        expect(view.page.locator("#ending h2")).to_have_text("Is every sign here glossed?")
        view.press("Enter")
        view.page.click("#to-start")
        expect(view.page.locator("#glossing tr")).to_contain_text("100%Finished")
    given = [(round(1000 * t.start), round(1000 * t.end), t.gloss) for t in tokens(corpus)]
    assert [gloss for *_, gloss in given] == [gloss for *_, gloss in truth]
    check_count_and_tiers(corpus, given, tmp_path / "elan")
    assert corpus.search("RIVER") and len(corpus.link()) >= len(truth)


def test_signs_are_reshaped_and_every_step_is_undone(story, start):
    corpus, _ = story
    view = start(corpus)
    one, two, three, four, *_ = before = view.state("proposals")
    keys = ["+", "/", "Shift+ArrowRight", "Control+ArrowRight", "ArrowUp", "?", "-"]
    view.press(*keys)
    (placeholder,) = tokens(corpus)
    middle = (one["start"] + two["end"]) / 2
    assert placeholder.placeholder and placeholder.hand == "right"
    assert placeholder.start == pytest.approx(one["start"] + 0.04)
    assert placeholder.end == pytest.approx(middle + 0.04, abs=0.021)
    assert view.state("current") == three

    view.type(MARKUP)
    view.press("ArrowLeft", "ArrowDown", "ArrowDown", "&")
    view.type("BUOY")
    assert view.state("current") == four
    assert [(t.gloss, t.hand) for t in tokens(corpus)[1:]] == [(MARKUP, "left"), ("BUOY", "right")]
    view.press("+")
    view.type("LONG")
    view.press("ArrowLeft", "/")
    assert [token.gloss for token in tokens(corpus)[3:]] == ["LONG", "?"]

    view.page.reload()  # The dropped sign is not proposed again.
    expect(view.page.locator("#typed")).to_be_focused()
    assert view.state("proposals") == before[5:]

    kept = tokens(corpus)
    view.type("A")
    view.press("ArrowLeft", "Shift+ArrowLeft", "+", "-")
    assert tokens(corpus) == kept
    view.press(*["Control+z"] * 3)
    assert [(t.gloss, t.end) for t in tokens(corpus)[5:]] == [("A", before[5]["end"])]
    view.press("Control+z")
    assert tokens(corpus) == kept and view.state("proposals") == before[5:]


def test_typing_completes_and_no_key_takes_what_is_unseen(story, start, tmp_path):
    corpus, _ = story
    (tmp_path / "story.srt").write_text("1\n00:00:00,000 --> 00:00:05,000\nEl río, ¡y el sol!\n")
    corpus.import_annotations(tmp_path / "story.srt")
    view = start(corpus)
    expect(view.page.locator("#near-text")).to_have_text("El río, ¡y el sol!")
    view.type("SOLDIER2")
    view.type("so", None)
    assert sorted(view.offered()) == ["SOL", "SOLDIER2"]
    view.press("Escape")
    view.type("ri", "Tab")
    view.type("sol")
    assert [token.gloss for token in tokens(corpus)] == ["SOLDIER2", "RÍO", "SOL"]

    with held(view.page, "gloss/steps") as asked:
        press(view.page, "1")
        asked()
        view.page.keyboard.type("AHEAD\n12MISPLACED\n")
    view.settle()
    expect(view.page.locator("#toast")).to_contain_text("The 1 came before the suggestions")
    view.page.wait_for_timeout(650)
    assert [token.gloss for token in tokens(corpus)][4:] == ["AHEAD"]
    view.page.keyboard.down("?")
    view.settle()
    view.page.keyboard.down("?")  # The key is still held.
    view.settle()
    assert len(tokens(corpus)) == 6


def test_two_annotators_see_each_other_and_an_edited_video(story, start, tmp_path):
    corpus, _ = story
    ab, cd = start(corpus), start(Corpus(corpus.path), "CD", "#glossing tr button")
    ab.type("SUN")
    expect(cd.page.locator("#about")).to_contain_text("by AB")
    cd.type("STAR")  # It was meant for a sign that had no gloss.
    expect(cd.page.locator("body")).to_contain_text("AB has just glossed this sign as SUN")
    assert [token.gloss for token in tokens(corpus)] == ["SUN"]
    cd.press("Enter")
    assert tokens(corpus) == []
    expect(ab.page.locator("#lanes .disputed")).to_have_text(["SUN", "STAR"])
    cd.press("ArrowLeft")
    assert sorted(cd.offered()) == ["STAR", "SUN"]
    cd.press("Control+z")
    ab.type("RIVER")
    before = tokens(corpus)
    assert [token.gloss for token in before] == ["SUN", "RIVER"]

    points = tracking.track(path := tmp_path / "story.pose")[0].points
    save_pose(path, points[[0] * 25 + [*range(len(points))]])
    Corpus(corpus.path).add(path)
    expect(ab.page.locator("#toast")).to_contain_text("has been indexed again")
    expect(ab.page.locator("#lanes .token")).to_have_text(["SUN", "RIVER"])
    assert [t.start for t in tokens(corpus)] == pytest.approx([t.start + 1 for t in before])

    expect(cd.page.locator("#toast")).to_contain_text("has been indexed again")
    cd.settle()
    cd.press("ArrowLeft", "Shift+ArrowLeft")
    expect(cd.page.locator("#about")).to_contain_text("by AB and you")
    Corpus(corpus.path).remove(path)
    expect(ab.page.locator("#nothing")).to_contain_text("no longer in the index")
    Corpus(corpus.path).add(path)
    expect(ab.page.locator("#lanes .token:visible")).to_have_text(["SUN", "RIVER"])


def test_proposals_follow_what_another_annotator_drops_and_takes_back(story, start):
    corpus, _ = story
    ab, cd = start(corpus), start(Corpus(corpus.path), "CD")
    before, proposed = cd.state("proposals"), cd.page.locator("#lanes .proposal")
    ab.type("SUN")
    ab.press("-")
    expect(proposed).to_have_count(len(before) - 2)
    ab.press("Control+z", "Control+z")
    expect(proposed).to_have_count(len(before))
    assert cd.state("proposals") == before

    ab.press(*["?"] * len(before))
    expect(proposed).to_have_count(0)
    cd.press(*["ArrowRight"] * len(before))
    with held(cd.page, "gloss/steps") as asked:
        press(cd.page, "Enter")
        asked()
        ab.press("Control+z")
    cd.settle()
    assert cd.state("current") == before[-1] and not any(t.in_full for t in tokens(corpus))


def test_hands_are_corrected_and_a_stretch_is_reopened_after_a_reload(story, start):
    corpus, _ = story
    view = start(corpus)
    before = view.state("proposals")
    view.press("ArrowUp", "&", "-")
    view.page.reload()  # Only the left hand's sign was dropped.
    expect(view.page.locator("#typed")).to_be_focused()
    assert view.state("proposals") == before

    view.press("ArrowUp", "?", "ArrowUp")
    view.type("PT")
    view.press(*["?"] * (len(before) - 2), "Enter")
    view.page.reload()
    expect(view.page.locator("#ending h2")).to_have_text("This stretch is glossed in full")
    view.press(*["ArrowLeft"] * len(before), "ArrowUp", "ArrowRight", "ArrowUp")
    assert [(t.gloss, t.hand) for t in tokens(corpus)[:3]] == [
        ("?", "left"), ("PT", "left"), ("?", None),
    ]  # fmt: skip
    assert all(t.in_full for t in tokens(corpus)) and not view.state("proposals")

    view.type("=?")
    assert tokens(corpus)[1].placeholder and view.state("current")["start"] == before[2]["start"]

    view.press(*["ArrowRight"] * len(before))
    view.page.click("#reopen")
    expect(view.page.locator("#ending h2")).to_have_text("Is every sign here glossed?")
    assert not any(token.in_full for token in tokens(corpus))


def test_the_text_the_last_stretch_and_failed_typing_stay_at_hand(start, tmp_path):
    signer, glosses = STORIES["story-a"]
    write_pose(tmp_path / "long.pose", [*glosses] * 3, signer)
    cues = (f"{n}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{'palabra ' * 15}{n}\n" for n in range(8))
    (tmp_path / "long.srt").write_text("\n".join(cues))
    with Corpus(tmp_path / "index") as corpus:
        corpus.add(tmp_path / "long.pose")
        corpus.import_annotations(tmp_path / "long.srt")
        view = start(corpus)
        first = view.state("stretch")
        view.press(*["ArrowRight"] * 4)
        assert view.page.locator("#near-text").evaluate("box => box.scrollTop") > 0
        view.press("PageDown", "PageDown", "PageUp")
        second = view.state("stretch")
        view.press("PageUp")
        assert view.state("stretch") == first and second["start"] >= first["end"]

        view.page.route("**/gloss/steps", lambda route: route.abort())
        view.type("lost1")
        view.type("lost2")
        expect(view.page.locator("#typed")).to_have_value("lost2")
