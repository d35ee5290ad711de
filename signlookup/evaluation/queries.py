"""This module makes an evaluation's queries, from a table, a dictionary or the annotations."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from signlookup.annotations.token_table import place_annotations
from signlookup.annotations.tokens import Token
from signlookup.core import limits
from signlookup.core.errors import BadFileError
from signlookup.core.extractor import SCALE_FRAMES
from signlookup.core.spans import FPS, iou
from signlookup.core.text import normalize_name
from signlookup.core.tracks import is_visible, seen_for
from signlookup.dictionary.query_parser import QueryParser
from signlookup.dictionary.sources import read_dictionary
from signlookup.formats.annotation import Annotation
from signlookup.formats.annotation_tables import COLUMNS, read_spans
from signlookup.formats.footage_files import file_hash
from signlookup.formats.tables import MissingColumnsError, read_table
from signlookup.placement.cameras import Cameras
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.queries import Query, example_at


@dataclass(frozen=True, eq=False)
class EvalQuery:
    """An evaluation query searches for `gloss`. `query` may be a function, to be called late.

    `origin` is where in the corpus it was cut from, which is left out of its score. `name` is what
    a file of hits calls it. `clip` is the file or span that it shows, unless it shows its origin.
    A query that only names its gloss, to score saved hits, has no `query`.
    """

    gloss: str
    query: Query | Callable[[], Query] | None
    origin: Token | None = None
    signer: str | None = None
    name: str = ""
    clip: Path | str | None = None


def gloss_queries(glosses: Iterable[str]) -> list[EvalQuery]:
    """Make a query that has no clip for each distinct gloss."""
    distinct = {normalize_name(gloss): gloss for gloss in glosses}
    return [EvalQuery(gloss, None, name=gloss) for gloss in distinct.values()]


def read_gloss_list(path: Path) -> list[EvalQuery]:
    """Make a query with no clip for each row of a table of glosses alone. Other files give none."""
    with suppress(MissingColumnsError):
        rows = read_table(path, ["gloss"], COLUMNS) if path.is_file() else []
        if all(row.keys() == {"gloss"} for row in rows):
            return gloss_queries(row["gloss"] for row in rows)
    return []


def query_on(index: OpenIndex, asked: EvalQuery) -> EvalQuery:
    """Have an index encode a query's clip or origin. The origin must be on a track of it."""
    if asked.clip:
        return replace(asked, query=partial(QueryParser(index).parse, asked.clip))
    assert asked.origin
    return replace(asked, query=_token_query(index, asked.origin).query)


def token_queries(
    index: OpenIndex, tokens: Iterable[Token], min_tokens: int = 2
) -> list[EvalQuery]:
    """Make a query of each gloss with `min_tokens`, from the token nearest 16 frames in length."""
    tokens = list(tokens)
    in_video = Counter(token.track.video.id for token in tokens)
    glosses = defaultdict(list)
    for token in tokens:
        glosses[token.key].append(token)
    queries = []
    for group in glosses.values():
        usable = [
            token
            for token in group
            if (token.timed or in_video[token.track.video.id] == 1)
            and token.end - token.start <= limits.MAX_QUERY_SECONDS
            and (is_visible if token.timed else seen_for)(token.track, token.span)
        ]
        if usable and len(group) >= min_tokens:
            queries.append(_token_query(index, min(usable, key=_nearest_16_frames)))
    return queries


def _nearest_16_frames(token: Token) -> tuple[float, Path, float]:
    """Give the key that sorts tokens. Ties do not depend on the order of indexing."""
    frames = round((token.end - token.start) * FPS, 6)
    return abs(frames - SCALE_FRAMES), token.track.video.path, token.start


def _token_query(index: OpenIndex, token: Token) -> EvalQuery:
    name = f"{token.track.video.path.name}@{token.start:g}-{token.end:g}"

    def query() -> Query:
        return Query(name, (example_at(index.store, index.extractor, token),))

    return EvalQuery(token.gloss, query, token, name=name)


