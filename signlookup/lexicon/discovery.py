"""Signs that recur in the footage and have no gloss yet."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from signlookup.annotations.token_table import TokenTable
from signlookup.corpus import Corpus
from signlookup.dictionary import Dictionary
from signlookup.dictionary.forms import Forms
from signlookup.errors import SignlookupError
from signlookup.hits import to_rows
from signlookup.lexicon.grouping import SMALLEST, Cluster, clusters
from signlookup.lexicon.groups import Group, group_name, keep_groups
from signlookup.lexicon.places import Places, find_places
from signlookup.lexicon.suggesting import suggested_words
from signlookup.occurrences import Match, recording_key, same_person, span_of
from signlookup.progress import OnProgress, Progress, counted, silent
from signlookup.scope import Where, select
from signlookup.spans import Span, shifted
from signlookup.timeline import FPS
from signlookup_index.matching import metadata_of
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    import pandas as pd

KNOWN = 0.6
"""The cosine between a group's mean and a gloss from which the group is that gloss."""
_CANDIDATES = 300
_LITTLE = 120 * FPS
"""Whitening on fewer frames makes two signers' ways with one sign as unlike as two signs."""
_COLUMNS = ("video", "start", "end", "score", "rank", "track", "signer", "recording", "text")


def discover(
    corpus: Corpus,
    top: int = 20,
    *,
    within: str | None = None,
    where: Where | None = None,
    progress: OnProgress = silent,
) -> list[Group]:
    """The best groups that are like no entry or gloss, which `kept_groups` then gives again."""
    if top < 1:
        raise SignlookupError(f"top must be at least 1, not {top}")
    scope = select(corpus.store, within, where)
    corpus.reencode(progress)
    knowledge = corpus.knowledge(progress)
    forms = Forms.of(Dictionary(corpus), knowledge, progress)
    if sum(track.frames for track in corpus.store.tracks()) < _LITTLE:
        forms = forms.unwhitened()
    tracks, named = scope.tracks, _named(knowledge.table, scope.tracks)
    if scope.span:
        for track, spans in zip(tracks, named, strict=True):
            spans += [(0.0, scope.span[0]), (scope.span[1], span_of(track)[1])]
    places = find_places(corpus.store, forms.space, tracks, named, progress)
    known, found = forms.vectors, []
    most = max(_CANDIDATES, top)
    progress(Progress("finding neighbours", 0, len(places.rows)))
    for cluster in islice((c for c in clusters(places) if not any(known @ c.mean >= KNOWN)), most):
        found.append(cluster)
        progress(Progress("grouping", len(found), most))
    found.sort(key=lambda cluster: -cluster.score)
    means = np.vstack([*(cluster.mean for cluster in found), known])
    mentions, groups = cache(lambda word: knowledge.mentions([word])), []
    for number, cluster in enumerate(counted("reading text", found[:top], progress), 1):
        rivals = np.delete(means, number - 1, axis=0)
        members = _members(places, cluster, rivals, group_name(number))
        groups.append(
            Group(number, members, suggested_words(knowledge.imported, mentions, members))
        )
    keep_groups(corpus.store, groups)
    return groups


def _named(table: TokenTable, tracks: Sequence[TrackRecord]) -> list[list[Span]]:
    """List each track's tokens. A placeholder marks a sign that nobody could name, and is none."""
    tokens = lru_cache(1)(lambda recording: table.in_recording(recording).tokens)
    return [
        [
            shifted(token.moment, track.video.offset)
            for token in tokens(recording_key(track.video))
            if not token.placeholder and same_person(token.track, track, same_sign=False)
        ]
        for track in tracks
    ]


def _members(places: Places, cluster: Cluster, rivals: np.ndarray, name: str) -> tuple[Match, ...]:
    """Without those that are more like another group or a gloss."""
    vectors = places.vectors[cluster.places, cluster.shifts].astype(np.float32)
    own = cluster.likeness > (vectors @ rivals.T).max(1, initial=-1)
    members = []
    for n in np.lexsort((-cluster.likeness, ~own))[: max(own.sum(), SMALLEST)]:
        at = places.occurrence(cluster.places[n], cluster.shifts[n])
        members.append(Match(at.track, *at.span, name, round(float(cluster.likeness[n]), 4)))
    return tuple(sorted(members, key=lambda member: -member.score))


def group_rows(corpus: Corpus, groups: Iterable[Group]) -> tuple[list[str], list[list[object]]]:
    """A header, and a row for each member. `rank` counts within its group."""
    knowledge = corpus.knowledge()
    members = [(group, hit) for group in groups for hit in knowledge.hits(group.members, None)]
    fields, end = set[str]().union(*map(metadata_of, corpus.store.tracks())), len(_COLUMNS)
    header, rows = to_rows([hit for _, hit in members], _COLUMNS, fields, ("group", "words"))
    return ["group", *header[:end], "words", *header[end:]], [
        [group.number, *row[:end], ", ".join(group.words) or None, *row[end:]]
        for (group, _), row in zip(members, rows, strict=True)
    ]


def groups_frame(corpus: Corpus, groups: Iterable[Group]) -> "pd.DataFrame":
    import pandas as pd

    header, rows = group_rows(corpus, groups)
    return pd.DataFrame(rows, columns=header)
