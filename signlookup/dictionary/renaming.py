"""This module renames an entry when its clips or its annotations are given another gloss."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from signlookup.annotations.gloss_names import GlossNames
from signlookup.names import gloss_key
from signlookup_index.dates import now
from signlookup_index.examples import ExampleRecord

if TYPE_CHECKING:
    from signlookup_index import Store

log = logging.getLogger(__name__)


def follow_sources(
    store: "Store",
    examples: Iterable[ExampleRecord],
    given: Mapping[int, str],
    still_given: Collection[str] = (),
) -> None:
    """Move the `examples` that are now `given` other glosses. An entry follows if all its own do.

    Its clips, if they are what changed, speak for all of it. No key in `still_given` follows.
    """
    entries, names = defaultdict(list), GlossNames(store)
    for example in examples:
        entries[gloss_key(example.gloss)].append(example)
    meant = {number: names.meant(gloss, anew=True) for number, gloss in given.items()}
    glosses = {}
    for key, own in entries.items():
        new = {gloss_key(meant[e.id]): meant[e.id] for e in own if e.id in given}
        if not new or new.keys() == {key}:
            continue
        by_clips = any(e.id in given and not e.in_corpus for e in own)
        left = [e for e in own if e.id not in given and not (by_clips and e.in_corpus)]
        listed = ", ".join(new.values())
        # To correct a gloss's last annotation to another entry is not to rename the gloss.
        corrected = not by_clips and not entries.keys().isdisjoint(new)
        if len(new) == 1 and not (left or corrected or key in still_given):
            glosses[key] = listed
            log.warning("%s is now %s", own[0].gloss, listed)
        else:
            advice = "its verdicts stay with it, and `dictionary rename` moves them"
            log.warning("examples of %s are now %s; %s", own[0].gloss, listed, advice)
    # Clips that take the name of another gloss were mislabelled, and the annotations were right.
    for key in [key for key, new in glosses.items() if store.glosses.uses(new).name is None]:
        store.glosses.rename(key, glosses.pop(key), now())
    moved = []
    for example in store.examples.all():
        if example.id in given:
            moved.append(replace(example, gloss=meant[example.id], given_gloss=given[example.id]))
        elif gloss := glosses.get(gloss_key(example.gloss)):
            moved.append(replace(example, gloss=gloss))
    if moved:
        store.glosses.move_verdicts(glosses, moved)


class ClipGlosses:
    """This says which entry a new clip belongs to, though its source may not know of a renaming."""

    def __init__(self, store: "Store", clips: Iterable[ExampleRecord]) -> None:
        self._names = GlossNames(store)
        self._glosses = {(clip.origin, gloss_key(clip.given_gloss)): clip.gloss for clip in clips}

    def gloss(self, origin: str | None, given: str) -> str:
        """Give the entry of the source's other clips with this name, or what the name means."""
        gloss = self._glosses.get((origin, gloss_key(given))) or self._names.meant(given, anew=True)
        return given if gloss_key(gloss) == gloss_key(given) else gloss
