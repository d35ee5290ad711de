"""A hit covers its whole sign, once, and its score is judged against the corpus."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signlookup import Corpus
from signlookup.core.extractor import Example
from signlookup.core.occurrences import Match
from signlookup.core.spans import FPS, iou, to_frame
from signlookup.demo.footage import write_pose
from signlookup.demo.performance import LEFT_HANDED, RIGHT_HANDED
from signlookup.demo.signs import GLOSSES
from signlookup.models.layers import unit
from signlookup.placement.anchors import former_track
from signlookup.spotting.boundaries import ExpectedSign, one_per_sign, set_boundaries
from signlookup.spotting.priors.prototypes import Background
from signlookup.spotting.queries import Query

FORMS = unit(np.random.default_rng(0).normal(size=(4, 32))).astype(np.float32)


class Signing:
    """A track of signs, each given as the number of its form and its length in frames."""

    def __init__(self, *signs):
        self.rows = np.concatenate([np.tile(FORMS[form], (frames, 1)) for form, frames in signs])
        track = former_track("talk.mp4", "hash", 1, None)
        self.track = type(track)(**{**vars(track), "frames": len(self.rows)})

    def features(self, _):
        return self.rows

    def hits(self, *spans):
        return [
            Match(self.track, a / FPS, b / FPS, "A", 1 / n) for n, (a, b) in enumerate(spans, 1)
        ]

    def finished(self, *spans):
        sign = ExpectedSign.of(Query("A", (Example(np.tile(FORMS[0], (2, 12, 1)), None),)))
        return frames(
            one_per_sign(self.features, set_boundaries(self.features, self.hits(*spans), sign)[0])
        )


def frames(matches):
    return [(to_frame(match.start), to_frame(match.end)) for match in matches]


@pytest.mark.parametrize(
    ("length", "found"), [(24, [(20, 31), (31, 43)]), (24, [(28, 36)]), (10, [(2, 50)])]
)
def test_halves_a_part_or_too_much_become_the_one_sign(length, found):
    (span,) = Signing((1, 20), (0, length), (2, 30)).finished(*found)
    assert iou(span, (20, 20 + length)) > 0.75


def test_hits_that_touch_are_two_only_where_the_signing_changes():
    held, repeated = Signing((0, 60)), Signing((1, 10), (0, 10), (1, 10), (0, 30))
    assert frames(one_per_sign(held.features, held.hits((10, 30), (30, 50)))) == [(10, 30)]
    both = one_per_sign(repeated.features, repeated.hits((10, 30), (30, 50)))
    assert frames(both) == [(10, 30), (32, 50)]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(3, 30)), min_size=1, max_size=6),
    st.lists(st.tuples(st.floats(0, 0.99), st.integers(3, 60)), min_size=1, max_size=8),
)
def test_hits_lie_in_their_track_apart_and_as_they_would_without_the_weaker(signs, found):
    signing = Signing(*signs)
    starts = [int(share * (len(signing.rows) - 2)) for share, _ in found]
    spans = [(a, min(a + n, len(signing.rows))) for a, (_, n) in zip(starts, found, strict=True)]
    kept = signing.finished(*spans)
    assert kept and all(0 <= start < end <= len(signing.rows) for start, end in kept)
    assert all(a[1] + 2 <= b[0] for a, b in pairwise(sorted(kept)))
    fewer = signing.finished(*spans[:-1])
    assert kept[: len(fewer)] == fewer


@pytest.fixture(scope="module")
def long_corpus(tmp_path_factory):
    """Over two minutes of signing, in which SUN is a third of all signs."""
    folder, rng, timed = tmp_path_factory.mktemp("long"), np.random.default_rng(0), {}
    for name, signer in (("a", RIGHT_HANDED), ("b", LEFT_HANDED)):
        glosses = [g for pair in rng.choice(GLOSSES, (36, 2)).tolist() for g in (*pair, "SUN")]
        timed[f"{name}.pose"] = write_pose(folder / f"{name}.pose", glosses, signer)
    with Corpus(folder / "index") as corpus:
        corpus.add(folder / "a.pose")
        corpus.add(folder / "b.pose")
        assert corpus.priors().has_background(corpus.ranker())
        yield corpus, timed


@pytest.mark.slow
def test_in_a_long_corpus_hits_are_right_and_the_same_alone_in_a_batch_and_at_any_top(
    long_corpus, poses
):
    (corpus, timed), clips = long_corpus, [poses.dictionary / f"{g}.pose" for g in ("BIRD", "RAIN")]
    alone = corpus.search(clips[0], 8)
    for hit in alone:
        signs = timed[hit.video[-6:]]
        assert (
            max(iou((s.start, s.end), (hit.start, hit.end)) for s in signs if s.gloss == "BIRD")
            > 0.5
        )
    assert corpus.search(clips[::-1], 8)[8:] == alone
    assert Corpus(corpus.path).search(clips[0], 3, form_only=True) == alone[:3]


@pytest.mark.slow
def test_a_query_that_is_like_much_of_the_corpus_is_the_more_common(long_corpus, poses):
    corpus, _ = long_corpus
    background = Background.of(corpus.store)
    sun, bird = (corpus.query(poses.dictionary / f"{g}.pose").examples for g in ("SUN", "BIRD"))
    assert background.commonness(sun) > background.commonness(bird)


@pytest.mark.slow
def test_links_are_the_same_whether_the_videos_came_together_or_in_turn(
    long_corpus, poses, tmp_path
):
    videos, links = [video.path for video in long_corpus[0].store.videos()], []
    for name, turns in (("together", [videos]), ("in-turn", videos)):
        with Corpus(tmp_path / name) as corpus:
            corpus.dictionary.add(poses.dictionary / "BIRD.pose")
            for turn in turns:
                corpus.add(turn)
                found = corpus.link()
            links.append(list(found))
            assert corpus.link().searched == 0
    assert links[0] == links[1] != []
