"""This module makes the Transformer's training samples from spliced signs and glossed sentences."""

from collections.abc import Sequence

import numpy as np

from scripts.shipped.datasets import Sentence
from signlookup.core.landmarks import hand_use, hands_of, normalise
from signlookup.core.spans import FPS
from signlookup.features.pose import PoseExtractor
from signlookup.spotting.queries import Query
from signlookup.training.pairs import QuerySample, Target
from signlookup.training.splicing import LabelledSign, pack, splice

_PAUSE = 8
_TYPICAL_FRAMES = 11
"""A running sign of so many frames lasts half a second, with its share of the transitions."""


def spliced_samples(
    extractor: PoseExtractor, signs: Sequence[LabelledSign], count: int, rng: np.random.Generator
) -> list[QuerySample]:
    """Make a sample of all the signs as they were recorded, and then `count` at running speed.

    Queries are the recorded clips, as from a dictionary, and signs cut from another stream.
    """
    bank = pack(signs)
    glosses = [bank.glosses[label] for label in bank.label]
    recorded = [slice(first, first + n) for first, n in zip(bank.first, bank.length, strict=True)]
    # Some signs are always brisk and others slow, so a query's length says something of a hit's.
    typical = _TYPICAL_FRAMES * np.exp(rng.normal(0, 0.3, len(bank.glosses)))[bank.label]

    def lengths() -> np.ndarray:
        return (typical * np.exp(rng.normal(0, 0.28, len(bank)))).clip(4, 32).round().astype(int)

    cuts = splice(bank, np.arange(len(bank)), rng, strength=0.6, lengths=lengths())
    queries = [
        Query(gloss, (extractor.example_of_hands(hands[rows], use[rows]),), source=sign)
        for hands, use, spans in (
            (bank.hands, bank.use, recorded),
            (cuts.hands.numpy(), cuts.use.numpy(), list(map(slice, cuts.start, cuts.end))),
        )
        for sign, (gloss, rows) in enumerate(zip(glosses, spans, strict=True))
    ]

    starts = bank.first + _PAUSE * np.arange(len(bank))
    rows = np.concatenate([np.arange(a, a + n) for a, n in zip(starts, bank.length, strict=True)])
    hands, use = np.zeros((rows[-1] + 1, 2, 21, 3), np.float32), np.zeros((rows[-1] + 1, 2))
    hands[rows], use[rows] = bank.hands, bank.use
    streams = [(hands, use, np.arange(len(bank)), starts, starts + bank.length)]
    for _ in range(count):
        order = rng.permutation(len(bank))
        strength = rng.uniform(0.3, 0.9)
        made = splice(bank, order, rng, isolated=0.1, strength=strength, lengths=lengths()[order])
        streams.append((made.hands.numpy(), made.use.numpy(), order, made.start, made.end))
    return [
        QuerySample(
            extractor.encode_hands(hands, use),
            [Target(glosses[s], a, b, s) for s, a, b in zip(order, start, end, strict=True)],
            queries,
        )
        for hands, use, order, start, end in streams
    ]


def sentence_samples(
    extractor: PoseExtractor, sentences: Sequence[Sentence], speeds: Sequence[float]
) -> list[QuerySample]:
    """Make a sample of the sentences end to end at each speed, with their own signs as queries."""
    signing = [hands_of(normalise(sentence.points)) for sentence in sentences]
    queries, samples = [], []
    for speed in speeds:
        parts, occurrences, at = [], [], 0
        for sentence, whole in zip(sentences, signing, strict=True):
            hands = whole[np.arange(0, len(whole) - 0.5, speed).round().astype(int)]
            use = hand_use(hands)
            for number, (start, end, gloss) in enumerate(sentence.glosses):
                first, last = (min(round(time * FPS / speed), len(hands)) for time in (start, end))
                if last - first >= 3 and use[first:last].any():
                    source = sentence.name, number
                    occurrences.append(Target(gloss, at + first, at + last, source))
                    if speed == speeds[0]:
                        example = extractor.example_of_hands(hands[first:last], use[first:last])
                        queries.append(Query(gloss, (example,), source=source))
            parts += [hands, np.full((_PAUSE, 2, 21, 3), np.nan, np.float32)]
            at += len(hands) + _PAUSE
        joined = np.concatenate(parts)
        samples.append(
            QuerySample(extractor.encode_hands(joined, hand_use(joined)), occurrences, queries)
        )
    return samples
