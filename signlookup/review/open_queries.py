"""This module holds the queries that the page has open, each with the clips that show it."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from signlookup.annotations.verdicts import Verdicts
from signlookup.core.errors import NoSigningError, SignlookupError
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import Span
from signlookup.core.text import normalize_name, tidy
from signlookup.dictionary.entries import Dictionary, UnknownGlossError
from signlookup.dictionary.saved_examples import save_clip, save_span
from signlookup.dictionary.sources import gloss_of_file
from signlookup.features.trim.readings import examples_of
from signlookup.formats.times import short_time
from signlookup.review import media
from signlookup.review.media import Upload
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.queries import Query, example_at
from signlookup_index.examples import ExampleRecord

T = TypeVar("T")

_OUT_OF_DATE = "this search is out of date: start it again"


@dataclass(frozen=True)
class OpenQuery:
    """An open query is a query with the `clips` that the page shows for it.

    Verdicts are filed under `gloss` unless the user gives another. `save` makes the query an
    example of a gloss, and is None for an entry. `about` holds further JSON for the page.
    """

    query: Query
    gloss: str
    clips: tuple[Callable[[], media.Mp4], ...]
    save: Callable[[str], None] | None = None
    about: dict[str, Any] = field(default_factory=dict)


class _LruStore(Generic[T]):
    """This numbers items and keeps the `most` recently used. `gone` is the error for others."""

    def __init__(self, most: int, gone: str) -> None:
        self._most, self._gone = most, gone
        self._items: dict[int, T] = {}
        self._numbers, self._lock = itertools.count(1), threading.Lock()

    def add(self, item: T) -> int:
        with self._lock:
            self._items[number := next(self._numbers)] = item
            if len(self._items) > self._most:
                del self._items[next(iter(self._items))]
        return number

    def get(self, number: int) -> T:
        with self._lock:
            if number not in self._items:
                raise SignlookupError(self._gone)
            self._items[number] = item = self._items.pop(number)
        return item


class OpenQueries:
    """This makes the page's queries, and keeps the latest queries and uploads by number."""

    def __init__(self, index: OpenIndex) -> None:
        self.index = index
        self.uploads = _LruStore[Upload](20, "this clip is no longer held: drop or record it again")
        self._open = _LruStore[tuple[OpenQuery, object]](100, _OUT_OF_DATE)

    def keep(self, shown: OpenQuery) -> int:
        """Keep a query, and give the number by which the page names it."""
        return self._open.add((shown, self.index.store.encoding))

    def get(self, number: int) -> OpenQuery:
        """Give a kept query, unless the index has been encoded differently since."""
        shown, encoding = self._open.get(number)
        if encoding != self.index.store.encoding:
            raise SignlookupError(_OUT_OF_DATE)
        return shown

    def of_gloss(self, gloss: str, *, exact: bool = False) -> OpenQuery:
        """Make a gloss's query. If `exact`, one with verdicts does not stand for its variants."""
        dictionary, key = Dictionary(self.index), normalize_name(gloss)
        known = key in dictionary.entries or key in self.index.priors().signs
        if exact and not known and (shown := self._from_verdicts(gloss)):
            return shown
        try:
            query = dictionary.query_of(entry := dictionary.entry(gloss))
        except (UnknownGlossError, NoSigningError):
            if shown := self._from_verdicts(gloss):
                return shown
            raise

        def clip(example: ExampleRecord) -> media.Mp4:
            track, person = dictionary.track(example), dictionary.person(example)
            return media.example_clip(example, track, person)

        clips = [partial(clip, example) for example in entry.examples]
        clips += map(self._footage, dictionary.tokens_of(entry))
        return OpenQuery(query, entry.gloss, tuple(clips))

    def _from_verdicts(self, gloss: str) -> OpenQuery | None:
        """Make an empty query for a gloss that has verdicts but nothing to search with."""
        given = Verdicts(self.index.store).all(gloss)
        return OpenQuery(Query(given[0].gloss, ()), given[0].gloss, ()) if given else None

    def of_word(self, word: str) -> OpenQuery:
        """Make the query for a word of the text."""
        if not (word := tidy(word)):
            raise SignlookupError("give a word")
        return OpenQuery(Query(word, (), words=(word,)), "", ())

    def _footage(self, at: Occurrence) -> partial[media.Mp4]:
        return partial(media.footage_clip, self.index.store, at.track, *at.span, whole=False)

    def of_span(self, at: Occurrence) -> OpenQuery:
        """Make the query for a span of the corpus."""
        store, time = self.index.store, short_time(at.start)
        example = example_at(store, self.index.extractor, at)
        query = Query(f"{at.track.video.path.name} at {time}", (example,))
        return OpenQuery(query, "", (self._footage(at),), partial(save_span, store, at=at))

    def of_upload(self, number: int, part: Span | None = None) -> OpenQuery:
        """Make the query for an upload, or for a `part` of it.

        The file's name becomes its gloss only if that is an entry, since most names are a camera's.
        """
        upload, store = self.uploads.get(number), self.index.store
        sign = upload.sign(*(part := part or upload.found))
        with upload.file() as path:
            query = Query(upload.name, examples_of(self.index.extractor, sign, path))
        entries = {normalize_name(gloss): gloss for gloss in store.examples.glosses()}
        name = Path(upload.name)
        gloss = entries.get(normalize_name(gloss_of_file(name.stem)), "") if name.suffix else ""
        clip = partial(upload.mp4, *part, whole=False)
        save = partial(save_clip, store, sign=sign, data=upload.data, suffix=upload.suffix)
        about = {"upload": number, "duration": upload.duration, "used": part}
        return OpenQuery(query, gloss, (clip,), save, about)
