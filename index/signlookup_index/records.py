"""This module defines the plain records that go into the store and come out of it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

Box = tuple[float, float, float, float]
"""A box is left, top, right and bottom, as fractions of the picture."""

FILES = "files"
"""This is the name of features that are read from the user's files."""


class Tracklet(NamedTuple):
    """A tracklet is a run of the video's frames for which a person is seen in one place."""

    first_frame: int
    end_frame: int
    box: Box


class MappedFrames(NamedTuple):
    """These frames of an old track are now on the track `number`, later by `shift` frames."""

    first_frame: int
    end_frame: int
    number: int
    shift: int = 0


class TrackMapping(NamedTuple):
    """A track mapping leads from a track that a video once had to the tracks that it has now.

    The old track had this `number`, `box` and `signer`, in the file with `video_hash`. That was
    the video's file `until` some time, which is empty if it still is. `successor` is the number of
    the person whom the old number and signer meant. `number` is 0 if the people in the same file
    have been numbered afresh.
    """

    number: int
    box: Box
    signer: str | None
    successor: int | None
    frames: tuple[MappedFrames, ...]
    video_hash: str
    until: str = ""


@dataclass(frozen=True)
class VideoRecord:
    """This is an indexed file. Media time = recording time + `offset`; `hash` is its SHA-256.

    `subtitles` has the language of each stream of text subtitles, and is None until it is known.
    `former_paths` are those that it had under other names. It is `left_behind` if the index has
    been moved or copied, and the video is not at its place beside it. `tracker` is the version of
    the tracker or, if negative, that of the file from which its features were read.
    """

    id: int
    path: Path
    hash: str
    duration: float
    recording: str
    offset: float = 0.0
    metadata: dict[str, str] = field(default_factory=dict, hash=False)
    size: int = 0
    modified_ns: int = 0
    crop: Box | None = None
    tracker: int = 0
    mappings: tuple[TrackMapping, ...] = field(default=(), compare=False, repr=False)
    subtitles: tuple[str, ...] | None = field(default=None, compare=False, repr=False)
    former_paths: tuple[Path, ...] = field(default=(), compare=False, repr=False)
    left_behind: bool = field(default=False, compare=False, repr=False)

    @property
    def tracked(self) -> bool:
        """Tell whether the video has landmarks."""
        return self.tracker >= 0


@dataclass(frozen=True)
class TrackRecord:
    """A track is one person in an indexed video. `key` names its landmark and feature files.

    `metadata` is what is known of this person alone, and `box` holds all of their `tracklets`.
    `hands_lost` is the share of their raised hands that was not found, and is None until the track
    is measured.
    """

    id: int
    video: VideoRecord
    number: int
    first_frame: int
    frames: int
    box: Box
    signer: str | None = None
    metadata: dict[str, str] = field(default_factory=dict, hash=False)
    key: str = ""
    windows: int = 0
    landmarks_crc: int = 0
    features_crc: int = 0
    tracklets: tuple[Tracklet, ...] = field(default=(), compare=False, repr=False)
    hands_lost: float | None = field(default=None, compare=False)


class Candidate(NamedTuple):
    """A candidate is a window worth rescoring. `row` is its centre in the track's features."""

    track_id: int
    row: int
    similarity: float


@dataclass(frozen=True)
class Encoding:
    """An encoding says which extractor, weights and settings made an index's features.

    `weights_file` names the index's copy of a user's weights. `folder` holds a user's files of
    features, and is `relative_folder` from the index. With a `normaliser`, which is named by its
    key, the extractor's own features have `raw_dim` numbers and are kept too. `fitted_on` says what
    it was fitted on, and `whiten` whether the user wants it to whiten.
    """

    name: str
    weights_hash: str
    settings: dict[str, int | float | str]
    dim: int
    weights_file: str | None = None
    folder: str = ""
    relative_folder: str = ""
    whiten: bool = True
    normaliser: str = ""
    raw_dim: int = 0
    fitted_on: str = ""

    @cached_property
    def key(self) -> str:
        """Hash the encoding into its features' folder name. Equal keys mean comparable features."""
        made_by = [self.name, self.weights_hash, self.settings, self.dim]
        text = json.dumps(made_by, sort_keys=True) + self.normaliser
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    @cached_property
    def raw(self) -> "Encoding":
        """Give the encoding of the features as the extractor made them."""
        dim = self.raw_dim or self.dim
        return replace(self, dim=dim, normaliser="", raw_dim=0, fitted_on="")


@dataclass(frozen=True)
class Segment:
    """A segment is a compressed FAISS index of some tracks, trained for `trained_on` windows.

    `size` and `crc` check its FAISS file, and `tracks_crc` its list of tracks.
    """

    key: str
    windows: int
    trained_on: int
    size: int
    crc: int
    tracks_crc: int


@dataclass(frozen=True)
class VideoFile:
    """This identifies a file as it was when it was read."""

    path: Path
    hash: str
    size: int
    modified_ns: int


@dataclass(frozen=True)
class Person:
    """This is what the user says about the person on one track."""

    signer: str | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Description:
    """A description is what the user says about a video. `people` is keyed by track number."""

    recording: str
    offset: float = 0.0
    metadata: Mapping[str, str] = field(default_factory=dict)
    people: Mapping[int, Person] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class NewTrack:
    """This is a track to store. `landmarks` is (frames, 75, 3) and `features` is (frames, dim).

    The features are raw. With no `number`, it gets its place in the video's list of tracks.
    """

    first_frame: int
    box: Box
    landmarks: np.ndarray
    features: np.ndarray
    number: int | None = None
    tracklets: tuple[Tracklet, ...] = ()
    hands_lost: float | None = None


@dataclass(frozen=True, eq=False)
class NewVideo:
    """This is a video to store. `tracker` is as in `VideoRecord`."""

    file: VideoFile
    duration: float
    tracks: list[NewTrack]
    crop: Box | None = None
    tracker: int = 0
    mappings: tuple[TrackMapping, ...] = ()

    @property
    def numbers(self) -> list[int]:
        """List the numbers that the tracks are stored under."""
        return [track.number or place for place, track in enumerate(self.tracks, 1)]
