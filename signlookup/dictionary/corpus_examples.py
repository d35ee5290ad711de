"""Taking signs that are already glossed in the corpus as the dictionary's examples."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from statistics import median
from typing import TYPE_CHECKING

from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import Token
from signlookup.core import limits
from signlookup.core.errors import NoSigningError, SignlookupError
from signlookup.core.occurrences import Occurrence, Timeline, in_turns
from signlookup.core.spans import iou, to_seconds
from signlookup.core.text import normalize_name, tidy
from signlookup.dictionary.clips import follow_sources
from signlookup.features.trim.performances import sign_at
from signlookup.formats.tiers import kind_of
from signlookup.placement.anchors import anchored
from signlookup.realign.work import example_on, place_of
from signlookup_index.examples import ExampleRecord

if TYPE_CHECKING:
    from signlookup_index import Store

log = logging.getLogger(__name__)

PER_GLOSS = 3
_JITTER = 0.15
"""Seconds by which an example and its annotation may part as each follows an edited video."""


def add_imported(store: "Store", per_gloss: int = PER_GLOSS) -> list[str]:
    """Gives each imported gloss up to `per_gloss` examples. Returns the new ones' glosses.

    An example follows the annotation that it was taken from: it gets that one's new gloss, and
    makes way if that one has been moved or deleted.
    """
    glossed = list(TokenTable(store).annotated())
    tokens = _usable(glossed)
    outdated = _follow(store, tokens)
    if not (glossed or outdated):
        raise SignlookupError("the index holds no glosses: name the files to take them from")
    return _add(store, tokens, per_gloss, outdated)


def _usable(glossed: Iterable[Token]) -> list[Token]:
    return [
        replace(token, gloss=tidy(token.gloss))
        for token in glossed
        if token.timed and token.end - token.start <= limits.MAX_QUERY_SECONDS
    ]


def _add(store: "Store", tokens: list[Token], per_gloss: int, outdated: set[int]) -> list[str]:
    """From as many signers as there are, those of the most usual length first."""
    if not (tokens or outdated):
        raise SignlookupError("no timed annotation lies on an indexed video")
    taken: dict[str, list[Occurrence]] = defaultdict(list)
    examples = _in_corpus(store)
    for example, at in examples:
        if example.id not in outdated:  # An unplaced one counts, since it may return.
            taken[normalize_name(example.gloss)].append(at)
    groups, files = defaultdict(list), _Files(store, tokens)
    for token in tokens:
        groups[token.key].append(token)
    new = []
    for key, group in groups.items():
        usual = median(token.end - token.start for token in group)
        group.sort(key=lambda token: abs(token.end - token.start - usual))
        for token in in_turns(group, lambda token: token.signer or token.track.id):
            if len(taken[key]) >= per_gloss:
                break
            if not any(map(token.same_as, taken[key])) and (made := _example(store, token)):
                new.append(replace(made, source_id=files.source_id(token)))
                taken[key].append(token)
    store.examples.add(((example, None) for example in new), replacing=outdated)
    if outdated:
        log.warning("examples dropped, as their annotations have moved or gone: %d", len(outdated))
    return [example.gloss for example in new]


def _in_corpus(store: "Store") -> list[tuple[ExampleRecord, Occurrence]]:
    snapshot = store.snapshot()
    return [(e, place_of(snapshot, e)) for e in store.examples.all() if e.in_corpus]


def _follow(store: "Store", tokens: list[Token]) -> set[int]:
    """Renames what the examples' own files have renamed. Gives the ids of those now outdated."""
    glossed, files = Timeline((token, token) for token in tokens), _Files(store, tokens)
    examples = [(example, at) for example, at in _in_corpus(store) if at.placed]
    given, outdated, adopted = {}, set(), []
    for example, at in examples:
        asked = Occurrence(at.track, *(example.span or at.span))
        there = glossed.same(asked)
        same = [t for t in there if t.key == normalize_name(example.gloss)]
        own = [t for t in there if files.gave(example, t) and iou(t.moment, asked.moment) > 0.5]
        if own and not same:
            same = [max(own, key=lambda token: iou(token.moment, asked.moment))]
            given[example.id] = same[0].gloss
        unmoved = [token for token in same if _unmoved(token, asked)]
        sources = [files.source_id(token) for token in unmoved]
        if not sources and files.speak_for(example):
            outdated.add(example.id)
        elif sources and example.source_id not in sources:
            adopted.append(replace(example, source_id=sources[0], origin=_origin(unmoved[0])))
    store.examples.update(adopted)
    clips = [example for example in store.examples.all() if not example.in_corpus]
    staying = (e for e, _ in examples if e.id in given or e.id not in outdated)
    follow_sources(store, [*clips, *staying], given, {normalize_name(t.gloss) for t in tokens})
    return outdated


def _unmoved(token: Token, asked: Occurrence) -> bool:
    return all(abs(a - b) <= _JITTER for a, b in zip(token.moment, asked.moment, strict=True))


class _Files:
    """This knows the imported files, and the kinds of tier that each gives."""

    def __init__(self, store: "Store", tokens: Iterable[Token]) -> None:
        self._ids = {source.path: number for number, source in store.sources.all().items()}
        self._stored = {own.source_id for own in store.annotations.sets() if own.kind == "glosses"}
        self._unplaced = {own.source_id for own in store.annotations.unplaced_sets()}
        self._kinds = {(self.source_id(token), _origin(token)) for token in tokens}

    def source_id(self, token: Token) -> int | None:
        return self._ids.get(token.source) if token.source else None

    def gave(self, example: ExampleRecord, token: Token) -> bool:
        """Tell whether a token is from the example's file and kind of tier."""
        return (example.source_id, example.origin) == (self.source_id(token), _origin(token))

    def speak_for(self, example: ExampleRecord) -> bool:
        """Tell whether an example's file is known, is placed and was read for its kind of tier."""
        source = example.source_id
        read = source not in self._stored or (source, example.origin) in self._kinds
        return source is not None and source not in self._unplaced and read


def _origin(token: Token) -> str:
    """Another kind of tier, such as the glosses in another language, renames nothing."""
    return kind_of(token.annotation.tier or "") if token.annotation else ""


def _example(store: "Store", token: Token) -> ExampleRecord | None:
    try:
        sign = sign_at(store, token)
    except NoSigningError:
        return None
    video, signbank_id = token.track.video, token.annotation and token.annotation.vocabulary_id
    example = ExampleRecord(
        token.gloss, None, signbank_id or None, video.path, video.hash, token.span,
        int(sign.first_frame), len(sign.points), sign.box, video.tracker,
        in_corpus=True, given_gloss=token.gloss, origin=_origin(token),
    )  # fmt: skip
    at = Occurrence(token.track, to_seconds(sign.first_frame), to_seconds(sign.end_frame))
    return example_on(example, anchored(store, at))
