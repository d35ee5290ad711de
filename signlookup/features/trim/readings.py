"""This module picks the sign in a clip, with a second reading of it where the trimming is unsure.

A hold of a sign can look like a rest, and its second part like a replay. Rules cannot always tell
them apart, so a search uses both the trimmed sign and the wider one.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from signlookup.core.errors import NoSigningError
from signlookup.core.extractor import Example, Extractor
from signlookup.core.landmarks import hand_travel, normalise
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import to_frame
from signlookup.core.tracks import Track
from signlookup.features.trim.performances import signing_span, widest_span
from signlookup.features.trim.postures import Postures
from signlookup.features.trim.rests import sign_between

if TYPE_CHECKING:
    from signlookup_index import Store

log = logging.getLogger(__name__)

_MIN_EFFORT_SHARE = 0.5
"""An earlier track wins if its hands travel this share of what the busiest track's do."""
_NOISE = 0.04
"""A still fingertip seems to move by up to this many shoulder widths."""
_WIDER = 1.3
"""A second reading is at least this many times as long as the first."""
_LONGEST_READING = 125
"""A second reading has at most this many frames. More would be several signs."""


@dataclass(frozen=True, eq=False)
class TrimmedSign(Track):
    """A trimmed sign is a track that is cut to one sign. `wider` is its second reading, if any.

    It is `motionless` if the hands never move in the clip from which it was cut.
    """

    wider: Track | None = None
    motionless: bool = False

    @classmethod
    def from_arrays(cls, stored: Track, more: Sequence[np.ndarray]) -> "TrimmedSign":
        """Join a sign with the arrays that follow its own landmarks in `to_arrays`."""
        wider = Track(more[0], int(more[1]), stored.box) if more else None
        return cls(stored.points, stored.first_frame, stored.box, wider=wider)


def readings(sign: Track) -> list[Track]:
    """List a sign, and then its wider reading if it has one."""
    return [sign, sign.wider] if isinstance(sign, TrimmedSign) and sign.wider else [sign]


def to_arrays(sign: Track) -> list[np.ndarray]:
    """Give a sign's landmarks for storing, and then the landmarks and first frame of the wider."""
    own, *others = readings(sign)
    more = (array for wider in others for array in (wider.points, np.array(wider.first_frame)))
    return [own.points, *more]


def examples_of(extractor: Extractor, sign: Track, video: Path) -> tuple[Example, ...]:
    """Encode each reading of a sign as an example."""
    return tuple(extractor.example(reading, video) for reading in readings(sign))


def warn_if_motionless(name: object, sign: Track) -> None:
    """Log a warning if the hands never move in the clip of this name."""
    if isinstance(sign, TrimmedSign) and sign.motionless:
        log.warning("%s: the hands never move, so only their posture can be searched for", name)


def pick_sign(
    path: Path, tracks: Sequence[Track], named: tuple[int, int] | None = None
) -> tuple[Track, TrimmedSign]:
    """Pick the track of the person who signs, and return it whole and cut to the sign.

    `named` limits the search to the frames that a person has named, which have one reading. Raises
    `NoSigningError` if nobody signs.
    """
    found = []
    for track in tracks:
        cut = track.cut(*named) if named else track
        if not track.tracked and len(cut.points):  # There is one person, and nothing to trim by.
            return track, TrimmedSign(**vars(cut))
        if rows := signing_span(cut.points, named=named is not None):
            sign = sign_between(track, cut.first_frame + rows[0], cut.first_frame + rows[1])
            found.append((hand_travel(normalise(sign.points)), track, sign))
    if not found:
        reason = "no hand is raised" if tracks else "no person was found"
        raise NoSigningError(path, f"nobody signs in this query ({reason})")
    most, signer, sign = max(found, key=lambda one: one[0])
    # A replay after a cut may be a track of its own, and in slow motion it gathers more jitter.
    for travel, track, other in found:
        if travel >= _MIN_EFFORT_SHARE * most and track.end_frame <= signer.first_frame:
            signer, sign = track, other
    wider, still = (None, False) if named else (_wider_reading(signer, sign), _never_moves(signer))
    return signer, TrimmedSign(
        **vars(replace(sign, appearance=None)), wider=wider, motionless=still
    )


def _wider_reading(signer: Track, sign: Track) -> Track | None:
    """Cut out all that may belong to a sign, if that is much more than the sign as trimmed."""
    row = sign.first_frame - signer.first_frame
    first, end = widest_span(signer.points, (row, row + len(sign.points)))
    if not _WIDER * len(sign.points) <= end - first <= _LONGEST_READING:
        return None
    return sign_between(signer, signer.first_frame + first, signer.first_frame + end)


def _never_moves(signer: Track) -> bool:
    """Tell whether no wrist or fingertip ever moves more than the tracker's noise."""
    postures = Postures.of(normalise(signer.points))
    usual = postures.medoid()
    tips = np.nan_to_num(np.linalg.norm(postures.tips - usual.tips, axis=-1)).max(-1) * postures.up
    return bool(np.percentile(np.maximum(tips.max(-1), postures.distance(usual)), 95) < _NOISE)


def sign_at(store: "Store", occurrence: Occurrence) -> Track:
    """Cut out the sign in a span of a stored track. Raises `NoSigningError` if there is none."""
    record, first = occurrence.track, to_frame(occurrence.start)
    tracks = [Track.stored(store, record)] if record.frames else []
    end = max(to_frame(occurrence.end), first + 1)
    return pick_sign(record.video.path, tracks, (first, end))[1]
