"""This module measures segmentation and recognition: by frame, by segment and by sentence.

Each metric returns counts. Add the counts of several files, and then read the ratio.

Frame metrics take (T,) arrays of labels, in which False, 0 and "" mean no sign, and perhaps a (T,)
`region` mask of the frames to score.

A unit is a segment, (start, end) or (start, end, label), in frames, with the end not included.
Units match only if their labels are equal.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from signlookup.core.spans import iou, overlap_length

Unit = tuple[Any, ...]
Units = Sequence[Unit]

SPOTTING_IOUS = tuple(percent / 100 for percent in range(20, 81, 5))
_INTEGRAL_STEPS = 200

Labels = Sequence[Hashable]


@dataclass(frozen=True)
class Ratio:
    """A ratio keeps its `part` and its `whole`, so that ratios can be pooled by adding them.

    >>> (Ratio(1, 1) + Ratio(0, 3)).value
    0.25
    """

    part: float = 0
    whole: float = 0

    def __add__(self, other: "Ratio") -> "Ratio":
        return Ratio(self.part + other.part, self.whole + other.whole)

    @property
    def value(self) -> float:
        """Divide the part by the whole. Give 0 if nothing was counted."""
        return self.part / self.whole if self.whole else 0.0


@dataclass(frozen=True)
class Counts:
    """These counts give precision, recall and F1, and can be pooled by adding them.

    Of the `proposed` units, `right` are right; of the `wanted` units, `found` were found. `right`
    and `found` differ only where a metric lets several units share one match.
    """

    right: int = 0
    proposed: int = 0
    found: int = 0
    wanted: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.right + other.right,
            self.proposed + other.proposed,
            self.found + other.found,
            self.wanted + other.wanted,
        )

    @property
    def precision(self) -> float:
        return Ratio(self.right, self.proposed).value

    @property
    def recall(self) -> float:
        return Ratio(self.found, self.wanted).value

    @property
    def f1(self) -> float:
        return Ratio(2 * self.precision * self.recall, self.precision + self.recall).value


def _in_region(
    reference: ArrayLike, hypothesis: ArrayLike, region: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    wanted, proposed = np.asarray(reference), np.asarray(hypothesis)
    if wanted.shape != proposed.shape:
        raise ValueError(f"{len(wanted)} reference frames but {len(proposed)} proposed")
    return (wanted, proposed) if region is None else (wanted[region], proposed[region])


def frame_accuracy(
    reference: ArrayLike, hypothesis: ArrayLike, region: np.ndarray | None = None
) -> Ratio:
    """Count the share of frames whose labels agree."""
    wanted, proposed = _in_region(reference, hypothesis, region)
    return Ratio(int(np.count_nonzero(wanted == proposed)), len(wanted))


def frame_counts(
    reference: ArrayLike, hypothesis: ArrayLike, region: np.ndarray | None = None
) -> Counts:
    """Count for precision, recall and F1 over the frames that hold a sign."""
    wanted, proposed = _in_region(reference, hypothesis, region)
    right = int(np.count_nonzero(wanted[wanted == proposed]))
    return Counts(right, int(np.count_nonzero(proposed)), right, int(np.count_nonzero(wanted)))


def runs(labels: ArrayLike) -> list[tuple[int, int, object]]:
    """Turn each run of frames with one label into a unit.

    >>> runs([0, 2, 2, 1, 0])
    [(1, 3, 2), (3, 4, 1)]
    """
    frames = np.asarray(labels)
    if not len(frames):
        return []
    edges = [0, *(np.flatnonzero(frames[1:] != frames[:-1]) + 1).tolist(), len(frames)]
    units = zip(edges[:-1], edges[1:], frames[edges[:-1]].tolist(), strict=True)
    return [unit for unit in units if unit[2]]


def _overlaps(reference: Units, hypothesis: Units) -> Iterator[tuple[int, int]]:
    """Find the positions of overlapping pairs with one label, in one sweep along the timeline."""
    sides = (reference, hypothesis)
    starts = sorted((u[0], side, n) for side in (0, 1) for n, u in enumerate(sides[side]))
    running: list[list[int]] = [[], []]
    for start, side, place in starts:
        unit, others = sides[side][place], sides[1 - side]
        running[1 - side] = [n for n in running[1 - side] if others[n][1] > start]
        for other in running[1 - side]:
            if unit[1] > start and unit[2:] == others[other][2:]:
                yield (other, place) if side else (place, other)
        running[side].append(place)


def _match(reference: Units, hypothesis: Units) -> list[tuple[float, int, int]]:
    """Pair units one to one, the closest first. Give each pair's IoU and both positions."""
    pairs = [(iou(reference[r], hypothesis[h]), r, h) for r, h in _overlaps(reference, hypothesis)]
    found, right, matches = set(), set(), []
    for overlap, r, h in sorted(pairs, key=lambda pair: -pair[0]):
        if r not in found and h not in right:
            found.add(r)
            right.add(h)
            matches.append((overlap, r, h))
    return matches


