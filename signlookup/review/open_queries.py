"""The queries that the page has open, each with the clips that show it."""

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
from signlookup.formats.times import short_time
from signlookup.review import media
from signlookup.review.media import Upload
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.queries import Query, example_at
from signlookup_index.examples import ExampleRecord

T = TypeVar("T")


@dataclass(frozen=True)
class OpenQuery:
    """`gloss` is the name under which verdicts are filed unless the user gives another.

    `save` makes it an example of a gloss, unless it is an entry. `about` is for the page alone.
    """

    query: Query
    gloss: str
    clips: tuple[Callable[[], media.Film], ...]
    save: Callable[[str], None] | None = None
    about: dict[str, Any] = field(default_factory=dict)


class Recent(Generic[T]):
    """The `most` things that were used last, by number."""

    def __init__(self, most: int, gone: str) -> None:
        self._most, self._gone = most, gone
        self._things: dict[int, T] = {}
        self._numbers, self._lock = itertools.count(1), threading.Lock()

    def add(self, thing: T) -> int:
        with self._lock:
            self._things[number := next(self._numbers)] = thing
            if len(self._things) > self._most:
                del self._things[next(iter(self._things))]
        return number

    def get(self, number: int) -> T:
        with self._lock:
            if number not in self._things:
                raise SignlookupError(self._gone)
            self._things[number] = thing = self._things.pop(number)
        return thing


_OUT_OF_DATE = "this search is out of date: start it again"


class OpenQueries:
    def __init__(self, index: OpenIndex) -> None:
        self.index = index
        self.uploads = Recent[Upload](20, "this clip is no longer held: drop or record it again")
        self._open = Recent[tuple[OpenQuery, object]](100, _OUT_OF_DATE)

    def keep(self, shown: OpenQuery) -> int:
        return self._open.add((shown, self.index.store.encoding))

    def get(self, number: int) -> OpenQuery:
        shown, encoding = self._open.get(number)
        if encoding != self.index.store.encoding:
            raise SignlookupError(_OUT_OF_DATE)
        return shown

    def of_gloss(self, gloss: str, *, exact: bool = False) -> OpenQuery:
        """If `exact`, a gloss that has verdicts does not stand for its variants."""
        dictionary, key = Dictionary(self.index), normalize_name(gloss)
        known = key in dictionary.entries or key in self.index.priors().signs
        if exact and not known and (shown := self._judged(gloss)):
            return shown
        try:
            query = dictionary.query_of(entry := dictionary.entry(gloss))
        except (UnknownGlossError, NoSigningError):
            if shown := self._judged(gloss):
                return shown
            raise

        def clip(example: ExampleRecord) -> media.Film:
            track, person = dictionary.track(example), dictionary.person(example)
            return media.example_clip(example, track, person)

        clips = [partial(clip, example) for example in entry.examples]
        clips += map(self._footage, dictionary.tokens_of(entry))
        return OpenQuery(query, entry.gloss, tuple(clips))

    def _judged(self, gloss: str) -> OpenQuery | None:
        """A gloss that has verdicts, and nothing to search with."""
        given = Verdicts(self.index.store).all(gloss)
        return OpenQuery(Query(given[0].gloss, ()), given[0].gloss, ()) if given else None

    def of_word(self, word: str) -> OpenQuery:
        if not (word := tidy(word)):
            raise SignlookupError("give a word")
        return OpenQuery(Query(word, (), words=(word,)), "", ())

    def _footage(self, at: Occurrence) -> partial[media.Film]:
        return partial(media.footage_clip, self.index.store, at.track, *at.span, whole=False)

    def of_span(self, at: Occurrence) -> OpenQuery:
        store, time = self.index.store, short_time(at.start)
        example = example_at(store, self.index.extractor, at)
        query = Query(f"{at.track.video.path.name} at {time}", (example,))
        return OpenQuery(query, "", (self._footage(at),), partial(save_span, store, at=at))

    def of_upload(self, number: int, part: Span | None = None) -> OpenQuery:
        """A file's name is its gloss only if that is an entry: most names are a camera's."""
        upload, store = self.uploads.get(number), self.index.store
        sign = upload.sign(*(part := part or upload.found))
        with upload.file() as path:
            query = Query(upload.name, (self.index.extractor.example(sign, path),))
        entries = {normalize_name(gloss): gloss for gloss in store.examples.glosses()}
        name = Path(upload.name)
        gloss = entries.get(normalize_name(gloss_of_file(name.stem)), "") if name.suffix else ""
        clip = partial(upload.film, *part, whole=False)
        save = partial(save_clip, store, sign=sign, data=upload.data, suffix=upload.suffix)
        about = {"upload": number, "duration": upload.duration, "used": part}
        return OpenQuery(query, gloss, (clip,), save, about)
