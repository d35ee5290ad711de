import random
from types import SimpleNamespace

import pytest

from signlookup.core.errors import SignlookupError
from signlookup.training.splits import split_tokens


def signs(count, signer, recording=None, offset=0.0):
    """One a second."""
    video = SimpleNamespace(recording=recording or signer, offset=offset)
    track = SimpleNamespace(video=video, signer=None)
    return [
        SimpleNamespace(track=track, start=at + offset, end=at + 1 + offset, signer=signer)
        for at in range(count)
    ]


def parts(split):
    return split.train, split.validation, split.test


@pytest.mark.parametrize("seed", range(20))
def test_no_signer_is_in_two_parts_and_no_sign_is_lost(seed):
    rng = random.Random(seed)
    people = range(rng.randint(3, 12))
    tokens = [token for n in people for token in signs(rng.choice([1, 5, 30, 200]), f"P{n}")]

    split = split_tokens(tokens, seed=seed)

    signers = [{token.signer for token in part} for part in parts(split)]
    assert split.by == "signer"
    assert all(signers)
    assert sum(map(len, signers)) == len(people)
    assert sum(map(len, parts(split))) == len(tokens)
    assert split == split_tokens(tokens, seed=seed)


def test_equal_signers_divide_four_to_one_to_one():
    tokens = [token for name in "ABCDEFGHIJKL" for token in signs(10, name)]
    assert [len(part) for part in parts(split_tokens(tokens))] == [80, 20, 20]
    assert [len(part) for part in parts(split_tokens(tokens, test=False))] == [100, 20, 0]


def test_unnamed_signs_could_be_a_held_out_signers_and_are_left_out():
    split = split_tokens(signs(6, "A") + signs(6, "B") + signs(6, "C") + signs(4, None, "x"))
    assert sum(map(len, parts(split))) == 18
    assert "leaving out 4" in split.description


def test_two_signers_are_each_split_by_time_and_the_user_is_told():
    split = split_tokens(signs(12, "Ana") + signs(6, "Bo"))

    assert "by time" in split.description
    assert [(t.signer, t.start) for t in split.validation] == [("Ana", 8), ("Ana", 9), ("Bo", 4)]
    assert [(t.signer, t.start) for t in split.test] == [("Ana", 10), ("Ana", 11), ("Bo", 5)]


def test_a_sign_seen_by_two_cameras_stays_in_one_part():
    split = split_tokens(signs(7, "A", "talk") + signs(7, "a", "talk", offset=2.5))
    times = [{token.start - token.track.video.offset for token in part} for part in parts(split)]
    assert times == [{0, 1, 2, 3, 4}, {5}, {6}]


def test_too_few_signs_are_refused():
    with pytest.raises(SignlookupError, match="2 annotated signs are too few"):
        split_tokens(signs(2, "A"))
