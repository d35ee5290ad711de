"""Verdicts from a file joined with those that are stored: the later of two stands."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from signlookup.annotations.verdicts import Verdict, Verdicts
from signlookup.names import gloss_key
from signlookup.occurrences import Occurrence, Timeline
from signlookup.spans import Span, iou

if TYPE_CHECKING:
    from signlookup_index import Store

_PLACED, _UNPLACED, _UNTRACED = "placed", "unplaced", "untraced"


@dataclass(frozen=True, eq=False)
class Incoming:
    """`since` is the date of the stored verdict that this was exported as, if the file says.

    One that is `drawn` is an annotation in ELAN, of which only the boundaries are known. One that
    is `traced` came with its traces, and was not given them here. `written` is whom and when
    the file names, in the file's own times. A row that is `exported` had a cell for the identity of
    its footage, so one in which that is empty is being placed by hand.
    """

    verdict: Verdict
    since: str = ""
    drawn: bool = False
    traced: bool = False
    written: Occurrence | None = None
    exported: bool = False


@dataclass
class Merged:
    """`outdated` were left out, because their annotator has said something else since."""

    new: list[Verdict] = field(default_factory=list)
    outdated: list[Verdict] = field(default_factory=list)


def merge(store: "Store", files: Iterable[Sequence[Incoming]]) -> Merged:
    """Each file's verdicts replace stored ones one for one, so that two never become one."""
    history, merged = _History(Verdicts(store).history()), Merged()
    for file in files:
        changes = list(_changes(history, file, merged))
        rows = ((verdict.to_record(), [old.id] if old else []) for verdict, old in changes)
        for (verdict, old), number in zip(changes, store.verdicts.add(rows), strict=True):
            history.add(replace(verdict, id=number), old)
            merged.new.append(verdict)
    return merged


def _changes(
    history: "_History", file: Sequence[Incoming], merged: Merged
) -> Iterator[tuple[Verdict, Verdict | None]]:
    """Each verdict to store, with the one that it replaces."""
    taken: set[int] = set()
    unknown: dict[object, tuple[Incoming, list[Verdict]]] = {}
    for incoming in sorted(file, key=lambda incoming: incoming.verdict.made):
        verdict, related = incoming.verdict, history.related(incoming)
        same = [old for old in related if _agree(old, verdict)]
        standing = [old for old in same if history.standing(old) is old]
        if known := standing or [old for old in same if old.made >= incoming.since]:
            taken.add(history.standing(known[0]).id)
            if not standing and not _agree(history.standing(known[0]), verdict):
                merged.outdated.append(verdict)
        else:
            who = gloss_key(verdict.annotator), gloss_key(verdict.gloss)
            unknown[*who, verdict.track, verdict.span] = incoming, related
    pairs = [(incoming, old) for incoming, related in unknown.values() for old in related]
    partners: dict[Incoming, Verdict] = {}
    for incoming, old in sorted(pairs, key=lambda pair: _closeness(*pair), reverse=True):
        if incoming not in partners and (last := history.standing(old)).id not in taken:
            partners[incoming] = last
            taken.add(last.id)
    for incoming, _ in unknown.values():
        verdict, partner = incoming.verdict, partners.get(incoming)
        if partner and partner.made > verdict.made:
            merged.outdated.append(verdict)
        elif partner and incoming.drawn and partner.track == verdict.track:
            answer = replace(verdict, proposed=partner.proposed, score=partner.score)
            yield replace(answer, traces=partner.traces), partner
        else:
            yield verdict, partner


def _agree(old: Verdict, new: Verdict) -> bool:
    if (gloss_key(old.gloss), old.accepted) != (gloss_key(new.gloss), new.accepted):
        return False
    if not new.placed:  # The stored one may have moved since, and its boundaries with it.
        return _near(_from_hit(old), _from_hit(new), 0.002)
    # Work that was found again by its motion is placed to within a frame or two.
    leeway = 0.1 if old.made == new.made and _near(_from_hit(old), _from_hit(new), 0.002) else 0.002
    return old.placed and _near(old.moment, new.moment, leeway)


def _from_hit(verdict: Verdict) -> Span:
    return verdict.start - verdict.proposed[0], verdict.end - verdict.proposed[0]


def _near(a: Sequence[float], b: Sequence[float], seconds: float) -> bool:
    return all(abs(x - y) < seconds for x, y in zip(a, b, strict=True))


def _closeness(incoming: Incoming, old: Verdict) -> tuple[bool, bool, float]:
    new = incoming.verdict
    overlap = iou(old.anchor.moment, new.anchor.moment) + iou(old.moment, new.moment)
    return gloss_key(old.gloss) == gloss_key(new.gloss), old.made == incoming.since, overlap


class _History:
    """Every verdict ever stored, and what has become of it."""

    def __init__(self, verdicts: Iterable[Verdict]) -> None:
        self._by_id: dict[int, Verdict] = {}
        self._replaced_by: dict[int, int] = {}
        self._by_hit: dict[str, Timeline[Verdict]] = defaultdict(Timeline)
        self._by_span: dict[str, Timeline[Verdict]] = defaultdict(Timeline)
        self._by_date: dict[object, list[Verdict]] = defaultdict(list)
        for verdict in verdicts:
            self.add(verdict)

    def add(self, verdict: Verdict, replacing: Verdict | None = None) -> None:
        who = gloss_key(verdict.annotator)
        self._by_id[verdict.id] = verdict
        self._by_hit[who].add(verdict.anchor, verdict)
        self._by_span[who].add(verdict, verdict)
        traces = verdict.traces.split() or [_UNTRACED]
        for mark in (*traces, _PLACED if verdict.placed else _UNPLACED):
            self._by_date[_identity(verdict, verdict.made), mark].append(verdict)
        if verdict.replaced_by:
            self._replaced_by[verdict.id] = verdict.replaced_by
        if replacing:
            self._replaced_by[replacing.id] = verdict.id

    def standing(self, verdict: Verdict) -> Verdict:
        while verdict.id in self._replaced_by:
            verdict = self._by_id[self._replaced_by[verdict.id]]
        return verdict

    def related(self, incoming: Incoming) -> list[Verdict]:
        """Those of its annotator that it may repeat, correct or overturn."""
        new, who = incoming.verdict, gloss_key(incoming.verdict.annotator)
        near = self._by_hit[who].same(new.anchor)
        if incoming.drawn:
            near += self._by_span[who].same(new)
        # Times say nothing unless both are placed. Nor does a date, which all the verdicts from
        # one file share, unless one of the two has no trace to go by.
        untraced = [_UNPLACED] if new.placed else [_UNPLACED, _PLACED]
        marks = [*new.traces.split(), _UNTRACED] if incoming.traced else untraced
        identity = _identity(new, incoming.since)
        dated = (old for mark in marks for old in self._by_date.get((identity, mark), ()))
        near += [old for old in dated if not (old.placed and new.placed)]
        return [old for old in near if _may_become(old, incoming)]


def _identity(verdict: Verdict, made: str) -> object:
    length = round(verdict.proposed[1] - verdict.proposed[0], 2)
    return gloss_key(verdict.annotator), made, verdict.score, length


def _may_become(old: Verdict, incoming: Incoming) -> bool:
    """Under another gloss, it must be that very verdict, corrected."""
    new = incoming.verdict
    if gloss_key(old.gloss) == gloss_key(new.gloss):
        return True
    if incoming.drawn:
        return old.accepted and new.accepted and _near(old.moment, new.moment, 0.002)
    return _identity(old, old.made) == _identity(new, incoming.since)
