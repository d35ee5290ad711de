"""Train the shipped segmenter on all of the Myanmar sentences.

python benchmarks/annotate_segmenter.py
"""

import argparse
from pathlib import Path

import numpy as np
from annotate_data import msl

from scripts.shipped.datasets import MSL
from signlookup.annotate.models import save_model
from signlookup.annotate.segmenter import SHIPPED_SEGMENTER, Segmenter
from signlookup.annotate.stretches import LabelledSpan, Stretch

# The sentences were signed carefully for teaching; conversation is faster.
SPEED_UP = 1.6


def sped_up(stretch: Stretch) -> Stretch:
    rows = np.arange(0, len(stretch) - 0.5, SPEED_UP).round().astype(int)
    spans = (
        LabelledSpan(round(s.first / SPEED_UP), round(s.end / SPEED_UP)) for s in stretch.spans
    )
    kept = tuple(span for span in spans if span.end > span.first)
    return Stretch(stretch.points[rows], stretch.face[rows], kept)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=SHIPPED_SEGMENTER)
    options = parser.parse_args()
    sentences = msl()
    segmenter = Segmenter.fit([*sentences, *map(sped_up, sentences)])
    save_model(options.output, segmenter, data=[MSL])
