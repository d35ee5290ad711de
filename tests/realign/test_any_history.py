"""Whatever is done to the files and the index, no verdict is lost or lies on other signing."""

import shutil
import tempfile
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from signlookup import Corpus
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.occurrences import Occurrence
from signlookup.demo.footage import STORIES, save_pose
from signlookup.demo.performance import DICTIONARY_SIGNER, landmarks
from signlookup.dictionary.entries import Dictionary
from signlookup.verdict_files.export import verdicts_to_export, write_verdicts
from signlookup.verdict_files.imports import import_verdicts

pytestmark = pytest.mark.slow

PERFORMANCES = [*STORIES.values(), (DICTIONARY_SIGNER, STORIES["story-a"][1])]
PLACES = ["day1/front.pose", "day2/front.pose", "day1/talk.pose"]
places = st.sampled_from(PLACES)


@cache
def performance(number):
    signer, glosses = PERFORMANCES[number]
    return landmarks(glosses, signer)


@dataclass(frozen=True)
class Film:
    """A performance from frame `cut` on, in its `take`-th encoding."""

    performance: int
    cut: int = 0
    take: int = 0


class Work(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.numbers = Path(tempfile.mkdtemp()).resolve(), count(1)
        self.corpus = Corpus(self.folder / "index")
        self.files, self.indexed, self.exports = {}, {}, []
        self.said = {}  # By performance and sign: the gloss, and whether it is accepted.

    def teardown(self):
        shutil.rmtree(self.folder, ignore_errors=True)

    def write(self, place, film):
        points = performance(film.performance)[0][film.cut :]
        path, self.files[place] = self.folder / place, film
        path.parent.mkdir(exist_ok=True)
        save_pose(path, points + np.random.default_rng(film.take).normal(0, 0.002, points.shape))

    def place_of(self, video):
        return video.path.relative_to(self.folder).as_posix()

    @initialize(signs=st.lists(st.integers(0, 8), min_size=2, max_size=4))
    def begin(self, signs):
        self.write(PLACES[0], Film(0))
        self.index(PLACES[0])
        for sign in signs:
            self.judge(0, sign, True)
        self.export("csv")

    @rule(place=places)
    def index(self, place):
        if place in self.files:
            self.corpus.add(self.folder / place)
            self.indexed[place] = self.files[place]

    @rule(place=places, number=st.integers(0, 2), index=st.booleans())
    def film(self, place, number, index):
        self.write(place, Film(number, 0, next(self.numbers)))
        if index:
            self.index(place)

    @rule(place=places, frames=st.sampled_from([0, 13, 37]))
    def trim_or_encode_again(self, place, frames):
        if (film := self.files.get(place)) and film.cut < 100:
            self.write(place, replace(film, cut=film.cut + frames, take=next(self.numbers)))
            self.index(place)

    @rule(old=places, new=places)
    def move(self, old, new):
        if old in self.files and old != new:
            (self.folder / new).parent.mkdir(exist_ok=True)
            (self.folder / old).replace(self.folder / new)
            self.files[new] = self.files.pop(old)
            self.index(new)

    @rule(place=places)
    def remove(self, place):
        if place in map(self.place_of, self.corpus.store.videos()):
            self.corpus.remove(self.folder / place)

    @rule(video=st.integers(0, 2), sign=st.integers(0, 8), accepted=st.booleans())
    def judge(self, video, sign, accepted):
        if not (tracks := self.corpus.store.tracks()):
            return
        track = tracks[video % len(tracks)]
        film, verdicts = self.indexed[self.place_of(track.video)], Verdicts(self.corpus.store)
        timed, key = performance(film.performance)[1][sign], (film.performance, sign)
        start, end = (round(time - film.cut / 25, 3) for time in (timed.start, timed.end))
        gloss = self.said.get(key, (f"G{next(self.numbers)}",))[0]
        # Two copies of one performance are two videos, each with verdicts of its own.
        if start >= 0 and all(verdict.track == track for verdict in verdicts.all(gloss)):
            verdicts.record(Occurrence(track, start, end), gloss, accepted, "AB")
            self.said[key] = gloss, accepted

    @rule(number=st.integers(0, 20))
    def rename(self, number):
        key = list(self.said)[number % len(self.said)]
        (old, accepted), new = self.said[key], f"G{next(self.numbers)}"
        Dictionary(self.corpus).rename(old, new)
        self.said[key] = new, accepted

    @rule(format=st.sampled_from(["csv", "eaf"]))
    def export(self, format):
        verdicts, output = (
            verdicts_to_export(self.corpus.store),
            self.folder / f"{next(self.numbers)}",
        )
        if format == "csv" or any(verdict.placed for verdict in verdicts):
            output = output.with_suffix(".csv") if format == "csv" else output
            self.exports += write_verdicts(self.corpus.store, verdicts, format, output)

    @precondition(lambda self: self.exports)
    @rule(number=st.integers(0, 20))
    def import_an_old_export(self, number):
        import_verdicts(self.corpus.store, [self.exports[number % len(self.exports)]])

    @invariant()
    def each_verdict_stands_once_on_its_own_signing(self):
        verdicts = Verdicts(self.corpus.store).all()
        assert sorted((v.gloss, v.accepted) for v in verdicts) == sorted(self.said.values())
        films = [self.indexed[self.place_of(video)] for video in self.corpus.store.videos()]
        for (number, sign), (gloss, _) in self.said.items():
            (verdict,) = (v for v in verdicts if v.gloss == gloss)
            start = performance(number)[1][sign].start
            if verdict.placed:
                film = self.indexed[self.place_of(verdict.track.video)]
                assert film.performance == number
                assert abs(verdict.start + film.cut / 25 - start) < 0.05
            else:
                assert not any(f.performance == number and f.cut / 25 <= start for f in films)


TestWork = Work.TestCase
TestWork.settings = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=12,
    stateful_step_count=25,
    phases=[Phase.generate],  # Shrinking a history takes minutes.
    suppress_health_check=list(HealthCheck),
)
