"""A track is one person, and nobody is missed."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from signlookup import demo, tracking
from signlookup.tracks import LEFT_HAND
from tests.tracking.films import FRAMES, in_shots, perform, scene, write_film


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


def test_a_change_of_light_makes_nobody_new(tmp_path):
    frames = perform(replace(demo.RIGHT_HANDED, shirt=(190, 190, 200)))[0]
    path = write_film(tmp_path / "film.mp4", [*frames, *(frames * 0.55).astype(np.uint8)])

    assert [in_shots(track) for track in people(path)] == ["LL"]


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
