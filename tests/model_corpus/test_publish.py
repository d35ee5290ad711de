"""`dictionary publish`, the tables of clips, and finding entries, on the model corpus."""

import csv
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from signlookup import video
from signlookup.dictionary.site import pages
from tests.model_corpus.corpus import CAMERAS, SIGNBANK, SIGNERS, TURNS
from tests.review.conftest import CHROMIUM

JUDGED = pytest.mark.parametrize("state", ["judged"], indirect=True)
TURN_OF = {turn.text: name for name, turn in TURNS.items()}
HOUSE = "--entries 'senses (english)=1. house, home'"


def table(path="site/clips.csv"):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def turns(gloss):
    return [TURN_OF[r["text"]] for r in table() if (r["gloss"], r["kind"]) == (gloss, "token")]


def files():
    return {str(p.relative_to("site")): p.read_bytes() for p in Path("site").rglob("*.*")}


@pytest.mark.parametrize("state", ["imported", "restored"], indirect=True)
def test_dictionary_publish_shows_each_checked_token_in_its_utterance_and_no_other(state, run):
    run("dictionary remove BIRD RAIN SUN")
    run("dictionary publish site --per-entry 9")
    assert sorted(turns("HOUSE")) == sorted(s.turn for s in state.tokens if s.gloss == "HOUSE")
    signers = [TURNS[turn].signer for turn in turns("HOUSE")]
    assert set(signers[: len(set(signers))]) == set(signers)
    assert {row["signbank_id"] for row in table()} == {SIGNBANK["HOUSE"].id}
    for row in table()[1:]:
        (sign,) = (s for s in state.tokens if (s.turn, s.gloss) == (TURN_OF[row["text"]], "HOUSE"))
        length = float(row["sign_end"]) - float(row["sign_start"])
        assert length == pytest.approx(sign.end - sign.start, abs=0.05)
        assert video.probe(Path("site", row["clip"])).frames > 2 * 25 * length


@JUDGED
def test_a_site_says_nothing_of_its_sources_and_shows_one_person(state, run):
    story = Path("videos/story.mp4")
    run(f"dictionary publish site {HOUSE}")
    private = [*SIGNERS, "north", "south", "dialogue", "story", "Neutral", "glossvideo", "Model"]
    written = files()
    assert written.pop("site.js") == (Path(pages.__file__).parent / "static/site.js").read_bytes()
    for name, data in written.items():
        for word in [*private, str(Path.cwd())]:
            assert word not in name and word.encode() not in data, (name, word)
    assert {TURNS[turn].signer for turn in turns("HOUSE")} == set(SIGNERS)
    for row in table():
        with av.open(Path("site", row["clip"])) as clip:
            (stream,) = clip.streams
            assert set(clip.metadata) <= {
                "major_brand",
                "minor_version",
                "compatible_brands",
                "encoder",
            }
            assert stream.width <= video.probe(story).width * 1.1  # The dialogue is twice as wide.

    assert "entry:handedness" in run.error("dictionary publish other --field handedness")
    assert "no field 'regoin'" in run.error("dictionary publish other --field regoin")
    run(f"dictionary publish site {HOUSE} --overwrite --field region --field entry:handedness")
    for row in table()[1:]:
        signer = SIGNERS[TURNS[TURN_OF[row["text"]]].signer]
        assert (row["region"], row["Handedness"]) == (signer["region"], "2s")
    assert not any(b"S001" in data or b">age<" in data for data in files().values())


