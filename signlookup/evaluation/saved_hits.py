"""This module reads tables of saved hits, so that they can be scored."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from signlookup.annotations.tokens import Token
from signlookup.core.errors import BadFileError
from signlookup.core.occurrences import Match
from signlookup.core.spans import Span, iou
from signlookup.core.text import normalize_name
from signlookup.core.tracks import is_visible
from signlookup.evaluation.queries import EvalQuery, gloss_queries
from signlookup.formats.annotation_tables import COLUMNS, read_spans
from signlookup.formats.footage_files import FOOTAGE_SUFFIXES
from signlookup.formats.tables import MissingColumnsError, Row, read_table
from signlookup.formats.video_names import VideoNames, names_of
from signlookup.placement.track_resolver import resolve_label
from signlookup_index import Store, TrackRecord, VideoRecord

SavedHits = dict[EvalQuery, list[Match]]


def read_hits(
    store: Store, paths: Sequence[Path], queries: Sequence[EvalQuery], tokens: Sequence[Token]
) -> tuple[SavedHits, SavedHits]:
    """Read each query's hits on the glossed tracks, and then those of glosses with no query.

    A row names its query by clip or by gloss. A table with no scores is in order of rank.
    """
    hits: SavedHits = {query: [] for query in queries}
    others: SavedHits = {}
    clips = VideoNames((Path(query.name), query) for query in queries if query.clip)
    by_name: dict[str, list[EvalQuery]] = defaultdict(list)
    for query in queries:
        for name in {normalize_name(query.gloss), normalize_name(query.name)}:
            by_name[name].append(query)
    videos, tracks = names_of(store.videos()), _GlossedTracks(store, tokens)

    @cache
    def called(name: str, path: Path, column: str) -> list[EvalQuery]:
        if column == "query" and (query := clips.find(name, path)):
            return [query]
        if (key := normalize_name(name)) not in by_name:
            is_clip = Path(name.partition("@")[0]).suffix.lower() in FOOTAGE_SUFFIXES
            if is_clip or not key:
                return []
            by_name[key] = gloss_queries([name])
            others[by_name[key][0]] = []
        return by_name[key]

    for path in paths:
        column, rows = _read_rows(path)
        for row, (start, end) in zip(rows, read_spans(path, rows), strict=True):
            if not (video := videos.find(row["video"], path)):
                raise BadFileError(path, f"line {row.line}: {row['video']!r} is not in the index")
            asked = called(row[column], path, column)
            if not (asked := asked or called(row.get("gloss", ""), path, "gloss")):
                reason = f"{row[column]!r} is not in `queries=`, and is no gloss"
                raise BadFileError(path, f"line {row.line}: {reason}")
            score = _score(path, row, end)
            if track := tracks.find(video, (start, end), row, asked[0].gloss):
                shift = track.video.offset - video.offset
                match = Match(track, start + shift, end + shift, row[column], score)
                for query in asked:
                    (hits if query in hits else others)[query].append(match)
    return hits, others


def _read_rows(path: Path) -> tuple[str, list[Row]]:
    """Read a table of hits, and say which column names their queries: "query" or "gloss"."""
    try:
        return "query", read_table(path, ["query", "video", "start"], COLUMNS)
    except MissingColumnsError:
        return "gloss", read_table(path, ["gloss", "video", "start"], COLUMNS)


class _GlossedTracks:
    """This finds the glossed track on which a saved hit lies."""

    def __init__(self, store: Store, tokens: Sequence[Token]) -> None:
        self._tracks_of = store.snapshot().tracks_of
        self._in_recording: dict[str, list[Token]] = defaultdict(list)
        for token in {token.track.id: token for token in tokens}.values():
            self._in_recording[token.track.video.recording].append(token)
        self._spans: dict[tuple[int, str], list[Span]] = defaultdict(list)
        for token in tokens:
            self._spans[token.track.id, token.key].append(token.span)

    def find(self, video: VideoRecord, span: Span, row: Row, gloss: str) -> TrackRecord | None:
        """Find the hit's own track, or else its signer's in another camera.

        The latter is needed since `search` keeps only one camera's hit. A hit that names nobody is
        of the whole picture, and so goes to whoever makes the sign.
        """
        near = self._in_recording[video.recording]
        number = _number_now(self._tracks_of[video.id], row.get("track", ""), span)
        signer, key = normalize_name(row.get("signer", "")), normalize_name(gloss)
        named = [t.track for t in near if signer and normalize_name(t.signer or "") == signer]
        here = [
            token.track
            for token in near
            if token.track.video == video
            and (number in ("", str(token.track.number)) or not token.timed)
        ]

        def fit(track: TrackRecord) -> tuple[bool, float]:
            overlaps = (iou(span, other) for other in self._spans.get((track.id, key), ()))
            return track in named, max(overlaps, default=0.0)

        return max(here, key=fit) if here[1:] else next(iter(here + named), None)


def _number_now(tracks: Sequence[TrackRecord], cell: str, span: Span) -> str:
    """Give a hit's track number as of now. Its table may predate a retracking, or give none."""
    if cell.isdecimal():
        track = resolve_label(tracks, span, int(cell))
        return str(track.number) if track else cell
    there = [track for track in tracks if is_visible(track, span)]
    return cell or (str(there[0].number) if len(there) == 1 else "")


def _score(path: Path, row: Row, end: float) -> float:
    try:
        score = float(row.get("score", "1").replace(",", "."))
    except ValueError:
        score = math.nan
    if not math.isfinite(score + end):
        raise BadFileError(path, f"line {row.line}: a hit needs times and a number as its score")
    return score
