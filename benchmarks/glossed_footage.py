"""This module writes hours of glossed footage as .pose files, for benchmarks of speed.

The signs come from data/train, follow Zipf's law, and are varied and joined as in training. An hour
has about 5,300 tokens of 1,100 glosses. The encoder has seen these signs, so no figure from this
footage says how well signs are found.
"""

import csv
from pathlib import Path

import numpy as np

from scripts.shipped import datasets
from signlookup.core.landmarks import normalise
from signlookup.core.spans import FPS
from signlookup.core.tracks import LEFT_HAND, LEFT_WRIST, RIGHT_WRIST
from signlookup.demo.footage import save_pose
from signlookup.training.splicing import pack, splice

VIDEO_FRAMES, VIDEOS_PER_SIGNER = 600 * FPS, 2
_GLOSSED_SECONDS = 540
"""The rest of each video has no glosses."""
_SHOULDER_WIDTH, _NECK = 0.25, (0.65, 0.4, 0.0)


class GlossedFootage:
    """This makes ten-minute videos. The video with a given number is always the same."""

    def __init__(self, data: Path) -> None:
        sentences = datasets.msl_sentences(data / "train")
        signs = [sign for sentence in sentences for sign in sentence.signs()]
        self.bank = pack([*datasets.wlasl_signs(data / "train"), *signs])
        self.body = np.nanmedian(normalise(sentences[0].points), 0)
        ranks = np.random.default_rng(0).permutation(len(self.bank.glosses)) + 3.0
        shares = (1 / ranks / np.bincount(self.bank.label))[self.bank.label]
        self.shares, self.ranks = shares / shares.sum(), ranks.astype(int) - 2

    def write(self, number: int, poses: Path, glosses: Path) -> None:
        """Write a video and its table of glosses. G1 is the most frequent gloss, and so on."""
        random, name = np.random.default_rng([number, 2]), f"glossed-{number:03}"
        chosen = random.choice(len(self.bank), VIDEO_FRAMES // 10, p=self.shares)
        stream = splice(self.bank, chosen, random)
        hands = stream.hands.numpy()[:VIDEO_FRAMES]
        points = np.tile(self.body, (len(hands), 1, 1))
        points[:, LEFT_HAND.start :] = hands.reshape(len(hands), -1, 3)
        points[:, [LEFT_WRIST, RIGHT_WRIST]] = hands[:, :, 0]
        save_pose(poses / f"{name}.pose", (points * _SHOULDER_WIDTH + _NECK).astype(np.float32))
        ranks, signer = self.ranks[self.bank.label[chosen]], f"P{number // VIDEOS_PER_SIGNER}"
        with (glosses / f"{name}.csv").open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["video", "start", "end", "gloss", "signer"])
            table.writerows(
                (f"{name}.pose", start / FPS, end / FPS, f"G{rank}", signer)
                for start, end, rank in zip(stream.start, stream.end, ranks, strict=True)
                if end <= _GLOSSED_SECONDS * FPS
            )
