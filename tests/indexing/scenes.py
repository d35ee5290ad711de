"""Drawn people who take turns, swap places and move, as two trackers would see them.

A scene is a list of shots of 9 seconds, each saying who is at the left and who at the right: "A-",
"AB". The first tracker knows people by place and misses those in lower case; the second knows them.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

from signlookup import Corpus, tracking
from signlookup.annotations.imported import ImportedAnnotations
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.occurrences import Occurrence
from signlookup.core.tracks import Track, is_visible
from signlookup.demo import GLOSSES, LEFT_HANDED, RIGHT_HANDED, landmarks
from signlookup.demo.performance import HEIGHT, WIDTH
from signlookup.formats.pose_writer import write_pose
from signlookup.tracking.boxes import signing_box

FRAMES, ASPECT = 225, WIDTH / HEIGHT
TURNS, SWAP, CUT, BLURRED = ["A-", "B-", "A-", "B-"], ["AB", "BA"], ["A-", "-A"], ["bA"]


def performance(who, shot):
    order = np.random.default_rng([ord(who), shot]).permutation(list(GLOSSES) * 2).tolist()
    return landmarks(order, RIGHT_HANDED if who == "A" else LEFT_HANDED)[0][:FRAMES]


def tracks_in(shots, by_place):
    people = {}
    for shot, places in enumerate(shots):
        for place, who in enumerate(places):
            if who != "-" and not (by_place and who.islower()):
                whole = np.full((len(shots) * FRAMES, 75, 3), np.nan, np.float32)
                points = people.setdefault(place if by_place else who.upper(), whole)
                rows = slice(shot * FRAMES, (shot + 1) * FRAMES)
                points[rows] = performance(who.upper(), shot) + np.array([place * ASPECT, 0, 0])
    tracks = []
    for points in people.values():
        first, last = np.flatnonzero(~np.isnan(points[:, 0, 0]))[[0, -1]].tolist()
        points = points[first : last + 1]
        tracks.append(Track(points, first, signing_box(points, 2 * ASPECT)))
    return tracks


@dataclass
class Scene:
    folder: Path
    patch: pytest.MonkeyPatch
    shots: list[str] = field(default_factory=list)
    version: int = 100

    def __post_init__(self):
        self.corpus, self.video = Corpus(self.folder / "index"), self.folder / "talk.pose"

    def index(self, shots=None, *, by_place=False, table=None, cut=0):
        """With a tracker that is newer than the last. `cut` frames are trimmed from the start."""
        self.shots, self.version = shots or self.shots, self.version + 1
        tracks = [track.cut(cut, 10**6) for track in tracks_in(self.shots, by_place)]
        tracks = [Track(t.points, t.first_frame - cut, t.box) for t in tracks]
        if cut or not self.video.exists():
            points = np.zeros((len(self.shots) * FRAMES - cut, 75, 3))
            write_pose(self.video, points, 2 * WIDTH, HEIGHT)
        self.patch.setattr(tracking, "VERSION", self.version)
        self.patch.setattr(tracking, "track", lambda *_, **__: tracks)
        return self.again(table)

    def again(self, table=None):
        return self.corpus.add(self.video, metadata=table and self.write("signers.csv", table))

    def write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")
        return self.folder / name

    def who(self, track):
        """By the first frames in which the track is seen."""
        tracklet = track.tracklets[0]
        shot, across = (tracklet.end_frame - 1) // FRAMES, sum(tracklet.box[::2]) / 2
        return self.shots[shot][across > 0.5].upper()

    def people(self):
        return {self.who(t): (t.number, t.signer) for t in self.corpus.store.tracks()}

    def judge(self, gloss, number, start):
        (track,) = (t for t in self.corpus.store.tracks() if t.number == number)
        at = Occurrence(track, start, start + 0.6)
        Verdicts(self.corpus.store).record(at, gloss, True, "ab")

    def verdicts(self):
        found = Verdicts(self.corpus.store).all()
        assert all(v.placed and is_visible(v.track, v.span) for v in found)
        return sorted((v.gloss, self.who(v.track)) for v in found)

    def marks(self, kind="glosses"):
        store = self.corpus.store
        return sorted(
            (mark.value, self.who(track))
            for layer, track in ImportedAnnotations(store).sets.values()
            if layer.kind == kind
            for mark in store.annotations.of_set(layer)
        )
