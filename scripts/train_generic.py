"""This script trains the generic Transformer, on views of ../shared/data/train alone.

python scripts/train_generic.py
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from scripts.shipped import datasets
from scripts.shipped.datasets import Sentence
from scripts.shipped.samples import sentence_samples, spliced_samples
from scripts.shipped.views import View
from scripts.train_shipped import CORRECTION_SHARE, DATA, FREQUENCY, bucket, report
from signlookup.features import pose
from signlookup.models.transformer import SpotterConfig
from signlookup.training.modules import Spotter
from signlookup.training.pairs import QuerySample
from signlookup.training.splicing import LabelledSign
from signlookup.training.spotter_fit import fit_calibration, labelled_hits, spotter_trainer
from signlookup.weight_files import GENERIC, write_parts

STEPS, VIEWS, CALIBRATION_VIEWS = 1500, 64, 16
_SENTENCES = 150


def viewed_samples(
    signs: Sequence[LabelledSign], sentences: Sequence[Sentence], count: int, seed: int
) -> list[QuerySample]:
    """Make `count` samples, each in a view of its own: half spliced signs, and half sentences."""
    extractor, rng = pose.load(), np.random.default_rng(seed)
    streams = spliced_samples(extractor, signs, 4, rng)
    parts = [sentences[first :: len(sentences) // _SENTENCES + 1] for first in range(3)]
    real = [s for part in parts for s in sentence_samples(extractor, part, (1.5, 1.0))]
    samples = []
    for number in range(count):
        source, target = (streams[n] for n in rng.integers(len(streams), size=2))
        if number % 2:
            source = target = real[number // 2 % len(real)]
        samples.append(View.draw(extractor.groups, rng).sample(target, source, rng))
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--output", type=Path, default=GENERIC)
    args = parser.parse_args()
    torch.set_flush_denormal(True)
    signs, sentences = datasets.wlasl_signs(args.data), datasets.msl_sentences(args.data)
    # The shipped encoder has seen none of these words.
    for_spotter = [sign for sign in signs if bucket(sign.gloss, 40) in (8, 16, 24, 32)]
    for_scores = [sign for sign in signs if bucket(sign.gloss, 40) == 0]
    last = len(sentences) * 4 // 5

    samples = viewed_samples(for_spotter, sentences[:last], VIEWS, 0)
    torch.manual_seed(0)
    spotter = Spotter(SpotterConfig(groups=()))
    for step, loss in spotter_trainer(spotter, samples, steps=STEPS).run():
        report("Transformer", step, loss)

    spotter.scale_correction(CORRECTION_SHARE)
    unseen = viewed_samples(for_scores, sentences[last:], CALIBRATION_VIEWS, 1)
    ranker, rng = spotter.ranker(), np.random.default_rng(0)
    hits = [hit for sample in unseen for hit in labelled_hits(ranker, sample, 25, rng)]
    scores, right, shares = np.array(hits).T
    fit_calibration(spotter, scores, right, np.where(right, FREQUENCY / shares, 1))
    write_parts(args.output, {"spotter": spotter.part(None)}, data=[datasets.WLASL, datasets.MSL])
    print(f"wrote {args.output}; calibration {spotter.calibration.tolist()}")


if __name__ == "__main__":
    main()
