"""This module reads from a tier's name whether it holds glosses, for which hand, and whose.

It also merges the annotations for the two hands of one sign.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from statistics import median

from signlookup.core.errors import BadFileError
from signlookup.core.spans import same_stretch
from signlookup.core.text import normalize_name
from signlookup.formats.annotation import Annotation

log = logging.getLogger(__name__)

OUR_PREFIX = "signlookup"
"""This starts the name of a tier of proposals, which is never taken for a person's glosses."""
ACCEPTED, REJECTED = "accepted", "rejected"
"""The name of a tier of exported verdicts starts with one of these words."""

_GLOSS = re.compile(r"glos|lexem|глосс|γλωσσ|グロス")
_NOT_GLOSS = re.compile(r"transl|comment|note|mouth|mund|non.?manual|gram")
_TEXT = re.compile(
    r"transl(?!it)|tradu[ckzçț]|[uü]e?bersetz|vertal|[oö]vers[aä]tt|overs[æe]tt|käännö|t[lł]umacz"
    r"|p[rř]eklad|prijevod|prevod|fordítás|çeviri|terjemah|перевод|переклад|μετ[αά]φρασ|תרגום"
    r"|ترجم|翻訳|翻译|翻譯|[語文]訳|번역|subt[ií]t|sous.?titre|untertitel|ondertitel|sottotitol"
    r"|caption|legenda"
)
_PLAIN_TEXT = re.compile(r"(?:free )?te[xk]s?t[eo]?|ft|(?:lit|free) ?trans?")
_NOT_TEXT = re.compile(r"comment|komment|coment|note|mouth|mund")
_HANDS = {
    "both": "both|beide|ambas",
    "other": "non|n(?:on)?dh|nondom(?:inante?)?|weak(?:hand)?",
    "right": "r|rh|right(?:hand)?|recht(?:s|e|er(?:hand)?)|md|droite|derecha|direita|destra|höger",
    "left": "l|lh|left(?:hand)?|link(?:s|e|er(?:hand)?)|m[gie]|gauche|izquierda|esquerda|sinistra"
    "|vänster",
    "dominant": "dh|dom|dominante?|strong(?:hand)?",
}
_HAND = re.compile("|".join(["hands?|main|manos?|mãos?|[12]h", *_HANDS.values()]))
_PERSON = re.compile(r"[a-d]|(?:s|p|signer|participant|speaker)?\d+|(?:adult|child)\d*|@.+")
_COPY = r"(?: \(\d+\))"
_PERSON_WORDS = frozenset({"signer", "participant", "speaker"})
_MAX_CODES, _MAX_SIGN_SECONDS = 20, 2.0


@lru_cache(maxsize=1024)
def _kind_and_person(tier: str) -> tuple[str, str]:
    """Split a tier's name into what it holds and whose it is, and leave out the hand.

    >>> [_kind_and_person(tier) for tier in ("GlossR S1", "Lexem_Gebärde_l_B", "LH-IDgloss")]
    [('gloss', 's1'), ('lexem gebärde', 'b'), ('idgloss', '')]
    """
    words = [word for word in _words(tier) if not _HAND.fullmatch(word)]
    person = [word for word in words if _PERSON.fullmatch(word)]
    kind = [word for word in words if word not in person and word not in _PERSON_WORDS]
    return " ".join(kind), " ".join(person)


