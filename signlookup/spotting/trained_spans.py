"""This module says which signing a user's model was trained on, so that it is not scored there."""

from bisect import bisect
from collections.abc import Iterable
from pathlib import Path

from signlookup.annotations.tokens import Token
from signlookup.core.spans import Span, merge_spans
from signlookup.spotting.priors.prototypes import digest
from signlookup.weight_files import is_model_file, read_provenance
from signlookup_index import TrackRecord


def footage_key(track: TrackRecord) -> str:
    """Hash which person in which footage a track shows, wherever the file lies."""
    return digest(track.video.hash, track.number)[:12]


class TrainedSpans:
    """This is the signing that a `model` file has learned from, and some `more` tokens.

    `spans` is by `footage_key`, so that a model file can hold it and name no file.
    """

    def __init__(self, model: Path | None, more: Iterable[Token] = ()) -> None:
        spans: dict[str, list[Span]] = {}
        if model and is_model_file(model):
            for key, earlier in read_provenance(model).get("trained_on", {}).items():
                spans[key] = [(start, end) for start, end in earlier]
        for token in more:
            spans.setdefault(footage_key(token.track), []).append(token.span)
        self.spans = {key: merge_spans(own, pause=1.0) for key, own in spans.items()}

    def __contains__(self, token: Token) -> bool:
        """Tell whether a token's middle lies in that signing."""
        if not (spans := self.spans and self.spans.get(footage_key(token.track))):
            return False
        before = bisect(spans, middle := sum(token.span) / 2, key=lambda span: span[0])
        return bool(before) and middle < spans[before - 1][1]
