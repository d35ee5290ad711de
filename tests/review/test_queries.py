"""Spans, clips and the webcam: marking, trimming, naming and keeping them."""

import shutil

from playwright.sync_api import expect

from signlookup import Corpus, video
from signlookup.dictionary.entries import Dictionary
from signlookup.formats.annotations import read_annotations
from tests.review.driving import (
    expect_toast,
    held,
    look_again,
    mark_span,
    press,
    retype,
    search,
    stored,
    transcode,
    wait_until_it_plays,
)


def open_story(page):
    press(page, "3")
    page.select_option("#span-video", label="story-a.mp4")
    page.focus("#span-seek")


def test_a_span_that_is_named_and_found_is_searchable_for_good(page, corpus, footage):
    sign, name = read_annotations(footage.annotations)[1], "<b>RIVER</b>"
    open_story(page)
    mark_span(page, sign.start, sign.end)
    press(page, "Enter")
    expect(page.locator("#span")).to_be_hidden()
    press(page, "Space", "a")
    expect(page.locator("#label")).to_be_focused()
    page.keyboard.type(name)
    press(page, "Enter", "a")
    expect(page.locator("#toast")).to_contain_text(f"is now an example of {name}")
    (verdict,) = stored(page, corpus)
    assert verdict.gloss == name
    (hit,) = Corpus(corpus.path).search(name, 1)
    assert hit.video == str(verdict.track.video.path)
    assert hit.start < (verdict.start + verdict.end) / 2 < hit.end

    page.locator(".card", has_text="Ben").first.click()
    press(page, "k")
    expect(page.locator("#toast")).to_contain_text(f"{page.inner_text('#hit-rank')} is now")
    press(page, "j")
    expect(page.locator("#toast")).to_contain_text("The query is now an example")
    assert len(Dictionary(corpus).entry(name).examples) == 2


def test_a_query_is_kept_under_one_name_and_a_renaming_is_noticed(page, corpus, footage):
    sign, dictionary = read_annotations(footage.annotations)[1], Dictionary(corpus)
    open_story(page)
    mark_span(page, sign.start, sign.end)
    press(page, "Enter")
    expect(page.locator("#span")).to_be_hidden()
    for name, kept in (("LAKE", "The query"), ("ROOF", "Hit 2")):
        retype(page, "#label", name)
        press(page, "Enter", "a")
        expect(page.locator("#toast")).to_contain_text(f"{kept} is now an example of {name}")

    dictionary.rename("ROOF", "CEILING")
    press(page, "a")
    expect(page.locator("#toast")).to_contain_text("ROOF has been renamed CEILING")
    assert [verdict.gloss for verdict in stored(page, corpus)] == ["LAKE", "CEILING"]


def test_the_span_dialog_by_pointer_and_keys(page):
    open_story(page)
    now, start = page.locator("#span-now"), page.locator("#span-start span")
    page.click("#span-on")
    page.click("#span-on")
    page.click("#span-back")
    page.click("#span-start")
    expect(start).to_have_text("0:00.04")
    press(page, "Space")
    wait_until_it_plays(page, "#span video")
    expect(now).not_to_have_value("0:00.04")
    press(page, "Space", "Enter")
    expect(start).to_have_text("0:00.04")

    retype(page, "#span-now", "0.4")
    press(page, "Enter", "o")
    expect(page.locator("#span-end span")).to_have_text("0:00.44")
    press(page, "Shift+ArrowRight", "r")
    expect(page.locator("#span-play")).to_have_attribute("aria-pressed", "false")
    expect(now).to_have_value("0:00.40")
    press(page, "Escape", "3")
    expect(start).to_have_text("0:00.04")

    page.focus("#span-video")
    press(page, "ArrowRight")
    expect(now).to_have_value("0:00.44")
    expect(page.locator("#span-video option:checked")).to_have_text("story-a.mp4")


def test_dragging_shows_the_picture_and_no_mark_is_set_on_a_stale_one(page):
    press(page, "3")
    page.select_option("#span-video", label="talk.pose")
    screen, bar = page.locator("#span .screen"), page.locator("#span-seek").bounding_box()
    expect(screen).to_have_attribute("aria-busy", "false")

    def drag_to(share):
        page.mouse.move(bar["x"] + share * bar["width"], bar["y"] + bar["height"] / 2, steps=4)

    drag_to(0.01)
    page.mouse.down()
    with held(page, "clip"):
        drag_to(0.5)
        expect(screen).to_have_attribute("aria-busy", "true")
        press(page, "i")
        drag_to(0.8)
    expect(screen).to_have_attribute("aria-busy", "false")
    expect(page.locator("#span-start span")).to_have_text("here")
    page.mouse.up()
    press(page, "i")
    expect(page.locator("#span-start span")).to_have_text(page.input_value("#span-now"))


def test_closing_a_dialog_stops_its_search_and_errors_show_in_it(page):
    search(page, "house")
    open_story(page)
    mark_span(page, 2.0, 2.8)
    with page.expect_response("**/api/search") as late, held(page, "search") as wait:
        press(page, "Enter")
        wait()
        press(page, "Escape")
        expect(page.locator("#busy")).to_be_hidden()
    late.value.finished()
    page.evaluate("() => { window.fetch = () => Promise.reject(new TypeError()) }")
    press(page, "3", "Enter")
    expect(page.locator("#span .problem code")).to_have_text("signlookup serve")
    expect(page.locator("#query-name")).to_have_text("HOUSE")


