"""The queries that the page has open, each with the clips that show it."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from signlookup.corpus import Corpus
from signlookup.dictionary import Dictionary
from signlookup.dictionary.sources import gloss_of_file
from signlookup.errors import BadFileError, SignlookupError
from signlookup.formats.times import format_time
from signlookup.occurrences import Occurrence
from signlookup.review import media
from signlookup.spotting.queries import Query, example_at, signing_track
from signlookup_index import TrackRecord
from signlookup_index.examples import ExampleRecord

_KEPT = 100


@dataclass(frozen=True)
class OpenQuery:
    """`gloss` is the name under which verdicts are filed unless the user gives another."""

    query: Query
    gloss: str
    clips: tuple[Callable[[], bytes], ...]


class OpenQueries:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self._open: dict[int, tuple[OpenQuery, object]] = {}
        self._numbers = itertools.count(1)
        self._tracking, self._keeping = threading.Lock(), threading.Lock()

    def keep(self, shown: OpenQuery) -> int:
        with self._keeping:
            number = next(self._numbers)
            self._open[number] = shown, self.corpus.store.encoding
            if len(self._open) > _KEPT:
                del self._open[next(iter(self._open))]
        return number

    def get(self, number: int) -> OpenQuery:
        with self._keeping:
            kept = self._open.pop(number, None)
            if kept is None or kept[1] != self.corpus.store.encoding:
                raise SignlookupError("this search is out of date: start it again")
            self._open[number] = kept
        return kept[0]

    def of_gloss(self, gloss: str) -> OpenQuery:
        dictionary = Dictionary(self.corpus)

        def clip(example: ExampleRecord) -> bytes:
            if person := dictionary.person(example):
                path = person.video.path if media.has_picture(person.video) else None
                return media.sign_clip(dictionary.track(example), path)
            return media.sign_clip(dictionary.track(example), media.example_path(example))

        entry = dictionary.entry(gloss)
        clips = tuple(partial(clip, example) for example in entry.examples)
        return OpenQuery(dictionary.query_of(entry), entry.gloss, clips)

    def of_span(self, person: TrackRecord, start: float, end: float) -> OpenQuery:
        name = f"{person.video.path.name} at {format_time(start).removeprefix('00:')[:-1]}"
        store, at = self.corpus.store, Occurrence(person, start, end)
        query = Query(name, (example_at(store, self.corpus.extractor, at),))
        clip = partial(media.footage_clip, store, person, start, end, whole=False)
        return OpenQuery(query, "", (clip,))

    def of_upload(self, path: Path, name: str, *, named: bool) -> OpenQuery:
        """All that is needed of the file is taken now, so that it can be deleted."""
        try:
            with self._tracking:
                sign = signing_track(path)
            query = Query(name, (self.corpus.extractor.example(sign, path),))
            shown = media.sign_clip(sign, path)
        except BadFileError as error:
            raise BadFileError(name, error.reason.partition("; name a span")[0]) from None
        return OpenQuery(query, gloss_of_file(Path(name).stem) if named else "", (lambda: shown,))
