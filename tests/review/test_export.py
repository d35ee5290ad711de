"""The export dialog."""

from playwright.sync_api import expect

from signlookup.annotations.verdicts import Verdicts
from signlookup.core.occurrences import Occurrence
from signlookup.formats.eaf import read_eaf
from signlookup.formats.eaf_writing import Entry, write_eaf
from tests.review.driving import press


def test_it_counts_what_elan_files_hold_and_writes_on_own_tiers(own_page, pose_corpus, tmp_path):
    page, corpus, (kept, removed) = own_page, pose_corpus, pose_corpus.store.tracks()
    for track, span, gloss, accepted in (
        (kept, (2.0, 2.6), "LAKE", True),
        (kept, (1.0, 1.5), "CLASH", True),
        (removed, (1.0, 1.5), "LAKE", True),
        (removed, (2.0, 2.5), "LAKE", False),
    ):
        Verdicts(corpus.store).record(Occurrence(track, *span), gloss, accepted, "AB")
    corpus.remove(removed.video.path)
    press(page, "e")
    expect(page.locator("#export-unplaced")).to_contain_text("hold 2 of these 4 verdicts")
    expect(page.locator("#export-own")).to_be_disabled()
    with page.expect_download() as download:
        page.click("[data-format=eaf]")
    download.value.save_as(tmp_path / "checked.eaf")
    assert sum(map(len, read_eaf(tmp_path / "checked.eaf").tiers.values())) == 2

    own = tmp_path / "elan" / "day 1" / "mine.eaf"
    write_eaf(own, [(kept.video.path, 0.0)], {"Mine": [Entry(1.0, 1.5, "SUN")], "Other": []})
    corpus.import_annotations(tmp_path / "elan", tiers="Mine")
    original = own.read_bytes()
    press(page, "e")
    page.uncheck("#export-rejected")
    expect(page.locator("#export-unplaced")).to_contain_text("hold 2 of these 3 verdicts")
    for folder in ("glossed", "glossed-2"):
        page.click("#export-own")
        expect(page.locator("#export-result p")).to_contain_text(f"to {tmp_path / folder}.")
        glosses = read_eaf(tmp_path / folder / "day 1" / "mine.eaf").tiers["Mine"]
        assert [(a.gloss, a.start) for a in glosses] == [("SUN", 1.0), ("LAKE", 2.0)]
    expect(page.locator("#export-result li")).to_contain_text(["left out", "it overlaps SUN"])
    assert own.read_bytes() == original
