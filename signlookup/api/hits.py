"""`Hits` is the list that a search returns. It can be written to files, and plays in a notebook."""

import base64
import html
import logging
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TextIO

from signlookup.annotations.clip_text import joined_text, text_in_clip
from signlookup.annotations.imported import Utterances, utterance_spans
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.hits import Hit, to_dataframe
from signlookup.core.occurrences import Occurrence
from signlookup.core.progress import OnProgress, counted, silent
from signlookup.core.spans import Span
from signlookup.core.tables import make_table
from signlookup.core.threads import map_in_threads
from signlookup.dictionary.entries import Dictionary, DictionaryEntry, UnknownGlossError
from signlookup.dictionary.fields import choose_entries, field_names, find_field
from signlookup.dictionary.query_parser import QueryParser
from signlookup.formats import clips
from signlookup.formats.files import Name, Names, as_paths
from signlookup.formats.footage_files import OUTDATED, has_changed, outdated_videos
from signlookup.formats.hit_files import HIT_FORMATS, check_hit_files, write_hits
from signlookup.formats.outputs import choose_format
from signlookup.formats.times import short_time
from signlookup.formats.video_names import parse_clip
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.prefetch import prefetch_tracks
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup.spotting.scope import Where, parse_conditions
from signlookup_index.selection import fields_of

if TYPE_CHECKING:
    import pandas as pd

    from signlookup.linking.run import LinkReport
    from signlookup.training.spottings import TrainingSetReport

log = logging.getLogger(__name__)

_SHOWN = ("query", "rank", "video", "start", "end", "score", "signer", "glossed", "text")
_PLAYED, _PLAYED_HEIGHT = 20, 180
"""A notebook shows this many hits, each as a clip that is this many pixels high."""


