"""This module says which gloss a name means, since glosses may be renamed and merged."""

import logging
from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING

from signlookup.names import gloss_key
from signlookup_index.dates import now
from signlookup_index.glosses import Alias

if TYPE_CHECKING:
    from signlookup_index import Store

log = logging.getLogger(__name__)


class GlossNames:
    """This leads from the former names of glosses to their present ones."""

    def __init__(self, store: "Store") -> None:
        self._aliases: dict[str, list[Alias]] = defaultdict(list)
        for alias in store.glosses.aliases():
            self._aliases[alias.key].append(alias)

    def is_former(self, name: str) -> bool:
        """Tell whether some gloss has had this name and lost it."""
        return gloss_key(name) in self._aliases

    def meant(self, name: str, when: str | None = None, *, anew: bool = False) -> str:
        """Give the present name of the gloss that `name` meant at a time, or means now.

        A former name still means its gloss until another takes it. A name that is given `anew`, to
        a verdict or a clip, does take it, unless it was merged into another gloss.
        """
        aliases = self._aliases.get(gloss_key(name), [])
        if when and (then := next((alias for alias in aliases if when < alias.until), None)):
            return then.gloss
        if aliases and not aliases[-1].taken and (aliases[-1].merged or not anew):
            return aliases[-1].gloss
        return name


def join_by_signbank_id(store: "Store") -> None:
    """Give each dictionary entry the annotations and examples that have its Signbank id.

    A gloss that has no clip, and most of whose annotations have one entry's id, is merged into it.
    """
    examples = store.examples.all()
    holders: dict[str | None, dict[str, str]] = defaultdict(dict)
    clips = [example for example in examples if not example.in_corpus]
    for clip in clips:
        holders[clip.signbank_id][gloss_key(clip.gloss)] = clip.gloss
    # Two Signbanks may use one id.
    entries: dict[str | None, str]
    entries = {n: own.popitem()[1] for n, own in holders.items() if n and len(own) == 1}
    by_gloss, with_clips = defaultdict(list), {gloss_key(clip.gloss) for clip in clips}
    for count in store.annotations.gloss_counts() if entries else ():
        by_gloss[gloss_key(count.gloss)].append(count)
    moves, merged = set(), 0
    for key, counts in by_gloss.items():
        linked = [count for count in counts if count.vocabulary_id]
        meant = {entries.get(count.vocabulary_id) for count in linked}
        most = 2 * sum(c.annotations for c in linked) >= sum(c.annotations for c in counts)
        if key not in with_clips and most and len(meant) == 1 and (entry := meant.pop()):
            store.glosses.rename(key, entry, now(), merged=True)
            merged += 1
            continue
        for number in {count.vocabulary_id for count in linked} & entries.keys():
            if gloss_key(entries[number]) != key:
                moves.add((key, str(number), entries[number]))
    if moves:
        store.glosses.move_annotations(sorted(moves))
    pairs = ((e, entries.get(e.signbank_id)) for e in examples if e.in_corpus)
    store.examples.update([replace(e, gloss=new) for e, new in pairs if new and new != e.gloss])
    if merged:
        log.warning("glosses that now go by their Signbank entry's name: %d", merged)