@JUDGED
def test_an_update_deletes_what_may_no_longer_be_shown_and_nothing_else(state, run):
    publish = f"dictionary publish site {HOUSE} --per-entry 9"
    run(publish)
    assert "--overwrite" in run.error(publish)
    mine = {
        "CNAME.txt": b"signs.example",
        "media/welcome.mp4": b"mine",
        "entries/about.html": b"me",
    }
    for name, data in mine.items():
        Path("site", name).write_bytes(data)
    before, times = files(), [p.stat().st_mtime_ns for p in Path("site/media").iterdir()]
    assert "such as media/welcome.mp4" in run(f"{publish} --overwrite").stderr
    assert files() == before
    assert times == [p.stat().st_mtime_ns for p in Path("site/media").iterdir()]

    def holds_only(expected):
        assert sorted(turns("HOUSE")) == expected
        clips = {name for name in files() if name.endswith(".mp4")}
        assert clips == {row["clip"] for row in table()} | {"media/welcome.mp4"}
        assert mine.items() <= files().items()
        text = b"".join(files().values())
        assert [name for name in sorted(TURNS) if TURNS[name].text.encode() in text] == expected

    assert "deleted 2 old clips" in run(f"{publish} --overwrite --where region=north").stderr
    holds_only(["a1", "a2", "c1"])
    assert "limited by --where" in run.error(f"{publish} --overwrite")
    run("remove story.mp4 --erase")
    run(f"{publish} --overwrite --where region=north")
    holds_only(["a1", "a2"])
    assert "still has its old clips" in run.error(f"{publish} --overwrite --where age=58")
    run(f"{publish} --overwrite --widen")
    holds_only(["a1", "a2", "b1", "b2"])
    run(f"{publish} --overwrite --per-entry 0")
    holds_only([])


