"""The paper's figures: one query's hits taken as yes or no for each frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from signlookup.evaluation.counts import Counts, Ratio
from signlookup.evaluation.frames import frame_accuracy
from signlookup.evaluation.segments import SPOTTING_IOUS, Unit, Units, iou_counts

F1_PERCENTS = (10, 25, 50)


@dataclass(frozen=True)
class Detection:
    """Counts that add up over queries. `always_no` is the accuracy of finding nothing."""

    accuracy: Ratio
    always_no: Ratio
    at_iou: tuple[Counts, ...]
    spotting: Counts

    def __add__(self, other: "Detection") -> "Detection":
        return Detection(
            self.accuracy + other.accuracy,
            self.always_no + other.always_no,
            tuple(a + b for a, b in zip(self.at_iou, other.at_iou, strict=True)),
            self.spotting + other.spotting,
        )

    def figures(self) -> dict[str, float]:
        return {
            "Acc": self.accuracy.value,
            "Acc_no": self.always_no.value,
            **{f"F1@{k}": counts.f1 for k, counts in zip(F1_PERCENTS, self.at_iou, strict=True)},
            "spotting_F1": self.spotting.f1,
        }


def _painted(units: Units, frames: int) -> np.ndarray:
    inside = np.zeros(frames, bool)
    for start, end in units:
        inside[start:end] = True
    return inside


def detect(reference: Units, hypothesis: Units, region: np.ndarray) -> Detection:
    """`region` is a (T,) mask of the frames that count towards accuracy."""
    wanted, proposed = _painted(reference, len(region)), _painted(hypothesis, len(region))
    return Detection(
        frame_accuracy(wanted, proposed, region),
        frame_accuracy(wanted, np.zeros_like(wanted), region),
        tuple(iou_counts(reference, hypothesis, k / 100) for k in F1_PERCENTS),
        iou_counts(reference, hypothesis, *SPOTTING_IOUS),
    )


def balanced_windows(windows: np.ndarray, reference: Units, seed: int) -> np.ndarray:
    """Of (N, 2) windows in order, those that show the sign and as many that do not.

    Where the sign is in most windows, it is those that show it that are sampled.
    """
    shows = np.zeros(len(windows), bool)
    for start, end in reference:
        first = np.searchsorted(windows[:, 1], start, side="right")
        shows[first : np.searchsorted(windows[:, 0], end)] = True
    sides = np.flatnonzero(shows), np.flatnonzero(~shows)
    random, count = np.random.default_rng(seed), min(map(len, sides))
    return windows[np.sort(np.concatenate([random.permutation(side)[:count] for side in sides]))]


def detect_in_windows(reference: Units, hypothesis: Units, windows: np.ndarray) -> Detection:
    """Each of the (N, 2) windows on its own, with the units cut to it."""
    region = np.ones(int((windows[:, 1] - windows[:, 0]).sum()), bool)
    return detect(_end_to_end(reference, windows), _end_to_end(hypothesis, windows), region)


def _end_to_end(units: Units, windows: np.ndarray) -> Sequence[Unit]:
    """The units' parts on a timeline made of the windows, one after another."""
    starts, ends = windows.T.tolist()
    offsets = (np.cumsum(windows[:, 1] - windows[:, 0]) - windows[:, 1]).tolist()
    parts = []
    for start, end in units:
        first = np.searchsorted(windows[:, 1], start, side="right")
        for n in range(first, np.searchsorted(windows[:, 0], end)):
            parts.append((max(start, starts[n]) + offsets[n], min(end, ends[n]) + offsets[n]))
    return parts
