"""This module decides which seconds and which part of the picture a published clip may show."""

import hashlib
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from signlookup import tracking
from signlookup.annotations.clip_text import joined_text, text_in_clip
from signlookup.annotations.imported import ImportedAnnotations, Utterances
from signlookup.core.errors import BadFileError
from signlookup.core.occurrences import Occurrence, recording_key, same_person
from signlookup.core.spans import Span, overlap_length, shifted, to_frame, to_seconds
from signlookup.core.text import normalize_name
from signlookup.core.tracks import Box, Track, seen_for, tracklets_of
from signlookup.dictionary.site.cropping import crop_to_signer, without_bystanders
from signlookup.formats.clips import HEIGHT, MARGIN, write_clip, write_figure
from signlookup.spotting.scope import Scope
from signlookup.tracking.boxes import has_body
from signlookup.tracking.tracklets import picture_size
from signlookup_index import Store, TrackRecord, VideoRecord

LONGEST_UTTERANCE = 30.0
"""A longer piece of text is a paragraph, in which a reader would not find the sign."""
_WHOLE = 0.8
"""A clip must hold this share of a sign or an utterance to count as showing it."""
_LAPSE = 5
"""If the signer is lost for more frames in a row, the picture may be of somebody else."""


@dataclass(frozen=True, eq=False)
class ClipSource:
    """A clip source is the `span` and the `box` of a file that one clip shows.

    `hash` is the file's, and `signer` has the (frames, 75, 3) landmarks of the sign. A source in
    the corpus also has that `sign`'s place, and may have `text`.
    """

    path: Path
    hash: str
    span: Span
    box: Box
    signer: np.ndarray
    sign: Occurrence | None = None
    text: str | None = None

    @property
    def key(self) -> str:
        """Give a name that changes with what the clip shows, and says nothing of its source."""
        shown = self.hash, [to_frame(t) for t in self.span], [f"{side:.4f}" for side in self.box]
        return hashlib.sha256(repr(shown).encode()).hexdigest()[:12]

    def mp4(self, store: Store) -> bytes | None:
        """Encode the source from its pictures alone, so that no sound or tag comes with it.

        The result is None if the pictures turn out to show somebody who cannot be cropped away.
        """
        box: Box | None = self.box
        if not _is_drawn(self.path):
            box = without_bystanders(self.path, self.span, self.box, self.signer)
        if box is None:
            return None
        with TemporaryDirectory(prefix="signlookup-") as folder:
            path = Path(folder, "clip.mp4")
            if self.sign and _is_drawn(self.path):
                write_figure(_landmarks(store, self.sign.track, self.span), path)
            else:
                write_clip(self.path, *self.span, path, box=box, height=HEIGHT)
            return path.read_bytes()


