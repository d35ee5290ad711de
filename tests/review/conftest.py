"""One index, server and Chromium for all tests of the page. Each test gets a clean slate."""

import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from signlookup import Corpus, video
from signlookup.annotations.verdicts import Verdicts
from signlookup.demo.footage import write_pose
from signlookup.demo.performance import RIGHT_HANDED, landmarks
from signlookup.demo.signs import GLOSSES
from signlookup.dictionary.clips import add_clips
from signlookup.dictionary.saved_examples import drop_unused_clips
from signlookup.dictionary.sources import DictionaryClip
from signlookup.linking.run import update_links
from tests.review.driving import ENTRIES, LONG_NAME, MARKUP, PATIENCE, serving, transcode

TALK = [gloss for other in GLOSSES for gloss in ("HOUSE", other)] * 8
CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)


@pytest.fixture(scope="session")
def workbench(video_index, footage, poses, tmp_path_factory):
    """The two stories, a video of two people, and a long .pose file so that lists run on."""
    folder = tmp_path_factory.mktemp("workbench")
    corpus = Corpus(shutil.copytree(video_index, folder / "index"))
    write_pose(folder / "talk.pose", TALK, RIGHT_HANDED)
    sides = (video.frames(footage.corpus / f"story-{side}.mp4", 0, 50) for side in "ab")
    pair = [np.hstack(pictures) for pictures in zip(*sides, strict=True)]
    transcode(folder / LONG_NAME, pair, "mp4", "libx264", "yuv420p")
    (folder / "metadata.csv").write_text(
        f"video,signer,region\nstory-a.mp4,Ana,north\nstory-b.mp4,Ben,{MARKUP}\ntalk.pose,Cy,north\n"
    )
    paths = [footage.corpus, folder / "talk.pose", folder / LONG_NAME]
    corpus.add(paths, metadata=folder / "metadata.csv", workers=1)
    clips = zip(ENTRIES, ("RAIN", "BIRD", "HOUSE"), strict=True)
    add_clips(
        corpus, [DictionaryClip(gloss, poses.dictionary / f"{name}.pose") for gloss, name in clips]
    )
    update_links(corpus)
    return corpus


@pytest.fixture(scope="session")
def url(workbench):
    with serving(workbench) as address:
        yield address


@pytest.fixture
def corpus(workbench):
    """Without the verdicts and examples of earlier tests."""
    store, verdicts = workbench.store, Verdicts(workbench.store)
    for verdict in verdicts.history():
        verdicts.undo(verdict.annotator, verdict.id)
    store.examples.remove(example.id for example in store.examples.all()[len(ENTRIES) :])
    drop_unused_clips(store)
    return workbench


@pytest.fixture
def imported(corpus, tmp_path):
    """The talk has subtitles, and its first half has glosses. Gives the talk's signs."""
    _, signs = landmarks(TALK, RIGHT_HANDED)
    glosses = [f"talk.pose,{s.start},{s.end},{s.gloss}" for s in signs[: len(signs) // 2]]
    text = [f"talk.pose,{s.start},{s.end},{s.gloss.lower()}ish {MARKUP}" for s in signs[1::2]]
    for column, rows in (("gloss", glosses), ("text", text)):
        (tmp_path / f"{column}.csv").write_text("\n".join([f"video,start,end,{column}", *rows]))
    corpus.import_annotations([tmp_path / "gloss.csv", tmp_path / "text.csv"])
    yield signs
    corpus.store.annotations.replace([layer.id for layer in corpus.store.annotations.sets()], [])


@pytest.fixture(scope="session")
def browser(footage, tmp_path_factory):
    """Its webcam shows someone who signs SUN over and over."""
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    camera = tmp_path_factory.mktemp("camera") / "camera.mjpeg"
    sign = list(video.frames(footage.dictionary / "SUN.mp4"))
    transcode(camera, (sign + sign[-1:] * 75)[:75], "mjpeg", "mjpeg", "yuvj420p")
    options = [
        "--disable-background-networking",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={camera}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=options)


@pytest.fixture
def visit(browser, url, corpus):
    """Opens the page in a browser that has never seen it."""
    faults, pages, home = [], [], ["data:"]
    expect.set_options(timeout=PATIENCE)

    def visit(address=url, context=None):
        """Another server's `address` can be opened, and in the `context` of an earlier page."""
        home.extend([address, f"blob:{address.rsplit('/', 2)[0]}"])
        # Cards stand still for those who ask for less motion, which also spares a test machine.
        looks = {"viewport": {"width": 1024, "height": 640}, "reduced_motion": "reduce"}
        page = (context or browser.new_context(**looks)).new_page()
        pages.append(page)
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith((*home,)) or faults.append(sent.url))
        # Listening from the start, since Playwright takes a moment to begin intercepting these.
        page.on("filechooser", lambda chooser: None)
        page.goto(address)
        expect(page.locator("#worklist-summary")).to_contain_text(re.compile("to check|is empty"))
        return page

    yield visit
    for context in {page.context for page in pages}:
        context.close()
    assert not faults


@pytest.fixture
def page(visit):
    return visit()


@pytest.fixture
def own_page(visit, pose_corpus):
    """A page on `pose_corpus`, for a test that changes the index."""
    with serving(pose_corpus) as address:
        page = visit(address)
        yield page
        page.close()
