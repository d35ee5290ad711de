"""This module holds the one rule for which time a finished stretch makes glossed in full.

A finished stretch lists the signs that its annotator saw in it. It is glossed in full except where
one of them has no token now, however that came about: by a rejection, a dispute, an edit of the
video, or an export that left the token out.
"""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

from signlookup.core.spans import (
    Span,
    merge_spans,
    overlap_length,
    same_stretch,
    shifted,
    subtract_spans,
)

if TYPE_CHECKING:
    from signlookup.annotations.verdicts import Verdict

OPPOSITE_HANDS = {"left", "right"}, {"dominant", "other"}


class SignSpan(NamedTuple):
    """This says when a sign is made and, if that is known, by which hand."""

    start: float
    end: float
    hand: str | None = None

    @property
    def span(self) -> Span:
        return self.start, self.end

    def shifted(self, seconds: float) -> "SignSpan":
        """Move the sign later by some seconds."""
        return SignSpan(*shifted(self.span, seconds), self.hand)

    def shares_hands(self, other: "SignSpan") -> bool:
        """Tell whether the two may be one sign, since they are not on opposite hands."""
        return {self.hand, other.hand} not in OPPOSITE_HANDS


@dataclass(frozen=True)
class Finished:
    """These are one person's finished stretches, in seconds of the recording.

    `claimed` is what annotators have finished, and `missing` are the signs there with no token.
    """

    claimed: list[Span] = field(default_factory=list)
    missing: list[SignSpan] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        verdicts: Sequence["Verdict"],
        tokens: Sequence[SignSpan],
        disputed: Sequence[SignSpan],
    ) -> "Finished":
        """Find them from the person's verdicts, oldest first, and what those resolve to."""
        claimed, seen, reopened = list[Span](), list[SignSpan](), list[Span]()
        for verdict in (v for v in reversed(verdicts) if v.kind == "finished"):
            if not verdict.accepted:
                reopened.append(verdict.moment)
            elif spans := subtract_spans([verdict.moment], reopened):
                claimed += spans
                seen += (s.shifted(verdict.anchor.moment[0]) for s in parse_signs(verdict.signs))
        # A rejected hit in a pause takes no token away. One on a part of a split sign may.
        rejected = [v.sign_span for v in verdicts if v.gloss and not v.accepted]
        seen += set(rejected) - set(unmatched(rejected, seen))
        dropped = [v.sign_span for v in verdicts if v.kind == "dropped" and v.accepted]
        missing = {*unmatched(seen, [*tokens, *dropped]), *unmatched(disputed, tokens)}
        claimed = merge_spans(claimed)
        inside = (s for s in missing if any(overlap_length(s.span, span) for span in claimed))
        return cls(claimed, sorted(inside, key=lambda sign: (sign.span, sign.hand or "")))

    @cached_property
    def in_full(self) -> list[Span]:
        """List the spans in which every sign has a token."""
        return subtract_spans(self.claimed, (sign.span for sign in self.missing))

    def around(self, moment: Span) -> Span | None:
        """Give the span of `in_full` that holds the middle of a sign, if any does."""
        middle = sum(moment) / 2
        after = bisect_right(self.in_full, middle, key=itemgetter(0))
        return self.in_full[after - 1] if after and middle <= self.in_full[after - 1][1] else None


def unmatched(signs: Iterable[SignSpan], others: Iterable[SignSpan]) -> list[SignSpan]:
    """Keep the signs that none of the `others` shares both a moment and a hand with.

    >>> unmatched([SignSpan(0, 1, "left"), SignSpan(1, 2)], [SignSpan(0, 2, "right")])
    [SignSpan(start=0, end=1, hand='left')]
    """
    ordered = sorted(others, key=itemgetter(0))
    longest = max((other.end - other.start for other in ordered), default=0.0)

    def is_matched(sign: SignSpan) -> bool:
        low = bisect_left(ordered, sign.start - longest, key=itemgetter(0))
        near = ordered[low : bisect_left(ordered, sign.end, key=itemgetter(0))]
        return any(same_stretch(o.span, sign.span) and o.shares_hands(sign) for o in near)

    return [sign for sign in signs if not is_matched(sign)]


def without_lone_hands(signs: Sequence[SignSpan]) -> list[SignSpan]:
    """Keep a sign's hand only if the other hand has a sign too.

    Any other sign is still the same one after its hand has been corrected.
    """

    def is_paired(sign: SignSpan) -> bool:
        return any(not o.shares_hands(sign) and same_stretch(o.span, sign.span) for o in signs)

    return [sign if is_paired(sign) else SignSpan(*sign.span) for sign in signs]


def format_signs(signs: Sequence[SignSpan]) -> str:
    """Write the signs of a finished stretch as JSON, which a spreadsheet leaves alone."""
    return json.dumps(signs, separators=(",", ":")) if signs else ""


def parse_signs(text: str) -> list[SignSpan]:
    """Read what `format_signs` wrote, and raise ValueError for anything else."""
    try:
        signs = [
            SignSpan(float(a), float(b), str(h) if h else None)
            for a, b, h in json.loads(text or "[]")
        ]
        if all(-3600 < sign.start < sign.end < 7200 for sign in signs):
            return signs
    except (ValueError, TypeError, RecursionError, OverflowError):
        pass
    raise ValueError("its signs are damaged; leave that cell as it was")
