from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from signlookup import demo, tracking
from signlookup.core.tracks import LEFT_HAND, Track
from signlookup.tracking import identity

POINTS = demo.landmarks(["SUN", "RIVER", "BIRD"], demo.RIGHT_HANDED)[0]


def seated(x, start=0, end=None):
    return Track(POINTS + np.float32([x, 0, 0]), 0, (x / 4, 0, x / 4 + 0.25, 1)).cut(
        start, end or len(POINTS)
    )


def test_people_keep_their_identity_however_the_video_is_cut_into_pieces():
    random = np.random.default_rng(0)
    for _ in range(20):
        edges = [0, *sorted(random.choice(range(1, len(POINTS)), 4, replace=False)), len(POINTS)]
        pieces = [
            [seated(x, start, end) for x in random.permutation(3)] for start, end in pairwise(edges)
        ]

        people = tracking.join(pieces)

        assert len(people) == 3
        for x, person in enumerate(people):
            np.testing.assert_array_equal(person.points, seated(x).points)


def test_someone_who_leaves_and_returns_is_one_track_with_a_gap():
    (person,) = tracking.join([[seated(0, 5, 30)], [], [seated(0, 40)]])

    away = np.flatnonzero(np.isnan(person.points).all(axis=(1, 2))) + person.first_frame
    assert (person.first_frame, person.end_frame) == (5, len(POINTS))
    assert away.tolist() == list(range(30, 40))


def test_a_newcomer_in_another_place_is_another_person():
    people = tracking.join([[seated(2, 0, 40)], [seated(0, 40)]])

    assert [person.first_frame for person in people] == [40, 0]


@pytest.mark.parametrize("hands", ["unseen", "held still"])
def test_someone_who_never_signs_is_left_out_beside_a_signer(hands):
    points = np.repeat(POINTS[[len(POINTS) // 2]], len(POINTS), axis=0)
    if hands == "unseen":
        points[:, LEFT_HAND.start :] = np.nan
    listener, signer = Track(points), seated(2)

    assert tracking.join([[listener, signer]]) == [signer]
    assert tracking.join([[listener]]) == [listener]


def test_very_many_absences_cost_those_seen_least_their_track(monkeypatch):
    monkeypatch.setattr(identity, "_MOST_ROWS_AWAY", 1500)
    monkeypatch.setattr(identity, "_AWAY_PER_FRAME", 0)
    regular = [replace(seated(0), first_frame=start) for start in range(0, 1500, 300)]
    passing = [replace(seated(2, 20, 60), first_frame=start) for start in (0, 1400)]

    people = tracking.join([regular, passing])

    assert [person.first_frame for person in people] == [0, 0, 1400]
    assert people[0].end_frame == regular[-1].end_frame
