"""A track is one person, and nobody is missed."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from signlookup import demo, tracking
from signlookup.core.tracks import LEFT_HAND, Track
from signlookup.tracking.identity import deduplicate
from tests.tracking.films import FRAMES, in_shots, perform, scene, write_film

pytestmark = pytest.mark.slow


def people(path, edges=(0, None)):
    return tracking.join([tracking.track_piece(path, *piece) for piece in pairwise(edges)])


@pytest.mark.parametrize(
    ("shots", "tracks"),
    [
        (["A-", "B-", "A-"], ["L-L", "-L"]),
        (["AB", "BA"], ["LR", "RL"]),
        (["A-", "-A"], ["LR"]),
        (["-A", "B-"], ["-L", "R"]),
        (["aB"], ["L", "R"]),
        (["AA"], ["L", "R"]),
    ],
    ids=["turns", "swap", "moved", "another", "blurred", "twins"],
)
def test_each_person_has_one_track(tmp_path, shots, tracks):
    path = write_film(tmp_path / "film.mp4", scene(shots))

    assert [in_shots(track) for track in people(path, (0, 30, None))] == tracks


def test_a_dissolve_to_somebody_else_ends_a_track(tmp_path):
    one = perform(demo.RIGHT_HANDED)[0]
    other = perform(replace(demo.RIGHT_HANDED, shirt=(190, 40, 40)))[0]
    share = np.linspace(0, 1, FRAMES)[:, None, None, None]
    frames = np.concatenate([one, (one * (1 - share) + other * share).astype(np.uint8), other])

    first, *_, last = sorted(
        people(write_film(tmp_path / "a.mp4", frames)), key=lambda t: t.end_frame
    )

    assert first.first_frame == 0 and FRAMES < first.end_frame < 2 * FRAMES
    assert FRAMES < last.first_frame < 2.2 * FRAMES and last.end_frame == 3 * FRAMES


def captioned(frames):
    frames = frames.copy()
    frames[:, 290:400] = (200, 20, 20)
    return frames


@pytest.mark.parametrize("edges", [(0, None), (0, 30, None)])
@pytest.mark.parametrize(
    "change", [lambda frames: frames * 0.55, lambda frames: 255 * (frames / 255) ** 0.5, captioned]
)
def test_a_change_of_light_or_a_caption_makes_nobody_new(tmp_path, change, edges):
    frames = perform(demo.RIGHT_HANDED)[0]
    path = write_film(tmp_path / "film.mp4", [*frames[:21], *change(frames[21:]).astype(np.uint8)])

    assert [in_shots(track) for track in people(path, edges)] == ["L"]


def test_a_stay_on_somebody_who_is_followed_already_keeps_only_its_own_frames():
    points = perform(demo.RIGHT_HANDED)[1]
    tracklets = [Track(points[:40]), Track(points[30:], 30), Track(points[5:20] + 0.01, 5)]
    neighbour = Track(points[:20] + np.float32([0.6, 0, 0]))

    kept = deduplicate([*tracklets, neighbour])

    assert [(tracklet.first_frame, tracklet.end_frame) for tracklet in kept] == [
        (0, 40),
        (0, 20),
        (40, 48),
    ]


@pytest.mark.parametrize(
    ("name", "spans"),
    [
        ("turns", [(0, 75), (75, 150)]),
        ("moved-by-cut", [(0, 150)]),
        ("blurred-face", [(0, 152), (0, 152)]),
        ("grey", [(0, 151)]),
    ],
)
def test_real_people_are_seen_throughout_with_their_hands(shared, name, spans):
    tracks = people(shared / "inputs" / "scenes" / f"{name}.mp4")

    assert [(track.first_frame, track.end_frame) for track in tracks] == spans
    for track in tracks:
        assert np.isfinite(track.points[:, : LEFT_HAND.start]).mean() > 0.97
        assert np.isfinite(track.points[:, LEFT_HAND.start :]).mean() > 0.7
