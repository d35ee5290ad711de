"""Writing ELAN 3.0 files, new or as a copy of a user's with tiers added."""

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
from signlookup.formats.eaf import (
    NOTES,
    child,
    language,
    parse_xml,
    read_notes,
    seconds_per_unit,
    to_version_3,
)
from signlookup.formats.eaf_glosses import ADDED, GlossTiers, MisfitError, Onto, TierFit
from signlookup.formats.eaf_media import Media, join_timeline, link_media
from signlookup.formats.outputs import write_outputs
from signlookup.formats.times import format_time

log = logging.getLogger(__name__)

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_OURS = "signlookup"


@dataclass(frozen=True)
class Entry:
    """An annotation to write, in seconds of the recording. A score goes on a tier beneath.

    A `note` is kept out of sight, to be read back whatever becomes of the annotation. One that
    is meant to go `onto` a user's tiers stays on its own if it does not fit there.
    """

    start: float
    end: float
    value: str
    vocabulary_id: str | None = None
    score: float | None = None
    note: str | None = None
    onto: Onto | None = None

    @property
    def link(self) -> str | None:
        """An id that ELAN made up, such as cveid0, names different words in different files."""
        return None if (self.vocabulary_id or "").startswith("cveid") else self.vocabulary_id


Tiers = Mapping[str, Sequence[Entry]]
_Timed = tuple[int, int, Entry]


