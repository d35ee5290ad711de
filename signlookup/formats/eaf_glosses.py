"""Whether a gloss fits on a user's own tiers, and how their vocabulary has it."""

import json
import os
import xml.etree.ElementTree as ET
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from signlookup.core.errors import BadFileError
from signlookup.core.spans import Span, same_stretch, shared
from signlookup.core.text import normalize_name
from signlookup.formats.eaf import annotation_spans, child, is_file, parse_xml, spellings
from signlookup.formats.tiers import hand_of

ADDED = "signlookup added"
"""Names the tiers that mark what was added, and the header's record of it."""


@dataclass(frozen=True)
class Onto:
    """The `tiers` that a gloss should go on, out of all that are its signer's, or why on none.

    `mark` goes beneath it.
    """

    tiers: tuple[str, ...] = ()
    signers: tuple[str, ...] = ()
    mark: str = ""
    refusal: str = ""


class TierFit(NamedTuple):
    tier: ET.Element
    value: str
    attributes: dict[str, str]


class MisfitError(Exception):
    """Says why a gloss cannot go where it should."""


class _Vocabulary(NamedTuple):
    """Ids by the keys of their values, and values by id and language. It may not be `whole`."""

    ids: dict[str, str]
    values: dict[str, dict[str, str]]
    whole: bool
    external: str | None