def _words(tier: str) -> list[str]:
    """Split a tier's name into normalized words, also where the letter case changes."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[RL]H)(?!and)(?=[A-Za-z])", " ", tier)
    key = re.sub(r"(?<![^\W_])(?:no|não|nicht|niet)[ _-]?(?=dom)", "non ", normalize_name(spaced))
    return re.findall(r"@.+|[^\W_]+", re.sub(r"^([rl])hand", r"\1 hand", key))


@lru_cache(maxsize=1024)
def hand_of(name: str) -> str | None:
    """Read which hand a tier's name or a table's cell means, if any.

    >>> [hand_of(name) for name in ("GlossR S1", "LH-IDgloss", "non-dominant", "R+L", "Gloss")]
    ['right', 'left', 'other', 'both', None]
    """
    if (words := _words(name)) in (["2h"], ["other"]):
        return "both" if words == ["2h"] else "other"
    if "main" in words and names_glosses(name):  # SignStream's "main gloss"
        words.append("dominant")
    hands = [hand for hand, regex in _HANDS.items() if any(re.fullmatch(regex, w) for w in words)]
    return "both" if {"left", "right"} <= set(hands) else next(iter(hands), None)


def kind_of(tier: str) -> str:
    """Give what a tier holds, which is its name without the person and the hand."""
    return _kind_and_person(tier)[0]


def person_of(annotation: Annotation) -> str:
    """Give a key for whom an annotation is about: its signer, or else the person in its tier."""
    return normalize_name(annotation.signer or "") or _kind_and_person(annotation.tier or "")[1]


def named_tiers(names: Iterable[str], patterns: Sequence[str]) -> set[str]:
    """Choose the names that equal one of `patterns` or match it as a glob, in any letter case."""
    keys = [normalize_name(pattern) for pattern in patterns]
    normalized = {name: normalize_name(name) for name in names}
    return {n for n, form in normalized.items() for k in keys if form == k or fnmatchcase(form, k)}


def is_ours(tier: str) -> bool:
    """Tell whether a tier holds signlookup's proposals, or verdicts on them."""
    return bool(verdict_of(tier)) or normalize_name(tier).startswith(OUR_PREFIX)


def names_glosses(tier: str) -> bool:
    """Tell whether a tier's name says that it holds glosses."""
    return bool(_GLOSS.search(normalize_name(tier))) and not names_no_glosses(tier)


def likely_glosses(tiers: Sequence[str]) -> set[str]:
    """Find the tiers that are named as glosses or, if none is, those named only for a hand.

    >>> sorted(likely_glosses(["RightHand", "LeftHand", "Right handshape"]))
    ['LeftHand', 'RightHand']
    """
    named = set(filter(names_glosses, tiers))
    return named or {tier for tier in tiers if hand_of(tier) and not kind_of(tier)}


def names_no_glosses(tier: str) -> bool:
    """Tell whether a tier's name rules out glosses, as that of comments or mouthings does."""
    return bool(_NOT_GLOSS.search(normalize_name(tier)))


def names_text(tier: str) -> bool:
    """Tell whether a tier is named as a translation of the signing, and not of single glosses.

    >>> [names_text(name) for name in ("Deutsche_Übersetzung_A", "ft@S1", "Gloss translation")]
    [True, True, False]
    """
    key = normalize_name(tier)
    named = _TEXT.search(key) or _PLAIN_TEXT.fullmatch(kind_of(tier))
    return bool(named) and not (_GLOSS.search(key) or _NOT_TEXT.search(key))


def gloss_tiers(path: Path, filled: Sequence[str], parents: Mapping[str, str]) -> set[str]:
    """Choose which of the `filled` tiers hold glosses. If that is unclear, an error lists them."""
    accepted = {name for name in filled if verdict_of(name) == ACCEPTED}
    user_tiers = [name for name in filled if not is_ours(name)]
    likely = likely_glosses(user_tiers)
    # A tier beneath a gloss tier translates or classifies its glosses.
    chosen = {name for name in likely if parents.get(name) not in likely}
    if len({kind_of(name) for name in chosen}) == 1:
        return chosen | accepted
    top = {name for name in user_tiers if _ancestors(name, parents).isdisjoint(user_tiers)}
    # Rival gloss tiers beneath a tier of utterances leave the question open.
    if len(top) <= 1 and (not likely or top <= likely):
        return top | accepted
    reason = f"cannot tell which tiers hold glosses; choose with `tiers=` from: {listed(filled)}"
    raise BadFileError(path, reason)