def iou_counts(reference: Units, hypothesis: Units, *min_ious: float) -> Counts:
    """Count for F1@k, in which each unit matches at most once. Several thresholds are pooled."""
    overlaps = [overlap for overlap, _, _ in _match(reference, hypothesis)]
    right = sum(overlap >= least for least in min_ious for overlap in overlaps)
    return Counts(right, len(hypothesis) * len(min_ious), right, len(reference) * len(min_ious))


def boundary_error(reference: Units, hypothesis: Units, min_iou: float = 0.0) -> Ratio:
    """Measure the mean distance of a start or an end from its match's, over matched units."""
    matches = [(r, h) for overlap, r, h in _match(reference, hypothesis) if overlap >= min_iou]
    errors = [abs(reference[r][n] - hypothesis[h][n]) for r, h in matches for n in (0, 1)]
    return Ratio(sum(errors), len(errors))


def margin_counts(reference: Units, hypothesis: Units, margin: float = 12) -> Counts:
    """Count the units whose middle is within `margin` of that of one on the other side."""
    right, found = _near(hypothesis, reference, margin), _near(reference, hypothesis, margin)
    return Counts(right, len(hypothesis), found, len(reference))


def _near(units: Units, others: Units, margin: float) -> int:
    middles = defaultdict(list)
    for other in sorted(others, key=lambda other: other[0] + other[1]):
        middles[other[2:]].append((other[0] + other[1]) / 2)
    count = 0
    for unit in units:
        middle, row = (unit[0] + unit[1]) / 2, middles[unit[2:]]
        place = bisect_left(row, middle - margin)
        count += place < len(row) and row[place] <= middle + margin
    return count


def _coverage(reference: Units, hypothesis: Units) -> tuple[np.ndarray, np.ndarray]:
    """Measure each unit's overlap with its best match, as (proposed, 2) and (wanted, 2) shares.

    Column 0 is the share of the proposed unit and column 1 that of the reference unit.
    """
    best = np.zeros((len(hypothesis), 3)), np.zeros((len(reference), 3))
    for r, h in _overlaps(reference, hypothesis):
        common = overlap_length(reference[r], hypothesis[h])
        lengths = hypothesis[h][1] - hypothesis[h][0], reference[r][1] - reference[r][0]
        row = common / lengths[0], common / lengths[1], common / sum(lengths)
        for table, place in zip(best, (h, r), strict=True):
            if row[2] > table[place, 2]:
                table[place] = row
    return best[0][:, :2], best[1][:, :2]


def _covered(coverage: tuple[np.ndarray, np.ndarray], least: tuple[float, float]) -> Counts:
    right, found = (int((shares > least).all(1).sum()) for shares in coverage)
    return Counts(right, len(coverage[0]), found, len(coverage[1]))


def overlap_counts(reference: Units, hypothesis: Units, t_p: float = 0, t_r: float = 0) -> Counts:
    """Count the units that overlap their best match enough.

    The overlap must be more than `t_p` of the proposed unit and more than `t_r` of the reference
    unit. With both 0, one common frame is enough.
    """
    return _covered(_coverage(reference, hypothesis), (t_p, t_r))


def integral_ipr(files: Iterable[tuple[Units, Units]]) -> float:
    """Compute I_pr, the F1 of `overlap_counts` averaged over its thresholds.

    `files` are (reference, hypothesis) pairs, whose counts are pooled. `t_p` goes from 0 to 1 with
    `t_r` at 0, and then the other way round.
    """
    coverages = [_coverage(*file) for file in files] or [_coverage([], [])]
    proposed, wanted = (np.concatenate(side) for side in zip(*coverages, strict=True))
    steps = (np.arange(_INTEGRAL_STEPS) + 0.5) / _INTEGRAL_STEPS
    thresholds = [least for step in steps for least in ((step, 0.0), (0.0, step))]
    return float(np.mean([_covered((proposed, wanted), least).f1 for least in thresholds]))


def word_errors(reference: Labels, hypothesis: Labels) -> Ratio:
    """Count the word error rate: substitutions, deletions and insertions per reference gloss.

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
    """Count the share of a sentence's labelled frames whose label is one of its glosses."""
    wanted = set(reference)
    return Ratio(sum(label in wanted for label in frame_labels), len(frame_labels))


def recall_of_signs(reference: Labels, hypothesis: Labels) -> Ratio:
    """Count the share of a sentence's distinct glosses that were recognised in it."""
    return Ratio(len(set(reference) & set(hypothesis)), len(set(reference)))
