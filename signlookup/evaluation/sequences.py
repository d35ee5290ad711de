"""Metrics over the glosses of a sentence, whatever their times."""

from collections.abc import Hashable, Sequence

from signlookup.evaluation.counts import Ratio

Labels = Sequence[Hashable]


def word_errors(reference: Labels, hypothesis: Labels) -> Ratio:
    """For the word error rate: substitutions, deletions and insertions per reference gloss.

    >>> word_errors(["I", "GO", "HOME"], ["I", "HOME", "NOW"])
    Ratio(part=2, whole=3)
    """
    costs = list(range(len(hypothesis) + 1))
    for wanted in reference:
        above, costs = costs, [costs[0] + 1]
        for n, proposed in enumerate(hypothesis):
            costs.append(min(above[n] + (wanted != proposed), above[n + 1] + 1, costs[n] + 1))
    return Ratio(costs[-1], len(reference))


def precision_of_frames(reference: Labels, frame_labels: Labels) -> Ratio:
    """The share of a sentence's labelled frames whose label is one of its glosses."""
    wanted = set(reference)
    return Ratio(sum(label in wanted for label in frame_labels), len(frame_labels))


def recall_of_signs(reference: Labels, hypothesis: Labels) -> Ratio:
    """The share of a sentence's distinct glosses that were recognised in it."""
    return Ratio(len(set(reference) & set(hypothesis)), len(set(reference)))