class Hits(list[Hit]):
    """Hits are a list of `Hit`. A notebook shows the first 20 as a table of playing clips.

    `queries` names the queries that were answered, and `skipped` holds the errors of the others.
    `threshold` is the score below which a hit is weak, or None if the scores only rank.

    Example:
        hits = corpus.search("HOUSE")
        hits[:5].write("best.csv")
    """

    def __init__(
        self,
        index: OpenIndex,
        hits: Iterable[Hit] = (),
        threshold: float | None = None,
        inputs: Iterable[Path] = (),
        words: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        super().__init__(hits)
        self._words = dict(words or {})
        self._index, self._inputs, self.threshold = index, list(inputs), threshold
        self.queries: list[str] = list(dict.fromkeys(hit.query for hit in self))
        self.skipped: list[SignlookupError] = []

    def __getitem__(self, place: Any) -> Any:
        found = super().__getitem__(place)
        if isinstance(place, slice):
            return Hits(self._index, found, self.threshold, self._inputs, self._words)
        return found

    def __add__(self, more: Any) -> Any:
        inputs = self._inputs + getattr(more, "_inputs", [])
        words = self._words | getattr(more, "_words", {})
        return Hits(self._index, [*self, *more], self.threshold, inputs, words)

    def filter(self, keep: Callable[[Hit], object]) -> "Hits":
        """Keep the hits for which a function is true.

        Example:
            hits.filter(lambda hit: hit.signer == "P01").write("p01.csv")
        """
        return Hits(self._index, filter(keep, self), self.threshold, self._inputs, self._words)

    def __reduce__(self) -> tuple[type[list[Hit]], tuple[list[Hit]]]:
        """Pickle and copy as a plain list, since an open index cannot be pickled."""
        return list, (list(self),)

    def to_dataframe(self) -> "pd.DataFrame":
        """Make a table with a row for each hit, and a column for each field and its metadata."""
        return to_dataframe(self)

    def write(
        self,
        output: Name | TextIO,
        format: Literal["csv", "tsv", "json", "eaf", "vtt"] | None = None,
        *,
        add_to: Names | None = None,
        overwrite: bool = False,
    ) -> list[Path]:
        """Write the hits as a table, as ELAN files or as subtitles, and list the files written.

        Args:
            output: A file. ELAN and WebVTT also take a folder, as they have a file per recording.
            format: The default is what `output` ends in.
            add_to: Your ELAN files, of which copies are written with the hits added.
        """
        store, base = self._index.store, as_paths(add_to)
        place = as_paths(output)[0] if isinstance(output, str | PathLike) else output
        path = place if isinstance(place, Path) else None
        chosen = choose_format(HIT_FORMATS, format, path, bool(base))
        if path:
            check_hit_files(store, [], chosen, path, overwrite=overwrite, inputs=self._inputs)
        if chosen in ("eaf", "vtt") and (stale := outdated_videos(store, self)):
            raise BadFileError(stale[0], OUTDATED)
        ids = Dictionary(self._index).vocabulary() if chosen == "eaf" else None
        return write_hits(
            store, self, chosen, place, vocabulary=ids, base=base, overwrite=overwrite
        )

    def write_clips(
        self,
        folder: Name,
        *,
        context: float | Literal["utterance"] | None = None,
        overwrite: bool = False,
        progress: OnProgress = silent,
    ) -> clips.ClipReport:
        """Cut each hit out as a small video. A video that has changed or gone is skipped.

        `context` is the seconds to show around a hit, 0.2 by default. With "utterance", a clip
        shows all that the hit's text covers.

        Afterwards each hit in this list names its `clip`, and its `text` is what that clip shows.
        So cut the clips first, and then write the table.

        Example:
            hits.write_clips("found/", context="utterance")
            hits.write("hits.csv")
        """
        store = self._index.store
        spans: Sequence[Span | None] = [None] * len(self)
        if context == "utterance":
            spans = utterance_spans(store, self)
            if bare := spans.count(None):
                log.warning(
                    "%d of the hits have no imported text, so their clips show only the sign", bare
                )
        elif context is not None:
            seconds = clips.context_seconds(context)
            spans = [(hit.start - seconds, hit.end + seconds) for hit in self]
        report = clips.write_clips(
            store, self, as_paths(folder)[0], progress,
            overwrite=overwrite, inputs=self._inputs, spans=spans,
        )  # fmt: skip
        self._take_clips(report, spans)
        return report

    def _take_clips(self, report: clips.ClipReport, spans: Sequence[Span | None]) -> None:
        """Give each hit that has a clip its file, and the text that the clip shows."""
        priors = self._index.priors()
        tracks = {(str(t.video.path), t.number): t for t in self._index.store.tracks()}
        utterances = Utterances(priors.imported)
        mentions = cache(lambda query: priors.mentions(self._words.get(query, ())))
        paths, stale = iter(report.paths), {str(error.path) for error in report.skipped}
        for number, (hit, span) in enumerate(zip(list(self), spans, strict=True)):
            path = None if hit.video in stale else next(paths)
            if path and (track := tracks.get((hit.video, hit.track))):
                shown = span or (hit.start - clips.MARGIN, hit.end + clips.MARGIN)
                pieces = text_in_clip(utterances, Occurrence(track, hit.start, hit.end), shown)
                if hit.word is not None and (found := mentions(hit.query)):
                    hit = replace(hit, word=any(p.id in found.annotation_ids for p in pieces))
                hit = replace(hit, text=joined_text(pieces))
            self[number] = replace(hit, clip=str(path.absolute()) if path else None)

    def write_training_set(
        self,
        folder: Name,
        *,
        clips: Name | None = None,
        context: float | Literal["utterance"] | None = None,
        seed: int = 0,
        overwrite: bool = False,
        progress: OnProgress = silent,
    ) -> "TrainingSetReport":
        """Write the hits as a training set: a manifest with splits by signer, and a class list.

        Args:
            clips: A folder for a clip of each hit. The manifest always gives frame numbers.
            context: The seconds that a clip shows around its hit, as in `write_clips`.
            seed: This chooses which signers are held out.

        Example:
            corpus.link(min_score=0.5).write_training_set("spottings/")
        """
        from signlookup.training.spottings import check_training_set, write_training_set

        store, (place,) = self._index.store, as_paths(folder)
        if context is not None and clips is None:
            raise SignlookupError("`context=` goes with `clips=`")
        check_training_set(store, place, overwrite, self._inputs)
        cut = None
        if clips is not None:
            cut = self.write_clips(clips, context=context, overwrite=overwrite, progress=progress)
        return write_training_set(store, self, place, cut, seed, overwrite, progress)

    def _repr_html_(self) -> str:
        """Show the first hits in a notebook. The clips are inside the page, and leave no file."""
        shown = self[:_PLAYED]
        names = [name for name in _SHOWN if any(getattr(hit, name) is not None for hit in shown)]
        rows = ["<th></th>" + "".join(f"<th>{name}</th>" for name in names)]
        for hit in shown:
            times = {"start": short_time(hit.start), "end": short_time(hit.end)}
            cells = vars(hit) | times | {"video": Path(hit.video).name, "score": f"{hit.score:.2f}"}
            texts = (html.escape(str(cells[name] or "")) for name in names)
            rows.append("".join(f"<td>{cell}</td>" for cell in (self._player(hit), *texts)))
        table = "".join(f"<tr>{row}</tr>" for row in rows)
        note = f"{len(shown)} of {len(self):,} hits are shown." if shown else "There are no hits."
        # These classes keep Jupyter from reading dollar signs in users' text as mathematics.
        return f'<table class="tex2jax_ignore mathjax_ignore">{table}</table><p>{note}</p>'

    def _player(self, hit: Hit) -> str:
        """Make the HTML that plays a hit in a loop, or that says why it cannot be played."""
        video = next((v for v in self._index.store.videos() if str(v.path) == hit.video), None)
        if video is None:
            return "The video is no longer in the index."
        if video.hash != hit.video_hash or has_changed(video):
            return "The video has changed."
        with tempfile.TemporaryDirectory(prefix="signlookup-") as folder:
            path, span = Path(folder, "hit.mp4"), (hit.start - clips.MARGIN, hit.end + clips.MARGIN)
            try:
                clips.write_clip(video.path, *span, path, box=hit.box, height=_PLAYED_HEIGHT)
            except SignlookupError as error:
                return html.escape(str(error))
            source = f"data:video/mp4;base64,{base64.b64encode(path.read_bytes()).decode()}"
        return (
            f'<video autoplay loop muted controls height="{_PLAYED_HEIGHT}" src="{source}"></video>'
        )


class Links(Hits):
    """Links are the hits of every entry, by gloss and then by score. Accepted hits score 1.

    `searched` is the number of entries that needed a search, and `min_score` is the lowest score
    kept. `failed` lists the entries that could not be read.
    """

    def __init__(
        self,
        index: OpenIndex,
        hits: Iterable[Hit],
        report: "LinkReport",
        inputs: Iterable[Path],
        *,
        everywhere: bool,
        unglossed: bool,
        chosen: Sequence[DictionaryEntry] = (),
    ) -> None:
        words = {e.gloss: e.words for e in chosen or Dictionary(index).searchable.values()}
        super().__init__(index, (h for h in hits if h.query in words), inputs=inputs, words=words)
        self.searched, self.min_score, self.failed = (
            report.searched,
            report.min_score,
            report.failed,
        )
        self.queries, self._unglossed = [g for g in report.glosses if g in words], unglossed
        self._contenders = report.contenders if everywhere else frozenset()
        warn_of_changed_videos(index, self)

    def by_gloss(self) -> "pd.DataFrame":
        """Count each entry's links, the most first. `note` says why an entry has none."""
        found: dict[str, list[Hit]] = defaultdict(list)
        for hit in self:
            found[hit.query].append(hit)
        rows: list[tuple[object, ...]] = [
            (gloss, len(own), len({hit.recording for hit in own}), own[0].score, None)
            for gloss, own in sorted(found.items(), key=lambda item: -len(item[1]))
        ]
        where = "it is glossed, or another gloss is" if self._unglossed else "another gloss is"
        for gloss in (gloss for gloss in self.queries if gloss not in found):
            beaten = gloss in self._contenders
            rows.append((gloss, 0, 0, None, f"found only where {where}" if beaten else "not found"))
        columns = {"gloss": str, "links": int, "recordings": int, "best": float, "note": str}
        return make_table(columns, rows)


def chosen_entries(
    index: OpenIndex, entries: Where | None, where: Where | None
) -> list[DictionaryEntry]:
    """List the entries whose fields meet `entries`, or none if that is not given.

    `where` is about the videos. It is refused here, with advice, if it names a field of entries.
    """
    asked = [condition.field for condition in parse_conditions(where)]
    known = set[str]().union(*map(fields_of, index.store.tracks())) if asked else set()
    unknown = [name for name in asked if not find_field(name, known)]
    every = list(Dictionary(index).entries.values()) if entries or unknown else []
    if mistaken := next((name for name in unknown if find_field(name, field_names(every))), None):
        raise SignlookupError(
            f"{mistaken} is a field of the dictionary, and `where=` chooses videos; "
            "choose entries with `entries=`"
        )
    return choose_entries(every, entries) if entries else []


def search_all(
    index: OpenIndex,
    queries: Name | Query | Sequence[Name | Query] | None,
    words: Sequence[str],
    find: Callable[[Query], tuple[object, list[Hit]]],
    ranker: Ranker,
    inputs: Iterable[Path],
    progress: OnProgress,
    entries: Sequence[DictionaryEntry] = (),
) -> Hits:
    """Gather what `find` gives for each query and entry. Among several, a bad one is skipped."""
    listed = [queries] if isinstance(queries, str | PathLike | Query) else queries
    asked: list[Name | Query | DictionaryEntry] = [
        *dict.fromkeys(() if listed is None else listed),
        *entries,
    ]
    hits = Hits(index, (), ranker.threshold if asked and ranker.calibrated else None, inputs)
    if words and asked and not index.priors().imported.has("text"):
        log.warning(
            "`words=` changes nothing until you add text with `corpus.import_annotations()`"
        )
    parser, names = (
        QueryParser(index),
        [str(one) for one in asked if isinstance(one, str | PathLike)],
    )

    def queries_to_seek() -> Iterator[Query]:
        for one in counted("searching", asked or [Query(", ".join(words), ())], progress):
            try:
                parsed = parser.parse_all(one)
            except SignlookupError as error:
                if len(asked) == 1:
                    raise
                log.warning(
                    "skipping a query: %s"
                    if isinstance(error, UnknownGlossError)
                    else "skipping %s",
                    error,
                )
                hits.skipped.append(error)
                continue
            if isinstance(one, str | PathLike) and (clip := parse_clip(str(one))):
                hits._inputs.append(clip.path)
            for query in parsed:
                # Another spelling or sense of a gloss that has been sought is not sought again.
                if query.name not in hits.queries or isinstance(one, Query):
                    hits.queries.append(query.name)
                    hits._words[query.name] = (*query.words, *words)
                    yield query

    with prefetch_tracks(names):
        for _, found in (map_in_threads if ranker.parallel else map)(find, queries_to_seek()):
            hits.extend(found)
    warn_of_changed_videos(index, hits)
    return hits


def warn_of_changed_videos(index: OpenIndex, hits: Iterable[Hit]) -> None:
    """Log a warning for each video that has hits, and has changed since it was indexed."""
    named = {hit.video for hit in hits}
    for video in index.store.videos():
        if str(video.path) in named and has_changed(video):
            log.warning(
                "%s has changed: its hits have the old times until you index it again", video.path
            )
