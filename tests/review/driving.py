"""What the tests of the page do again and again. Nothing here waits for a length of time."""

import threading
from contextlib import contextmanager

import av
from playwright.sync_api import expect

from signlookup.annotations.verdicts import Verdicts
from signlookup.review.server import Server

MARKUP = "<img src=x onerror=alert(1)>"
ENTRIES = [MARKUP, "BIRD", "HOUSE"]
LONG_NAME = "2019-03-14 second session, the camera that faces both of them.mp4"
PATIENCE = 120_000


@contextmanager
def serving(corpus, annotator="AB"):
    """Gives the address of a server on a free port."""
    server = Server(corpus, 0, annotator)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server.url
    finally:
        server.stop()
        thread.join()


def transcode(path, pictures, format, codec, pixels, rate=25):
    with av.open(str(path), "w", format) as container:
        stream = container.add_stream(codec, rate, bit_rate=4_000_000)
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *pictures[0].shape[:2], pixels
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def retype(page, box, text):
    page.click(box)
    press(page, "Control+a")
    page.keyboard.type(text)


def search(page, gloss):
    press(page, "/")
    page.keyboard.type(gloss)
    press(page, "Enter")
    expect(page.locator("#query-name")).to_have_text(gloss.upper())
    expect(page.locator(".card:focus")).to_be_visible()


def mark_span(page, start, end):
    """In the open dialog."""
    for time, key, edge in ((start, "i", "start"), (end, "o", "end")):
        retype(page, "#span-now", f"0:{time:05.2f}")
        press(page, "Enter", key)
        expect(page.locator(f"#span-{edge} span")).not_to_have_text("here")


def search_span(page, video, start, end):
    press(page, "3")
    page.select_option("#span-video", label=video)
    mark_span(page, start, end)
    press(page, "Enter")
    expect(page.locator("#span")).to_be_hidden()


def choose_hit_at(page, video, time):
    place = page.evaluate(
        """async ([video, time]) => {
            const { state, personOf } = await import("./js/state.js");
            const isThere = hit => hit.start < time && time < hit.end;
            return state.hits.findIndex(hit => personOf(hit).video.name === video && isThere(hit));
        }""",
        [video, time],
    )
    assert place >= 0
    page.locator(".card").nth(place).click()


def look_again(page):
    """As when the user comes back from a terminal. Otherwise the page would take two seconds."""
    page.evaluate("dispatchEvent(new Event('focus'))")


def expect_toast(page, text):
    expect(page.locator("#toast")).to_contain_text(text)


def expect_hit(page, rank):
    expect(page.locator("#hit-rank")).to_have_text(f"Hit {rank}")


def counts(page, gloss):
    return page.locator("#entries tr", has_text=gloss).locator("td")


def places(page):
    """What tells each card from the others."""
    return page.locator(".card").evaluate_all(
        "cards => cards.map(c => c.querySelector('.where').title + c.innerText)"
    )


def stored(page, corpus):
    """The verdicts, once the page has sent all that it means to."""
    page.evaluate("import('./js/api.js').then(api => api.caughtUp())")
    return Verdicts(corpus.store).all()


@contextmanager
def held(page, path):
    """Requests for `path` wait until the block ends. It gives a way to wait for the first."""
    # In the page itself: Playwright's routes begin a moment late, and a quick request slips by.
    gate = page.evaluate_handle(
        """path => {
            const [send, gate] = [fetch, {}];
            const opened = new Promise(resolve => (gate.open = resolve));
            gate.asked = new Promise(resolve => {
                window.fetch = async (url, options) => {
                    if (url.split("?")[0] === `api/${path}`) await (resolve(), opened);
                    return send(url, options);
                };
            });
            return gate;
        }""",
        path,
    )
    yield lambda: gate.evaluate(
        """(gate, patience) => new Promise((resolve, reject) => {
            gate.asked.then(resolve);
            setTimeout(reject, patience, new Error("no such request was made"));
        })""",
        PATIENCE,
    )
    gate.evaluate("gate => gate.open()")


def wait_until_it_plays(page, selector):
    page.locator(selector).evaluate(
        """video => new Promise(resolve => {
            const played = () => video.videoWidth && video.played.length && !video.paused;
            const check = () => (played() ? resolve() : setTimeout(check, 50));
            check();
        })"""
    )
