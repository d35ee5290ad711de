"""Keeping a sign that a person has named as an example of its gloss."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from signlookup import tracking
from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.errors import NoSigningError, SignlookupError
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import to_seconds
from signlookup.core.text import normalize_name, tidy
from signlookup.core.tracks import Track
from signlookup.features.trim.performances import sign_at
from signlookup.placement.anchors import anchored
from signlookup.realign.work import example_on, place_of
from signlookup_index.examples import ExampleRecord
from signlookup_index.files import replacing

if TYPE_CHECKING:
    from signlookup_index import Store

FOLDER = "examples"
"""In the index, for clips that have no file of the user's to go by."""

BY_HAND = "saved by hand"
"""No folder or tier is called this, so none renames these examples."""


def save_span(store: "Store", gloss: str, at: Occurrence) -> None:
    """A sign of the corpus, in place of the entry's example of that very sign if it has one."""
    gloss, sign, video = _named(store, gloss), sign_at(store, at), at.track.video
    example = ExampleRecord(
        gloss, None, None, video.path, video.hash, at.span,
        int(sign.first_frame), len(sign.points), sign.box, video.tracker,
        in_corpus=True, given_gloss=gloss, origin=BY_HAND,
    )  # fmt: skip
    used = Occurrence(at.track, to_seconds(sign.first_frame), to_seconds(sign.end_frame))
    snapshot = store.snapshot()
    same = [
        old.id
        for old in _examples_of(store, gloss)
        if old.in_corpus and place_of(snapshot, old).same_as(used)
    ]
    store.examples.add([(example_on(example, anchored(store, used)), None)], same)


def save_clip(store: "Store", gloss: str, sign: Track, data: bytes, suffix: str) -> None:
    """The `sign` in a file that holds `data`, in place of another part of the same clip."""
    gloss, digest = _named(store, gloss), hashlib.sha256(data).hexdigest()
    path = store.path / FOLDER / f"{digest[:32]}{suffix}"
    with replacing(path) as file:
        file.write(data)
    span = to_seconds(sign.first_frame), to_seconds(sign.end_frame)
    example = ExampleRecord(
        gloss, None, None, path, digest, span,
        int(sign.first_frame), len(sign.points), sign.box, tracking.VERSION,
        given_gloss=gloss, origin=BY_HAND,
    )  # fmt: skip
    same = [old.id for old in _examples_of(store, gloss) if old.hash == digest]
    store.examples.add([(example, sign.points)], same)


def has_example(store: "Store", gloss: str) -> bool:
    return normalize_name(gloss) in map(normalize_name, store.examples.glosses())


def name_signs(store: "Store", gloss: str, signs: Sequence[Occurrence], annotator: str) -> int:
    """Accepts those that the annotator has not rejected as this gloss, and counts them.

    The first that shows a sign becomes a new gloss's example.
    """
    gloss, verdicts = _named(store, gloss), Verdicts(store)
    earlier = zip(signs, verdicts.of(signs, gloss, annotator), strict=True)
    signs = [sign for sign, verdict in earlier if verdict is None or verdict.accepted]
    for sign in signs:
        verdicts.record(sign, gloss, True, annotator)
    for sign in () if has_example(store, gloss) else signs:
        with suppress(NoSigningError):
            save_span(store, gloss, sign)
            break
    return len(signs)


def drop_unused_clips(store: "Store") -> None:
    """They show someone's face, so they go with the last example that needs them."""
    used = {example.path.name for example in store.examples.all()}
    for path in (store.path / FOLDER).glob("[0-9a-f]" * 32 + ".*"):
        if path.name not in used:
            path.unlink(missing_ok=True)


def _named(store: "Store", gloss: str) -> str:
    if not normalize_name(gloss := tidy(gloss)):
        raise SignlookupError("an example needs a gloss")
    return GlossNames(store).meant(gloss, anew=True)


def _examples_of(store: "Store", gloss: str) -> list[ExampleRecord]:
    key = normalize_name(gloss)
    return [example for example in store.examples.all() if normalize_name(example.gloss) == key]
