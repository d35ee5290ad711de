"""This module holds the one rule by which annotations and verdicts become tokens.

At one moment, one hand of one person makes one sign. Each annotation and each accepted hit is a
claim about a sign. Where several claim one sign, the user's own annotation outranks an accepted
hit. A claim that loses to another gloss is a `Conflict`. A sign that is glossed in the glossing
view counts as an accepted hit.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from signlookup.annotations.finished import OPPOSITE_HANDS, Finished, SignSpan
from signlookup.core.occurrences import Occurrence, overlapping, overlaps_another, same_person
from signlookup.core.spans import (
    FPS,
    ROUNDING,
    Span,
    merge_spans,
    overlap_length,
    same_stretch,
    shifted,
)
from signlookup.core.text import normalize_name
from signlookup.formats.annotation import Annotation
from signlookup_index.annotations import AnnotationRecord
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup.annotations.token_columns import Origin, TokenColumns
    from signlookup.annotations.verdicts import Verdict

PLACEHOLDER = "?"
"""This is shown for a placeholder that was given in the glossing view."""

_TOUCHING = 1.5 / FPS
"""Two hits touch if they are fewer seconds apart than this. Hits on a repeated sign do not."""
NEARBY = _TOUCHING + ROUNDING
"""A verdict bears on claims up to this many seconds away, since it may join hits that touch."""
_HELD = 3
"""A one-handed sign this many times as long as a hit is held while the other hand signs."""
_ONE_HAND = set[str]().union(*OPPOSITE_HANDS)


@dataclass(frozen=True)
class Token(Occurrence):
    """A token is one occurrence of a sign, with its gloss and where that came from.

    It came from the `annotation` in the file `source`, from the `verdicts` that accept it, or from
    both. It is `in_full` if every sign around it is glossed too; only such tokens may give rates,
    the truth for an evaluation, and negatives for training. A `placeholder` marks a sign that has
    no gloss. A token that is not `timed` lies somewhere in its span. `hand` is left, right or both,
    if a verdict says; an annotation has its own. If it is `in_full` because a stretch was finished,
    `finished` is the span around it that is glossed in full.
    """

    gloss: str
    signer: str | None = None
    timed: bool = True
    annotation: Annotation | AnnotationRecord | None = None
    source: Path | None = None
    in_full: bool = False
    placeholder: bool = False
    verdicts: tuple["Verdict", ...] = ()
    hand: str | None = None
    finished: Span | None = None

    @property
    def key(self) -> str:
        """Give the normalized gloss."""
        return normalize_name(self.gloss)

    @property
    def imported(self) -> bool:
        """Tell whether it came from an annotation."""
        return self.annotation is not None

    @property
    def sign_span(self) -> SignSpan:
        """Give the sign's hand, and its span in seconds of the recording."""
        return SignSpan(*self.moment, self.annotation.hand if self.annotation else self.hand)

    def is_by(self, track: TrackRecord) -> bool:
        """Tell whether it is known to be this person's, on any camera on which it was glossed."""
        return any(same_person(t.track, track, same_sign=False) for t in (self, *self.verdicts))


T = TypeVar("T", bound=Token)


class Conflict(NamedTuple):
    """Two claims about one sign disagree. `counted` is the token that the sign has, if any."""

    one: Token
    other: Token
    counted: Token | None


@dataclass
class Resolution:
    """A resolution holds the tokens, rejections and conflicts from some annotations and verdicts.

    `tokens` has one for each sign, placeholders included. `rejections` has one verdict for each hit
    that is rejected without dispute. `finished` has a track of each person with finished
    stretches, and `dropped` the spans that annotators have said to be no signs.
    """

    tokens: list[Token] = field(default_factory=list)
    rejections: list["Verdict"] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    finished: dict[TrackRecord, Finished] = field(default_factory=dict)
    dropped: list["Verdict"] = field(default_factory=list)

    def extend(self, other: "Resolution") -> None:
        """Append another resolution to this one."""
        self.tokens += other.tokens
        self.rejections += other.rejections
        self.conflicts += other.conflicts
        self.finished |= other.finished
        self.dropped += other.dropped

    @property
    def disputed(self) -> list[Token]:
        """List the accepted signs that are no tokens, because annotators disagree on them."""
        sides = (side for c in self.conflicts if not c.counted for side in c[:2] if side.verdicts)
        return list({id(side): side for side in sides}.values())

    def finished_by(self, track: TrackRecord) -> Finished:
        """Give a person's finished stretches, on whichever camera they were finished."""
        own = (f for t, f in self.finished.items() if same_person(t, track, same_sign=False))
        return next(own, Finished())


