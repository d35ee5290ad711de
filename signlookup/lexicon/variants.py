"""This module groups the tokens of one gloss by their form, to show its variants."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.tokens import Token
from signlookup.core.errors import SignlookupError, check_at_least
from signlookup.core.occurrences import Match, Occurrence
from signlookup.core.progress import OnProgress, counted, silent
from signlookup.core.spans import shifted
from signlookup.dictionary.gloss_vectors import GlossVectors
from signlookup.lexicon.groups import Group, group_name, keep_groups
from signlookup.lexicon.transcripts import Transcripts, patterns
from signlookup.models.layers import unit
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.pooling import pool_occurrences
from signlookup.spotting.priors.prototypes import has_enough_signing
from signlookup.spotting.queries import readable_examples
from signlookup.spotting.scope import Where

_SHARE, _LEAST_ALIKE = 0.4, 0.05
"""Two groups are one form from this share of the cosine between like tokens, or this cosine.

The first is relative, because tokens of one form are far less alike in fluent signing than alone.
"""
_MOST_CLUSTERED = 1000
"""This many tokens are clustered, since that takes quadratic memory. The rest join the nearest."""


def find_variants(
    index: OpenIndex,
    gloss: str,
    top: int = 20,
    *,
    within: str | None = None,
    where: Where | None = None,
    progress: OnProgress = silent,
) -> list[Group]:
    """Group all of a gloss's tokens by form, and store the `top` largest groups for the page."""
    check_at_least(1, top=top)
    name, tokens = _tokens_of(index, gloss, within, where)
    views = _pooled_views(index, tokens, progress)
    if not (readable := np.flatnonzero(views.any((1, 2)))).size:
        raise SignlookupError(f"none of the tokens of {name} shows a sign that can be read")
    labels, groups = cluster_forms(views[readable]), []
    for number in range(1, labels.max() + 2):
        own = readable[labels == number - 1]
        scored = zip((tokens[n] for n in own), _typicality(views[own]).tolist(), strict=True)
        ranked = sorted(((token, round(score, 4)) for token, score in scored), key=lambda p: -p[1])
        members = (Match(t.track, t.start, t.end, group_name(number), s) for t, s in ranked)
        groups.append(Group(number, (*members,), gloss=name, hands=(*(t.hand for t, _ in ranked),)))
    keep_groups(index.store, groups[:top])
    return groups


def cluster_forms(views: np.ndarray) -> np.ndarray:
    """Number the forms of N signs from 0, the commonest first, by average-link clustering.

    `views`, (N, 2, width), has each sign's unit vector as it is and mirrored, so that the other
    hand makes no other form.
    """
    if len(views) < 2:
        return np.zeros(len(views), int)
    sample = np.linspace(0, len(views) - 1, min(len(views), _MOST_CLUSTERED)).astype(int)
    cosines = _cosines(views[sample], views[sample])[np.triu_indices(len(sample), 1)]
    least = max(_SHARE * np.quantile(cosines, 0.75), _LEAST_ALIKE)
    tree = linkage((1 - cosines).clip(min=0), "average")
    clustered = fcluster(tree, 1 - least, "distance") - 1
    weights = np.eye(clustered.max() + 1)[clustered] / np.bincount(clustered)
    blocks = np.array_split(views, -(-len(views) // _MOST_CLUSTERED))
    labels = np.concatenate([(_cosines(b, views[sample]) @ weights).argmax(1) for b in blocks])
    labels[sample] = clustered
    return np.asarray(np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels])


def _cosines(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Give the (N, M) cosines between signs, with either one mirrored if that fits better."""
    pairs = (0, 0), (0, 1), (1, 0)
    return np.asarray(np.max([some[:, a] @ others[:, b].T for a, b in pairs], axis=0))


def _typicality(views: np.ndarray) -> np.ndarray:
    """Give each sign's cosine with the mean of the others in its group. A lone sign has 0."""
    mean = views[0, 0]
    for _ in range(3):
        vectors = views[np.arange(len(views)), (views @ mean).argmax(1)]
        mean = vectors.sum(0)
    return np.asarray((vectors * unit(mean - vectors)).sum(1))


def _tokens_of(
    index: OpenIndex, gloss: str, within: str | None, where: Where | None
) -> tuple[str, list[Token]]:
    """Give a gloss as the corpus spells it, and its tokens on the chosen tracks."""
    transcripts = Transcripts(index.store, within, where)
    ((keys, *more),) = patterns(gloss, transcripts.spellings, GlossNames(index.store))
    if more or len(keys) > 1:
        raise SignlookupError(f"{gloss} names several glosses: give one, to see its variants")
    tokens = []
    for signs in transcripts.holding(keys):
        tracks, shown = transcripts.chosen(signs)
        places = np.flatnonzero(signs.has(keys) & (shown >= 0))
        whole = transcripts.table.tokens(signs.tokens[places])
        for place, token in zip(places.tolist(), whole, strict=True):
            track, (start, end) = tracks[shown[place]], signs.span(place)
            span = shifted((max(start, -track.video.offset), end), track.video.offset)
            tokens.append(Token(track, *span, gloss, hand=token.sign_span.hand))
    if not tokens:
        raise SignlookupError(f"there are no tokens of {gloss} to group")
    return transcripts.spellings[min(keys)], tokens


def _pooled_views(
    index: OpenIndex, tokens: Sequence[Occurrence], progress: OnProgress
) -> np.ndarray:
    """Pool N tokens as they are and mirrored, as (N, 2, width). One with no signing is zero."""
    store, space = index.store, index.prepare(progress).learn(progress).background.space
    if not has_enough_signing(store.snapshot()):
        space = GlossVectors(space, [], np.zeros((0, space.width)), np.zeros(0)).unwhitened().space
    views = np.repeat(pool_occurrences(store.features, space, tokens)[:, None], 2, axis=1)
    # Features from the picture take seconds a token to mirror, so the stored ones have to do.
    if not index.extractor.needs_video:
        for n, token in enumerate(counted("reading tokens", tokens, progress)):
            for example in readable_examples(store, index.extractor, [token], 1):
                views[n] = space.pool_sign(example.frames)
    return views
