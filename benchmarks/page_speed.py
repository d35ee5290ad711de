"""How long the page keeps a person waiting, with 5,000 entries and 100,000 verdicts.

    python benchmarks/page_speed.py --work DIR

The footage is the drawn signers' landmarks. Verdicts and links lie at random, and glosses have
Zipf's frequencies. Each time is taken in Chromium, from the key or click until the result is there.
"""

import argparse
import shutil
import statistics
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from signlookup import Corpus
from signlookup.annotations.verdicts import Verdict
from signlookup.core.occurrences import Occurrence
from signlookup.core.text import normalize_name
from signlookup.demo.footage import save_pose
from signlookup.demo.performance import RIGHT_HANDED, landmarks
from signlookup.demo.signs import GLOSSES
from signlookup.dictionary.saved_examples import save_span
from signlookup.placement.anchors import make_anchor
from signlookup.review.server import Server
from signlookup_index.dates import now
from signlookup_index.links import LinkedEntry, LinkRecord

RECORDINGS = 50
APPEARS = """selector => new Promise(function check(done) {
    document.querySelector(selector) ? done() : requestAnimationFrame(() => check(done));
})"""


def build(work: Path, entries: int, verdicts: int, links: int) -> None:
    random, corpus = np.random.default_rng(0), Corpus(work / "index")
    points, signs = landmarks(list(GLOSSES) * 12, RIGHT_HANDED)
    (work / "footage").mkdir(parents=True)
    for number in range(RECORDINGS):
        save_pose(
            work / "footage" / f"{number}.pose", points[: len(points) - number // 2] + number / 1e4
        )
    corpus.add(work / "footage", workers=1)
    store, tracks = corpus.store, corpus.store.tracks()
    glosses = [f"SIGN-{number:04}" for number in range(entries)]
    first = Occurrence(tracks[0], signs[0].start, signs[0].end)
    save_span(store, glosses[0], first)
    (example,) = store.examples.all()
    store.examples.add((replace(example, gloss=g, given_gloss=g), None) for g in glosses[1:])

    def scattered(count: int) -> list[tuple[str, Occurrence]]:
        zipf = 1 / np.arange(10, entries + 10)
        names = random.choice(entries, count, p=zipf / zipf.sum())
        people = random.integers(len(tracks), size=count)
        starts = random.uniform(0, tracks[-1].video.duration - 3, count).round(2).tolist()
        return [
            (glosses[name], Occurrence(tracks[person], start, round(start + 0.32, 2)))
            for name, person, start in zip(names, people, starts, strict=True)
        ]

    found = {gloss: [] for gloss in glosses}
    for gloss, at in scattered(links):
        found[gloss].append(
            LinkRecord(normalize_name(gloss), at.track.id, *at.span, random.random())
        )
    store.links.add({LinkedEntry(normalize_name(g), "", "", 0.1, 1): found[g] for g in glosses})
    fingerprints, made = make_anchor(store, first).fingerprints, now()
    # Few are accepted, or no stretch of so little footage would be left to propose.
    given = (
        Verdict(
            at.track, *at.span, gloss, None, accepted=n % 50 == 0,
            annotator="AB" if n % 3 else "CD", made=made, proposed=at.span,
            fingerprints=fingerprints,
        )
        for n, (gloss, at) in enumerate(scattered(verdicts))
    )  # fmt: skip
    with store.verdicts.adding() as add:
        add([(verdict.to_record(), []) for verdict in given])


def wait_until_idle() -> None:
    """As a person does by watching a hit, while the server cuts clips and counts."""
    while True:
        used = time.process_time()
        time.sleep(0.5)
        if time.process_time() - used < 0.02:
            return


def timed(name: str, action: Callable[[], object], times: int = 1, *, pause: bool = True) -> None:
    """CPU is the server's, which a busy machine changes less than the wait."""
    waits, work = [], []
    for _ in range(times):
        if pause:
            wait_until_idle()
        began, used = time.perf_counter(), time.process_time()
        action()
        waits.append(time.perf_counter() - began)
        work.append(time.process_time() - used)
    print(
        f"| {name} | {statistics.median(waits):.2f} | {statistics.median(work):.2f} |", flush=True
    )


def use(page: Page, url: str) -> None:
    def shows(selector: str) -> None:
        page.evaluate(APPEARS, selector)

    def answered(path: str, key: str) -> None:
        with page.expect_response(f"**/api/{path}"):
            page.keyboard.press(key)

    def find() -> None:
        page.fill("#worklist-find", "4999")
        page.fill("#worklist-find", "")

    timed("Open the page", lambda: (page.goto(url), shows("#entries tr")))
    timed("The worklist's first count", lambda: shows("#worklist-next:not([hidden])"), pause=False)
    timed("Find a gloss in it, and clear that", find, 5)
    timed("Sort it", lambda: page.click("[data-sort=remaining]"), 5)
    timed(
        "Open the busiest entry's proposals",
        lambda: (page.click("#entries button"), shows(".card")),
    )
    page.keyboard.press("Space")
    shows("#hit-screen[aria-busy=false]")
    timed(
        "A verdict is shown",
        lambda: (page.keyboard.press("r"), shows("#hits [data-verdict=rejected]")),
    )
    timed("A verdict is stored", lambda: answered("verdicts", "r"), 3)
    timed("The next gloss", lambda: answered("search", "g"), 3)
    timed("Back to the worklist, counted again", lambda: answered("worklist", "l"))
    timed("My verdicts", lambda: (page.keyboard.press("v"), shows("#own tbody tr")))
    timed("The export dialog", lambda: (page.keyboard.press("e"), shows("#export[open]")))


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--work", type=Path, required=True)
    options.add_argument("--entries", type=int, default=5000)
    options.add_argument("--verdicts", type=int, default=100_000)
    options.add_argument("--links", type=int, default=50_000)
    args = options.parse_args()
    work = args.work / f"page-{args.entries}-{args.verdicts}-{args.links}"
    if not (work / "complete").exists():
        shutil.rmtree(work, ignore_errors=True)
        build(work, args.entries, args.verdicts, args.links)
        (work / "complete").touch()
    corpus = Corpus(work / "index")
    (corpus.path / "learned.npz").unlink(missing_ok=True)
    server = Server(corpus, 0, "AB")
    threading.Thread(target=server.run, daemon=True).start()
    print("| Step | Wait, s | Server's CPU, s |\n|---|---|---|")
    timed("Learn from every verdict", corpus.priors)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(reduced_motion="reduce")
        page.set_default_timeout(600_000)
        use(page, server.url)
    server.stop()


if __name__ == "__main__":
    main()
