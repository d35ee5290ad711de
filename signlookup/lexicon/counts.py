"""This module counts how often each gloss is signed, and by how many people."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.tokens import Token
from signlookup.core.errors import SignlookupError
from signlookup.core.hits import Hit
from signlookup.core.progress import OnProgress, silent
from signlookup.core.tables import Columns, headings, make_table
from signlookup.lexicon.partial_files import PartialFiles
from signlookup.lexicon.rates import ClusterSample, Place
from signlookup.lexicon.transcripts import (
    Pattern,
    Transcripts,
    TranscriptSign,
    occurrences,
    patterns,
    person_key,
)
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.scope import Where
from signlookup_index import TrackRecord
from signlookup_index.selection import field_named, fields_of, value_key

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_FIGURES: Columns = {
    "tokens": int, "signers": int, "per_1000": float, "glossed": int, "out_of": int,
    "per_1000_low": float, "per_1000_high": float, "glossed_signers": int,
}  # fmt: skip
_ESTIMATES: Columns = {
    "estimate": int, "estimate_low": int, "estimate_high": int, "recall": float,
    "recall_checked": float, "held_out": int, "note": str,
}  # fmt: skip
_NO_ESTIMATE = (*[None] * (len(_ESTIMATES) - 1), "a sequence is not estimated")

_ONE_SIGNER_EACH = {"signer", "recording", "video"}
"""A group by one of these fields is not taken to stand for other signers."""

_Key = tuple[str | None, ...]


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
    counts = _Counts(transcripts, groups, wanted)
    # A gloss that only other parts have is absent here, or has not been found here yet.
    named = (key for pattern in wanted if len(pattern) == 1 for key in pattern[0])
    absent = spellings if links and not wanted else named if links or fields else ()
    keys = counts.commonest_first((key,) for key in absent)
    if to_plot and not (keys and counts.out_of):
        cause = "nothing chosen is glossed in full" if keys else "there are no such tokens"
        raise SignlookupError(f"there are no rates to plot: {cause}")
    if links and wanted and not keys:
        raise SignlookupError("an estimate needs a gloss that has at least one token")
    estimates = counts.estimates(index, keys, links(), progress) if links else {}
    if links:
        keys.sort(key=lambda key: -sum(cells[0] or 0 for cells in estimates[key]))
    elif complaint := counts.partial_files.complaint():
        log.warning("%s", complaint)
    if fields and not _ONE_SIGNER_EACH.intersection(groups.fields):
        _warn_of_lone_signers(groups, counts.glossed_signers)
    intervals = (1000 * counts.sample.intervals(keys, len(groups.values))).round(3)
    rows: list[tuple[object, ...]] = []
    for key, ends in zip(keys, intervals, strict=True):
        gloss, tokens = " ".join(spellings[name or ""] for name in key), counts.tokens[key]
        for group in sorted(range(len(groups.values)), key=lambda group: -tokens[group]):
            part, total = counts.glossed[key][group], counts.out_of[group]
            rate = round(1000 * part / total, 3) if total else None
            signers = len(counts.signers.get((key, group), ()))
            figures = tokens[group], signers, rate, part, total, *ends[group].tolist()
            figures += (len(counts.glossed_signers[group]),)
            more = estimates[key][group] if links else ()
            rows.append((gloss, *groups.values[group], *figures, *more))
    columns = {**_FIGURES, **(_ESTIMATES if links else {})}
    titles = headings(groups.fields, ["gloss", *columns]).values()
    types = {title: str if title in ("video", "recording", "signer") else None for title in titles}
    return make_table({"gloss": str, **types, **columns}, rows)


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
    """These are the counts of the glosses or sequences that are `wanted`, by key and then group.

    `others` holds the tokens that lie outside the parts that are glossed in full, and
    `glossed_signers` the people of each group who sign in those parts.
    """

    def __init__(
        self, transcripts: Transcripts, groups: _Groups, wanted: Sequence[Pattern]
    ) -> None:
        self._transcripts, self._groups = transcripts, groups
        self.partial_files = PartialFiles(transcripts.store)
        self.glossed_signers = defaultdict[int, set[object]](set)
        self.tokens = defaultdict[_Key, Counter[int]](Counter)
        self.glossed = defaultdict[_Key, Counter[int]](Counter)
        self.signers = defaultdict[tuple[_Key, int], set[object]](set)
        self.others = defaultdict[_Key, dict[int, list[Token]]](dict)
        self.sample, self.out_of = ClusterSample(), Counter[int]()
        for signs in transcripts:
            chosen = [groups.of(track) if track else None for track in transcripts.chosen(signs)]
            self._add(signs, chosen, wanted)
            self.partial_files.add(sign.token for sign in signs)
        for place, size in self.sample.sizes.items():
            self.out_of[place.group] += size
            self.glossed_signers[place.group].add(place.person)

    def _add(
        self, signs: Sequence[TranscriptSign], groups: list[int | None], wanted: Sequence[Pattern]
    ) -> None:
        """Count one transcript. `groups` has each sign's group, or None if it is not chosen."""
        person = person_key(signs[0].track)
        place_of = cache(lambda group, minute: Place.of(group, signs[0].track, 60 * minute))
        places = {
            n: place_of(group, sign.start // 60)
            for n, (sign, group) in enumerate(zip(signs, groups, strict=True))
            if group is not None and sign.key
        }
        partial = {n for n, sign in enumerate(signs) if not sign.token.in_full}
        self.sample.sizes.update(place for n, place in places.items() if n not in partial)
        for key, positions in _counted(signs, wanted):
            if place := places.get(positions[0]):
                self.tokens[key][place.group] += 1
                self.signers[key, place.group].add(person)
                if partial.isdisjoint(positions):
                    self.glossed[key][place.group] += 1
                    self.sample.counts[key, place] += 1
                else:
                    self.others[key].setdefault(place.group, []).append(signs[positions[0]].token)

    def commonest_first(self, more: Iterable[_Key]) -> list[_Key]:
        """List the keys that have tokens, and some `more`."""
        return sorted({*self.tokens, *more}, key=lambda key: (-self.tokens[key].total(), key))

    def estimates(
        self, index: OpenIndex, keys: Sequence[_Key], links: Iterable[Hit], progress: OnProgress
    ) -> dict[_Key, Sequence[Sequence[Any]]]:
        """Give each key the cells of its estimate in each group."""
        from signlookup.lexicon.estimates import Estimator  # SciPy's distributions load slowly.

        single = {key: key[0] for key in keys if len(key) == 1 and key[0]}
        estimator = Estimator(
            index, self._transcripts, self._groups.of, [*single.values()], links, progress
        )
        groups = range(len(self._groups.values))
        out_of = np.array([self.out_of[group] for group in groups])
        found: dict[_Key, Sequence[Sequence[Any]]] = dict.fromkeys(
            keys, [_NO_ESTIMATE] * len(groups)
        )
        for key, name in single.items():
            glossed = np.array([self.glossed[key][group] for group in groups])
            found[key] = list(estimator.estimates(name, glossed, out_of, self.others[key]))
        return found


def _counted(
    signs: Sequence[TranscriptSign], wanted: Sequence[Pattern]
) -> Iterator[tuple[_Key, tuple[int, ...]]]:
    """Give the keys and positions of each occurrence of a pattern or, with none, of each sign."""
    if not wanted:
        return (((sign.key,), (n,)) for n, sign in enumerate(signs) if sign.key)
    return ((tuple(signs[n].key for n in found), found) for found in occurrences(signs, wanted))
