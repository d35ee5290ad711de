"""Indexes of any size for the benchmarks: `aec` once, among distractors made from data/train.

Encoding 100 hours would take longer than the benchmark. So two hours of varied, spliced signs go
through the real encoder, and each half-hour distractor video is a new order of those signs, each
blended in feature space with another, around an offset that stands for its signer.
"""

import hashlib
import os
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from scripts.shipped import datasets
from signlookup import Corpus
from signlookup.core.spans import FPS
from signlookup.core.text import terms
from signlookup.core.tracks import WHOLE_PICTURE
from signlookup.demo.footage import save_pose
from signlookup.features import pose
from signlookup.training.splicing import pack, splice
from signlookup_index import Store
from signlookup_index.annotations import AnnotationRecord, NewSet
from signlookup_index.folder import features_path, landmarks_path
from signlookup_index.records import Description, NewTrack, NewVideo, Person, VideoFile
from signlookup_index.writer import Writer, writing

ENCODED_FRAMES = 2 * 3600 * FPS
VIDEO_FRAMES = 1800 * FPS
SIGNS_AT_ONCE = 1000
VIDEOS_PER_SIGNER = 4
DISTINCT_VIDEOS = 1000
BLEND, SIGNER_OFFSET = 0.5, 0.25


def write_poses(data: Path, folder: Path) -> Path:
    """The benchmark's saved Holistic landmarks as corpus/*.pose and queries/*.pose."""
    if not folder.exists():
        draft = folder.with_suffix(".part")
        for name, points in np.load(data / "aec" / "holistic.npz").items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            save_pose(draft / f"{name}.pose", points.astype(np.float32))
        draft.rename(folder)
    return folder


class Distractors:
    def __init__(self, data: Path, cache: Path) -> None:
        if not cache.exists():
            features, starts = _encode_spliced(data / "train")
            np.savez(cache.with_suffix(".part.npz"), features=features, starts=starts)
            cache.with_suffix(".part.npz").rename(cache)
        saved = np.load(cache)
        self.features, self.starts = torch.from_numpy(saved["features"]).float(), saved["starts"]
        self._files: dict[tuple[Path, int, int], Path] = {}

    def video(self, number: int, frames: int = VIDEO_FRAMES) -> np.ndarray:
        random = np.random.default_rng(number)
        signs = random.integers(0, len(self.starts) - 1, frames // 5)
        lengths = np.diff(self.starts)[signs]
        owner = np.repeat(np.arange(len(signs)), lengths)[:frames]
        step = np.arange(frames) - (np.cumsum(lengths) - lengths)[owner]
        partners = random.integers(0, len(self.features) - lengths.max(), len(signs))
        share = torch.from_numpy(random.uniform(0, BLEND, len(signs)).astype(np.float32)[owner])
        own = self.features.index_select(0, torch.from_numpy(self.starts[signs][owner] + step))
        other = self.features.index_select(0, torch.from_numpy(partners[owner] + step))
        person = np.random.default_rng([number // VIDEOS_PER_SIGNER, 1])
        habit = self.features[person.integers(0, len(self.features), 32)]
        offset = SIGNER_OFFSET * F.normalize(habit[:16].sum(0) - habit[16:].sum(0), dim=0)
        own.addcmul_(other, share[:, None]).add_(offset)
        return F.normalize(own, dim=1, out=own).half().numpy()

    def add(self, writer: Writer, number: int, frames: int = VIDEO_FRAMES) -> None:
        """Add a distractor. Its landmarks are a file of the real size, which takes no disk.

        After `DISTINCT_VIDEOS`, each one shares the file of an earlier one's features.
        """
        name = f"distractor-{number:04}"
        landmarks = np.zeros((frames, 75, 3), np.float32)
        track = NewTrack(0, WHOLE_PICTURE, landmarks, self.video(number % DISTINCT_VIDEOS, frames))
        file = VideoFile(
            writer.path / f"{name}.mp4", hashlib.sha256(name.encode()).hexdigest(), 1, 1
        )
        signer = Person(f"made-up-{number // VIDEOS_PER_SIGNER}")
        writer.add(NewVideo(file, frames / FPS, [track]), Description(name, people={1: signer}))
        (record,) = writer.store.tracks(name)
        size = (path := landmarks_path(writer.path, record.key)).stat().st_size
        os.truncate(path, size - landmarks.nbytes)
        os.truncate(path, size)
        path = features_path(writer.path, writer.store.encoding, record.key)
        first = self._files.setdefault((writer.path, number % DISTINCT_VIDEOS, frames), path)
        if first != path:
            path.unlink()
            path.hardlink_to(first)


def _encode_spliced(train: Path) -> tuple[np.ndarray, np.ndarray]:
    """(frames, dim) features, and the row at which each sign starts."""
    sentences = datasets.msl_sentences(train)
    bank = pack([*datasets.wlasl_signs(train), *(s for one in sentences for s in one.signs())])
    extractor, random = pose.load(), np.random.default_rng(0)
    features, starts, frames = [], [], 0
    while frames < ENCODED_FRAMES:
        stream = splice(bank, random.integers(0, len(bank), SIGNS_AT_ONCE), random)
        features.append(extractor.encode_hands(stream.hands.numpy(), stream.use.numpy()))
        starts.append(frames + stream.start)
        frames += len(features[-1])
    return np.concatenate(features), np.concatenate(starts)


def build(folder: Path, hours: float, poses: Path, distractors: Distractors) -> float | None:
    """Make the index unless it is there, and give the seconds that its FAISS index took."""
    done = folder.with_name(folder.name + ".done")
    if done.exists():
        return None
    shutil.rmtree(folder, ignore_errors=True)
    corpus = Corpus(folder)
    missing = round((hours * 3600 - corpus.add(poses / "corpus").seconds) * FPS)
    with writing(corpus.store) as writer:
        for number, start in enumerate(range(0, missing, VIDEO_FRAMES)):
            distractors.add(writer, number, min(missing - start, VIDEO_FRAMES))
        began = time.monotonic()
        writer.refresh()
    done.touch()
    return time.monotonic() - began


def add_captions(store: Store) -> None:
    """Gives each distractor the imported captions in a new order, and full trust.

    So every word is as common there as in aec, without its sign: the worst case for text.
    """
    (first, *_) = sets = store.annotations.sets()
    captions = [piece for own in sets for piece in store.annotations.of_set(own)]
    indexed = [list(terms(caption.value)) for caption in captions]
    for track in store.tracks("distractor-*"):
        random, start, pieces, found = np.random.default_rng(track.id), 0.0, [], []
        while start < track.frames / FPS:
            caption = captions[number := random.integers(len(captions))]
            pieces.append(
                AnnotationRecord(start, start := start + caption.end - caption.start, caption.value)
            )
            found.append(indexed[number])
        own = replace(first, track_key=track.key, covered=[(0.0, start)], longest=30.0, trust=1.0)
        store.annotations.replace([], [NewSet(own, pieces, found)])
