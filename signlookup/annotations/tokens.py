"""This module holds the one rule by which annotations and verdicts become tokens.

At one moment, one hand of one person makes one sign. Where several claim a sign, the user's own
annotation outranks an accepted hit. A claim that loses to another gloss is a `Conflict`.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from signlookup.formats.annotation import Annotation
from signlookup.names import gloss_key
from signlookup.occurrences import Occurrence, overlapping, same_person
from signlookup.spans import same_stretch, shifted
from signlookup.timeline import FPS
from signlookup_index.annotations import AnnotationRecord
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup.annotations.verdicts import Verdict

TOUCHING = 1.5 / FPS
"""Two hits that are less far apart, in seconds, touch. The hits on a repeated sign have a gap."""
_HELD = 3
"""A one-handed sign that is so many times as long as a hit is held while the other hand signs."""
_OPPOSITE_HANDS = {"left", "right"}, {"dominant", "other"}
_ONE_HAND = set[str]().union(*_OPPOSITE_HANDS)


@dataclass(frozen=True)
class Token(Occurrence):
    """A token is one occurrence of a sign, with its gloss and where that came from.

    It came from the `annotation` in the file `source`, from the `verdicts` that accept it, or from
    both. It is `in_full` if every sign around it is glossed too; only such tokens may give rates,
    the truth for an evaluation, and negatives for training. A `placeholder` marks a sign that has
    no gloss. A token that is not `timed` lies somewhere in its span.
    """

    gloss: str
    signer: str | None = None
    timed: bool = True
    annotation: Annotation | AnnotationRecord | None = None
    source: Path | None = None
    in_full: bool = False
    placeholder: bool = False
    verdicts: tuple["Verdict", ...] = ()

    @property
    def key(self) -> str:
        return gloss_key(self.gloss)


class Conflict(NamedTuple):
    """Two claims about one sign disagree. `other` never counts, and `one` does if it `counts`."""

    one: Token
    other: Token
    counts: bool


@dataclass
class Resolution:
    """This is what some annotations and verdicts come to.

    `tokens` has one for each sign, placeholders included. `rejections` has one verdict for each hit
    that is rejected without dispute.
    """

    tokens: list[Token] = field(default_factory=list)
    rejections: list["Verdict"] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)

    def extend(self, other: "Resolution") -> None:
        self.tokens += other.tokens
        self.rejections += other.rejections
        self.conflicts += other.conflicts


def resolve(annotated: Iterable[Token], verdicts: Sequence["Verdict"] = ()) -> Resolution:
    """Give one token for each sign, from annotations and from the verdicts that stand.

    Of two annotations that are otherwise equal in rank, the earlier in `annotated` counts.
    """
    judged = resolve_verdicts(verdicts)
    claims = sorted([*annotated, *judged.tokens], key=_rank)
    near = overlapping([*claims, *judged.rejections])
    lost, conflicts = set(), judged.conflicts
    for number in sorted(n for n in near if n < len(claims)):
        claim = claims[number]
        better = (n for n in sorted(near[number]) if n < number and n not in lost)
        if not (rivals := [n for n in better if _one_sign(claims[n], claim)]):
            continue
        lost.add(number)
        twin = next((n for n in rivals if claims[n].key == claim.key), None)
        if twin is None and not claim.placeholder:
            conflicts.append(Conflict(claims[rivals[0]], claim, True))
        elif twin is not None and claim.verdicts:
            claims[twin] = replace(claims[twin], verdicts=claims[twin].verdicts + claim.verdicts)
    rejections = []
    for number, verdict in enumerate(judged.rejections, len(claims)):
        there = (claims[n] for n in near.get(number, ()) if n < len(claims) and n not in lost)
        if denied := next((t for t in there if t.key == verdict.key and t.same_as(verdict)), None):
            conflicts.append(Conflict(denied, verdict, True))
        else:
            rejections.append(verdict)
    return Resolution([t for n, t in enumerate(claims) if n not in lost], rejections, conflicts)


def _rank(token: Token) -> int:
    """Rank glosses in full first, then other glosses, accepted hits and placeholders."""
    if token.placeholder:
        return 3
    return 0 if token.in_full else 1 if token.annotation else 2


def _one_sign(first: Token, second: Token) -> bool:
    """Tell whether two claims are about one sign. The first is the higher in rank."""
    same_gloss, a, b = first.key == second.key, first.annotation, second.annotation
    same_track = first.track.id == second.track.id
    same_file = first.source == second.source
    if a and b and same_file and same_track:
        # Its author saw both, so they are two unless they repeat each other or need one hand.
        clash = same_gloss or (a.hand is not None and a.tier != b.tier)
        possible = clash and (a.hand, a.signer) == (b.hand, b.signer)
    elif not (same_track or same_person(_named(first), _named(second), same_sign=same_gloss)):
        possible = False
    elif same_gloss or not a:
        possible = True
    elif b:
        possible = not same_file and {a.hand, b.hand} not in _OPPOSITE_HANDS
    else:
        held = first.end - first.start > _HELD * (second.end - second.start)
        possible = not (held and a.hand in _ONE_HAND)
    comparable = first.timed == second.timed and (first.timed or same_gloss)
    return possible and comparable and same_stretch(first.moment, second.moment)


def _named(token: Token) -> TrackRecord:
    """Give a token's track with its signer, whom only its file may name."""
    track = token.track
    return track if track.signer or not token.signer else replace(track, signer=token.signer)


