import csv

import pytest

from signlookup.core.spans import same_stretch
from signlookup.formats.annotations import read_annotations
from signlookup.formats.subtitles import write_vtt


class Known:
    """The drawn corpus, and ways to tell it some of the truth."""

    def __init__(self, corpus, poses, folder):
        self.corpus, self.folder = corpus, folder
        self.clips, self.signs = poses.dictionary, read_annotations(poses.annotations)

    def tokens(self, gloss=None, story=""):
        return [s for s in self.signs if gloss in (None, s.gloss) and story in s.video]

    def gloss(self, signs, name="glosses"):
        with (path := self.folder / f"{name}.csv").open("w", newline="") as file:
            rows = [(s.video, s.start, s.end, s.gloss) for s in signs]
            csv.writer(file).writerows([("video", "start", "end", "gloss"), *rows])
        self.corpus.import_annotations(path)
        return path

    def caption(self, text):
        """Subtitles a second ahead of each sign, saying `text(sign)`."""
        for story in ("story-a", "story-b"):
            cues = [
                (max(s.start - 1, 0), max(s.end - 1, 0.1), text(s))
                for s in self.tokens(None, story)
            ]
            with (path := self.folder / f"{story}.vtt").open("w", encoding="utf-8") as file:
                write_vtt(file, cues)
            self.corpus.import_annotations(path)

    @staticmethod
    def at(hits, sign):
        """The best of the hits that lie on a sign."""
        span = sign.start, sign.end
        there = (h for h in hits if sign.video in h.video and same_stretch((h.start, h.end), span))
        return next(there, None)


@pytest.fixture
def known(pose_corpus, poses, tmp_path):
    return Known(pose_corpus, poses, tmp_path)