def resolve(annotated: Iterable[Token], verdicts: Sequence["Verdict"] = ()) -> Resolution:
    """Give one token for each sign, from annotations and from the verdicts that stand.

    Of two annotations that are otherwise equal in rank, the earlier in `annotated` counts.
    """
    judged = resolve_verdicts([verdict for verdict in verdicts if verdict.gloss])
    unnamed = resolve_verdicts([verdict for verdict in verdicts if verdict.kind == "placeholder"])
    placeholders = (replace(t, gloss=PLACEHOLDER, placeholder=True) for t in unnamed.tokens)
    claims = sorted([*annotated, *judged.tokens, *placeholders], key=rank)
    near, lost, conflicts = overlapping(claims), set(), []
    for number in sorted(near):
        claim = claims[number]
        better = (n for n in sorted(near[number]) if n < number and n not in lost)
        if not (rivals := [n for n in better if _compete(claims[n], claim)]):
            continue
        lost.add(number)
        twin = next((n for n in rivals if claims[n].key == claim.key), None)
        if twin is None and not claim.placeholder:
            conflicts.append(Conflict(claims[rivals[0]], claim, claims[rivals[0]]))
        elif twin is not None and claim.verdicts:
            claims[twin] = replace(claims[twin], verdicts=claims[twin].verdicts + claim.verdicts)
    tokens = [token for number, token in enumerate(claims) if number not in lost]
    glossed = [token for token in tokens if token.annotation and not token.placeholder]
    rejections = []
    for verdict, there in _paired(judged.rejections, glossed):
        if denied := next((token for token in there if token.key == verdict.key), None):
            conflicts.append(Conflict(denied, verdict, denied))
        else:
            rejections.append(verdict)
    disputed = _paired([conflict.one for conflict in judged.conflicts], glossed)
    for conflict, (_, there) in zip(judged.conflicts, disputed, strict=True):
        conflicts.append(conflict._replace(counted=there[0]) if there else conflict)
    dropped = [verdict for verdict in verdicts if verdict.kind == "dropped" and verdict.accepted]
    found = Resolution(tokens, rejections, conflicts, dropped=dropped)
    for track in {v.track.id: v.track for v in verdicts if v.kind == "finished"}.values():
        own = ([t.sign_span for t in some if t.is_by(track)] for some in (tokens, found.disputed))
        found.finished[track] = Finished.of([v for v in verdicts if v.is_by(track)], *own)
    if found.finished:
        found.tokens = [token if token.in_full else _if_finished(token, found) for token in tokens]
    return found


def contested(annotated: "TokenColumns", verdicts: Sequence["Verdict"]) -> np.ndarray:
    """Tell for each annotation of a recording whether it may matter to `resolve`.

    Any other is a token as it stands, and the rest resolve in the same way without it.
    """
    if not len(annotated) or any(verdict.kind == "finished" for verdict in verdicts):
        return np.ones(len(annotated), bool)
    starts, ends = annotated.moments
    found = overlaps_another(starts, ends, annotated.spread(_people(annotated.origins)))
    judged = merge_spans((a - NEARBY, b + NEARBY) for a, b in (v.moment for v in verdicts))
    if judged:
        firsts, lasts = np.transpose(judged)
        found |= np.searchsorted(firsts, ends) > np.searchsorted(lasts, starts)
    return found


def _people(origins: Sequence["Origin"]) -> list[int]:
    """Give each origin a number, which is the same for any two whose claims may compete."""
    tracks, numbers = list(map(_named, origins)), list(range(len(origins)))
    for (m, a), (n, b) in combinations(enumerate(tracks), 2):
        if numbers[m] != numbers[n] and (a.id == b.id or same_person(a, b)):
            numbers = [numbers[m] if number == numbers[n] else number for number in numbers]
    return numbers


