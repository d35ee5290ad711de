"""This module finds signs that recur in the footage and have no gloss yet, with likely words."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from signlookup.annotations.imported import ImportedAnnotations
from signlookup.annotations.token_table import TokenTable
from signlookup.core.errors import check_at_least
from signlookup.core.hits import hit_columns, to_rows
from signlookup.core.occurrences import Match, Occurrence, recording_key, same_person, span_of
from signlookup.core.progress import OnProgress, Progress, counted, silent
from signlookup.core.spans import FPS, Span, shifted
from signlookup.core.tables import make_table
from signlookup.core.text import terms
from signlookup.dictionary.entries import Dictionary
from signlookup.dictionary.gloss_vectors import GlossVectors
from signlookup.lexicon.clusters import MIN_MEMBERS, Candidates, Cluster, clusters, find_candidates
from signlookup.lexicon.groups import Group, group_name, keep_groups
from signlookup.spotting.boundaries import ExpectedSign, one_per_sign, set_boundaries
from signlookup.spotting.mentions import Mentions
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.priors.prototypes import has_enough_signing
from signlookup.spotting.scope import Where, select
from signlookup_index.records import TrackRecord
from signlookup_index.selection import metadata_of

if TYPE_CHECKING:
    import pandas as pd


_MOST_SIGNS, _MOST_WORDS = 40, 3
_EVIDENCE = 3.0

_KNOWN = 0.6
"""From this cosine between a group's mean and a gloss, the group is that gloss."""
_MOST_CLUSTERS = 300
_COLUMNS = ("video", "start", "end", "score", "rank", "track", "signer", "recording", "text")


def _suggested_words(
    imported: ImportedAnnotations,
    mentions: Callable[[str], Mentions | None],
    signs: Sequence[Occurrence],
) -> tuple[str, ...]:
    """Suggest the words that the text has near these signs, best first.

    They have no case or accents. Of the forms of one word, only the commonest is given.
    """
    signs = signs[:_MOST_SIGNS]
    pieces = {piece.id: piece.value for sign in signs for piece in imported.text_at(sign)}
    counts = Counter(word for text in pieces.values() for word in dict(terms(text)))
    rows = np.array([sum(sign.span) / 2 * FPS - sign.track.first_frame for sign in signs])
    evidence: dict[str, float] = {}
    forms: list[frozenset[int]] = []
    for word, count in counts.most_common():
        if count < max(2, len(signs) / 8) or not (found := mentions(word)):
            continue
        found_in = found.annotation_ids.intersection(pieces)
        if not any(
            found_in == ids and word[:4] == w[:4] for w, ids in zip(evidence, forms, strict=True)
        ):
            forms.append(found_in)
            evidence[word] = float(found.log_odds([at.track.id for at in signs], rows).sum())
    best = sorted(evidence, key=lambda word: -evidence[word])[:_MOST_WORDS]
    return tuple(word for word in best if evidence[word] >= _EVIDENCE)


def find_groups(
    index: OpenIndex,
    top: int = 20,
    *,
    within: str | None = None,
    where: Where | None = None,
    progress: OnProgress = silent,
) -> list[Group]:
    """Find the `top` groups of signs that are like no known gloss, and store them for the page."""
    check_at_least(1, top=top)
    scope = select(index.store, within, where)
    priors = index.prepare(progress)
    forms = GlossVectors.of(Dictionary(index), priors, progress)
    if not has_enough_signing(index.store.snapshot()):
        forms = forms.unwhitened()
    tracks, named = scope.tracks, _glossed_spans(priors.table, scope.tracks)
    if scope.span:
        for track, spans in zip(tracks, named, strict=True):
            spans += [(0.0, scope.span[0]), (scope.span[1], span_of(track)[1])]
    signs = find_candidates(index.store, forms.space, tracks, named, progress)
    known, features, found = forms.vectors, index.store.features, []
    most = max(_MOST_CLUSTERS, top)
    progress(Progress("finding neighbours", 0, len(signs.rows)))
    for cluster in islice((c for c in clusters(signs) if not any(known @ c.mean >= _KNOWN)), most):
        found.append(cluster)
        progress(Progress("grouping", len(found), most))
    found.sort(key=lambda cluster: -cluster.score)
    means = np.vstack([*(cluster.mean for cluster in found), known])
    mentions, groups = cache(lambda word: priors.mentions([word])), []
    for number, cluster in enumerate(counted("reading text", found[:top], progress), 1):
        rivals = np.delete(means, number - 1, axis=0)
        members = _members(signs, cluster, rivals, group_name(number))
        whole, _ = set_boundaries(features, members, ExpectedSign(forms.space, cluster.mean[None]))
        members = tuple(one_per_sign(features, whole))
        groups.append(Group(number, members, _suggested_words(priors.imported, mentions, members)))
    keep_groups(index.store, groups)
    return groups


def _glossed_spans(table: TokenTable, tracks: Sequence[TrackRecord]) -> list[list[Span]]:
    """List the spans of each track's tokens. A placeholder names no sign, and so is left out."""
    tokens = lru_cache(1)(lambda recording: table.in_recording(recording).tokens)
    return [
        [
            shifted(token.moment, track.video.offset)
            for token in tokens(recording_key(track.video))
            if not token.placeholder and same_person(token.track, track, same_sign=False)
        ]
        for track in tracks
    ]


def _members(
    signs: Candidates, cluster: Cluster, rivals: np.ndarray, name: str
) -> tuple[Match, ...]:
    """List a cluster's members, without those that are more like another cluster or a gloss."""
    vectors = signs.vectors[cluster.members, cluster.shifts].astype(np.float32)
    fits = cluster.similarity > (vectors @ rivals.T).max(1, initial=-1)
    members = []
    for n in np.lexsort((-cluster.similarity, ~fits))[: max(fits.sum(), MIN_MEMBERS)]:
        at = signs.occurrence(cluster.members[n], cluster.shifts[n])
        members.append(Match(at.track, *at.span, name, round(float(cluster.similarity[n]), 4)))
    return tuple(sorted(members, key=lambda member: -member.score))


def group_table(index: OpenIndex, groups: Iterable[Group]) -> "pd.DataFrame":
    """Make a row for each member of some groups. `rank` counts within its group."""
    priors = index.priors()
    members = [(group, hit) for group in groups for hit in priors.hits(group.members, None)]
    fields, end = set[str]().union(*map(metadata_of, index.store.tracks())), len(_COLUMNS)
    header, rows = to_rows([hit for _, hit in members], _COLUMNS, fields, ("group", "words"))
    columns = {"group": int, **hit_columns(header[:end]), "words": str, **hit_columns(header[end:])}
    cells = [
        [group.number, *row[:end], ", ".join(group.words) or None, *row[end:]]
        for (group, _), row in zip(members, rows, strict=True)
    ]
    return make_table(columns, cells)