class CorpusClipSources:
    """This makes clip sources that show one person of a corpus, and nothing outside a scope.

    `unattributed_text` allows text that names no speaker in any recording. `withheld` has the
    videos whose text was left out for want of it.
    """

    def __init__(
        self, imported: ImportedAnnotations, scope: Scope, *, unattributed_text: bool = False
    ) -> None:
        self._unattributed_text, self.withheld = unattributed_text, set[Path]()
        self._imported, self._scope, self._utterances = imported, scope, Utterances(imported)
        self._picture_size = cache(picture_size)

    def of_sign(self, sign: Occurrence) -> ClipSource | None:
        """Make a source of a sign alone, or give None if it cannot be shown by itself."""
        return self._source(sign, sign.span)

    def of_utterance(
        self, sign: Occurrence, longest: float = LONGEST_UTTERANCE
    ) -> ClipSource | None:
        """Make a clip source of a sign's utterance with its text, if one may be shown."""
        if not (span := self._utterances.span(sign)) or span[1] - span[0] > longest:
            return None
        pieces = text_in_clip(self._utterances, sign, span)
        if not (pieces and all(self._allows((piece.start, piece.end)) for piece in pieces)):
            return None
        # Subtitles that name no speaker may translate anybody who is there.
        unnamed = any(self._imported.sets[piece.set_id][0].everyone for piece in pieces)
        if unnamed and self._somebody_is_left_out(sign.track, span):
            return None
        if unnamed and not (self._unattributed_text or self._is_whole_recording(sign.track.video)):
            self.withheld.add(sign.track.video.path)
            return None
        return self._source(sign, span, joined_text(pieces))

    def _is_whole_recording(self, video: VideoRecord) -> bool:
        """Tell whether a video is a recording by itself, as far as the index can know.

        A recording that the metadata has named may have had another camera, whose signer has since
        been removed or erased. Only one that is named after its video has had none.
        """
        stem = re.escape(normalize_name(video.path.stem))
        folder = re.escape(normalize_name(video.path.parent.name))
        own_name = re.fullmatch(rf"{stem}|{folder}-{stem}(?:-\d+)?", recording_key(video))
        tracks = self._imported.recordings[recording_key(video)]
        return bool(own_name) and all(track.video.id == video.id for track in tracks)

    def _allows(self, span: Span) -> bool:
        allowed = self._scope.span
        return allowed is None or allowed[0] <= span[0] <= span[1] <= allowed[1]

    def _others(self, track: TrackRecord) -> list[TrackRecord]:
        """List the other tracks of a track's recording."""
        return [
            t for t in self._imported.recordings[recording_key(track.video)] if t.id != track.id
        ]

    def _somebody_is_left_out(self, track: TrackRecord, span: Span) -> bool:
        """Tell whether any camera shows another person then, whom the scope does not allow."""
        return any(
            seen_for(other, shifted(span, other.video.offset - track.video.offset))
            and not same_person(track, other, same_sign=False)
            and not self._scope.views(other)
            for other in self._others(track)
        )

    def _source(self, sign: Occurrence, wanted: Span, text: str | None = None) -> ClipSource | None:
        """Cut a span to the scope and to the sign's shot, and crop it to the signer."""
        video, frames = sign.track.video, [to_frame(time) for time in sign.span]
        shot = max(tracklets_of(sign.track), key=lambda part: overlap_length(part[:2], frames))
        allowed = self._scope.span or (0.0, video.duration)
        start = max(wanted[0] - MARGIN, to_seconds(shot.first_frame), allowed[0])
        end = min(wanted[1] + MARGIN, to_seconds(shot.end_frame), allowed[1])
        needed = sign.span, (max(wanted[0], 0.0), min(wanted[1], video.duration))
        if not self._allows(sign.span) or any(
            overlap_length((start, end), span) < _WHOLE * (span[1] - span[0]) for span in needed
        ):
            return None
        span = to_seconds(to_frame(start)), to_seconds(to_frame(end))
        own = _landmarks(self._imported.store, sign.track, sign.span)
        box: Box | None = shot.box
        if video.tracked and not _is_drawn(video.path):
            box = self._cropped(sign.track, span, shot.box, own)
        return ClipSource(video.path, video.hash, span, box, own, sign, text) if box else None

    def _cropped(self, track: TrackRecord, span: Span, box: Box, own: np.ndarray) -> Box | None:
        """Crop the other tracks out of a box. Give None if the signer cannot be shown alone."""
        store, video = self._imported.store, track.video
        seen = np.flatnonzero([True, *has_body(_landmarks(store, track, span)), True])
        if np.diff(seen).max() > _LAPSE + 1:
            return None
        if not (size := self._picture_size(video.path)):
            raise BadFileError(video.path, "cannot be read as a video")
        there = (t for t in self._others(track) if t.video.id == video.id and seen_for(t, span))
        others = (_landmarks(store, other, span) for other in there)
        return crop_to_signer(box, own, others, size[0] / size[1])


def _is_drawn(path: Path) -> bool:
    """Tell whether a file's clips are stick figures, each of which has one person only."""
    return path.suffix.lower() == tracking.POSE_SUFFIX


def _landmarks(store: Store, track: TrackRecord, span: Span) -> np.ndarray:
    """Copy a span's landmarks, since a view would keep their whole file open."""
    return np.array(Track.stored(store, track).cut(to_frame(span[0]), to_frame(span[1])).points)
