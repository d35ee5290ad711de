"""This script trains the weights that ship in the wheel, on ../shared/data/train alone.

    python scripts/train_shipped.py --work DIR

The encoder is kept in DIR, so that a second run trains only the Transformer.
"""

import argparse
import json
import logging
import zlib
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open

from scripts.shipped import datasets
from scripts.shipped.samples import sentence_samples, spliced_samples
from signlookup.core.progress import silent
from signlookup.features import pose
from signlookup.models.encoder import EncoderConfig
from signlookup.models.transformer import SpotterConfig
from signlookup.training.encoder_recipe import train_encoder
from signlookup.training.modules import Spotter
from signlookup.training.splicing import pack
from signlookup.training.spotter_fit import fit_calibration, labelled_hits, spotter_trainer
from signlookup.training.stages import Checkpoint
from signlookup.weight_files import SHIPPED, write_parts

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "train"
ENCODER_STEPS, STEPS = 450, 2200
# The samples are mostly spliced, so on real footage the Transformer is less right than it thinks.
CORRECTION_SHARE = 0.7
# A sample has a small vocabulary. Of the thousands of signs in a dictionary, most are far rarer.
FREQUENCY = 1 / 500


def bucket(name: str, parts: int) -> int:
    """Assign a name to one of `parts` buckets, the same in every run."""
    return zlib.crc32(name.encode()) % parts


def report(stage: str, step: int, loss: float) -> None:
    if step % 150 == 0:
        print(f"{stage}: step {step}, loss {loss:.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--output", type=Path, default=SHIPPED)
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    torch.set_flush_denormal(True)
    signs, sentences = datasets.wlasl_signs(args.data), datasets.msl_sentences(args.data)

    # Each stage learns from words that the one before has not seen, as users' words will be.
    for_encoder = [sign for sign in signs if bucket(sign.gloss, 8)]
    for_spotter = [sign for sign in signs if bucket(sign.gloss, 40) in (8, 16, 24, 32)]
    for_scores = [sign for sign in signs if bucket(sign.gloss, 40) == 0]
    last = len(sentences) * 4 // 5

    kept = args.work / "encoder.safetensors"
    if not kept.exists():
        args.work.mkdir(parents=True, exist_ok=True)
        checkpoint = Checkpoint(args.work / "encoder.resume", "shipped")
        encoder = train_encoder(
            pack(for_encoder), EncoderConfig(), checkpoint, steps=ENCODER_STEPS, progress=silent
        )
        write_parts(kept, {"encoder": encoder.part()}, data=[datasets.WLASL])
        checkpoint.path.unlink()
    with safe_open(kept, "numpy") as file:
        header = json.loads(file.metadata()["signlookup"])
    encoder_commit = header.get("provenance", {}).get("commit")
    extractor, rng = pose.load(kept, "cpu"), np.random.default_rng(0)

    recorded, *spliced = spliced_samples(extractor, for_spotter, 12, rng)
    real = sentence_samples(extractor, sentences[:last], (1.5, 1.0, 1.9))
    torch.manual_seed(0)
    spotter = Spotter(SpotterConfig(extractor.groups))
    samples = [recorded] * 3 + spliced + real * 3
    for step, loss in spotter_trainer(spotter, samples, steps=STEPS).run():
        report("Transformer", step, loss)

    spotter.scale_correction(CORRECTION_SHARE)
    _, *unseen = spliced_samples(extractor, for_scores, 2, np.random.default_rng(1))
    unseen += sentence_samples(extractor, sentences[last:], (1.5, 1.0))
    ranker, rng = spotter.ranker(), np.random.default_rng(0)
    hits = [hit for sample in unseen for hit in labelled_hits(ranker, sample, 120, rng)]
    scores, right, shares = np.array(hits).T
    fit_calibration(spotter, scores, right, np.where(right, FREQUENCY / shares, 1))
    parts = {"encoder": extractor.encoder, "spotter": spotter.part(extractor.spec)}
    data = [datasets.WLASL, datasets.MSL]
    write_parts(args.output, parts, data=data, encoder_commit=encoder_commit)
    print(f"wrote {args.output}; calibration {spotter.calibration.tolist()}")


if __name__ == "__main__":
    main()
