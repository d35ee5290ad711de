"""This module writes ELAN 3.0 files: new ones, or copies of a user's with tiers added."""

import json
import logging
import re
import xml.etree.ElementTree as ET
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from signlookup.core.spans import Span
from signlookup.formats import eaf
from signlookup.formats.eaf_glosses import ADDED, GlossTiers, MisfitError, TierFit, TierTarget
from signlookup.formats.eaf_media import Media, join_timeline, link_media
from signlookup.formats.outputs import write_outputs
from signlookup.formats.times import format_time

log = logging.getLogger(__name__)

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_OURS = "signlookup"


@dataclass(frozen=True)
class Entry:
    """An entry is an annotation to write, in seconds of the recording.

    Its `score` goes on a tier beneath. Its `note` is kept in the header, to be read back whatever
    becomes of the annotation. An entry that is meant to go `onto` a user's tiers remains on its own
    tier if it does not fit there.
    """

    start: float
    end: float
    value: str
    vocabulary_id: str | None = None
    score: float | None = None
    note: str | None = None
    onto: TierTarget | None = None

    @property
    def link(self) -> str | None:
        """Give the vocabulary id, unless ELAN made it up: cveid0 differs from file to file."""
        return None if (self.vocabulary_id or "").startswith("cveid") else self.vocabulary_id


Tiers = Mapping[str, Sequence[Entry]]
_Timed = tuple[int, int, Entry]
"""This is an entry after its start and end in the document's own unit of time."""


