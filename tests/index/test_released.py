"""Every index that a release has written must open. The footage in them is of drawn signers."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import signlookup_migrations
from signlookup import Corpus, tracking
from signlookup.annotations.verdicts import Verdicts
from signlookup.demo.footage import save_pose
from signlookup.dictionary.entries import Dictionary
from signlookup.indexing.check import CheckReport
from signlookup.verdict_files.imports import import_verdicts
from signlookup_index import folder, schema, segments

RELEASED = sorted(Path(__file__).with_name("released").glob("*.zip"))
# Release 0.3.1 made this one, with two gloss tiers, text, examples, verdicts and their exports.
# Then BIRD was renamed DUCK and MOON was renamed LUNA, and the video was cropped and lost 0.4 s.
USED = Path(__file__).with_name("released") / "used/format-1-revision-0006.zip"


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
    assert store.links.on_tracks([track.id], 0)
    assert corpus.check() == CheckReport()

    (verdict,) = Verdicts(store).all("bird")
    best = corpus.search("BIRD", scorer="dtw")[0]
    assert (
        verdict.placed
        and verdict.accepted
        and verdict.start < (best.start + best.end) / 2 < verdict.end
    )
    assert corpus.add(video.path).skipped == [] and len(store.videos()) == 1


@pytest.fixture
def first_release(tmp_path):
    """With an example from the corpus, which that release kept by the hash of its video alone."""
    shutil.unpack_archive(RELEASED[0], tmp_path)
    with closing(sqlite3.connect(tmp_path / "index/catalog.sqlite")) as catalog, catalog:
        catalog.execute(
            "INSERT INTO examples (gloss, path, hash, span, first_frame, frames, box, tracker,"
            " in_corpus) SELECT 'SUN', path, hash, '[0.6, 1.2]', 15, 15, box, tracker, 1"
            " FROM videos JOIN tracks ON video_id = videos.id"
        )
    return Corpus(tmp_path / "index")


def test_the_catalog_is_copied_aside_before_it_is_migrated(first_release):
    def dump(name):
        with closing(sqlite3.connect(first_release.path / name)) as catalog:
            return list(catalog.iterdump())

    before = dump("catalog.sqlite")
    assert [verdict.placed for verdict in Verdicts(first_release.store).all()] == [True]
    assert dump("catalog-0003.sqlite") == before != dump("catalog.sqlite")


def test_work_from_the_first_release_follows_a_video_that_is_cut(first_release, tmp_path):
    corpus, talk = first_release, tmp_path / "talk.pose"
    (before,), ((_, start, *_),) = Verdicts(corpus.store).all(), Dictionary(corpus).clips("SUN")
    corpus.add(talk)
    save_pose(talk, tracking.track(talk)[0].points[10:])
    assert corpus.add(talk).changed
    (after,) = Verdicts(corpus.store).all()
    assert after.placed and after.start == pytest.approx(before.start - 0.4)
    assert Dictionary(corpus).clips("SUN")[0][1] == pytest.approx(start - 0.4)


def test_an_index_that_was_in_use_keeps_its_tokens_names_and_options(tmp_path):
    shutil.unpack_archive(USED, tmp_path)
    corpus, elan = Corpus(tmp_path / "index"), tmp_path / "elan/talk.eaf"

    def tokens():
        table = corpus.concordance("*")
        return [(row.gloss, round(row.start, 1), row.source) for row in table.itertuples()]

    before = tokens()
    assert before == [
        ("SUN", 0.0, "imported"), ("DUCK", 1.6, "imported"),
        ("HOUSE", 2.5, "accepted"), ("LUNA", 4.1, "accepted"),
    ]  # fmt: skip
    assert Dictionary(corpus).glosses() == ["DUCK", "SUN"]
    assert corpus.priors().mentions(["bird"]).count == 1
    assert [tally.gloss for tally in Verdicts(corpus.store).tally()] == ["DUCK", "HOUSE", "LUNA"]
    assert (
        import_verdicts(corpus.store, [tmp_path / "verdicts.csv", tmp_path / "verdicts.eaf"]) == 0
    )

    (file,) = corpus.import_annotations().files
    assert (file.path, file.added, file.removed) == (elan, 0, 0) and tokens() == before
    elan.write_text(elan.read_text().replace(">SUN<", ">STAR<"))
    corpus.import_annotations()
    assert tokens() == [("STAR", 0.0, "imported"), *before[1:]]
    Verdicts(corpus.store).undo("AB")
    Verdicts(corpus.store).undo("CD")
    assert Verdicts(corpus.store).undo("AB").accepted
    assert [verdict.accepted for verdict in Verdicts(corpus.store).all()] == [False]