def read_queries(index: OpenIndex, path: Path, tokens: Sequence[Token]) -> list[EvalQuery]:
    """Make a query for each row of a table of queries, or for each clip of a dictionary."""
    origins = _Origins(index, tokens)
    if not path.is_dir():
        for needed in ("query", "start"):
            try:
                return _table_queries(index, path, needed, origins)
            except MissingColumnsError:
                continue
    queries = []
    for source in read_dictionary(path):
        if source.span is None:
            queries.append(_clip_query(index, source.gloss, source.path, origins))
            continue
        name = "{}@{:.3f}-{:.3f}".format(source.path, *source.span)
        origin = origins.find(Annotation(str(source.path), *source.span, source.gloss))
        queries.append(query_on(index, EvalQuery(source.gloss, None, origin, name=name, clip=name)))
    return queries


def _table_queries(
    index: OpenIndex, path: Path, needed: str, origins: "_Origins"
) -> list[EvalQuery]:
    """Read a table of queries that has a gloss column and the column `needed`."""
    rows = read_table(path, ["gloss", needed], COLUMNS)
    queries = []
    for row, (start, end) in zip(rows, read_spans(path, rows), strict=True):
        gloss, name, signer = row["gloss"], row.get("query", ""), row.get("signer") or None
        origin = None
        if video := row.get("video"):
            origin = origins.find(Annotation(video, start, end, gloss, signer=signer, source=path))
        if name:
            # Clips lie beside the table, or in a folder of its name: queries.csv and queries/.
            folders = path.parent, path.with_suffix("")
            places = [folder / name.replace("\\", "/") for folder in folders]
            if not (clip := next(filter(Path.is_file, places), None)):
                raise BadFileError(path, f"line {row.line}: no file {places[0]} or {places[1]}")
            made = _clip_query(index, gloss, clip, origins)
            queries.append(replace(made, origin=origin or made.origin, signer=signer))
        elif origin:
            queries.append(_token_query(index, origin))
        else:
            # With no query column, this is a dictionary of other footage.
            refusal = BadFileError if "query" in row else MissingColumnsError
            raise refusal(path, f"line {row.line}: names no query and no indexed video")
    return queries


def _clip_query(index: OpenIndex, gloss: str, clip: Path, origins: "_Origins") -> EvalQuery:
    origin = origins.of_clip(clip, gloss)
    return query_on(index, EvalQuery(gloss, None, origin, name=str(clip), clip=clip))


class _Origins:
    """This finds where in the corpus a query comes from, so that finding itself earns nothing."""

    def __init__(self, index: OpenIndex, tokens: Sequence[Token]) -> None:
        self.index, self.footage = index, Cameras(index.store)
        self.tokens: dict[tuple[int, str], list[Token]] = defaultdict(list)
        for token in tokens:
            self.tokens[token.track.video.id, token.key].append(token)
        self.by_size: dict[int, list[Token]] = defaultdict(list)
        for token in {token.track.video.id: token for token in tokens}.values():
            self.by_size[token.track.video.size].append(token)

    def find(self, annotation: Annotation) -> Token | None:
        """Find the token that an annotation describes, if its video is indexed."""
        cameras = self.footage.cameras(annotation)
        for video, shift in cameras:
            span = annotation.start + shift, annotation.end + shift
            for token in self.tokens[video.id, normalize_name(annotation.gloss)]:
                if annotation.timed and iou(token.span, span) >= 0.5:
                    return replace(token, start=span[0], end=span[1], timed=True)
        placed = (
            place_annotations(self.index.store, [annotation], keep_unseen=True) if cameras else []
        )
        return next(iter(placed), None)

    def of_clip(self, clip: Path, gloss: str) -> Token | None:
        """Give a token for a whole video, if the clip is an indexed file or a copy of one."""
        if alike := self.by_size.get(clip.stat().st_size):
            digest = file_hash(clip)
            for token in alike:
                if (video := token.track.video).hash == digest:
                    return replace(token, start=0.0, end=video.duration, gloss=gloss, timed=False)
        return None
