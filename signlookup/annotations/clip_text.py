"""This module finds the imported text that goes with a clip."""

from collections.abc import Iterable

from signlookup.annotations.imported import Utterances
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import Span, iou, overlap_length, shifted
from signlookup_index.annotations import AnnotationRecord


def text_in_clip(utterances: Utterances, sign: Occurrence, clip: Span) -> list[AnnotationRecord]:
    """List the text that a clip of a sign shows: the sign's utterance, and others mostly inside.

    Signing may lag behind its text, so a piece has to be inside both as it is timed and as it is
    signed. The captions that merely touch a clip are then left out, whatever the lag.
    """
    imported, own = utterances.imported, utterances.span(sign) or sign.span
    reach = _around(clip, own)
    inside, overlapping = [], []
    for piece in imported.text_at(Occurrence(sign.track, *clip)):
        timed, lag = (piece.start, piece.end), imported.sets[piece.set_id][0].lag
        covered = piece.start, piece.end + max(lag, 0)
        is_own = iou(_around(covered, sign.span), own) > 0.99
        if is_own or all(_mostly_in(span, reach) for span in (timed, shifted(timed, lag))):
            inside.append(piece)
            if overlap_length(covered, clip):
                overlapping.append(piece)
    # A sign in a short pause between two captions belongs to the nearer one.
    return overlapping or inside


def _around(a: Span, b: Span) -> Span:
    return min(a[0], b[0]), max(a[1], b[1])


def _mostly_in(span: Span, other: Span) -> bool:
    return 2 * overlap_length(span, other) > span[1] - span[0]


def joined_text(pieces: Iterable[AnnotationRecord]) -> str | None:
    """Join pieces of text without repeats, or give None if there are none."""
    return " ".join(dict.fromkeys(piece.value for piece in pieces)) or None
