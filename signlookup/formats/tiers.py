"""What the name of a tier says: whether it holds glosses, for which hand, and whose."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from signlookup.errors import BadFileError
from signlookup.formats.annotation import Annotation
from signlookup.names import gloss_key
from signlookup.spans import same_stretch

OUR_PREFIX = "signlookup"
"""Starts the name of a tier of proposals, which is never taken for a person's glosses."""
ACCEPTED, REJECTED = "accepted", "rejected"
"""The first word of a tier of exported verdicts."""

_GLOSS = re.compile(r"glos|lexem|глосс|γλωσσ|グロス")
_NOT_GLOSS = re.compile(r"transl|comment|note|mouth|mund|non.?manual|gram")
_HAND = re.compile(
    r"[rl]|[rl]h|right|left|hands?|dom|nondom|non|dominant|nondominant|[12]h|strong|weak"
    r"|rechts|links|m[dgie]|droite|gauche|derecha|izquierda|direita|esquerda"
)
_PERSON = re.compile(r"[a-d]|(?:s|p|signer|participant|speaker)?\d+|@.+")
_COPY = r"(?: \(\d+\))"
_PERSON_WORDS = frozenset({"signer", "participant", "speaker"})


@lru_cache(maxsize=1024)
def _parts(tier: str) -> tuple[str, str]:
    """What a tier holds and whose it is, with the hand left out.

    >>> _parts("GlossR S1"), _parts("Lexem_Gebärde_l_B"), _parts("LH-IDgloss")
    (('gloss', 's1'), ('lexem gebärde', 'b'), ('idgloss', ''))
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[RL]H)(?=[A-Za-z])", " ", tier)
    words = [w for w in re.findall(r"@.+|[^\W_]+", gloss_key(spaced)) if not _HAND.fullmatch(w)]
    person = [word for word in words if _PERSON.fullmatch(word)]
    kind = [word for word in words if word not in person and word not in _PERSON_WORDS]
    return " ".join(kind), " ".join(person)


def kind_of(tier: str) -> str:
    """What a tier holds, whoever's it is and for whichever hand."""
    return _parts(tier)[0]


def person_of(annotation: Annotation) -> str:
    """Tells apart the people in one file: the signer, or else the mark in the tier's name."""
    return gloss_key(annotation.signer or "") or _parts(annotation.tier or "")[1]


def named_tiers(names: Iterable[str], patterns: Sequence[str]) -> set[str]:
    """The names that are one of `patterns` or match it as a glob, in any letter case."""
    keys = [gloss_key(pattern) for pattern in patterns]
    return {
        name
        for name in names
        if any(gloss_key(name) == key or fnmatchcase(gloss_key(name), key) for key in keys)
    }


def gloss_tiers(path: Path, filled: Sequence[str], parents: Mapping[str, str]) -> set[str]:
    """Which of the `filled` tiers hold the glosses. An error lists them if that is unclear."""
    accepted = {name for name in filled if verdict_of(name) == ACCEPTED}
    theirs = [n for n in filled if not (verdict_of(n) or gloss_key(n).startswith(OUR_PREFIX))]
    likely = {
        name
        for name in theirs
        if _GLOSS.search(gloss_key(name)) and not _NOT_GLOSS.search(gloss_key(name))
    }
    # A tier beneath a gloss tier translates or classifies its glosses.
    chosen = {name for name in likely if parents.get(name) not in likely}
    if len({kind_of(name) for name in chosen}) == 1:
        return chosen | accepted
    top = {name for name in theirs if _above(name, parents).isdisjoint(theirs)}
    # Rival gloss tiers beneath a tier of utterances leave the question open.
    if len(top) <= 1 and (not likely or top <= likely):
        return top | accepted
    reason = f"cannot tell which tiers hold glosses; choose with --tier from: {listed(filled)}"
    raise BadFileError(path, reason)


def _above(tier: str, parents: Mapping[str, str]) -> set[str]:
    found = set()
    while tier in parents and parents[tier] not in found:
        tier = parents[tier]
        found.add(tier)
    return found


def verdict_of(tier: str | None) -> str | None:
    word = (tier or "").partition(" ")[0]
    return word if word in (ACCEPTED, REJECTED) else None


def verdict_people(
    tier: str, signer: str | None, annotator: str | None, tiers: Container[str]
) -> tuple[str, str | None]:
    """Whom a tier "accepted WHO by ANNOTATOR" is about, and who judged.

    Either name may hold " by " or end in " (2)", so the tier's own `signer` and `annotator` decide
    where they fit its name. Otherwise " (2)" marks the overflow of another of the `tiers`.

    >>> verdict_people("accepted side by side person 1 by Coder (2)", None, None, [])
    ('side by side person 1', 'Coder (2)')
    """
    rest = tier.removeprefix(verdict_of(tier) or "")
    if annotator and (fit := re.fullmatch(f"(.*) by {re.escape(annotator)}{_COPY}*", rest, re.S)):
        return fit[1].strip(), annotator
    if " by " not in rest or re.sub(f"{_COPY}$", "", tier) in tiers:
        rest = re.sub(f"{_COPY}$", "", rest)
    known = f" {re.escape(signer)}" if signer else r".*? person \d+"
    fit = re.fullmatch(f"({known}|.*?) by (.+)", rest, re.S)
    return (fit[1].strip(), fit[2]) if fit else (rest.strip(), annotator)


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names)) or "(none)"


def merge_hands(annotations: Iterable[Annotation]) -> list[Annotation]:
    """One annotation for a gloss that overlaps itself on two tiers of one person.

    Each annotation pairs off once, so a sign repeated under a held hand still counts each time.
    """
    groups: dict[tuple[object, ...], list[Annotation]] = defaultdict(list)
    for annotation in annotations:
        who = annotation.video, annotation.track, person_of(annotation)
        groups[*who, gloss_key(annotation.gloss)].append(annotation)
    merged = []
    for group in groups.values():
        group.sort(key=lambda a: (a.start, a.end))
        place = 0
        while place < len(group):
            first, following = group[place], group[place + 1 : place + 3]
            if following and _one_sign(first, following[0]):
                other = following[0]
                if any(_one_sign(a, third) for a in (first, other) for third in following[1:]):
                    first = min(first, other, key=lambda a: a.end)
                else:
                    first = replace(first, end=max(first.end, other.end))
                place += 1
            merged.append(first)
            place += 1
    return sorted(merged, key=lambda a: (a.video, a.start, a.end))


def _one_sign(a: Annotation, b: Annotation) -> bool:
    return a.tier != b.tier and same_stretch((a.start, a.end), (b.start, b.end), 0.25)
