"""This module reads tables of saved hits, so that they can be scored."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from signlookup.annotations.tokens import Token
from signlookup.core.errors import BadFileError
from signlookup.core.occurrences import Match
from signlookup.core.spans import Span
from signlookup.core.text import normalize_name
from signlookup.core.tracks import is_visible
from signlookup.evaluation.queries import EvalQuery
from signlookup.formats.annotation_tables import COLUMNS, read_spans
from signlookup.formats.tables import Row, read_table
from signlookup.formats.video_names import VideoNames, names_of
from signlookup.placement.track_resolver import resolve_label
from signlookup_index import Store, TrackRecord, VideoRecord


def read_hits(
    store: Store, paths: Sequence[Path], queries: Sequence[EvalQuery], tokens: Sequence[Token]
) -> dict[EvalQuery, list[Match]]:
    """Read each query's hits on the glossed tracks. A row names its query by clip or by gloss."""
    hits: dict[EvalQuery, list[Match]] = {query: [] for query in queries}
    clips = VideoNames((Path(query.name), query) for query in queries)
    videos = names_of(store.videos())
    glossed = {token.track.id: token for token in tokens}.values()
    tracks_of = store.snapshot().tracks_of

    @cache
    def called(name: str, path: Path) -> list[EvalQuery]:
        if query := clips.find(name, path):
            return [query]
        return [query for query in queries if normalize_name(query.gloss) == normalize_name(name)]

    @cache
    def glossed_track(video: VideoRecord, number: str, signer: str) -> Token | None:
        """Find a token on the hit's track, or else on its signer's in another camera.

        The latter is needed since `search` keeps only one camera's hit.
        """
        near = [token for token in glossed if token.track.video.recording == video.recording]
        for token in near:
            fits = number in ("", str(token.track.number)) or not token.timed
            if fits and token.track.video == video:
                return token
        named = (t for t in near if normalize_name(t.track.signer or "") == normalize_name(signer))
        return next(named, None) if signer else None

    for path in paths:
        rows = read_table(path, ["query", "video", "start", "end", "score"], COLUMNS)
        for row, (start, end) in zip(rows, read_spans(path, rows), strict=True):
            if not (video := videos.find(row["video"], path)):
                raise BadFileError(path, f"line {row.line}: {row['video']!r} is not in the index")
            if not called(row["query"], path):
                raise BadFileError(path, f"line {row.line}: {row['query']!r} is not in `queries=`")
            score = _score(path, row, end)
            number = _number_now(tracks_of[video.id], row.get("track", ""), (start, end))
            if token := glossed_track(video, number, row.get("signer", "")):
                shift = token.track.video.offset - video.offset
                match = Match(token.track, start + shift, end + shift, row["query"], score)
                for query in called(row["query"], path):
                    hits[query].append(match)
    return hits


def _number_now(tracks: Sequence[TrackRecord], cell: str, span: Span) -> str:
    """Give a hit's track number as of now. Its table may predate a retracking, or give none."""
    if cell.isdecimal():
        track = resolve_label(tracks, span, int(cell))
        return str(track.number) if track else cell
    there = [track for track in tracks if is_visible(track, span)]
    return cell or (str(there[0].number) if len(there) == 1 else "")


def _score(path: Path, row: Row, end: float) -> float:
    try:
        score = float(row["score"].replace(",", "."))
    except ValueError:
        score = math.nan
    if not math.isfinite(score + end):
        raise BadFileError(path, f"line {row.line}: a hit needs times and a number as its score")
    return score
