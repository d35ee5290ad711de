"""Every index that a release has written must open. The footage in them is of drawn signers."""

import shutil
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import signlookup_migrations
from signlookup import Corpus
from signlookup.indexing.check import Findings, check
from signlookup.review.verdicts import Verdicts
from signlookup_index import examples, folder, schema, segments  # noqa: F401 (its table)
from signlookup_index.links import LinkTable

RELEASED = sorted(Path(__file__).with_name("released").glob("*.zip"))


def test_the_present_format_is_among_them():
    name = f"format-{folder.FORMAT}-revision-{signlookup_migrations.revisions()[-1]}"
    assert name in [path.stem for path in RELEASED], "run tests/index/released/freeze.py"


@pytest.mark.parametrize("archive", RELEASED, ids=lambda path: path.stem)
def test_a_released_index_opens_with_all_that_it_held(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "EXACT_WINDOWS", 5)
    shutil.unpack_archive(archive, tmp_path)
    corpus = Corpus(tmp_path / "index")
    store = corpus.store
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.Base.metadata) == []

    (track,) = store.tracks(where={"region": "north", "signer": "A"})
    video = track.video
    assert (video.path, video.recording, video.offset) == (tmp_path / "talk.pose", "first", 1.5)
    assert store.snapshot().segments
    (nearest,) = store.candidates(store.features(track.id)[30:31], 1)
    assert abs(nearest.row - 30) <= 6
    assert LinkTable(store.engine).links([track.id], 0)
    assert check(corpus) == Findings()

    (verdict,) = Verdicts(corpus).all("bird")
    best = corpus.search("BIRD", scorer="dtw")[0]
    assert verdict.accepted and verdict.start < (best.start + best.end) / 2 < verdict.end
    assert corpus.add(video.path).skipped == [] and len(store.videos()) == 1