def resolve_verdicts(verdicts: Sequence["Verdict"]) -> Resolution:
    """Give a token for each sign that is accepted, unless another verdict on it disagrees.

    An annotator's rejection of a part of a sign that they accept does not disagree with it.
    """
    accepted = [_accepted(group) for group in by_sign([v for v in verdicts if v.accepted])]
    rejected = [verdict for verdict in verdicts if not verdict.accepted]
    claims: list[Token] = [*accepted, *rejected]
    lost, conflicts = set(), []
    for number, others in sorted(overlapping(claims).items()):
        for later in sorted(n for n in others if n > number):
            one, other = claims[number], claims[later]
            same_gloss = one.key == other.key
            person = same_person(one.track, other.track, same_sign=same_gloss)
            if not (person and same_stretch(one.moment, other.moment)):
                continue
            if not one.verdicts:  # Both are rejections, of which the later is kept.
                lost |= {number} if same_gloss else set()
            elif other.verdicts:
                first, second = (later, number) if _overrules(other, one) else (number, later)
                counts = _overrules(claims[first], claims[second])
                lost |= {second} if counts else {first, second}
                conflicts.append(Conflict(claims[first], claims[second], counts))
            elif same_gloss:
                lost.add(later)
                if rejected[later - len(accepted)].who not in (v.who for v in one.verdicts):
                    lost.add(number)
                    conflicts.append(Conflict(one, other, False))
    return Resolution(
        [token for n, token in enumerate(accepted) if n not in lost],
        [verdict for n, verdict in enumerate(rejected, len(accepted)) if n not in lost],
        conflicts,
    )


def _overrules(new: Token, old: Token) -> bool:
    """Tell whether all who accepted one token have accepted the other since."""
    return all(any(n.who == o.who and n.made > o.made for n in new.verdicts) for o in old.verdicts)


def by_sign(accepted: Sequence["Verdict"]) -> list[list["Verdict"]]:
    """Group the acceptances that give one sign the same gloss, keeping their order."""
    near, first = overlapping(accepted, TOUCHING), dict[int, int]()
    for start in sorted(near):
        waiting = [] if start in first else [start]
        while waiting:
            first[number := waiting.pop()] = start
            others = (n for n in near[number] if n not in first)
            waiting += [n for n in others if _parts_of_one(accepted[number], accepted[n])]
    groups = defaultdict(list)
    for number, verdict in enumerate(accepted):
        groups[first.get(number, number)].append(verdict)
    return list(groups.values())


def _parts_of_one(a: "Verdict", b: "Verdict") -> bool:
    """Tell whether two acceptances are about one sign, as hits on its two halves are."""
    if a.key != b.key or not same_person(a.track, b.track):
        return False
    gap = max(a.moment[0], b.moment[0]) - min(a.moment[1], b.moment[1])
    if not (a.corrected or b.corrected):
        return gap < TOUCHING
    # Somebody has said where a sign ends, so a hit that merely touches it is the next sign.
    return same_stretch(a.moment, b.moment) or (a.who == b.who and gap < -TOUCHING)


def _accepted(verdicts: Sequence["Verdict"]) -> Token:
    """Make the token of some acceptances. Corrected boundaries outrank proposed ones."""
    main = max(reversed(verdicts), key=lambda v: (v.corrected, v.corrected or v.end - v.start))
    start, end = main.span
    for verdict in verdicts:
        if verdict is not main and not same_stretch(verdict.moment, main.moment):
            first, last = shifted(verdict.moment, main.track.video.offset)
            start, end = max(min(start, first), 0.0), max(end, last)
    return Token(main.track, start, end, main.gloss, main.signer, verdicts=tuple(verdicts))
