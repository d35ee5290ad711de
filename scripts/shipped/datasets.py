"""This module reads the landmark sets that train the shipped weights."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from signlookup.core.landmarks import MAX_GAP, fill_gaps, hands_of, normalise
from signlookup.core.spans import FPS, to_frame
from signlookup.features.trim.performances import stroke
from signlookup.training.splicing import LabelledSign

WLASL = "WLASL (Li, Rodriguez, Yu and Li, 2020), hand landmarks; C-UDA 1.0, academic use only"
MSL = "MSL4Emergency (Swe Zin Moe and colleagues, 2017), landmarks; CC BY-NC-SA 4.0"
"""The shipped files credit their data in these words."""

MSL_FPS = 29.97
# wlasl-hands has no body. These are its typical shoulders, in picture heights.
_SHOULDER_Y, _SHOULDER_WIDTH = 0.51, 0.39


@dataclass(frozen=True, eq=False)
class Sentence:
    """A sentence is (T, 75, 3) landmarks at 25 frames a second, with timed glosses.

    Each of `glosses` is (start, end, gloss), in seconds.
    """

    name: str
    points: np.ndarray
    glosses: tuple[tuple[float, float, str], ...]

    def signs(self) -> Iterator[LabelledSign]:
        """Cut out each gloss that lasts at least three frames."""
        hands = hands_of(normalise(self.points))
        for start, end, gloss in self.glosses:
            if len(cut := hands[to_frame(start) : to_frame(end)]) >= 3:
                yield LabelledSign(gloss, cut)


def read_clips(folder: Path, name: str) -> Iterator[tuple[dict[str, str], np.ndarray]]:
    """Yield each row of NAME.csv with its frames of NAME.npz."""
    points = np.load(folder / f"{name}.npz")["points"]
    for row in _rows(folder / f"{name}.csv"):
        first = int(row["first_frame"])
        yield row, points[first : first + int(row["frames"])].astype(np.float32)


def wlasl_signs(folder: Path) -> list[LabelledSign]:
    """Read the WLASL clips as normalised hands, each trimmed to its sign."""
    signs, origin = [], np.array([0, _SHOULDER_Y, 0], np.float32)
    for row, points in read_clips(folder, "wlasl-hands"):
        hands = (points.reshape(-1, 2, 21, 3) - origin) / _SHOULDER_WIDTH
        hands = np.stack([fill_gaps(hands[:, side], MAX_GAP) for side in (0, 1)], 1)
        # Running signs have no holds, so the training signs lose theirs.
        if (span := stroke(hands, hold=0)) and span[1] - span[0] >= 4:
            signs.append(LabelledSign(f"asl:{row['gloss']}", hands[slice(*span)]))
    return signs


def msl_sentences(folder: Path) -> list[Sentence]:
    """Read the MSL4Emergency sentences, resampled to 25 frames a second."""
    glosses = defaultdict(list)
    for row in _rows(folder / "msl-glosses.csv"):
        glosses[row["clip"]].append((float(row["start"]), float(row["end"]), row["gloss"]))
    return [
        Sentence(
            row["clip"],
            points[np.arange(0, len(points) - 0.5, MSL_FPS / FPS).round().astype(int)],
            tuple(glosses[row["clip"]]),
        )
        for row, points in read_clips(folder, "msl")
    ]


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
