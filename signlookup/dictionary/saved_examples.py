"""This module saves a sign that a person has named as an example of its gloss."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

from signlookup import tracking
from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.errors import NoSigningError, SignlookupError
from signlookup.core.occurrences import Occurrence
from signlookup.core.text import normalize_name, tidy
from signlookup.core.tracks import Track
from signlookup.features.trim.readings import sign_at, to_arrays
from signlookup.placement.anchors import make_anchor
from signlookup.realign.work import example_on, place_of
from signlookup.spotting.queries import sign_span
from signlookup_index import Store
from signlookup_index.examples import ExampleRecord
from signlookup_index.files import atomic_write

_FOLDER = "examples"
"""This folder of the index holds uploaded clips, for which the user has no file."""

BY_HAND = "saved by hand"
"""This is the origin of saved examples. No folder or tier has it, so none renames them."""


def corpus_example(
    store: Store, gloss: str, at: Occurrence, origin: str, signbank_id: str | None = None
) -> tuple[ExampleRecord, Occurrence]:
    """Make an example of the sign in a span of the corpus. Give it with the trimmed span."""
    sign, video = sign_at(store, at), at.track.video
    example = ExampleRecord(
        gloss, None, signbank_id, video.path, video.hash, at.span,
        int(sign.first_frame), len(sign.points), sign.box, video.tracker,
        in_corpus=True, given_gloss=gloss, origin=origin,
    )  # fmt: skip
    trimmed = Occurrence(at.track, *sign_span(sign))
    return example_on(example, make_anchor(store, trimmed)), trimmed


def save_span(store: Store, gloss: str, at: Occurrence) -> None:
    """Save a sign of the corpus as an example, replacing the gloss's example of that same sign."""
    example, trimmed = corpus_example(store, _present_name(store, gloss), at, BY_HAND)
    snapshot = store.snapshot()
    from_corpus = (old for old in _examples_of(store, example.gloss) if old.in_corpus)
    same = [old.id for old in from_corpus if place_of(snapshot, old).same_as(trimmed)]
    store.examples.add([(example, None)], same)


def save_clip(store: Store, gloss: str, sign: Track, data: bytes, suffix: str) -> None:
    """Save the `sign` in an uploaded clip as an example, replacing any other part of that clip.

    `data` is the content of the clip's file.
    """
    gloss, digest = _present_name(store, gloss), hashlib.sha256(data).hexdigest()
    path = store.path / _FOLDER / f"{digest[:32]}{suffix}"
    with atomic_write(path) as file:
        file.write(data)
    example = ExampleRecord(
        gloss, None, None, path, digest, sign_span(sign),
        int(sign.first_frame), len(sign.points), sign.box, tracking.VERSION,
        given_gloss=gloss, origin=BY_HAND,
    )  # fmt: skip
    same = [old.id for old in _examples_of(store, gloss) if old.hash == digest]
    store.examples.add([(example, to_arrays(sign))], same)


def has_example(store: Store, gloss: str) -> bool:
    """Tell whether the dictionary has an example of a gloss."""
    return normalize_name(gloss) in map(normalize_name, store.examples.glosses())


def accept_as_gloss(store: Store, gloss: str, signs: Sequence[Occurrence], annotator: str) -> int:
    """Accept some signs as a gloss, unless the annotator has rejected them, and count them.

    If the gloss has no example yet, the first that shows a sign becomes one.
    """
    gloss, verdicts = _present_name(store, gloss), Verdicts(store)
    earlier = zip(signs, verdicts.of(signs, gloss, annotator), strict=True)
    signs = [sign for sign, verdict in earlier if verdict is None or verdict.accepted]
    for sign in signs:
        verdicts.record(sign, gloss, True, annotator)
    for sign in () if has_example(store, gloss) else signs:
        with suppress(NoSigningError):
            save_span(store, gloss, sign)
            break
    return len(signs)


def drop_unused_clips(store: Store) -> None:
    """Delete the uploaded clips that no example needs any more, since they show people's faces."""
    used = {example.path.name for example in store.examples.all()}
    for path in (store.path / _FOLDER).glob("[0-9a-f]" * 32 + ".*"):
        if path.name not in used:
            path.unlink(missing_ok=True)


def _present_name(store: Store, gloss: str) -> str:
    """Tidy a gloss and resolve a former name. An empty gloss is an error."""
    if not normalize_name(gloss := tidy(gloss)):
        raise SignlookupError("an example needs a gloss")
    return GlossNames(store).current_name(gloss, anew=True)


def _examples_of(store: Store, gloss: str) -> list[ExampleRecord]:
    key = normalize_name(gloss)
    return [example for example in store.examples.all() if normalize_name(example.gloss) == key]