class GlossTiers:
    """Those of a version 3.0 document from `base`, to be saved at `path`. Times are its own."""

    def __init__(self, root: ET.Element, base: Path, path: Path, unit: float) -> None:
        self.root, self.path = root, path
        self.tiers = {tier.get("TIER_ID", ""): tier for tier in root.iterfind("TIER")}
        self.kinds = {k.get("LINGUISTIC_TYPE_ID"): k for k in root.iterfind("LINGUISTIC_TYPE")}
        spans = annotation_spans(base, root)
        self.spans: dict[str, Span] = {
            name: (round(a / unit), round(b / unit)) for name, (a, b) in spans.items()
        }
        self.filled: dict[str, list[tuple[Span, str]]] = defaultdict(list)
        for name, tier in self.tiers.items():
            for element in tier.iterfind("ANNOTATION/*"):
                if span := self.spans.get(element.get("ANNOTATION_ID", "")):
                    self.filled[name].append((span, element.findtext("ANNOTATION_VALUE", "")))
        self.added: list[tuple[int, int, str, str]] = []
        with suppress(ValueError, TypeError, OverflowError, RecursionError):
            record = json.loads(root.findtext(f"HEADER/PROPERTY[@NAME='{ADDED}']") or "[]")
            self.added = [(int(a), int(b), str(gloss), str(tier)) for a, b, gloss, tier in record]
        self._vocabulary = cache(self._read_vocabulary)

    def has_had(self, onto: Onto, span: Span, gloss: str) -> bool:
        """Whether it was added before, though it may have been changed or deleted since."""
        return any(
            tier in onto.signers and normalize_name(old) == normalize_name(gloss)
            for start, end, old, tier in self.added
            if start < span[1] and end > span[0] and same_stretch((start, end), span)
        )

    def claim(
        self, onto: Onto, start: int, end: int, gloss: str, link: str | None
    ) -> list[TierFit]:
        """Takes room on all of its tiers, or on none and raises `MisfitError`."""
        if onto.refusal:
            raise MisfitError(onto.refusal)
        two_handed = any(hand_of(name) == "both" for name in onto.tiers)
        for name in onto.signers:
            # A tier for both hands is about the same hands as the tiers for each.
            needed = name in onto.tiers or two_handed or hand_of(name) == "both"
            for span, value in self.filled[name]:
                meets = span[0] < end and span[1] > start
                if meets and (needed or normalize_name(value) == normalize_name(gloss)):
                    raise MisfitError(f"it overlaps {value or 'an empty annotation'} on {name}")
        fits = [self._fit(name, (start, end), gloss, link) for name in onto.tiers]
        for name, fit in zip(onto.tiers, fits, strict=True):
            self.filled[name].append(((start, end), fit.value))
            self.added.append((start, end, gloss, name))
        return fits

    def finish(self) -> None:
        if self.added:
            child(child(self.root, "HEADER"), "PROPERTY", NAME=ADDED).text = json.dumps(self.added)

    def _fit(self, name: str, span: Span, gloss: str, link: str | None) -> TierFit:
        tier, key = self.tiers[name], normalize_name(gloss)
        kind = self.kinds.get(tier.get("LINGUISTIC_TYPE_REF"), ET.Element("LINGUISTIC_TYPE"))
        if parent := tier.get("PARENT_REF"):
            if kind.get("CONSTRAINTS") != "Included_In":
                raise MisfitError(f"{name} takes its times from {parent}")
            if not any(
                shared(span, above) == span[1] - span[0] for above, _ in self.filled[parent]
            ):
                raise MisfitError(f"it lies within no annotation of {parent}")
        if not (vocabulary := kind.get("CONTROLLED_VOCABULARY_REF")):
            theirs = (value for _, value in self.filled[name] if normalize_name(value) == key)
            return TierFit(tier, next(theirs, gloss), {})
        ids, values, whole, external = self._vocabulary(vocabulary)
        entry = ids.get(key) or (link if link in values or not whole else None)
        if entry is None and whole:
            raise MisfitError(f"the vocabulary {vocabulary} does not have it")
        forms = values.get(entry or "", {})
        spelt = [form for form in forms.values() if normalize_name(form) == key] or [
            *forms.values()
        ]
        value = forms.get(tier.get("LANG_REF", "")) or next(iter(spelt), gloss)
        references = {"CVE_REF": entry, "EXT_REF": external} if entry else {}
        return TierFit(tier, value, {name: to for name, to in references.items() if to})

    def _read_vocabulary(self, name: str) -> _Vocabulary:
        """An external one is read if it is a file here. Failing that, annotations show a part."""
        own = self._named(self.root, name)
        external = next((found.get("EXT_REF") for found in own), None)
        outside = self._named(self._external(external), name) if external else []
        values: dict[str, dict[str, str]] = defaultdict(dict)
        for vocabulary in (*own, *outside):
            for entry in vocabulary.iterfind("CV_ENTRY_ML[@CVE_ID]"):
                forms = {
                    v.get("LANG_REF", ""): v.text for v in entry.iterfind("CVE_VALUE") if v.text
                }
                values[entry.attrib["CVE_ID"]] |= forms
        whole = not external or bool(outside and values)
        kinds = {
            n for n, kind in self.kinds.items() if kind.get("CONTROLLED_VOCABULARY_REF") == name
        }
        for tier in () if whole else self.tiers.values():
            if tier.get("LINGUISTIC_TYPE_REF") in kinds:
                for used in tier.iterfind("ANNOTATION/*[@CVE_REF]"):
                    if text := used.findtext("ANNOTATION_VALUE"):
                        values[used.attrib["CVE_REF"]].setdefault(tier.get("LANG_REF", "?"), text)
        ids = {
            normalize_name(form): n
            for n, forms in reversed(values.items())
            for form in forms.values()
        }
        return _Vocabulary(ids, dict(values), whole, external)

    def _named(self, root: ET.Element | None, name: str) -> list[ET.Element]:
        found = () if root is None else root.iterfind("CONTROLLED_VOCABULARY")
        return [vocabulary for vocabulary in found if vocabulary.get("CV_ID") == name]

    def _external(self, reference: str) -> ET.Element | None:
        for link in self.root.iterfind("EXTERNAL_REF"):
            for name in (
                spellings(link.get("VALUE", "")) if link.get("EXT_REF_ID") == reference else ()
            ):
                if is_file(file := Path(os.path.normpath(self.path.resolve().parent / name))):
                    with suppress(BadFileError):
                        return parse_xml(file, "CV_RESOURCE")
        return None