def write_eaf(
    path: str | Path,
    media: Media,
    tiers: Tiers,
    *,
    base: Path | None = None,
    participants: Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> None:
    """Write the document that `eaf_text` makes.

    Neither `base` nor a video is replaced, even with `overwrite`.
    """
    text = eaf_text(Path(path), media, tiers, base=base, participants=participants)
    inputs = [*([base] if base else []), *(Path(video) for video, _ in media)]
    write_outputs({Path(path): text}, overwrite=overwrite, inputs=inputs)


def eaf_text(
    path: Path,
    media: Media,
    tiers: Tiers,
    *,
    base: Path | None = None,
    participants: Mapping[str, str] | None = None,
    annotators: Mapping[str, str] | None = None,
    renamed: Mapping[Path, Path] | None = None,
) -> str:
    """Make the XML text of an ELAN document that is to be saved at `path`.

    `media` pairs each video with its offset: media time = an entry's time + offset. Entries that
    overlap move to further tiers, "name (2)" and so on. With `base`, it is a copy of that file
    with these tiers added on its timeline. `participants` and `annotators` are by tier name.
    `renamed` maps the former paths of videos to their present ones.
    """
    if base is None:
        root = ET.Element("ANNOTATION_DOCUMENT")
        # ELAN has no time before zero, so the timeline starts earlier if an entry does.
        shift = -min([0.0, *(entry.start for entries in tiers.values() for entry in entries)])
        link_media(root, path, [(video, offset - shift) for video, offset in media])
    else:
        root = eaf.parse_xml(base)
        shift = join_timeline(root, base, path, media, renamed or {})
    root.attrib.setdefault("AUTHOR", "" if base else _OURS)
    root.attrib.setdefault("DATE", datetime.now(UTC).isoformat(timespec="seconds"))
    unit, notes = eaf.seconds_per_unit(base or path, root), eaf.read_notes(root)
    user_tiers, noted = None, {note for *_, note in notes}
    if base and any(entry.onto or entry.note for listed in tiers.values() for entry in listed):
        eaf.to_version_3(root)
        user_tiers = GlossTiers(root, base, path, unit)
    writer = _TierWriter(root)
    for name, entries in tiers.items():
        timed = _on_timeline(entries, shift, unit)
        if too_early := len(entries) - len(timed):
            log.warning("%s: left out %d that end before it starts", path, too_early)
        if user_tiers:
            rest = list(_add_to_user_tiers(user_tiers, writer, timed, name, unit))
            if not (timed := _drop_exported(user_tiers, name, rest, noted)):
                continue
        roles = {"PARTICIPANT": participants or {}, "ANNOTATOR": annotators or {}}
        people = {role: who[name] for role, who in roles.items() if who.get(name)}
        for group in _split_overlaps(timed):
            writer.add(name, group, people)
        notes += [(start, end, entry.note) for start, end, entry in timed if entry.note]
    if notes:
        eaf.set_property(root, eaf.NOTES, json.dumps(notes))
    if user_tiers:
        user_tiers.finish()
    writer.finish()
    eaf.to_version_3(root)
    ET.indent(root, "    ")
    text = _NOT_XML.sub("\ufffd", ET.tostring(root, "unicode")).replace("\r", "&#13;")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _on_timeline(entries: Iterable[Entry], shift: float, unit: float) -> list[_Timed]:
    """Convert entries to the document's times and sort them. Drop those that end before zero."""
    timed = []
    for entry in entries:
        start, end = (round((time + shift) / unit) for time in (entry.start, entry.end))
        if end > 0:
            timed.append((max(start, 0), max(end, start + 1), entry))
    return sorted(timed, key=lambda item: item[:2])


def _add_to_user_tiers(
    user_tiers: GlossTiers, writer: "_TierWriter", timed: list[_Timed], name: str, unit: float
) -> Iterator[_Timed]:
    """Put entries on the user's tiers where they fit. Yield those that remain on tier `name`."""
    for start, end, entry in timed:
        if entry.onto is None:
            yield start, end, entry
        elif not user_tiers.was_added(entry.onto, (start, end), entry.value):
            try:
                for fit in user_tiers.reserve(entry.onto, start, end, entry.value, entry.link):
                    writer.insert(fit, start, end, entry.onto.label, user_tiers.spans)
            except MisfitError as why:
                message, when = "%s: %s at %s stays on %r: %s", format_time(start * unit)
                log.warning(message, user_tiers.path, entry.value, when, name, why)
                yield start, end, entry


def _drop_exported(
    user_tiers: GlossTiers, name: str, timed: list[_Timed], noted: set[str]
) -> list[_Timed]:
    """Drop the entries that an earlier export noted, or left on tier `name` or on "name (2)"."""
    same = re.compile(rf"{re.escape(name)}(?: \(\d+\))?")
    tiers = filter(same.fullmatch, user_tiers.filled)
    there = {annotation for tier in tiers for annotation in user_tiers.filled[tier]}
    return [
        (a, b, e) for a, b, e in timed if e.note not in noted and ((a, b), e.value) not in there
    ]


def _split_overlaps(timed: list[_Timed]) -> list[list[_Timed]]:
    """Split sorted entries into as few lists as can hold them without overlap."""
    groups: list[list[_Timed]] = [[]]
    for item in timed:
        free = next((group for group in groups if not group or group[-1][1] <= item[0]), None)
        if free is None:
            groups.append([item])
        else:
            free.append(item)
    return groups


def _last_number(ids: Iterable[str | None], prefix: str) -> int:
    """Find the highest number among ids such as ts12 that have this prefix."""
    numbers = (re.fullmatch(rf"{prefix}(\d{{1,18}})", (name or "").strip()) for name in ids)
    return max((int(number[1]) for number in numbers if number), default=0)


def _unused_name(name: str, taken: set[str | None]) -> str:
    """Number a tier's name, as in "name (2)", until it is not `taken`, and take it."""
    name = _NOT_XML.sub("\ufffd", name)
    names: Iterator[str] = (f"{name} ({n})" if n > 1 else name for n in count(1))
    free = next(candidate for candidate in names if candidate not in taken)
    taken.add(free)
    return free


class _TierWriter:
    """This adds tiers and annotations to a document, under names and ids that it does not use."""

    def __init__(self, root: ET.Element) -> None:
        self.root = root
        self.slots = eaf.child(root, "TIME_ORDER")
        self.new_slots: list[ET.Element] = []
        self.last_slot = _last_number((slot.get("TIME_SLOT_ID") for slot in self.slots), "ts")
        recorded = eaf.get_property(root, "lastUsedAnnotationId")
        ids = (element.get("ANNOTATION_ID") for element in root.iterfind("TIER/ANNOTATION/*"))
        self.last_id = max(_last_number(ids, "a"), _last_number([recorded], ""))
        self.names = {tier.get("TIER_ID") for tier in root.iterfind("TIER")}
        self.vocabulary: dict[str, str] = {}

    def add(self, name: str, entries: list[_Timed], people: Mapping[str, str]) -> None:
        """Add a tier of entries that do not overlap, with their scores on a tier beneath."""
        vocabulary = {e.link: e.value for *_, e in entries if e.link}
        self.vocabulary |= vocabulary
        if vocabulary:
            kind = self._type("entries", TIME_ALIGNABLE="true", CONTROLLED_VOCABULARY_REF=_OURS)
        else:
            kind = self._type("spans", TIME_ALIGNABLE="true")
        tier = self._tier(name, kind, people)
        scores = []
        for start, end, entry in entries:
            element = self._aligned(tier, start, end, entry.value)
            if entry.link:
                element.set("CVE_REF", entry.link)
            if entry.score is not None:
                scores.append(({"ANNOTATION_REF": element.attrib["ANNOTATION_ID"]}, entry.score))
        if scores:
            beneath = self._dependent_tier(tier, f"{tier.get('TIER_ID')} score", "scores", people)
            for parent, score in scores:
                self._annotation(beneath, "REF_ANNOTATION", f"{score:.3f}", parent)

    def insert(
        self, fit: TierFit, start: int, end: int, label: str, spans: dict[str, Span]
    ) -> None:
        """Insert a gloss on a user's tier in order of time, with `label` on a tier beneath.

        `spans` is by annotation id, and gains the new annotation.
        """
        tier, name = fit.tier, fit.tier.attrib["TIER_ID"]
        element = self._aligned(tier, start, end, fit.value)
        element.attrib |= fit.attributes
        new, new_id = tier[-1], element.attrib["ANNOTATION_ID"]
        del tier[-1]

        def begins(annotation: ET.Element) -> float:
            ids = (inner.get("ANNOTATION_ID", "") for inner in annotation)
            return next((spans[n][0] for n in ids if n in spans), 0)

        tier.insert(bisect_left(tier, float(start), key=begins), new)
        spans[new_id] = start, end
        below = (t for t in self.root.iterfind("TIER") if t.get("PARENT_REF") == name)
        labels = next((t for t in below if t.get("LINGUISTIC_TYPE_REF") == f"{_OURS} marks"), None)
        if labels is None:
            people = {"PARTICIPANT": who} if (who := tier.get("PARTICIPANT")) else {}
            labels = self._dependent_tier(tier, ADDED, "marks", people)
        self._annotation(labels, "REF_ANNOTATION", label, {"ANNOTATION_REF": new_id})

    def finish(self) -> None:
        """Write the new time slots, the new vocabulary entries and the last used id."""
        eaf.set_property(self.root, "lastUsedAnnotationId", str(self.last_id))
        self._merge_slots()
        if self.vocabulary:
            vocabulary = eaf.child(self.root, "CONTROLLED_VOCABULARY", CV_ID=_OURS)
            known = {entry.get("CVE_ID") for entry in vocabulary}
            undetermined = eaf.declare_language(self.root)
            for key, value in self.vocabulary.items():
                if key not in known:
                    entry = ET.SubElement(vocabulary, "CV_ENTRY_ML", CVE_ID=key)
                    ET.SubElement(entry, "CVE_VALUE", LANG_REF=undetermined).text = value

    def _merge_slots(self) -> None:
        """Insert the new time slots in order of time.

        The old slots keep their order, since only its position fixes a slot that has no time.
        """
        timed, latest = [], 0
        for slot in self.slots:
            value = slot.get("TIME_VALUE", "").strip()
            latest = max(latest, int(value)) if value.isdecimal() else latest
            timed.append((latest, slot))
        timed += [(int(slot.attrib["TIME_VALUE"]), slot) for slot in self.new_slots]
        self.slots[:] = [slot for _, slot in sorted(timed, key=lambda pair: pair[0])]

    def _type(self, kind: str, **attributes: str) -> str:
        """Declare one of signlookup's linguistic types, and return its id."""
        name = f"{_OURS} {kind}"
        eaf.child(self.root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=name).attrib.update(attributes)
        return name

    def _tier(self, name: str, kind: str, people: Mapping[str, str]) -> ET.Element:
        name = _unused_name(name, self.names)
        attributes = {"TIER_ID": name, "LINGUISTIC_TYPE_REF": kind, **people}
        return ET.SubElement(self.root, "TIER", attributes)

    def _dependent_tier(
        self, parent: ET.Element, name: str, kind: str, people: Mapping[str, str]
    ) -> ET.Element:
        """Add a dependent tier, which has at most one annotation for each of its parent's."""
        constraint = eaf.child(self.root, "CONSTRAINT", STEREOTYPE="Symbolic_Association")
        constraint.attrib.setdefault("DESCRIPTION", "One for each parent annotation")
        kind = self._type(kind, TIME_ALIGNABLE="false", CONSTRAINTS="Symbolic_Association")
        return self._tier(name, kind, {**people, "PARENT_REF": parent.attrib["TIER_ID"]})

    def _slot(self, time: int) -> str:
        self.last_slot += 1
        name = f"ts{self.last_slot}"
        self.new_slots.append(ET.Element("TIME_SLOT", TIME_SLOT_ID=name, TIME_VALUE=str(time)))
        return name

    def _aligned(self, tier: ET.Element, start: int, end: int, value: str) -> ET.Element:
        """Append an annotation that has its own times to a tier."""
        slots = {"TIME_SLOT_REF1": self._slot(start), "TIME_SLOT_REF2": self._slot(end)}
        return self._annotation(tier, "ALIGNABLE_ANNOTATION", value, slots)

    def _annotation(
        self, tier: ET.Element, tag: str, value: str, attributes: dict[str, str]
    ) -> ET.Element:
        self.last_id += 1
        attributes = {"ANNOTATION_ID": f"a{self.last_id}", **attributes}
        element = ET.SubElement(ET.SubElement(tier, "ANNOTATION"), tag, attributes)
        ET.SubElement(element, "ANNOTATION_VALUE").text = value
        return element
