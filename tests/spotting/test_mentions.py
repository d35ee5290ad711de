"""The text's gain, computed for all tracks at once, is that of each track's own mentions."""

from types import SimpleNamespace

import numpy as np
import pytest

from signlookup.spotting.mentions import Mentions, density
from signlookup.spotting.windows import STRIDE

FRAMES = 3000


def scattered(seed):
    """Make mentions of any length on tracks 1 and 2. Track 3 has text too, and track 4 none."""
    random = np.random.default_rng(seed)
    starts, lengths = random.uniform(-50, FRAMES, 30), random.exponential(150, 30)
    rows = np.stack([starts, starts + lengths, starts + random.random(30) * lengths], 1)
    return Mentions(30, 9e4, frozenset(), random.integers(1, 3, 30), rows, {1: 1.0, 2: 0.3, 3: 0.8})


@pytest.mark.parametrize("seed", range(5))
def test_each_track_gains_from_its_own_mentions(seed):
    mentions, rows = scattered(seed), np.arange(0, FRAMES, 7)
    found = mentions.log_odds([2, 4, 1, 3], np.tile(rows, (4, 1)))
    for track, gains in zip([2, 4, 1, 3], found, strict=True):
        expected = density(mentions.rows[mentions.track_ids == track], rows[:, None]).sum(1)
        plain = mentions._gain(expected, mentions.trust[track]) if track < 4 else 0
        np.testing.assert_allclose(gains, plain, atol=0.02)
    assert np.array_equal(mentions.within([2, 4]).log_odds([2], rows[None]), found[:1])


@pytest.mark.parametrize("seed", range(5))
def test_the_window_of_each_word_is_listed_once(seed):
    mentions = scattered(seed)
    windows, gains = mentions.windows({2: SimpleNamespace(frames=FRAMES)})
    listed = list(map(tuple, windows.tolist()))
    words = mentions.rows[mentions.track_ids == 2, 2]
    assert listed == sorted(set(listed)) and (gains > 0).all()
    assert {(2, int(row // STRIDE)) for row in words if 0 <= row < FRAMES} <= set(listed)
    assert all(track == 2 and 0 <= number * STRIDE < FRAMES for track, number in listed)