def warn_of_unread_glosses(
    path: Path,
    filled: Mapping[str, Sequence[Annotation]],
    taken: Collection[str],
    parents: Mapping[str, str],
) -> None:
    """Warn of tiers that look like glosses, but are neither `taken` nor beneath a taken gloss."""
    glosses = {name for name in taken if not names_text(name)}
    unread = [
        name
        for name, annotations in filled.items()
        if name not in taken
        and _ancestors(name, parents).isdisjoint(glosses)
        and not (is_ours(name) or names_text(name) or names_no_glosses(name))
        and (names_glosses(name) or _looks_like_glosses(annotations))
    ]
    if unread:
        advice = "if they hold glosses, choose all the gloss tiers with `tiers=`"
        log.warning("%s: passed over the tiers %s; %s", path, listed(unread), advice)


def _looks_like_glosses(annotations: Sequence[Annotation]) -> bool:
    """Tell whether a tier has short, single words that vary more than a few codes would."""
    words = [a.gloss for a in annotations if " " not in a.gloss and any(map(str.isalpha, a.gloss))]
    return (
        2 * len(words) > len(annotations)
        and len(set(words)) > min(len(words) / 4, _MAX_CODES)
        and median(a.end - a.start for a in annotations) < _MAX_SIGN_SECONDS
    )


def _ancestors(tier: str, parents: Mapping[str, str]) -> set[str]:
    """Find a tier's parent, the parent of that, and so on."""
    found = set()
    while tier in parents and parents[tier] not in found:
        tier = parents[tier]
        found.add(tier)
    return found


def verdict_of(tier: str | None) -> str | None:
    """Give "accepted" or "rejected" for a tier of verdicts, and None for any other."""
    word = (tier or "").partition(" ")[0]
    return word if word in (ACCEPTED, REJECTED) else None


def verdict_people(
    tier: str, signer: str | None, annotator: str | None, tiers: Container[str]
) -> tuple[str, str | None]:
    """Read whom a tier "accepted WHO by ANNOTATOR" is about, and who judged.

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
    """Quote and join names for a message."""
    return ", ".join(map(repr, names)) or "(none)"


def merge_hands(annotations: Iterable[Annotation]) -> list[Annotation]:
    """Merge into one annotation a gloss that overlaps itself on two tiers of one person.

    Each annotation pairs off once, so a sign repeated under a held hand still counts each time.
    """
    groups: dict[tuple[object, ...], list[Annotation]] = defaultdict(list)
    for annotation in annotations:
        who = annotation.video, annotation.track, person_of(annotation)
        groups[*who, normalize_name(annotation.gloss)].append(annotation)
    merged = []
    for group in groups.values():
        group.sort(key=lambda a: (a.start, a.end))
        place = 0
        while place < len(group):
            first, following = group[place], group[place + 1 : place + 3]
            if following and _one_sign(first, following[0]):
                other = following[0]
                hands = {first.hand, other.hand} - {None}
                if any(_one_sign(a, third) for a in (first, other) for third in following[1:]):
                    first = min(first, other, key=lambda a: a.end)
                else:
                    first = replace(first, end=max(first.end, other.end))
                hand = "both" if len(hands) > 1 else next(iter(hands), None)
                added, pair = group[place].added or other.added, (group[place].tier, other.tier)
                first = replace(first, hand=hand, added=added, pair=pair)
                place += 1
            merged.append(first)
            place += 1
    return sorted(merged, key=lambda a: (a.video, a.start, a.end))


def _one_sign(a: Annotation, b: Annotation) -> bool:
    """Tell whether two annotations with one gloss are the two hands of one sign."""
    apart = (a.tier, a.hand) != (b.tier, b.hand)
    return apart and same_stretch((a.start, a.end), (b.start, b.end), 0.25)
