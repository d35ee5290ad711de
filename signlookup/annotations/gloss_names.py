"""This module says which gloss a name means, since glosses may be renamed and merged."""

import logging
from collections import defaultdict
from dataclasses import replace

from signlookup.core.text import normalize_name
from signlookup_index import Store
from signlookup_index.dates import now
from signlookup_index.examples import ExampleRecord
from signlookup_index.glosses import Alias

log = logging.getLogger(__name__)

_MAX_LISTED = 5


class GlossNames:
    """This maps the former names of glosses to their present ones."""

    def __init__(self, store: Store) -> None:
        self._aliases: dict[str, list[Alias]] = defaultdict(list)
        for alias in store.glosses.aliases():
            self._aliases[alias.key].append(alias)

    def is_former(self, name: str) -> bool:
        """Tell whether some gloss has had this name and lost it."""
        return normalize_name(name) in self._aliases

    def first_holder(self, name: str) -> str:
        """Give the present name of the gloss that had a name first."""
        return aliases[0].gloss if (aliases := self._aliases.get(normalize_name(name))) else name

    def current_name(self, name: str, when: str | None = None, *, anew: bool = False) -> str:
        """Give the present name of the gloss that `name` meant at a time, or means now.

        A former name still means its gloss until another takes it. A name that is given `anew`, to
        a verdict or a clip, does take it, unless it was merged into another gloss.
        """
        aliases = self._aliases.get(normalize_name(name), [])
        if when and (then := next((alias for alias in aliases if when < alias.until), None)):
            return then.gloss
        if aliases and not aliases[-1].taken and (aliases[-1].merged or not anew):
            return aliases[-1].gloss
        return name


def join_by_signbank_id(store: Store) -> None:
    """Give each dictionary entry the annotations and examples that have its Signbank id.

    A gloss that has no clip is merged into the entry if Signbank gives it as that entry's name in
    another language. A link alone may be a mistake, and so moves only its own annotation.
    """
    examples = store.examples.all()
    clips = [example for example in examples if not example.in_corpus]
    clips_by_id: dict[str | None, dict[str, ExampleRecord]] = defaultdict(dict)
    for clip in clips:
        clips_by_id[clip.signbank_id][normalize_name(clip.gloss)] = clip
    # Two Signbanks may use one id.
    entries: dict[str | None, ExampleRecord]
    entries = {n: held.popitem()[1] for n, held in clips_by_id.items() if n and len(held) == 1}
    linked, with_clips = defaultdict(set), {normalize_name(clip.gloss) for clip in clips}
    for count in store.annotations.gloss_counts() if entries else ():
        if count.vocabulary_id:
            linked[normalize_name(count.gloss)].add(count.vocabulary_id)
    moves = []
    for key, numbers in linked.items():
        for number in numbers:
            if not (entry := entries.get(number)) or normalize_name(entry.gloss) == key:
                continue
            names = {normalize_name(v) for f, v in entry.fields.items() if "gloss" in f.lower()}
            if len(numbers) == 1 and key in names and key not in with_clips:
                store.glosses.rename(key, entry.gloss, now(), merged=True)
            else:
                moves.append((key, number, entry.gloss))
    if moves:
        store.glosses.move_annotations(moves)
        named = ", ".join(f"{old} as {new}" for old, _, new in moves[:_MAX_LISTED])
        log.warning("annotations that count as the entry with their Signbank id: %s", named)
    saved = (e for e in examples if e.in_corpus and e.signbank_id in entries)
    pairs = ((example, entries[example.signbank_id].gloss) for example in saved)
    store.examples.update([replace(e, gloss=new) for e, new in pairs if new != e.gloss])