def _if_finished(token: Token, found: Resolution) -> Token:
    """Mark a token as `in_full` if it lies in a finished span, and put it on that span's camera."""
    for track in (at.track for at in (token, *token.verdicts)):
        if around := found.finished_by(track).around(moment := token.moment):
            if track.id != token.track.id:
                start, end = shifted(moment, track.video.offset)
                token = replace(token, track=track, start=max(start, 0.0), end=end)
            return replace(token, in_full=True, finished=shifted(around, track.video.offset))
    return token


def join_tokens(tokens: Iterable[Token], pause: float) -> list[Span]:
    """Join one track's tokens across short pauses, but never across the end of a finished span."""
    parts = defaultdict(list)
    for token in tokens:
        parts[token.finished].append(token.span)
    return merge_spans(span for spans in parts.values() for span in merge_spans(spans, pause))


def on_opposite_hands(a: Token, b: Token) -> bool:
    """Tell whether two tokens are each said to be made by one hand, and not by the same."""
    return {t.annotation.hand if t.annotation else t.hand for t in (a, b)} in OPPOSITE_HANDS


def _paired(claims: Sequence[T], tokens: Sequence[Token]) -> Iterator[tuple[T, list[Token]]]:
    """Yield each claim with the tokens that are on its sign."""
    near = overlapping([*tokens, *claims]) if claims and tokens else {}
    for number, claim in enumerate(claims, len(tokens)):
        others = (tokens[n] for n in near.get(number, ()) if n < len(tokens))
        yield claim, [token for token in others if _same_sign(token, claim)]


def _same_sign(a: Token, b: Token) -> bool:
    """Tell whether two tokens show one person at one moment, but for two signs on two hands."""
    if (a.key != b.key or not a.key) and on_opposite_hands(a, b):
        return False
    person = same_person(a.track, b.track, same_sign=a.key == b.key)
    return person and same_stretch(a.moment, b.moment)


def rank(token: "Token | Origin") -> int:
    """Rank annotations `in_full` first, then other annotations, accepted hits and placeholders."""
    if token.placeholder:
        return 3
    return 0 if token.in_full else 1 if token.imported else 2


def _compete(first: Token, second: Token) -> bool:
    """Tell whether two claims are about one sign. The first is the higher in rank."""
    same_gloss, a, b = first.key == second.key, first.annotation, second.annotation
    same_track = first.track.id == second.track.id
    same_file = first.source == second.source
    if a and b and same_file and same_track:
        # The file's author saw both, so they are two signs unless they repeat or share a hand.
        clash = a.hand == b.hand and (same_gloss or (a.hand is not None and a.tier != b.tier))
        # The two hands of a sign were joined on reading, unless they spell its gloss differently.
        respelt = same_gloss and _spelling(a) != _spelling(b)
        possible = (clash or respelt) and a.signer == b.signer
    elif not (same_track or same_person(_named(first), _named(second), same_sign=same_gloss)):
        possible = False
    elif on_opposite_hands(first, second):
        possible = same_gloss and not (second.placeholder and second.verdicts)
    elif same_gloss or not a:
        possible = True
    elif b:
        possible = not same_file
    else:
        held = first.end - first.start > _HELD * (second.end - second.start)
        possible = not (held and a.hand in _ONE_HAND)
    if possible and same_gloss and a and not (b or first.in_full):
        return (
            overlap_length(first.moment, second.moment) > _TOUCHING
        )  # A written hit has been moved.
    comparable = first.timed == second.timed and (first.timed or same_gloss)
    return possible and comparable and same_stretch(first.moment, second.moment)


def _spelling(annotation: Annotation | AnnotationRecord) -> str:
    """Give an annotation's gloss as its file spells it, normalized."""
    text = annotation.gloss if isinstance(annotation, Annotation) else annotation.value
    return normalize_name(text)


def _named(token: "Token | Origin") -> TrackRecord:
    """Give a token's track with its signer, whom only its file may name."""
    track = token.track
    return track if track.signer or not token.signer else replace(track, signer=token.signer)


