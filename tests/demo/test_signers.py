import csv
from itertools import combinations, pairwise

import av
import numpy as np
import pytest

from signlookup.core.spans import FPS, to_frame
from signlookup.core.tracks import LEFT_HAND, RIGHT_HAND
from signlookup.demo import DICTIONARY_SIGNER, GLOSSES, LEFT_HANDED, REST, RIGHT_HANDED, landmarks
from signlookup.demo.performance import perform
from signlookup.demo.signs import FINGERS

SIGNERS = [DICTIONARY_SIGNER, RIGHT_HANDED, LEFT_HANDED]
BONES = [bone for finger in FINGERS for bone in pairwise([0, *finger])]


@pytest.mark.parametrize("signer", SIGNERS, ids=lambda signer: signer.name)
def test_bones_keep_their_length(signer):
    points, _ = perform(GLOSSES, signer)
    first, second = np.transpose(BONES)
    for hand in (points[:, LEFT_HAND], points[:, RIGHT_HAND]):
        lengths = np.linalg.norm(hand[:, first] - hand[:, second], axis=-1)
        assert np.ptp(lengths, axis=0).max() < 1e-9


@pytest.mark.parametrize(
    ("signer", "strong", "weak"),
    [(RIGHT_HANDED, RIGHT_HAND, LEFT_HAND), (LEFT_HANDED, LEFT_HAND, RIGHT_HAND)],
)
def test_a_one_handed_sign_uses_the_strong_hand(signer, strong, weak):
    points, [token] = landmarks(["BIRD"], signer)
    assert np.isfinite(points[to_frame(token.start) : to_frame(token.end), strong]).all()
    assert np.isnan(points[:, weak]).all()


def test_hands_leave_the_picture_at_a_rest():
    points, [before, after] = landmarks(["SUN", REST, "SUN"], RIGHT_HANDED)
    assert np.isnan(points[to_frame((before.end + after.start) / 2), 33:]).all()


def test_every_sign_has_its_own_handshape():
    points, timed = perform(GLOSSES, RIGHT_HANDED)
    hands = [points[to_frame(token.end), RIGHT_HAND] for token in timed]
    reaches = [np.linalg.norm(hand[4::4, None] - hand[None, ::4], axis=-1) for hand in hands]
    assert min(abs(a - b).max() for a, b in combinations(reaches, 2)) > 0.03


def test_videos_last_as_long_as_their_annotations(footage):
    assert {path.stem for path in footage.dictionary.iterdir()} == set(GLOSSES)
    with footage.annotations.open() as file:
        ends = {row["video"]: float(row["end"]) for row in csv.DictReader(file)}
    assert len(ends) == 2
    for name, end in ends.items():
        with av.open(footage.corpus / name) as container:
            assert end < container.streams.video[0].frames / FPS < end + 1
