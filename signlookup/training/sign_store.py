"""This module tracks labelled clips, and keeps their hands on disk while an encoder trains."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from signlookup import tracking
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.landmarks import hand_use, hands_of, normalise
from signlookup.core.progress import OnProgress, Progress
from signlookup.core.text import normalize_name
from signlookup.core.workers import Workers
from signlookup.dictionary.sources import DictionaryClip
from signlookup.formats.footage_files import size_and_mtime
from signlookup.spotting.priors.prototypes import digest
from signlookup.spotting.queries import try_signing_track
from signlookup.tracking.pose_files import is_pose_file
from signlookup.training.splicing import SignBank, fill_unseen, numbered

log = logging.getLogger(__name__)

_FRAME = np.dtype([("hands", "<f2", (2, 21, 3)), ("use", "<f2", (2,))])
_ENTRY = np.dtype([("key", "S32"), ("frames", "<i4"), ("mean_use", "<f4", (2,))])
_BATCH = 256
"""This many clips are handed to the workers at once, and then saved together."""
_SHORTEST = 3


class _Place(NamedTuple):
    """This says where a sign's frames are in the file, and how much each hand is used in them."""

    first: int
    frames: int
    mean_use: tuple[float, float]


@dataclass(frozen=True)
class _Field:
    """This reads one field of some frames of the file. It keeps none of them in memory."""

    path: Path
    name: str

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        return np.array(np.memmap(self.path, _FRAME, "r")[self.name][rows], np.float32)


class SignStore:
    """A sign store is a folder with the frames of many signs, and a list of whose they are.

    Both files only grow, and the list is written last. So a run that was stopped loses at most one
    batch of clips. A clip that has changed is tracked again.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._frames, self._list = folder / "frames.bin", folder / "signs.bin"
        self._places: dict[bytes, _Place] = {}
        self._end = 0
        for path in self._frames, self._list:
            path.touch()
        stored, count = self._frames.stat().st_size // _FRAME.itemsize, 0
        whole = self._list.stat().st_size // _ENTRY.itemsize
        for entry in np.fromfile(self._list, _ENTRY, whole):
            if self._end + int(entry["frames"]) > stored:
                break
            self._note(entry)
            count += 1
        os.truncate(self._frames, self._end * _FRAME.itemsize)
        os.truncate(self._list, count * _ENTRY.itemsize)

    def _note(self, entry: np.void) -> None:
        frames = int(entry["frames"])
        self._places[bytes(entry["key"])] = _Place(
            self._end, frames, (*entry["mean_use"].tolist(),)
        )
        self._end += frames

    def add(self, clips: Sequence[DictionaryClip], progress: OnProgress) -> list[DictionaryClip]:
        """Track the clips that are not stored yet, and list all those that show a sign."""
        waiting = list({k: c for c in clips if (k := clip_key(c)) not in self._places}.items())
        done = resumed = len(clips) - len(waiting)
        # Reading a few .pose files is quicker than starting a process.
        is_quick = len(waiting) <= _BATCH and all(is_pose_file(c.path) for _, c in waiting)
        with Workers() as pool:
            for first in range(0, len(waiting), _BATCH):
                batch, signs = waiting[first : first + _BATCH], []
                spans = [(clip.path, clip.span) for _, clip in batch]
                tracks = (map if is_quick else pool.map)(try_signing_track, spans)
                for (key, clip), track in zip(batch, tracks, strict=True):
                    if isinstance(track, SignlookupError):
                        named = isinstance(track, BadFileError)
                        log.warning("skipping %s", track if named else f"{clip.path}: {track}")
                    elif len(frames := _frames_of(track.points)) < _SHORTEST:
                        log.warning("skipping %s: its sign is too short to learn from", clip.path)
                    else:
                        signs.append((key, frames))
                    done += 1
                    progress(Progress("tracking clips", done, len(clips), resumed=resumed))
                self._save(signs)
        return [clip for clip in clips if clip_key(clip) in self._places]

    def _save(self, signs: Sequence[tuple[bytes, np.ndarray]]) -> None:
        entries = np.array([(key, len(x), x["use"].mean(0)) for key, x in signs], _ENTRY)
        for path, arrays in (self._frames, [x for _, x in signs]), (self._list, [entries]):
            with path.open("ab") as file:
                file.writelines(array.tobytes() for array in arrays)
                file.flush()
                os.fsync(file.fileno())
        for entry in entries:
            self._note(entry)

    def bank(self, clips: Sequence[DictionaryClip]) -> SignBank:
        """Make a bank of some stored clips, which reads their frames when it needs them."""
        places = (self._places[clip_key(clip)] for clip in clips)
        first, length, mean_use = map(np.array, zip(*places, strict=True))
        label, glosses = numbered([normalize_name(clip.gloss) for clip in clips])
        hands, use = _Field(self._frames, "hands"), _Field(self._frames, "use")
        return SignBank(hands, use, first, length, label, glosses, mean_use)

    def remove(self) -> None:
        """Delete the store's own files, and its folder if nothing else is in it."""
        self._frames.unlink()
        self._list.unlink()
        if not any(self._list.parent.iterdir()):
            self._list.parent.rmdir()


def clip_key(clip: DictionaryClip) -> bytes:
    """Hash what a clip's landmarks depend on."""
    version = size_and_mtime(clip.path) if clip.path.is_file() else None
    return digest(str(clip.path.resolve()), clip.span, version, tracking.VERSION).encode()


def _frames_of(points: np.ndarray) -> np.ndarray:
    """Convert a sign's landmarks to frames of the file, or to none if no hand is in use."""
    hands = hands_of(normalise(points))
    if not (use := hand_use(hands)).any():
        return np.zeros(0, _FRAME)
    frames = np.zeros(len(hands), _FRAME)
    frames["hands"], frames["use"] = fill_unseen(hands), use
    return frames
