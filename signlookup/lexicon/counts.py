"""This module counts how often each gloss is signed, and by how many people."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.token_columns import TokenColumns
from signlookup.annotations.tokens import Token
from signlookup.core.errors import SignlookupError
from signlookup.core.hits import Hit
from signlookup.core.progress import OnProgress, silent
from signlookup.core.tables import Columns, distinct, headings, make_table, side_by_side
from signlookup.lexicon.partial_files import PartialFiles
from signlookup.lexicon.rates import ClusterSample, Place, membership, tally
from signlookup.lexicon.transcripts import Pattern, Transcript, Transcripts, occurrences, patterns
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.scope import Where
from signlookup_index import TrackRecord
from signlookup_index.numbering import Numbering
from signlookup_index.selection import field_named, fields_of, value_key

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_FIGURES = (
    "tokens", "signers", "per_1000", "glossed", "out_of", "per_1000_low", "per_1000_high",
    "glossed_signers",
)  # fmt: skip
_ESTIMATES: Columns = {
    "estimate": int, "estimate_low": int, "estimate_high": int, "recall": float,
    "recall_checked": float, "held_out": int, "note": str,
}  # fmt: skip
_NO_ESTIMATE = (*[None] * (len(_ESTIMATES) - 1), "a sequence is not estimated")

_ONE_SIGNER_EACH = {"signer", "recording", "video"}
"""A group by one of these fields is not taken to stand for other signers."""

_Key = tuple[str, ...]


def count_table(
    index: OpenIndex,
    glosses: str | Sequence[str],
    by: str | Sequence[str],
    within: str | None,
    where: Where | None,
    links: Callable[[], Iterable[Hit]] | None = None,
    progress: OnProgress = silent,
    *,
    to_plot: bool = False,
) -> "pd.DataFrame":
    """Make a row for each gloss and each value of the fields in `by`, the commonest gloss first.

    Given a function that lists the `links` outside the glossed parts, the totals are estimated too,
    and give the order. A table `to_plot` must have rates, which is checked before that long work.
    """
    store = index.store
    transcripts = Transcripts(store, within, where)
    names, spellings = [by] if isinstance(by, str) else by, transcripts.spellings
    fields = [field_named(name, store.tracks(), ["video"]) for name in names]
    groups = _Groups(fields, transcripts.scope.tracks)
    wanted = patterns(glosses, spellings, GlossNames(store))
    # A gloss that only other parts have is absent here, or has not been found here yet.
    named = (key for pattern in wanted if len(pattern) == 1 for key in pattern[0])
    absent = spellings if links and not wanted else named if links or fields else ()
    counts = _Counts(transcripts, groups, wanted, absent)
    keys = counts.keys
    if to_plot and not (keys and counts.out_of.any()):
        cause = "nothing chosen is glossed in full" if keys else "there are no such tokens"
        raise SignlookupError(f"there are no rates to plot: {cause}")
    if links and wanted and not keys:
        raise SignlookupError("an estimate needs a gloss that has at least one token")
    order = np.arange(len(keys))
    if links:
        estimates = counts.estimates(index, links(), progress)
        order = np.argsort([-sum(cells[0] or 0 for cells in e) for e in estimates], kind="stable")
    elif complaint := counts.partial_files.complaint():
        log.warning("%s", complaint)
    if fields and not _ONE_SIGNER_EACH.intersection(groups.fields):
        _warn_of_lone_signers(groups, counts.glossed_signers)
    row = order.repeat(len(groups.values))
    group = np.argsort(-counts.tokens[order], kind="stable").ravel()
    titles = headings(groups.fields, ["gloss", *_FIGURES, *(_ESTIMATES if links else ())]).values()
    types = {title: str if title in ("video", "recording", "signer") else None for title in titles}
    named_glosses = [[" ".join(spellings[name] for name in key)] for key in keys]
    parts = [
        make_table({"gloss": str}, named_glosses).take(row),
        make_table(types, groups.values if keys else []).take(group) if fields else {},
        {name: figure[row, group] for name, figure in zip(_FIGURES, counts.figures(), strict=True)},
    ]
    if links:
        cells = zip(row.tolist(), group.tolist(), strict=True)
        parts.append(make_table(_ESTIMATES, (estimates[r][g] for r, g in cells)))
    return side_by_side(parts)


def _warn_of_lone_signers(groups: "_Groups", signers: Mapping[int, set[object]]) -> None:
    """Warn of the groups whose narrow intervals may be taken for those of a region or an age."""
    lone = [groups.values[group] for group, people in signers.items() if len(people) == 1]
    if lone:
        log.warning(
            "%d of the %d groups, such as %s, have one glossed signer, so their intervals are "
            "about that person alone",
            len(lone), len(groups.values), ", ".join(value or "not given" for value in lone[0]),
        )  # fmt: skip


class _Groups:
    """This numbers the combinations of some fields' values that some tracks have, from 0.

    Spellings that `where` takes for one value are one here too.
    """

    def __init__(self, fields: Sequence[str], tracks: Iterable[TrackRecord]) -> None:
        self.fields = list(dict.fromkeys(fields))
        self.values: list[list[str | None]] = []
        self._numbers: dict[tuple[str, ...], int] = {}
        self._tracks: dict[tuple[int, str | None], int] = {}
        for track in tracks:
            self.of(track)

    def of(self, track: TrackRecord) -> int:
        if (person := (track.id, track.signer)) not in self._tracks:
            known = {"video": str(track.video.path)} | fields_of(track)
            values = [known.get(field, "") for field in self.fields]
            number = self._numbers.setdefault((*map(value_key, values),), len(self._numbers))
            if number == len(self.values):
                self.values.append([value or None for value in values])
            self._tracks[person] = number
        return self._tracks[person]


class _Counts:
    """These are the counts of the glosses or sequences that are `wanted`, or of all glosses.

    `keys` lists those with tokens and the `absent` ones, the commonest first. `tokens` and
    `glossed` have a row for each key and a column for each group. `glossed_signers` holds the
    people of each group who sign in the parts that are glossed in full.
    """

    def __init__(
        self,
        transcripts: Transcripts,
        groups: _Groups,
        wanted: Sequence[Pattern],
        absent: Iterable[str],
    ) -> None:
        self._transcripts, self._groups = transcripts, groups
        self.partial_files = PartialFiles(transcripts.store)
        self._places, self._sequences = Numbering[Place](), Numbering[_Key]()
        self._others: list[tuple[np.ndarray, np.ndarray, TokenColumns]] = []
        number, place, in_full, sampled = _joined(self._read(s, wanted) for s in transcripts)
        self._row_of = self._choose_keys(number, absent)
        row, places, in_full = self._row_of[number], self._places.in_order, in_full.astype(bool)
        shape = len(self.keys), len(places)
        tokens, glossed = tally(row, place, shape), tally(row[in_full], place[in_full], shape)
        in_group = membership([place.group for place in places], len(groups.values))
        people = Numbering[tuple[int, object]]()
        by_person = tokens @ membership(people.of(place[:2] for place in places), len(people))
        signers = by_person.sign() @ membership([group for group, _ in people], len(groups.values))
        self.tokens, self.glossed, self._signers = (
            counts.toarray().astype(int)
            for counts in (tokens @ in_group, glossed @ in_group, signers)
        )
        sizes = np.bincount(sampled, minlength=len(places))
        self.out_of, kept = (sizes @ in_group).astype(int), distinct(sampled)[0]
        self._sample = ClusterSample([places[n] for n in kept], sizes[kept], glossed[:, kept])
        self.glossed_signers = defaultdict[int, set[object]](set)
        for group, person, *_ in self._sample.places:
            self.glossed_signers[group].add(person)

    def _read(self, signs: Transcript, wanted: Sequence[Pattern]) -> list[np.ndarray]:
        """Give the key's number, the place and `in_full` for what is counted in a transcript.

        Also give the places of all its tokens that are `in_full`. A sequence's number is negative.
        """
        self.partial_files.add(signs.tokens)
        group, in_full = self._groups_of(signs), signs.tokens.in_full
        counted = (group >= 0) & (signs.key > 0)
        pairs, which = distinct(group[counted] + 1j * (signs.start[counted] // 60))
        someone, place = Place.of(0, signs.person, 0), np.full(len(group), -1, np.int32)
        own = (Place(int(p.real), *someone[1:3], int(p.imag)) for p in pairs.tolist())
        place[counted] = self._places.of(own)[which]
        sampled = place[counted & in_full]
        if wanted:
            found = [run for run in occurrences(signs, wanted) if counted[run[0]]]
            first = np.array([run[0] for run in found], int)
            number, whole = signs.key[first], in_full[first]
            for n, run in ((n, [*run]) for n, run in enumerate(found) if len(run) > 1):
                key = tuple(signs.keys.in_order[k] for k in signs.key[run])
                number[n], whole[n] = -1 - self._sequences[key], in_full[run].all()
        else:
            first = np.flatnonzero(counted)
            number, whole = signs.key[first], in_full[first]
        if len(others := first[~whole & (number > 0)]):
            self._others.append((signs.key[others], group[others], signs.tokens[others]))
        return [number, place[first], whole, sampled]

    def _groups_of(self, signs: Transcript) -> np.ndarray:
        """Give the group of each sign, or -1 if it is not chosen."""
        (tracks, shown), groups = self._transcripts.chosen(signs), np.full(len(signs.key), -1)
        for number in distinct(shown[shown >= 0])[0]:
            groups[shown == number] = self._groups.of(tracks[number])
        return groups

    def _choose_keys(self, numbers: np.ndarray, absent: Iterable[str]) -> np.ndarray:
        """List the `keys`, and give an array that has each one's row at its number."""
        listed = self._transcripts.keys.of(absent)
        keys = [*zip(self._transcripts.keys), *reversed(self._sequences)]
        totals = np.bincount(numbers % len(keys), minlength=len(keys)).tolist()
        shown = {*np.flatnonzero(totals).tolist(), *listed.tolist()}
        order, rows = (
            sorted(shown, key=lambda n: (-totals[n], keys[n])),
            np.full(len(keys), -1, np.int32),
        )
        self.keys: list[_Key] = [keys[n] for n in order]
        rows[order] = np.arange(len(order))
        return rows

    def figures(self) -> list[np.ndarray]:
        """Give each of the `_FIGURES` for each key and group."""
        shape = self.tokens.shape
        pairs, which = distinct(self.glossed + 1j * self.out_of)
        # Python rounds a tie by the exact value, and NumPy does not.
        rates = [round(1000 * p.real / p.imag, 3) if p.imag else np.nan for p in pairs.tolist()]
        ends = (1000 * self._sample.intervals(shape[1])).round(3)
        signers = np.array([len(self.glossed_signers.get(n, ())) for n in range(shape[1])], int)
        return [
            self.tokens, self._signers, np.array(rates)[which], self.glossed,
            np.broadcast_to(self.out_of, shape), ends[..., 0], ends[..., 1],
            np.broadcast_to(signers, shape),
        ]  # fmt: skip

    def estimates(
        self, index: OpenIndex, links: Iterable[Hit], progress: OnProgress
    ) -> list[Sequence[Sequence[Any]]]:
        """Give each key the cells of its estimate in each group."""
        from signlookup.lexicon.estimates import Estimator  # SciPy's distributions load slowly.

        single = [key[0] for key in self.keys if len(key) == 1]
        estimator = Estimator(index, self._transcripts, self._groups.of, single, links, progress)
        others = defaultdict[int, dict[int, list[Token]]](dict)
        for numbers, groups, columns in self._others:
            tokens, rows = self._transcripts.table.tokens(columns), self._row_of[numbers]
            for row, group, token in zip(rows.tolist(), groups.tolist(), tokens, strict=True):
                others[row].setdefault(group, []).append(token)
        return [
            list(estimator.estimates(key[0], self.glossed[row], self.out_of, others[row]))
            if len(key) == 1
            else [_NO_ESTIMATE] * len(self.out_of)
            for row, key in enumerate(self.keys)
        ]


def _joined(parts: Iterable[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """Join each of the four arrays that `_Counts._read` gives for each transcript."""
    nothing = [np.zeros(0, np.int32)] * 4
    return [np.concatenate(pieces) for pieces in zip(nothing, *parts, strict=True)]