def resolve_verdicts(verdicts: Sequence["Verdict"]) -> Resolution:
    """Give a token for each sign that is accepted, unless another verdict on it disagrees.

    An annotator's rejection of a part of a sign that they accept does not disagree with it.
    """
    accepted = list(map(_accepted_token, group_by_sign([v for v in verdicts if v.accepted])))
    rejected = [verdict for verdict in verdicts if not verdict.accepted]
    lost, conflicts = set(), []
    for one, other in _pairs(accepted):
        first, second = (other, one) if _overrules(accepted[other], accepted[one]) else (one, other)
        counted = accepted[first] if _overrules(accepted[first], accepted[second]) else None
        lost |= {second} if counted else {first, second}
        conflicts.append(Conflict(accepted[first], accepted[second], counted))
    claims: list[Token] = [*accepted, *rejected]
    for one, other in _pairs(claims, [claim.key for claim in claims]):
        if one >= len(accepted):  # Of two rejections, the later is kept.
            lost.add(one)
        elif other >= len(accepted):
            lost.add(other)
            if rejected[other - len(accepted)].who not in (v.who for v in claims[one].verdicts):
                lost.add(one)
                conflicts.append(Conflict(claims[one], claims[other], None))
    return Resolution(
        [token for n, token in enumerate(accepted) if n not in lost],
        [verdict for n, verdict in enumerate(rejected, len(accepted)) if n not in lost],
        conflicts,
    )


def _pairs(claims: Sequence[Token], groups: Sequence[str] | None = None) -> list[tuple[int, int]]:
    """List, in order, the positions of each pair of claims on one sign and in one group."""
    near = overlapping(claims, groups)
    pairs = ((one, other) for one in near for other in near[one] if one < other)
    return sorted((one, other) for one, other in pairs if _same_sign(claims[one], claims[other]))


def _overrules(new: Token, old: Token) -> bool:
    """Tell whether everyone who accepted `old` has also accepted `new`, and has put that first."""
    return all(any(n.who == o.who and n.outranks(o) for n in new.verdicts) for o in old.verdicts)


def group_by_sign(accepted: Sequence["Verdict"]) -> list[list["Verdict"]]:
    """Group the acceptances that give one sign the same gloss, keeping their order."""
    near, first = overlapping(accepted, [v.key for v in accepted], _TOUCHING), dict[int, int]()

    def are_parts(one: int, other: int) -> bool:
        a, b = accepted[one], accepted[other]
        if not a.key and on_opposite_hands(a, b):
            return False
        # Whoever has judged both hits has said whether they are one sign.
        judged = (
            accepted[n].who == that.who and accepted[n].same_as(accepted[this])
            for this, that in ((one, b), (other, a))
            for n in near[this]
        )
        return a.same_as(b) or (_touch(a, b) and (a.who == b.who or not any(judged)))

    for start in sorted(near):
        waiting = [] if start in first else [start]
        while waiting:
            first[number := waiting.pop()] = start
            waiting += [n for n in near[number] if n not in first and are_parts(number, n)]
    groups = defaultdict(list)
    for number, verdict in enumerate(accepted):
        groups[first.get(number, number)].append(verdict)
    return list(groups.values())


def _touch(a: "Verdict", b: "Verdict") -> bool:
    """Tell whether two acceptances meet as the hits on two halves of a sign do."""
    gap = max(a.moment[0], b.moment[0]) - min(a.moment[1], b.moment[1])
    # Where somebody has said that a sign ends, a hit that merely touches it is the next sign.
    limit = -_TOUCHING if a.corrected or b.corrected else _TOUCHING
    return gap < limit and same_person(a.track, b.track)


def _accepted_token(verdicts: Sequence["Verdict"]) -> Token:
    """Make the token of some acceptances. Corrected boundaries outrank proposed ones."""
    main = max(reversed(verdicts), key=lambda v: (v.corrected, v.corrected or v.end - v.start))
    start, end = main.span
    for verdict in verdicts:
        if verdict is not main and not same_stretch(verdict.moment, main.moment):
            first, last = shifted(verdict.moment, main.track.video.offset)
            start, end = max(min(start, first), 0.0), max(end, last)
    hand = next((verdict.hand for verdict in reversed(verdicts) if verdict.hand), None)
    return Token(main.track, start, end, main.gloss, main.signer, verdicts=(*verdicts,), hand=hand)
