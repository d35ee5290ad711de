"""This module trains a landmark encoder from nothing on labelled clips, and tests it."""

import hashlib
import logging
import random
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from signlookup.annotations.tokens import Token
from signlookup.core.errors import BadFileError
from signlookup.core.progress import OnProgress
from signlookup.core.spans import to_seconds
from signlookup.core.text import normalize_name
from signlookup.core.tracks import WHOLE_PICTURE
from signlookup.dictionary.sources import DictionaryClip, read_dictionary
from signlookup.evaluation.queries import EvalQuery
from signlookup.evaluation.reference import is_placeholder
from signlookup.evaluation.report import Evaluation
from signlookup.evaluation.run import run_queries
from signlookup.features.pose import PoseExtractor
from signlookup.formats.annotation_tables import COLUMNS
from signlookup.formats.outputs import check_outputs
from signlookup.models.encoder import EncoderConfig
from signlookup.models.torch_files import choose_device
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import load_ranker
from signlookup.training.comparison import TrainingResult
from signlookup.training.encoder_recipe import train_encoder
from signlookup.training.sign_store import SignStore, clip_key
from signlookup.training.splicing import SignBank
from signlookup.training.stages import Checkpoint
from signlookup.weight_files import write_parts
from signlookup_index.records import TrackRecord, VideoRecord

log = logging.getLogger(__name__)

HELD_OUT_SHARE = 1 / 8
TEST_GLOSSES, TEST_CLIPS = 150, 4
"""The test has at most so many glosses, and so many clips of each."""
_FEWEST_GLOSSES = 4
_TRAINING_SPLITS = {"", "train", "training"}


def train_new_encoder(
    current: PoseExtractor,
    source: Path,
    skip: Sequence[str],
    output: Path,
    *,
    steps: int | None,
    seed: int,
    device: str | None,
    overwrite: bool,
    progress: OnProgress,
) -> TrainingResult:
    """Train an encoder on the clips of a table or folder, and compare it with the `current` one.

    Whole glosses are held out, since a search is mostly for signs that the encoder has not seen.
    After an interruption, the same call carries on from `OUTPUT.signs` and `OUTPUT.resume`.
    """
    clips, place = _training_clips(source, skip), choose_device(device)
    _split(source, clips, seed)  # Too few are refused before they are tracked.
    store = SignStore(output.with_name(output.name + ".signs"))
    train, test = _split(source, store.add(clips, progress), seed)
    bank, tested = store.bank(train), store.bank(test)
    counts = len(bank), len(bank.glosses), len(tested), len(tested.glosses)
    log.info("%d clips of %d glosses to train on, and %d clips of %d others to test on.", *counts)

    inputs = hashlib.sha256(repr((steps, seed)).encode() + bank.label.tobytes())
    for clip in train:
        inputs.update(clip_key(clip))
    checkpoint = Checkpoint(output.with_name(output.name + ".resume"), inputs.hexdigest())
    encoder = train_encoder(
        bank, EncoderConfig(), checkpoint, steps=steps, seed=seed, device=place, progress=progress
    )
    before, after = (_evaluate(x, tested, test, progress) for x in (current, encoder.extractor()))
    check_outputs([output], overwrite=overwrite)  # Days may have passed.
    data = {"signs": len(bank), "glosses": len(bank.glosses), "held_out": len(tested)}
    write_parts(output, {"encoder": encoder.part()}, data=data)
    checkpoint.path.unlink()
    store.remove()
    return TrainingResult(output, before, after, None, None, (before, after))


def _training_clips(source: Path, skip: Sequence[str]) -> list[DictionaryClip]:
    """List the clips, except placeholders and those that the table keeps for another split."""
    clips = [c for c in read_dictionary(source) if not is_placeholder(c.gloss, skip)]
    kept = [clip for clip in clips if _field(clip, "split") in _TRAINING_SPLITS]
    if len(kept) < len(clips):
        log.info("%d clips are left out, since their split is not train.", len(clips) - len(kept))
    return kept


def _field(clip: DictionaryClip, *headings: str) -> str:
    """Give a clip's normalised cell under any of some headings, or else an empty text."""
    cells = (clip.fields or {}).items()
    named = (cell for name, cell in cells if normalize_name(name).replace("_", " ") in headings)
    return normalize_name(next(named, ""))


def _split(
    source: Path, clips: Sequence[DictionaryClip], seed: int
) -> tuple[list[DictionaryClip], list[DictionaryClip]]:
    """Split clips into those to train on, and a few of some other glosses to test on."""
    groups = defaultdict(list)
    for clip in clips:
        groups[normalize_name(clip.gloss)].append(clip)
    repeated = sorted(key for key, own in groups.items() if len(own) > 1)
    if len(repeated) < _FEWEST_GLOSSES:
        needs = f"an encoder needs at least {_FEWEST_GLOSSES} glosses with two clips or more"
        raise BadFileError(source, f"{needs}, and this has {len(repeated)}")
    rng, count = random.Random(seed), min(round(HELD_OUT_SHARE * len(repeated)), TEST_GLOSSES)
    held_out = [groups.pop(key) for key in rng.sample(repeated, max(count, 2))]
    test = [clip for own in held_out for clip in rng.sample(own, min(len(own), TEST_CLIPS))]
    return [clip for own in groups.values() for clip in own], test


def _evaluate(
    extractor: PoseExtractor, bank: SignBank, clips: Sequence[DictionaryClip], progress: OnProgress
) -> Evaluation:
    """Search for two clips of each gloss among all the clips, each as a video of its own.

    DTW ranks them, so that the features alone are compared.
    """

    def hands(sign: int) -> tuple[np.ndarray, np.ndarray]:
        rows = slice(bank.first[sign], bank.first[sign] + bank.length[sign])
        return bank.hands[rows], bank.use[rows]

    tokens = []
    queries: dict[str, list[EvalQuery]] = defaultdict(list)
    for sign, (clip, frames) in enumerate(zip(clips, bank.length.tolist(), strict=True)):
        video = VideoRecord(sign + 1, clip.path, "", to_seconds(frames), str(sign))
        track = TrackRecord(sign + 1, video, 1, 0, frames, WHOLE_PICTURE)
        signer = _field(clip, "signer", *COLUMNS["signer"]) or None
        tokens.append(token := Token(track, 0, video.duration, clip.gloss, signer, timed=False))
        if len(queries[token.key]) < 2:
            query = Query(clip.gloss, (extractor.example_of_hands(*hands(sign)),))
            queries[token.key].append(EvalQuery(clip.gloss, query, token))
    features = cache(lambda track_id: extractor.encode_hands(*hands(track_id - 1)))
    asked = [query for own in queries.values() for query in own]
    return run_queries(tokens, asked, load_ranker(extractor, "dtw"), features, progress=progress)