def test_a_clip_that_browsers_cannot_play_is_named_trimmed_and_kept(
    page, corpus, footage, tmp_path
):
    pictures = list(video.frames(footage.dictionary / "MOON.mp4"))
    transcode(tmp_path / "IMG_4821.MPG", pictures, "mpeg", "mpeg2video", "yuv420p")
    with page.expect_file_chooser() as chooser:
        press(page, "1")
    chooser.value.set_files(tmp_path / "IMG_4821.MPG")
    wait_until_it_plays(page, "#query-video")
    press(page, "a")
    expect(page.locator("#label")).to_be_focused()
    page.keyboard.type("MOON")
    used = page.locator("#used .badge")
    start = float(used.inner_text().partition("\N{EN DASH}")[0])

    press(page, "Enter", "t", "ArrowRight", "ArrowRight", "i")
    expect(page.locator("#span-start span")).to_have_text(f"0:{start + 0.08:05.2f}")
    press(page, "Enter")
    expect(used).to_contain_text(f"{start + 0.08:.2f}\N{EN DASH}")
    page.reload()
    expect(used).to_contain_text(f"{start + 0.08:.2f}\N{EN DASH}")
    press(page, "j")
    expect(page.locator("#toast")).to_contain_text("an example of MOON")
    (example,) = Dictionary(corpus).entry("MOON").examples
    assert example.first_frame == round(start * 25) + 2
    assert not stored(page, corpus)
    Dictionary(corpus).remove(["MOON"])
    assert not example.path.exists()


def test_a_dropped_file_named_after_an_entry_goes_under_it(page, poses, tmp_path):
    path = shutil.copy(poses.dictionary / "BIRD.pose", tmp_path / "bird_2.pose")
    session = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 500, "y": 300, "data": data})
    expect(page.locator("#label")).to_have_value("BIRD")


def test_the_webcam_refused_cancelled_and_used(page):
    page.context.grant_permissions([])
    press(page, "2")
    expect(page.locator("#webcam .problem")).to_contain_text("address bar")
    page.context.grant_permissions(["camera"])
    press(page, "Escape", "2")
    expect(page.locator("#record")).to_be_focused()
    with page.expect_response("**/api/uploads?*") as late, held(page, "uploads") as wait:
        press(page, "Enter")
        wait()
        page.click("#webcam >> text=Cancel")
    late.value.finished()

    press(page, "2")
    expect(page.locator("#record")).to_be_focused()
    expect(page.locator("#review")).to_be_hidden()
    press(page, "Enter")
    expect(page.locator("#query-name")).to_have_text("Webcam")
    expect(page.locator("#used")).to_be_attached()
    expect(page.locator("#webcam video")).to_have_js_property("srcObject", None)


def test_a_take_of_four_frames_is_searched_with_a_warning(page, footage, tmp_path):
    pictures = list(video.frames(footage.dictionary / "SUN.mp4"))
    four = pictures[len(pictures) // 2 - 2 :][:4]
    for rate, warning in ((25, "frames are searched for"), (4, "has only 4 frames in 1.0 s")):
        transcode(tmp_path / f"{rate}.webm", four, "webm", "libvpx", "yuv420p", rate)
        page.set_input_files("#file", tmp_path / f"{rate}.webm")
        expect(page.locator("#doubt")).to_contain_text(warning)
    search(page, "house")
    expect(page.locator("#doubt")).to_be_hidden()


def test_glosses_in_a_row_are_searched_as_by_the_command(page, corpus):
    search(page, "house bird")
    found = page.evaluate("import('./js/state.js').then(m => m.state.hits.map(h => h.proposed))")
    assert found == [[hit.start, hit.end] for hit in corpus.search("HOUSE BIRD", 25)[:24]] != []
    expect(page.locator("#next-example")).to_contain_text("1 of 2")
    expect(page.locator("#label")).to_have_value("")
    retype(page, "#gloss", "house brid\n")
    expect_toast(page, "'brid' is not in the dictionary: did you mean BIRD")


def test_where_people_take_turns_a_span_is_on_whoever_is_seen(
    own_page, pose_corpus, footage, tmp_path
):
    page, turns = own_page, (footage.corpus / f"story-{side}.mp4" for side in "ab")
    pictures = [picture for path in turns for picture in video.frames(path, 0, 50)]
    transcode(tmp_path / "turns.mp4", pictures, "mp4", "libx264", "yuv420p")
    pose_corpus.add(tmp_path / "turns.mp4", workers=1)
    look_again(page)
    press(page, "3")
    page.select_option("#span-video", label="turns.mp4")
    signer = page.locator("#span-person option:checked")
    expect(signer).to_have_text("person 1")
    page.select_option("#span-person", label="person 2")
    expect(page.locator("#span-now")).to_have_value("0:02.00")
    page.select_option("#span-person", label="person 1")
    expect(page.locator("#span-now")).to_have_value("0:00.00")
    mark_span(page, 3.0, 3.8)
    expect(signer).to_have_text("person 2")
    expect(page.locator("#span .outline")).to_be_visible()
    press(page, "Enter")
    expect(page.locator("#query-name")).to_have_text("turns.mp4 at 00:03.00")
    retype(page, "#label", "TURN\n")
    press(page, "j")
    expect_toast(page, "now an example of TURN")
    dictionary = Dictionary(pose_corpus)
    assert dictionary.person(*dictionary.entry("TURN").examples).number == 2
