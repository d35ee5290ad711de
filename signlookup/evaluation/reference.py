"""This module reads the tokens and the glossed regions against which hits are scored."""

import logging
import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from signlookup.annotations.sources import warn_of_changed_files
from signlookup.annotations.token_table import TokenTable, place_annotations
from signlookup.annotations.tokens import Token, join_tokens
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.spans import Span, merge_spans, overlap_length, subtract_spans
from signlookup.core.text import normalize_name
from signlookup.core.tracks import seen_together, visible_spans
from signlookup.evaluation.metrics import Ratio
from signlookup.evaluation.queries import EvalQuery
from signlookup.formats.annotation import Annotation
from signlookup.formats.annotations import read_annotations
from signlookup.formats.tiers import person_of, verdict_of
from signlookup.placement.cameras import Cameras
from signlookup.placement.track_assignment import CameraView
from signlookup.spotting.open_index import OpenIndex
from signlookup_index.selection import absolute

log = logging.getLogger(__name__)

MAX_PAUSE = 3.0
"""A longer gap between a signer's glosses is taken to be unglossed, not silent."""

Regions = Mapping[int, Sequence[Span]]
"""Regions are the stretches to score, in seconds of the video, by track id."""


def scored_regions(tokens: Iterable[Token]) -> dict[int, list[Span]]:
    """Join each track's tokens, and the short pauses between them, into regions to score."""
    tokens, by_track = list(tokens), defaultdict(list)
    for token in tokens:
        by_track[token.track.id].append(token)
    merged = {track_id: join_tokens(found, MAX_PAUSE) for track_id, found in by_track.items()}
    return _without_others_turns(merged, tokens)


def named_regions(
    footage: Cameras, regions: Iterable[Annotation], tokens: Iterable[Token]
) -> dict[int, list[Span]]:
    """Place the annotations of a region tier on each glossed track that they apply to.

    A tier that belongs to one of the glossed people applies to them, and any other to everyone.
    """
    tokens = list(tokens)
    people: dict[int, set[str]] = defaultdict(set)
    for token in tokens:
        source = token.annotation
        people[token.track.id].add(person_of(source) if isinstance(source, Annotation) else "")
    spans = defaultdict(list)
    for region in regions:
        views = [
            CameraView(track, shift)
            for video, shift in footage.cameras(region)
            for track in footage.tracks[video.id]
            if track.id in people
        ]
        person = person_of(region)
        for view in [v for v in views if person and person in people[v.track.id]] or views:
            spans[view.track.id].append(view.span(region))
    merged = {track_id: merge_spans(found) for track_id, found in spans.items()}
    return _without_others_turns(merged, tokens)


def _without_others_turns(
    regions: dict[int, list[Span]], tokens: Sequence[Token]
) -> dict[int, list[Span]]:
    """Remove from each person's regions the times at which another person has taken their place.

    When two interpreters take turns, each moment is then scored once. Other absences are kept, and
    so are all glosses: a sign whose signer was not tracked is a miss.
    """
    glossed, videos = defaultdict(list), defaultdict(set)
    for token in tokens:
        glossed[token.track.id].append(token.span)
        videos[token.track.video.id].add(token.track)
    for tracks in videos.values():
        for track in (track for track in tracks if track.id in regions):
            others = (other for other in tracks - {track} if not seen_together(track, other))
            away = subtract_spans(
                (turn for other in others for turn in visible_spans(other)), visible_spans(track)
            )
            regions[track.id] = subtract_spans(
                regions[track.id], subtract_spans(away, glossed[track.id])
            )
    return regions