def write_eaf(
    path: str | Path,
    media: Media,
    tiers: Tiers,
    *,
    base: Path | None = None,
    participants: Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> None:
    """Writes `eaf_text`. Neither `base` nor a video is replaced, even with `overwrite`."""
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
    """The document to save at `path`.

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
        root = parse_xml(base)
        shift = join_timeline(root, base, path, media, renamed or {})
    root.attrib.setdefault("AUTHOR", "" if base else _OURS)
    root.attrib.setdefault("DATE", datetime.now(UTC).isoformat(timespec="seconds"))
    unit, notes = seconds_per_unit(base or path, root), read_notes(root)
    theirs, noted = None, {note for *_, note in notes}
    if base and any(entry.onto or entry.note for own in tiers.values() for entry in own):
        to_version_3(root)
        theirs = GlossTiers(root, base, path, unit)
    writer = _TierWriter(root)
    for name, entries in tiers.items():
        timed = _on_timeline(entries, shift, unit)
        if len(timed) < len(entries):
            log.warning(
                "%s: left out %d that end before it starts", path, len(entries) - len(timed)
            )
        if theirs:
            timed = _not_there(
                theirs, name, [*_left_over(theirs, writer, timed, name, unit)], noted
            )
            if not timed:
                continue
        roles = {"PARTICIPANT": participants or {}, "ANNOTATOR": annotators or {}}
        people = {role: who[name] for role, who in roles.items() if who.get(name)}
        for layer in _layers(timed):
            writer.add(name, layer, people)
        notes += [(start, end, entry.note) for start, end, entry in timed if entry.note]
    if notes:
        child(child(root, "HEADER"), "PROPERTY", NAME=NOTES).text = json.dumps(notes)
    if theirs:
        theirs.finish()
    writer.finish()
    to_version_3(root)
    ET.indent(root, "    ")
    text = _NOT_XML.sub("\ufffd", ET.tostring(root, "unicode")).replace("\r", "&#13;")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _on_timeline(entries: Iterable[Entry], shift: float, unit: float) -> list[_Timed]:
    timed = []
    for entry in entries:
        start, end = (round((time + shift) / unit) for time in (entry.start, entry.end))
        if end > 0:
            timed.append((max(start, 0), max(end, start + 1), entry))
    return sorted(timed, key=lambda item: item[:2])


def _left_over(
    theirs: GlossTiers, writer: "_TierWriter", timed: list[_Timed], name: str, unit: float
) -> Iterator[_Timed]:
    """Those that stay on the tier `name`, once the rest are on the user's."""
    for start, end, entry in timed:
        if entry.onto is None:
            yield start, end, entry
        elif not theirs.has_had(entry.onto, (start, end), entry.value):
            try:
                for fit in theirs.claim(entry.onto, start, end, entry.value, entry.link):
                    writer.insert(fit, start, end, entry.onto.mark, theirs.spans)
            except MisfitError as why:
                when = format_time(start * unit)
                log.warning(
                    "%s: %s at %s stays on %r: %s", theirs.path, entry.value, when, name, why
                )
                yield start, end, entry


def _not_there(theirs: GlossTiers, name: str, timed: list[_Timed], noted: set[str]) -> list[_Timed]:
    """Without those that an earlier copy has noted, or has on that tier or on its overflow."""
    same = re.compile(rf"{re.escape(name)}(?: \(\d+\))?")
    there = {one for tier, own in theirs.filled.items() if same.fullmatch(tier) for one in own}
    return [
        (a, b, e) for a, b, e in timed if e.note not in noted and ((a, b), e.value) not in there
    ]


def _layers(timed: list[_Timed]) -> list[list[_Timed]]:
    """As few lists as hold the sorted entries without overlap."""
    layers: list[list[_Timed]] = [[]]
    for item in timed:
        free = next((layer for layer in layers if not layer or layer[-1][1] <= item[0]), None)
        if free is None:
            layers.append([item])
        else:
            free.append(item)
    return layers


def _last_number(ids: Iterable[str | None], prefix: str) -> int:
    numbers = (re.fullmatch(rf"{prefix}(\d{{1,18}})", (name or "").strip()) for name in ids)
    return max((int(number[1]) for number in numbers if number), default=0)


def _unused(name: str, taken: set[str | None]) -> str:
    name = _NOT_XML.sub("\ufffd", name)
    names: Iterator[str] = (f"{name} ({n})" if n > 1 else name for n in count(1))
    free = next(candidate for candidate in names if candidate not in taken)
    taken.add(free)
    return free


class _TierWriter:
    """Adds tiers under names and ids that the document does not use."""

    def __init__(self, root: ET.Element) -> None:
        self.root = root
        self.slots = child(root, "TIME_ORDER")
        self.new_slots: list[ET.Element] = []
        self.last_slot = _last_number((slot.get("TIME_SLOT_ID") for slot in self.slots), "ts")
        recorded = root.findtext("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']")
        ids = (element.get("ANNOTATION_ID") for element in root.iterfind("TIER/ANNOTATION/*"))
        self.last_id = max(_last_number(ids, "a"), _last_number([recorded], ""))
        self.names = {tier.get("TIER_ID") for tier in root.iterfind("TIER")}
        self.vocabulary: dict[str, str] = {}

    def add(self, name: str, layer: list[_Timed], people: Mapping[str, str]) -> None:
        vocabulary = {e.link: e.value for *_, e in layer if e.link}
        self.vocabulary |= vocabulary
        if vocabulary:
            kind = self._type("entries", TIME_ALIGNABLE="true", CONTROLLED_VOCABULARY_REF=_OURS)
        else:
            kind = self._type("spans", TIME_ALIGNABLE="true")
        tier = self._tier(name, kind, people)
        scores = []
        for start, end, entry in layer:
            slots = {"TIME_SLOT_REF1": self._slot(start), "TIME_SLOT_REF2": self._slot(end)}
            element = self._annotation(tier, "ALIGNABLE_ANNOTATION", entry.value, slots)
            if entry.link:
                element.set("CVE_REF", entry.link)
            if entry.score is not None:
                scores.append(({"ANNOTATION_REF": element.attrib["ANNOTATION_ID"]}, entry.score))
        if scores:
            beneath = self._beneath(tier, f"{tier.get('TIER_ID')} score", "scores", people)
            for parent, score in scores:
                self._annotation(beneath, "REF_ANNOTATION", f"{score:.3f}", parent)

    def insert(self, fit: TierFit, start: int, end: int, mark: str, spans: dict[str, Span]) -> None:
        """On a user's tier, with `mark` beneath. `spans` are by annotation id, and gain its own."""
        tier, name = fit.tier, fit.tier.attrib["TIER_ID"]
        slots = {"TIME_SLOT_REF1": self._slot(start), "TIME_SLOT_REF2": self._slot(end)}
        element = self._annotation(tier, "ALIGNABLE_ANNOTATION", fit.value, slots | fit.attributes)
        new, number = tier[-1], element.attrib["ANNOTATION_ID"]
        del tier[-1]

        def begins(annotation: ET.Element) -> float:
            ids = (inner.get("ANNOTATION_ID", "") for inner in annotation)
            return next((spans[n][0] for n in ids if n in spans), 0)

        tier.insert(bisect_left(tier, float(start), key=begins), new)
        spans[number] = start, end
        below = (t for t in self.root.iterfind("TIER") if t.get("PARENT_REF") == name)
        marks = next((t for t in below if t.get("LINGUISTIC_TYPE_REF") == f"{_OURS} marks"), None)
        if marks is None:
            people = {"PARTICIPANT": who} if (who := tier.get("PARTICIPANT")) else {}
            marks = self._beneath(tier, ADDED, "marks", people)
        self._annotation(marks, "REF_ANNOTATION", mark, {"ANNOTATION_REF": number})

    def finish(self) -> None:
        header = child(self.root, "HEADER")
        child(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(self.last_id)
        self._merge_slots()
        if self.vocabulary:
            vocabulary = child(self.root, "CONTROLLED_VOCABULARY", CV_ID=_OURS)
            known, undetermined = {entry.get("CVE_ID") for entry in vocabulary}, language(self.root)
            for key, value in self.vocabulary.items():
                if key not in known:
                    entry = ET.SubElement(vocabulary, "CV_ENTRY_ML", CVE_ID=key)
                    ET.SubElement(entry, "CVE_VALUE", LANG_REF=undetermined).text = value

    def _merge_slots(self) -> None:
        """Slots stand in time order, and the place of one with no time is all that fixes it."""
        timed, latest = [], 0
        for slot in self.slots:
            value = slot.get("TIME_VALUE", "").strip()
            latest = max(latest, int(value)) if value.isdecimal() else latest
            timed.append((latest, slot))
        timed += [(int(slot.attrib["TIME_VALUE"]), slot) for slot in self.new_slots]
        self.slots[:] = [slot for _, slot in sorted(timed, key=lambda pair: pair[0])]

    def _type(self, kind: str, **attributes: str) -> str:
        name = f"{_OURS} {kind}"
        child(self.root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=name).attrib.update(attributes)
        return name

    def _tier(self, name: str, kind: str, people: Mapping[str, str]) -> ET.Element:
        attributes = {"TIER_ID": _unused(name, self.names), "LINGUISTIC_TYPE_REF": kind, **people}
        return ET.SubElement(self.root, "TIER", attributes)

    def _beneath(
        self, parent: ET.Element, name: str, kind: str, people: Mapping[str, str]
    ) -> ET.Element:
        constraint = child(self.root, "CONSTRAINT", STEREOTYPE="Symbolic_Association")
        constraint.attrib.setdefault("DESCRIPTION", "One for each parent annotation")
        kind = self._type(kind, TIME_ALIGNABLE="false", CONSTRAINTS="Symbolic_Association")
        return self._tier(name, kind, {**people, "PARENT_REF": parent.attrib["TIER_ID"]})

    def _slot(self, time: int) -> str:
        self.last_slot += 1
        name = f"ts{self.last_slot}"
        self.new_slots.append(ET.Element("TIME_SLOT", TIME_SLOT_ID=name, TIME_VALUE=str(time)))
        return name

    def _annotation(
        self, tier: ET.Element, tag: str, value: str, attributes: dict[str, str]
    ) -> ET.Element:
        self.last_id += 1
        attributes = {"ANNOTATION_ID": f"a{self.last_id}", **attributes}
        element = ET.SubElement(ET.SubElement(tier, "ANNOTATION"), tag, attributes)
        ET.SubElement(element, "ANNOTATION_VALUE").text = value
        return element