@JUDGED
def test_a_clip_keeps_to_the_camera_and_the_seconds_that_are_allowed(state, run):
    # The span ends in the middle of S001's second turn, just after its HOUSE.
    (sign,) = (s for s in state.tokens if (s.turn, s.gloss) == ("a2", "HOUSE"))
    end = sign.end + CAMERAS["dialogue-cam2.mp4"].offset + 0.04
    Path("videos/dialogue-cam1.mp4").unlink()
    run(f"dictionary publish site {HOUSE} --in dialogue-cam2.mp4@0-{end:.2f} --where signer=S001")
    _, whole, cut = table()
    assert (whole["text"], cut["text"]) == (TURNS["a1"].text, "")
    seconds = video.probe(Path("site", cut["clip"])).frames / 25
    assert seconds == pytest.approx(float(cut["sign_end"]) + 0.04, abs=0.021)
    # S001 wears the same on both cameras, and is on the right of this one.
    picture = next(video.frames("videos/dialogue-cam2.mp4"))
    trunks = [side[-len(side) // 4 :, side.shape[1] // 2].mean(0) for side in np.hsplit(picture, 2)]
    shown = next(video.frames(Path("site", whole["clip"])))
    trunk = shown[-len(shown) // 4 :, shown.shape[1] // 2].mean(0)
    assert np.argmin([abs(trunk - other).sum() for other in trunks]) == 1


@pytest.mark.browser
@JUDGED
def test_a_reader_finds_an_entry_and_watches_it_with_no_server(state, run, tmp_path):
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    markup = '</title><img src=x onerror="alert(1)">'
    srt = Path("subtitles/story.srt")
    srt.write_text(srt.read_text().replace(TURNS["c1"].text, '1 < 2 & "so" $x$'))
    run("import subtitles")
    run(f"dictionary rename SUN 'SÖL {markup}'")
    run(f"dictionary publish site --in story.mp4 --title '{markup}'")
    site, faults = Path(shutil.move("site", tmp_path / "a site #1")), []
    expect.set_options(timeout=20_000)

    def read(playwright):
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        home = site.as_uri(), "data:"
        page.on("request", lambda sent: sent.url.startswith(home) or faults.append(sent.url))
        page.goto((site / "index.html").as_uri())
        listed, search = page.locator("#entries b"), page.get_by_role("searchbox")
        expect(listed).to_have_text(["BIRD", "HOUSE", "RAIN", f"SÖL {markup}"])
        assert page.title() == markup
        for typed, found in {"sol": [f"SÖL {markup}"], "zebra": [], "Home": ["HOUSE"]}.items():
            search.fill(typed)
            expect(listed).to_have_text(found)
        search.press("Enter")
        expect(page.locator("h1")).to_have_text("HOUSE")
        page.go_back()
        expect(search).to_have_value("Home")
        expect(listed).to_have_text(["HOUSE"])
        search.fill(SIGNBANK["HOUSE"].id)
        expect(listed).to_have_text(["HOUSE"])
        search.press("Enter")
        expect(page.locator(".about dd")).to_have_text(SIGNBANK["HOUSE"].id)
        expect(page.locator(".senses")).to_have_text("house, home")
        assert page.evaluate("fold('L\u2019eau')") == "l'eau"
        expect(page.locator("figcaption p")).to_have_attribute("lang", "")
        expect(page.locator("figcaption")).to_have_text('1 < 2 & "so" $x$')
        example = page.locator(".examples figure")
        example.get_by_text("Play the sign").click()
        end = float(example.get_attribute("data-end"))
        expect(example.locator("video")).to_have_js_property("paused", True)
        assert example.locator("video").evaluate("v => v.currentTime") >= end - 0.01
        assert page.locator(".clips video").evaluate("v => v.videoWidth") > 0
        search.fill("sun")
        search.press("Enter")
        expect(listed).to_have_text([f"SÖL {markup}"])
        listed.click()
        expect(page.locator("h1")).to_have_text(f"SÖL {markup}")

    def browse():
        with sync_playwright() as playwright:
            read(playwright)

    # One thread can run only one Playwright, and the review page's tests keep theirs open.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(browse).result()
    assert not faults


@JUDGED
def test_a_table_of_hits_names_its_clips_and_can_still_be_judged(state, run):
    run("link --entries location=head --in story --clips found --context utterance --output a.csv")
    (row,) = table("a.csv")
    assert list(row)[-2:] == ["box", "clip"] and re.fullmatch(r"([\d.]+ ?){4}", row["box"])
    assert [Path(row["clip"])] == [path.absolute() for path in Path("found").iterdir()]
    assert (row["query"], row["text"], row["word"]) == ("SUN", TURNS["c2"].text, "TRUE")
    with Path("judged.csv").open("w", newline="") as file:
        csv.writer(file).writerows([[*row, "verdict"], [*row.values(), "yes"]])
    assert "1 verdict new" in run("verdicts import judged.csv --annotator EF").stderr


@JUDGED
def test_entries_are_found_by_sense_and_by_field(state, run):
    assert run.rows("search home --top 3") == run.rows("search HOUSE --top 3")
    (row,) = run.rows("dictionary list home")
    assert (row["gloss"], row["senses"], row["Location"]) == (
        "HOUSE",
        "house, home",
        "Neutral space",
    )
    chosen = "--entries 'location=neutral space'"
    assert run.rows(f"search {chosen} --top 2") == run.rows("search HOUSE RAIN --top 2")
    links = [row for row in run.rows("link") if row["query"] in ("HOUSE", "RAIN")]
    assert run.rows(f"link {chosen}") == links
    assert {row["gloss"] for row in run.rows(f"link {chosen} --per-gloss")} == {"HOUSE", "RAIN"}
    assert "choose entries with --entries" in run.error("link --where location=head")
    assert "no entry has" in run.error("search --entries location=knee")


@pytest.mark.parametrize("state", ["imported"], indirect=True)
def test_an_entry_with_no_signbank_id_has_that_of_the_imported_vocabulary(state, run):
    run("dictionary remove BIRD HOUSE RAIN SUN")
    Path("clips").mkdir(exist_ok=True)
    shutil.copy(next(Path().glob("**/glossvideo/**/HOUSE*.mp4")), "clips/HOUSE.mp4")
    run("dictionary add clips/HOUSE.mp4")
    assert [row["signbank_id"] for row in run.rows("dictionary list")] == [""]
    run("dictionary publish site --per-entry 0")
    assert [row["signbank_id"] for row in table()] == [SIGNBANK["HOUSE"].id]
