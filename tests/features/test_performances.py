"""Finding the sign in a clip."""

import numpy as np
import pytest

from signlookup.core.spans import iou
from signlookup.demo.signs import GLOSSES
from signlookup.features.trim.performances import retrim, signing_span
from tests.features.recorded import RESTS, filmed, held, nobody, rest, sign


def slow(points):
    return np.repeat(points, 2, axis=0)


def assert_finds(part, *parts, move=0, **options):
    points, rows = filmed(*parts, move=move)
    found = signing_span(points, **options)
    assert iou(found, rows[part]) >= (0.6 if move else 0.85), (found, rows[part])


@pytest.mark.parametrize("move", [0, 7], ids=["cut", "moving"])
@pytest.mark.parametrize("place", RESTS)
@pytest.mark.parametrize("gloss", GLOSSES)
def test_the_sign_is_found_wherever_the_hands_rest(gloss, place, move):
    shown, still = sign(gloss), rest(place)
    assert_finds(1, still, shown, still, move=move)
    assert_finds(1, still, shown, still[:12], shown, still, move=move)
    assert_finds(1, still, shown, still[:12], slow(shown), still, move=move)


@pytest.mark.parametrize("move", [0, 7], ids=["cut", "moving"])
@pytest.mark.parametrize("gloss", ["HOUSE", "SUN"])
def test_a_rest_on_one_side_goes(gloss, move):
    assert_finds(1, rest("belly"), sign(gloss), move=move)
    assert_finds(0, sign(gloss), rest("belly"), move=move)


@pytest.mark.parametrize("gloss", ["HOUSE", "MOON", "RIVER"])
def test_one_showing_at_natural_speed_is_taken_with_no_rest_between(gloss):
    shown = sign(gloss)
    assert_finds(0, shown, shown)
    assert_finds(0, shown, slow(shown))
    assert_finds(1, slow(shown), shown)
    assert_finds(1, nobody(40), shown, nobody(8), slow(shown))
    assert_finds(2, nobody(40), rest("belly"), shown, rest("belly"))
    assert_finds(3, rest("desk"), slow(shown), rest("desk"), shown, rest("desk"))


@pytest.mark.parametrize("gloss", ["BIRD", "RAIN"])
def test_a_repeated_movement_is_one_sign(gloss):
    twice = np.concatenate([sign(gloss), sign(gloss)[1:]])
    assert_finds(0, twice)
    assert_finds(1, rest("belly"), twice, rest("belly"))


@pytest.mark.parametrize("move", [0, 7], ids=["cut", "moving"])
@pytest.mark.parametrize("place", ["belly", "lap"])
@pytest.mark.parametrize("posture", [sign("SUN")[5], sign("HOUSE")[-1]], ids=["high", "low"])
def test_a_held_sign_is_no_rest(posture, place, move):
    assert_finds(0, held(posture, 40))
    assert_finds(1, rest(place), held(posture, 40), rest(place), move=move)


@pytest.mark.parametrize("move", [0, 7], ids=["cut", "moving"])
def test_a_hold_after_a_rest_stays(move):
    assert_finds(1, rest("belly"), held(sign("SUN")[5], 40), move=move)


@pytest.mark.parametrize("gloss", ["HOUSE", "MOON", "RIVER"])
def test_a_citation_form_keeps_its_movement_between_its_holds(gloss):
    shown = sign(gloss)
    points, rows = filmed(held(shown[0], 12), shown, held(shown[-1], 14))
    first, end = signing_span(points)
    assert first <= rows[1][0] + 5 and end >= rows[1][1]


def test_a_sign_that_leaves_a_brief_hold_and_returns_to_it_keeps_its_movement():
    points, rows = filmed(rest("chest", 8), held(sign("SUN")[5], 2), rest("chest", 8), move=6)
    first, end = signing_span(points)
    assert first <= rows[0][1] and end >= rows[2][0]


def test_reaching_for_the_keyboard_is_not_the_sign():
    reach = sign("RIVER")[:10]
    assert_finds(2, reach, rest("belly", 40), sign("HOUSE"), rest("belly", 30), reach, move=6)


def test_a_named_span_loses_only_the_rests_at_its_ends():
    points, rows = filmed(rest("belly"), sign("SUN"), rest("belly"), sign("SUN"), rest("belly"))
    assert signing_span(points, named=True) == (rows[1][0], rows[3][1])


def test_what_is_trimmed_already_is_not_trimmed_again():
    points, rows = filmed(rest("belly"), sign("MOON"), rest("belly"))
    assert retrim(points) == rows[1]
    rising, _ = filmed(rest("desk", 1), sign("SUN"), move=7)
    assert signing_span(rising)[0] > 0
    assert retrim(rising) == (0, len(rising))


@pytest.mark.parametrize("seed", range(20))
def test_any_landmarks_give_rows_of_the_clip_or_none(seed):
    rng = np.random.default_rng(seed)
    pieces = [rest("belly"), rest("lap"), sign("SUN"), sign("RAIN"), nobody(20)]
    for _ in range(10):
        parts = [pieces[n][: rng.integers(1, 26)] for n in rng.integers(5, size=rng.integers(1, 6))]
        points, _ = filmed(*parts)
        points[rng.random(len(points)) < rng.choice([0, 0.3]), 33:54] = np.nan
        found = signing_span(points)
        assert found is None or 0 <= found[0] < found[1] <= len(points)