def read_reference(
    index: OpenIndex,
    paths: Sequence[Path],
    *,
    tiers: Sequence[str] | None = None,
    region_tiers: Sequence[str] | None = None,
    skip: Sequence[str] = (),
) -> tuple[list[Token], Regions]:
    """Give the tokens to find, by default the imported ones, and the regions to search.

    A gloss that matches `skip` is a placeholder: nothing finds it, but its time is searched.
    """
    tokens, regions = _read_tokens(index, paths, tiers, region_tiers)
    signs = [t for t in tokens if not (t.placeholder or is_placeholder(t.gloss, skip))]
    if tokens and not signs:
        raise SignlookupError("every gloss is a placeholder; check `skip=`")
    return signs, regions


def is_placeholder(gloss: str, skip: Sequence[str]) -> bool:
    """Tell whether a gloss is one of some names or globs, in any letter case."""
    key = normalize_name(gloss)
    return any(key == glob or fnmatchcase(key, glob) for glob in map(normalize_name, skip))


def _read_tokens(
    index: OpenIndex,
    paths: Sequence[Path],
    tiers: Sequence[str] | None,
    region_tiers: Sequence[str] | None,
) -> tuple[list[Token], Regions]:
    """Give the tokens, with any placeholders, and the regions.

    Accepted hits are no ground truth, unless they lie in a region that is marked as complete.
    """
    if not paths:
        warn_of_changed_files(index.store)
        imported = TokenTable(index.store).annotated(placeholders=True)
        tokens = [token for token in imported if token.in_full]
        return tokens, scored_regions(tokens)
    files = ", ".join(map(str, paths[:3]))
    annotations = read_annotations(paths, tiers=tiers, besides=region_tiers)
    glosses = [annotation for annotation in annotations if not verdict_of(annotation.tier)]
    if len(glosses) < len(annotations):
        log.warning("verdicts are left out: they cover only what was proposed, so give no recall")
    if not glosses:
        raise BadFileError(files, "no glosses to score against")
    partial = {s.path for s in index.store.sources.all().values() if s.options.get("partial")}
    selective = {path for path in {a.source for a in glosses} if path and absolute(path) in partial}
    glosses = [replace(a, added=True) if a.source in selective else a for a in glosses]
    if not (region_tiers or (glosses := [a for a in glosses if not a.added])):
        reason = "no stretch is glossed in full, so there is nothing to score against"
        raise BadFileError(files, reason)
    if not (tokens := place_annotations(index.store, glosses, keep_unseen=True)):
        raise BadFileError(files, f"no gloss lies in an indexed video (such as {glosses[0].video})")
    if not region_tiers:
        return tokens, scored_regions(tokens)
    marked = read_annotations(paths, tiers=region_tiers, keep_empty=True)
    if not (regions := named_regions(Cameras(index.store), (a for a in marked if a.tier), tokens)):
        raise BadFileError(files, f"no region is marked on {', '.join(region_tiers)}")
    inside = (
        t
        for t in tokens
        if t.in_full or any(overlap_length(t.span, r) for r in regions.get(t.track.id, ()))
    )
    return list(inside), regions


def sample_glosses(
    queries: Sequence[EvalQuery], tokens: Sequence[Token], count: int
) -> list[EvalQuery]:
    """Keep the queries of a fixed random sample of `count` of the annotated glosses."""
    keys = sorted({normalize_name(query.gloss) for query in queries} & {t.key for t in tokens})
    chosen = set(random.Random(0).sample(keys, min(count, len(keys))))
    return [query for query in queries if normalize_name(query.gloss) in chosen]


def verdict_precision(index: OpenIndex) -> dict[str, Any] | None:
    """Give the share of judged hits that were accepted, in all and by gloss, if there are any."""

    def figures(accepted: int, rejected: int) -> dict[str, Any]:
        precision = Ratio(accepted, accepted + rejected).value
        return {"accepted": accepted, "rejected": rejected, "precision": precision}

    if not (tallies := Verdicts(index.store).tally()):
        return None
    total = figures(sum(t.accepted for t in tallies), sum(t.rejected for t in tallies))
    return total | {"per_gloss": {t.gloss: figures(t.accepted, t.rejected) for t in tallies}}
