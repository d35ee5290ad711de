"""Glosses, globs and sequences of them, and where a transcript has them."""

import difflib
import logging
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from signlookup.annotations.annotation_sets import PAUSE
from signlookup.annotations.gloss_names import GlossNames
from signlookup.dictionary.sequences import split_glosses
from signlookup.errors import SignlookupError
from signlookup.lexicon.transcripts import Sign
from signlookup.names import gloss_key
from signlookup.spans import same_stretch

log = logging.getLogger(__name__)

Pattern = list[set[str]]
"""The keys that may stand at each place of a sequence."""

_AT_ONCE = 4


def patterns(
    asked: str | Sequence[str], spellings: Mapping[str, str], names: GlossNames
) -> list[Pattern]:
    """Read what was asked for, given the `spellings` of the glosses that have tokens."""
    found = []
    for text in [asked] if isinstance(asked, str) else asked:
        if not gloss_key(text):
            raise SignlookupError("a gloss is empty")
        found.append([_keys(gloss, spellings, names) for gloss in split_glosses(text, spellings)])
    return found


def _keys(gloss: str, spellings: Mapping[str, str], names: GlossNames) -> set[str]:
    """Find the glosses that a word means, most literally first: a gloss may hold ? or [."""
    if (key := gloss_key(gloss)) in spellings:
        return {key}
    if (present := gloss_key(names.meant(gloss))) in spellings:
        log.warning("%s stands for %s", gloss, spellings[present])
        return {present}
    for glob in dict.fromkeys((key.replace("[", "[[]"), key)):
        if found := {name for name in spellings if fnmatchcase(name, glob)}:
            return found
    close = ", ".join(spellings[name] for name in difflib.get_close_matches(key[:100], spellings))
    log.warning("%s has no tokens%s", gloss, f"; did you mean {close}?" if close else "")
    return set()


def occurrences(signs: Sequence[Sign], wanted: Sequence[Pattern]) -> list[tuple[int, ...]]:
    """The places of the signs of each, in order, and once however many patterns it fits."""
    single = set[str]().union(*(pattern[0] for pattern in wanted if len(pattern) == 1))
    found: set[tuple[int, ...]] = {(n,) for n, sign in enumerate(signs) if sign.key in single}
    for first, *rest in (pattern for pattern in wanted if len(pattern) > 1):
        ways: list[tuple[int, ...]] = [(n,) for n, sign in enumerate(signs) if sign.key in first]
        for keys in rest:
            ways = [(*w, n) for w in ways for n in _following(signs, w[-1]) if signs[n].key in keys]
        found.update(ways)
    return sorted(found)


def _following(signs: Sequence[Sign], place: int) -> Iterator[int]:
    """What comes straight after it. A sign that the other hand makes meanwhile is not between."""
    this = signs[place]
    for n in range(place + 1, min(place + 1 + _AT_ONCE, len(signs))):
        if signs[n].start - this.end > PAUSE + 1e-6:
            return
        between = signs[place + 1 : n]
        if all(any(same_stretch(b[:2], s[:2]) for s in (this, signs[n])) for b in between):
            yield n
