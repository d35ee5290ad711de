"""Giving an entry another gloss, which its verdicts then go by too."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from signlookup.annotations.imported import Imported
from signlookup.annotations.verdicts import now
from signlookup.names import gloss_key
from signlookup_index.examples import ExampleRecord

if TYPE_CHECKING:
    from signlookup_index import Store

log = logging.getLogger(__name__)


def rename(store: "Store", glosses: Mapping[str, str], given: Mapping[int, str]) -> int:
    """`glosses` is by the old key. `given` is, by id, what some examples' sources now call them.

    Gives the number of verdicts that were renamed.
    """
    examples = []
    for example in store.examples.all():
        if gloss := given.get(example.id):
            examples.append(replace(example, gloss=gloss, given_gloss=gloss))
        elif gloss := glosses.get(gloss_key(example.gloss)):
            examples.append(replace(example, gloss=gloss))
    return store.verdicts.rename(glosses, gloss_key, now(), examples)


def follow_sources(
    store: "Store",
    examples: Iterable[ExampleRecord],
    given: Mapping[int, str],
    still_given: Collection[str] = (),
) -> None:
    """Some `examples` are now `given` other glosses. An entry follows if its own all agree.

    Its clips, if they are what changed, speak for all of it. No key in `still_given` is renamed.
    """
    entries = defaultdict(list)
    for example in examples:
        entries[gloss_key(example.gloss)].append(example)
    glosses = {}
    for key, own in entries.items():
        new = {gloss_key(given[e.id]): given[e.id] for e in own if e.id in given}
        if not new or new.keys() == {key}:
            continue
        by_clips = any(e.id in given and not e.in_corpus for e in own)
        left = [e for e in own if e.id not in given and not (by_clips and e.in_corpus)]
        names = ", ".join(new.values())
        if len(new) == 1 and not left and key not in still_given:
            glosses[key] = names
            log.warning("%s is now %s", own[0].gloss, names)
        else:
            advice = "its verdicts stay with it, and `dictionary rename` moves them"
            log.warning("examples of %s are now %s; %s", own[0].gloss, names, advice)
    if given:
        rename(store, glosses, given)


def join_by_id(store: "Store") -> None:
    """Give a Signbank entry the examples and verdicts that go by the corpus's name for its id."""
    examples, imported = store.examples.all(), Imported(store)
    clips = {gloss_key(example.gloss) for example in examples if not example.in_corpus}
    used = {*map(gloss_key, store.examples.glosses()), *store.verdicts.stamps()} - clips
    meant = {key: gloss for key, gloss in imported.entry_of_key().items() if key in used}
    if glosses := {key: gloss for key, gloss in meant.items() if key != gloss_key(gloss)}:
        rename(store, glosses, {})
        log.warning("glosses that now go by their Signbank entry's name: %d", len(glosses))
    # One spelling in the corpus may stand for several entries, which only the ids tell apart.
    taken = (example for example in store.examples.all() if example.in_corpus)
    pairs = [(e, imported.entry_of_id.get(e.signbank_id or "", e.gloss)) for e in taken]
    store.examples.update([replace(e, gloss=gloss) for e, gloss in pairs if gloss != e.gloss])


class Aliases:
    """A source that still has the gloss from before a renaming adds to the renamed entry."""

    def __init__(self, examples: Iterable[ExampleRecord]) -> None:
        self._glosses = {(e.origin, gloss_key(e.given_gloss)): e.gloss for e in examples}

    def gloss(self, origin: str | None, given: str) -> str:
        gloss = self._glosses.get((origin, gloss_key(given)), given)
        return given if gloss_key(gloss) == gloss_key(given) else gloss
