"""The page in Chromium, over an index of real video files."""

import shutil
import threading
from itertools import chain, islice, repeat

import av
import pytest
from playwright.sync_api import expect, sync_playwright

from signlookup import Corpus, video
from signlookup.annotations.verdicts import Verdicts
from signlookup.dictionary.adding import add_clips
from signlookup.dictionary.sources import Source
from signlookup.formats.annotations import read_annotations
from signlookup.review.server import Server

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
MARKUP = "<img src=x onerror=alert(1)>"
PATIENCE = 120_000

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")


def transcode(path, pictures, format, codec, pixels, rate):
    with av.open(str(path), "w", format) as container:
        stream = container.add_stream(codec, rate, bit_rate=4_000_000)
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *pictures[0].shape[:2], pixels
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())


@pytest.fixture(scope="module")
def browser(footage, tmp_path_factory):
    """Its webcam shows someone who signs SUN over and over."""
    camera = tmp_path_factory.mktemp("camera") / "camera.mjpeg"
    sign = list(video.frames(footage.dictionary / "SUN.mp4"))
    transcode(
        camera, list(islice(chain(sign, repeat(sign[-1])), 75)), "mjpeg", "mjpeg", "yuvj420p", 25
    )
    fake = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=[*fake, f"--use-file-for-fake-video-capture={camera}"]
        )


@pytest.fixture
def corpus(video_index, poses, tmp_path):
    corpus = Corpus(shutil.copytree(video_index, video_index.with_name(tmp_path.name)))
    house = poses.dictionary / "HOUSE.pose"
    add_clips(corpus, [Source("HOUSE", house), Source(MARKUP, house)])
    return corpus


@pytest.fixture
def page(browser, corpus):
    server = Server(corpus, 0, "ab")
    thread = threading.Thread(target=server.run)
    thread.start()
    # Cards stand still for those who ask for less motion, which also spares a test machine.
    page = browser.new_page(viewport={"width": 1100, "height": 600}, reduced_motion="reduce")
    page.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE)
    faults, home = [], (server.url, f"blob:{server.url.rsplit('/', 2)[0]}", "data:")
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: sent.url.startswith(home) or faults.append(sent.url))
    # Listening from the start, since Playwright takes a moment to begin intercepting these.
    page.on("filechooser", lambda chooser: None)
    try:
        page.goto(server.url)
        expect(page.locator("#entries button")).to_have_text([MARKUP, "HOUSE"])
        yield page
    finally:
        page.close()
        server.stop()
        thread.join()
    assert not faults


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def wait_until_it_plays(page, selector):
    page.locator(selector).evaluate(
        """video => new Promise(resolve => {
            const played = () => video.videoWidth && video.played.length && !video.paused;
            const check = () => (played() ? resolve() : setTimeout(check, 50));
            check();
        })"""
    )


def test_search_play_judge_and_export_by_keyboard(page, corpus, tmp_path):
    press(page, "/", *"house", "Enter")
    expect(page.locator("#hit-rank")).to_have_text("Hit 1")
    wait_until_it_plays(page, "#query-video")
    wait_until_it_plays(page, "#hit-video")
    press(page, "s", "c")
    expect(page.locator("#hit-video")).to_have_js_property("playbackRate", 0.35)
    press(page, "c", "Space", "p", "p", "a", "r", "r", "z")
    expect(page.locator("#toast")).to_contain_text("Undone")
    expect(page.locator("#tally")).to_have_text("1 accepted, 1 rejected")
    expect(page.locator("#hit-rank")).to_have_text("Hit 3")

    best = corpus.search("HOUSE")[0]
    assert [verdict.accepted for verdict in Verdicts(corpus.store).all()] == [True, False]
    press(page, "e")
    expect(page.locator("#export")).to_be_visible()
    with page.expect_download() as download:
        press(page, "Tab", "Enter")
    download.value.save_as(tmp_path / "verdicts.csv")
    (sign,) = read_annotations(tmp_path / "verdicts.csv")
    assert (sign.gloss, sign.start, sign.end) == ("HOUSE", best.start, round(best.end + 0.08, 3))

    page.reload()
    expect(page.locator(".card .badge").first).to_have_text("✓ Accepted")
    expect(page.locator("#refine")).to_be_enabled()
    press(page, "Space", "m")
    expect(page.locator("#refine")).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".card .badge:not(:empty)")).to_have_count(0)


def test_a_marked_span_is_named_before_it_is_judged(page, corpus, footage):
    sign = read_annotations(footage.annotations)[1]
    press(page, "3")
    for time, key in ((sign.start, "i"), (sign.end, "o")):
        page.fill("#span-now", f"0:{time:05.2f}")
        press(page, "Enter", key)
    press(page, "Space")
    wait_until_it_plays(page, "#span video")
    press(page, "Enter")
    expect(page.locator("#span")).to_be_hidden()
    expect(page.locator("#query-name")).to_contain_text(sign.video)
    press(page, "Space", "a")
    expect(page.locator("#label")).to_be_focused()
    page.keyboard.type(MARKUP)
    with page.expect_response("**/api/search"):
        press(page, "Enter")
    expect(page.locator("#busy")).to_be_hidden()
    press(page, "a")
    expect(page.locator("#tally")).to_have_text("1 accepted, 0 rejected")
    (verdict,) = Verdicts(corpus.store).all()
    assert (verdict.gloss, verdict.track.video.path.name) == (MARKUP, sign.video)
    assert verdict.start < (sign.start + sign.end) / 2 < verdict.end


def test_a_clip_that_browsers_cannot_play_and_the_webcam(page, footage, tmp_path):
    pictures = list(video.frames(footage.dictionary / "BIRD.mp4"))
    transcode(tmp_path / "BIRD.mpg", pictures, "mpeg", "mpeg2video", "yuv420p", 25)
    with page.expect_file_chooser() as chooser:
        press(page, "1")
    chooser.value.set_files(tmp_path / "BIRD.mpg")
    expect(page.locator("#label")).to_have_value("BIRD")
    wait_until_it_plays(page, "#query-video")

    press(page, "2")
    expect(page.locator("#record")).to_be_enabled()
    press(page, "Enter")
    expect(page.locator("#query-name")).to_have_text("Webcam")
    expect(page.locator("#webcam")).to_be_hidden()
    expect(page.locator("#webcam video")).to_have_js_property("srcObject", None)
