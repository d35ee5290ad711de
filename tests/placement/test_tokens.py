from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from signlookup.annotations.token_table import place_annotations
from signlookup.core.errors import BadFileError
from signlookup.core.tracks import WHOLE_PICTURE
from signlookup.demo.performance import RIGHT_HANDED, landmarks
from signlookup.demo.signs import GLOSSES
from signlookup.evaluation.reference import named_regions
from signlookup.formats.annotations import Annotation
from signlookup.placement.cameras import Cameras
from signlookup_index import TrackRecord, VideoRecord
from signlookup_index.snapshot import Snapshot

SECONDS = 20


@pytest.fixture(scope="module")
def person():
    """Landmarks of someone who signs during the given spans and is still otherwise."""
    points, timed = landmarks(list(GLOSSES) * 2, RIGHT_HANDED)
    signing = np.resize(points[round(timed[0].start * 25) : -25], (SECONDS * 25, 75, 3))

    def make(*spans):
        frames = np.repeat(points[:1], SECONDS * 25, axis=0)
        for start, end in spans:
            frames[start * 25 : end * 25] = signing[start * 25 : end * 25]
        return frames

    return make


def catalog(videos, recording=None, offsets=None, signers=()):
    """What `place_annotations` reads of a store, for {file name: [each person's landmarks]}."""
    records, tracks, points = [], [], {}
    for name, people in videos.items():
        offset = (offsets or {}).get(name, 0.0)
        records.append(
            VideoRecord(len(records) + 1, Path(name), "", SECONDS, recording or name, offset)
        )
        for number, frames in enumerate(people, 1):
            key, signer = len(tracks) + 1, [*signers, *[None] * 9][len(tracks)]
            tracks.append(
                TrackRecord(key, records[-1], number, 0, len(frames), WHOLE_PICTURE, signer)
            )
            points[key] = frames
    snapshot = Snapshot(0, None, [], records, {track.id: track for track in tracks})
    return SimpleNamespace(snapshot=lambda: snapshot, landmarks=points.get)


def glosses(video, tier, *starts, **fields):
    return [Annotation(video, start, start + 1, f"G{start}", tier, **fields) for start in starts]


def where(tokens):
    return {t.gloss: (t.track.video.path.name, t.track.number) for t in tokens}


def test_two_signers_in_one_picture_are_told_apart_by_their_hands(person):
    store = catalog({"both.mp4": [person((10, 15)), person((0, 5), (15, 20))]})
    annotations = glosses("both", "GlossR S1", 1, 2, 16) + glosses("both", "GlossR S2", 11, 12)
    found = where(place_annotations(store, annotations))
    assert [found[g][1] for g in ("G1", "G2", "G16", "G11", "G12")] == [2, 2, 2, 1, 1]


def test_a_listener_who_only_signs_while_the_other_does(person):
    store = catalog({"both.mp4": [person((0, 20)), person((5, 6), (9, 10))]})
    annotations = glosses("both", "Gloss A", 1, 3, 7, 12) + glosses("both", "Gloss B", 5, 9)
    found = where(place_annotations(store, annotations))
    assert [found[g][1] for g in ("G1", "G12", "G5", "G9")] == [1, 1, 2, 2]


def test_one_tier_for_both_signers(person):
    store = catalog({"both.mp4": [person((0, 10)), person((10, 20))]})
    found = where(place_annotations(store, glosses("both", "gloss", 1, 2, 3, 15)))
    assert [found[g][1] for g in ("G1", "G2", "G3", "G15")] == [1, 1, 1, 2]


def test_a_name_or_a_track_number_outweighs_the_hands(person):
    store = catalog({"both.mp4": [person((0, 20)), person()]}, signers=["Ana", "Bo"])
    tokens = place_annotations(
        store, glosses("both", "g", 1, signer="BO") + glosses("both", "g", 3, track=2)
    )
    assert [(t.track.number, t.signer) for t in tokens] == [(2, "Bo"), (2, "Bo")]


def test_each_signer_is_placed_once_on_their_close_up_in_its_time(person):
    a, b = person((0, 5), (15, 20)), person((8, 14))
    store = catalog({"wide.mp4": [a, b], "a.mp4": [a], "b.mp4": [person((10, 16))]})
    links = {"cameras": (("a.mp4", 0.0), ("b.mp4", 2.0))}
    annotations = glosses("wide.mp4", "Gloss S1", 1, 2, 16, **links)
    annotations += glosses("wide.mp4", "Gloss S2", 9, 11, **links)
    assert [(t.track.video.path.stem, t.start) for t in place_annotations(store, annotations)] == [
        ("a", 1), ("a", 2), ("a", 16), ("b", 11), ("b", 13),
    ]  # fmt: skip


def test_the_recordings_other_cameras_are_used_with_their_offsets(person):
    videos = {"a.mp4": [person()], "b.mp4": [person()]}
    store = catalog(videos, "talk", {"a.mp4": 1.0, "b.mp4": 4.0}, ["Ana", "Bo"])
    for name, start in (("a.mp4", 5), ("talk", 6)):
        (token,) = place_annotations(store, glosses(name, None, 2, signer="Bo"))
        assert (token.track.video.path.name, token.start) == ("b.mp4", start)


def test_glosses_of_a_signer_whose_camera_is_not_indexed_are_left_out(person, caplog):
    store = catalog({"a.mp4": [person((0, 5), (15, 20))]})
    annotations = glosses("a", "Gloss S1", 1, 2, 16) + glosses("a", "Gloss S2", 9, 11)
    assert set(where(place_annotations(store, annotations + glosses("z", None, 1)))) == {
        "G1",
        "G2",
        "G16",
    }
    assert "2 annotations are left out" in caplog.text
    assert "not in the index: z" in caplog.text


def test_untracked_glosses_are_kept_only_to_count_as_misses(person):
    store = catalog({"short.mp4": [person()[:250]], "nobody.mp4": []})
    annotations = glosses("short", None, 1, 15, 99) + glosses("nobody", None, 2)
    assert set(where(place_annotations(store, annotations))) == {"G1"}
    assert set(where(place_annotations(store, annotations, keep_unseen=True))) == {
        "G1",
        "G15",
        "G2",
    }


def test_a_table_whose_times_lie_past_the_videos_end_is_refused(person):
    store, table = catalog({"a.mp4": [person()]}), Path("t.csv")
    with pytest.raises(BadFileError, match=r"t\.csv: a ends at 20 s, but 2 of its 3 rows"):
        place_annotations(store, glosses("a", None, 10, 250, 400, source=table))
    assert set(where(place_annotations(store, glosses("a", None, 1, 2, 21, source=table)))) == {
        "G1",
        "G2",
    }


def test_an_occurrence_in_two_files_counts_once(person):
    (first,) = glosses("a.mp4", None, 1, source=Path("a.eaf"))
    second = replace(first, video="a", start=1.02, source=Path("a.csv"))
    assert len(place_annotations(catalog({"a.mp4": [person()]}), [first, second])) == 1


def test_a_region_tier_applies_to_its_signer_or_else_to_all(person):
    store = catalog({"both.mp4": [person(), person()]}, signers=["S1", "S2"])
    tokens = place_annotations(
        store, glosses("both", "Gloss S1", 1) + glosses("both", "Gloss S2", 2)
    )
    regions = glosses("both", "Done", 1, 2) + glosses("both", "Done S2", 9)
    assert named_regions(Cameras(store), regions, tokens) == {1: [(1, 3)], 2: [(1, 3), (9, 10)]}
