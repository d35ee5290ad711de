import numpy as np
import pytest

from signlookup.annotate.stretches import LabelledSpan, Stretch
from signlookup.core.spans import to_frame
from signlookup.demo import GLOSSES, REST, landmarks


@pytest.fixture(scope="session")
def signed():
    """Make a drawn performance into a Stretch with its true spans."""

    def make(glosses, signer):
        points, timed = landmarks(glosses, signer)
        spans = [
            LabelledSpan(to_frame(token.start), to_frame(token.end), token.gloss) for token in timed
        ]
        return Stretch.of(points, spans=spans)

    return make


@pytest.fixture(scope="session")
def story():
    """Make `rounds` sentences of every sign, in which none follows itself."""

    def make(rounds, seed):
        chance = np.random.default_rng(seed)
        return [g for _ in range(rounds) for g in (*chance.permutation(GLOSSES).tolist(), REST)][
            :-1
        ]

    return make
