"""A folder of drawn stories that a test may edit, index and judge."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from signlookup import Corpus, tracking
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.occurrences import Occurrence
from signlookup.demo.footage import save_pose
from signlookup.formats.annotations import read_annotations
from signlookup.formats.video_names import find_video


@dataclass
class Project:
    folder: Path
    corpus: Corpus
    signs: list

    @property
    def verdicts(self):
        return Verdicts(self.corpus.store)

    def video(self, name="story-a"):
        return self.folder / "videos" / f"{name}.pose"

    def at(self, name, start, end, number=1):
        store = self.corpus.store
        track = store.snapshot().tracks_of[find_video(store, name).id][number - 1]
        return Occurrence(track, start, end)

    def hits(self, gloss):
        return [self.at(s.video, s.start, s.end) for s in self.signs if s.gloss == gloss]

    def said(self, corpus=None):
        return sorted(
            (v.gloss, v.accepted, v.annotator, v.track.video.path.stem, *v.span)
            for v in Verdicts((corpus or self.corpus).store).all()
            if v.placed
        )

    def edit(self, path, keep=slice(None), to=None, noise=0.002):
        """As if the video were cut, encoded again and so tracked a little differently."""
        points = tracking.track(path)[0].points[keep]
        save_pose(to or path, points + np.random.default_rng(0).normal(0, noise, points.shape))


@pytest.fixture
def project(poses, tmp_path):
    corpus = Corpus(tmp_path / "index")
    corpus.add(shutil.copytree(poses.corpus, tmp_path / "videos"))
    return Project(tmp_path, corpus, read_annotations(poses.annotations))


@pytest.fixture
def run(cli, project):
    """A command on the project's index, which must succeed unless `code` says otherwise."""

    def command(*arguments, code=0):
        result = cli(*arguments, "--index", project.corpus.path)
        assert result.code == code, result.stderr
        return result

    return command
