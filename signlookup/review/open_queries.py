"""The queries that the page has open, each with the clips that show it."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from signlookup.annotations.refine import MOST, refine
from signlookup.annotations.verdicts import Verdicts
from signlookup.corpus import Corpus
from signlookup.dictionary import Dictionary, UnknownGlossError
from signlookup.dictionary.saving import save_clip, save_span
from signlookup.dictionary.sources import gloss_of_file
from signlookup.errors import SignlookupError
from signlookup.formats.times import format_time
from signlookup.names import gloss_key
from signlookup.occurrences import Occurrence
from signlookup.review import media
from signlookup.review.uploads import Upload
from signlookup.spans import Span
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
    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.uploads = Recent[Upload](20, "this clip is no longer held: drop or record it again")
        self._open = Recent[tuple[OpenQuery, object]](100, _OUT_OF_DATE)

    def keep(self, shown: OpenQuery) -> int:
        return self._open.add((shown, self.corpus.store.encoding))

    def get(self, number: int) -> OpenQuery:
        shown, encoding = self._open.get(number)
        if encoding != self.corpus.store.encoding:
            raise SignlookupError(_OUT_OF_DATE)
        return shown

    def of_gloss(self, gloss: str, *, exact: bool = False) -> OpenQuery:
        """If `exact`, a gloss that has verdicts does not stand for its variants."""
        dictionary = Dictionary(self.corpus)

        def clip(example: ExampleRecord) -> media.Film:
            track, person = dictionary.track(example), dictionary.person(example)
            return media.example_clip(example, track, person)

        if exact and gloss_key(gloss) not in dictionary.entries and (shown := self._judged(gloss)):
            return shown
        try:
            entry = dictionary.entry(gloss)
        except UnknownGlossError:
            if shown := self._judged(gloss):
                return shown
            raise
        clips = tuple(partial(clip, example) for example in entry.examples)
        return OpenQuery(dictionary.query_of(entry), entry.gloss, clips)

    def _judged(self, gloss: str) -> OpenQuery | None:
        """A gloss with verdicts and no entry. With none accepted, its query has no example."""
        store, verdicts = self.corpus.store, Verdicts(self.corpus.store)
        if not (given := verdicts.all(gloss)):
            return None
        name = given[0].gloss
        signs = [v for v in verdicts.agreed(gloss) if v.accepted and v.placed][-MOST:]
        clips = (partial(media.footage_clip, store, v.track, *v.span, whole=False) for v in signs)
        return OpenQuery(
            refine(store, self.corpus.extractor, Query(name, ()), signs), name, (*clips,)
        )

    def of_span(self, at: Occurrence) -> OpenQuery:
        store, time = self.corpus.store, format_time(at.start).removeprefix("00:")[:-1]
        example = example_at(store, self.corpus.extractor, at)
        query = Query(f"{at.track.video.path.name} at {time}", (example,))
        clip = partial(media.footage_clip, store, at.track, *at.span, whole=False)
        return OpenQuery(query, "", (clip,), partial(save_span, store, at=at))

    def of_upload(self, number: int, part: Span | None = None) -> OpenQuery:
        """A file's name is its gloss only if that is an entry: most names are a camera's."""
        upload, store = self.uploads.get(number), self.corpus.store
        sign = upload.sign(*(part := part or upload.found))
        with upload.file() as path:
            query = Query(upload.name, (self.corpus.extractor.example(sign, path),))
        entries = {gloss_key(gloss): gloss for gloss in store.examples.glosses()}
        name = Path(upload.name)
        gloss = entries.get(gloss_key(gloss_of_file(name.stem)), "") if name.suffix else ""
        clip = partial(upload.film, *part, whole=False)
        save = partial(save_clip, store, sign=sign, data=upload.data, suffix=upload.suffix)
        about = {"upload": number, "duration": upload.duration, "used": part}
        return OpenQuery(query, gloss, (clip,), save, about)
