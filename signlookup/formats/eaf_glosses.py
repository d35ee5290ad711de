"""This module checks that a gloss fits on a user's ELAN tiers, and spells it as they do."""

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
from signlookup.core.spans import Span, overlap_length, same_stretch
from signlookup.core.text import normalize_name
from signlookup.formats import eaf
from signlookup.formats.tiers import hand_of

ADDED = "signlookup added"
"""This names the tiers that label added glosses, and the header property that lists them."""


@dataclass(frozen=True)
class TierTarget:
    """A target names the user's `tiers` that a gloss should go on, or gives a `refusal`.

    `signer_tiers` are all the gloss tiers of its signer. `label` is written on a tier beneath the
    gloss.
    """

    tiers: tuple[str, ...] = ()
    signer_tiers: tuple[str, ...] = ()
    label: str = ""
    refusal: str = ""


class TierFit(NamedTuple):
    """This holds the value and the vocabulary attributes with which a gloss goes on a tier."""

    tier: ET.Element
    value: str
    attributes: dict[str, str]


class MisfitError(Exception):
    """This error says why a gloss cannot go on the user's tiers."""


class _Vocabulary(NamedTuple):
    """This holds a controlled vocabulary: ids by normalized value, and values by id and language.

    It is not `complete` if it is `external` and its file cannot be read.
    """

    ids: dict[str, str]
    values: dict[str, dict[str, str]]
    complete: bool
    external: str | None


class GlossTiers:
    """This keeps track of what is on the tiers of a user's ELAN file while glosses are added.

    `root` is the version 3.0 document that was read from `base` and will be saved at `path`. Times
    are in the document's own unit, which is `unit` seconds.
    """

    def __init__(self, root: ET.Element, base: Path, path: Path, unit: float) -> None:
        self.root, self.path = root, path
        self.tiers = {tier.get("TIER_ID", ""): tier for tier in root.iterfind("TIER")}
        self.kinds = {k.get("LINGUISTIC_TYPE_ID"): k for k in root.iterfind("LINGUISTIC_TYPE")}
        spans = eaf.annotation_spans(base, root)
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
            record = json.loads(eaf.get_property(root, ADDED) or "[]")
            self.added = [(int(a), int(b), str(gloss), str(tier)) for a, b, gloss, tier in record]
        self._vocabulary = cache(self._read_vocabulary)

    def was_added(self, target: TierTarget, span: Span, gloss: str) -> bool:
        """Tell whether the gloss was added before, even if it has been changed or deleted since."""
        return any(
            tier in target.signer_tiers and normalize_name(old) == normalize_name(gloss)
            for start, end, old, tier in self.added
            if start < span[1] and end > span[0] and same_stretch((start, end), span)
        )

    def reserve(
        self, target: TierTarget, start: int, end: int, gloss: str, link: str | None
    ) -> list[TierFit]:
        """Reserve room for a gloss on all its target tiers, or on none and raise `MisfitError`."""
        if target.refusal:
            raise MisfitError(target.refusal)
        two_handed = any(hand_of(name) == "both" for name in target.tiers)
        for name in target.signer_tiers:
            # A tier for both hands is about the same hands as the tiers for each.
            needed = name in target.tiers or two_handed or hand_of(name) == "both"
            for span, value in self.filled[name]:
                meets = span[0] < end and span[1] > start
                if meets and (needed or normalize_name(value) == normalize_name(gloss)):
                    raise MisfitError(f"it overlaps {value or 'an empty annotation'} on {name}")
        fits = [self._fit(name, (start, end), gloss, link) for name in target.tiers]
        for name, fit in zip(target.tiers, fits, strict=True):
            self.filled[name].append(((start, end), fit.value))
            self.added.append((start, end, gloss, name))
        return fits

    def finish(self) -> None:
        """Record the added glosses in the document's header."""
        if self.added:
            eaf.set_property(self.root, ADDED, json.dumps(self.added))

    def _fit(self, name: str, span: Span, gloss: str, link: str | None) -> TierFit:
        """Check a gloss against a tier's parent and vocabulary, and spell it as the tier does."""
        tier, key = self.tiers[name], normalize_name(gloss)
        kind = self.kinds.get(tier.get("LINGUISTIC_TYPE_REF"), ET.Element("LINGUISTIC_TYPE"))
        if parent := tier.get("PARENT_REF"):
            if kind.get("CONSTRAINTS") != "Included_In":
                raise MisfitError(f"{name} takes its times from {parent}")
            length = span[1] - span[0]
            if not any(overlap_length(span, above) == length for above, _ in self.filled[parent]):
                raise MisfitError(f"it lies within no annotation of {parent}")
        if not (vocabulary := kind.get("CONTROLLED_VOCABULARY_REF")):
            spellings = (value for _, value in self.filled[name] if normalize_name(value) == key)
            return TierFit(tier, next(spellings, gloss), {})
        ids, values, complete, external = self._vocabulary(vocabulary)
        entry = ids.get(key) or (link if link in values or not complete else None)
        if entry is None and complete:
            raise MisfitError(f"the vocabulary {vocabulary} does not have it")
        forms = values.get(entry or "", {})
        spelt = [form for form in forms.values() if normalize_name(form) == key] or forms.values()
        value = forms.get(tier.get("LANG_REF", "")) or next(iter(spelt), gloss)
        references = {"CVE_REF": entry, "EXT_REF": external} if entry else {}
        return TierFit(tier, value, {name: to for name, to in references.items() if to})

    def _read_vocabulary(self, name: str) -> _Vocabulary:
        """Read a controlled vocabulary, and its external file if that is on this machine.

        Without that file, the annotations that use the vocabulary show a part of it.
        """
        internal = self._vocabularies_named(self.root, name)
        external = next((found.get("EXT_REF") for found in internal), None)
        outside = self._vocabularies_named(self._parse_external(external), name) if external else []
        values: dict[str, dict[str, str]] = defaultdict(dict)
        for vocabulary in (*internal, *outside):
            for entry in vocabulary.iterfind("CV_ENTRY_ML[@CVE_ID]"):
                forms = {
                    v.get("LANG_REF", ""): v.text for v in entry.iterfind("CVE_VALUE") if v.text
                }
                values[entry.attrib["CVE_ID"]] |= forms
        complete = not external or bool(outside and values)
        for tier in () if complete else eaf.tiers_with_vocabulary(self.root, name):
            for used in tier.iterfind("ANNOTATION/*[@CVE_REF]"):
                if text := used.findtext("ANNOTATION_VALUE"):
                    values[used.attrib["CVE_REF"]].setdefault(tier.get("LANG_REF", "?"), text)
        ids = {
            normalize_name(form): n
            for n, forms in reversed(values.items())
            for form in forms.values()
        }
        return _Vocabulary(ids, dict(values), complete, external)

    def _vocabularies_named(self, root: ET.Element | None, name: str) -> list[ET.Element]:
        """List the controlled vocabularies with this id."""
        found = () if root is None else root.iterfind("CONTROLLED_VOCABULARY")
        return [vocabulary for vocabulary in found if vocabulary.get("CV_ID") == name]

    def _parse_external(self, reference: str) -> ET.Element | None:
        """Parse the vocabulary file that an external reference names, if it can be read."""
        links = (e for e in self.root.iterfind("EXTERNAL_REF") if e.get("EXT_REF_ID") == reference)
        for name in (name for link in links for name in eaf.spellings(link.get("VALUE", ""))):
            if eaf.is_file(file := Path(os.path.normpath(self.path.resolve().parent / name))):
                with suppress(BadFileError):
                    return eaf.parse_xml(file, "CV_RESOURCE")
        return None
