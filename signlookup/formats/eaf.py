"""This module reads ELAN files of any version, and upgrades their XML to version 3.0."""

import json
import re
import xml.etree.ElementTree as ET
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

from signlookup.core.errors import BadFileError, LimitError
from signlookup.core.spans import Span, shifted
from signlookup.formats.annotation import Annotation
from signlookup.formats.files import check_size

MAX_DEPTH = 16
AUDIO_SUFFIXES = (".wav", ".mp3", ".m4a", ".aac", ".flac", ".aif", ".aiff", ".wma")
_SECONDS_PER_UNIT = {"milliseconds": 1 / 1000, "PAL-frames": 1 / 25, "NTSC-frames": 1001 / 30000}
NOTES = "signlookup notes"
"""This names a header property, which ELAN keeps, that lists [start, end, note] as JSON."""
_SCHEMA = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"
_UNDETERMINED = {
    "LANG_DEF": "http://cdb.iso.org/lg/CDB-00130975-001",
    "LANG_LABEL": "undetermined (und)",
}
_ORDER = (
    "LICENSE",
    "HEADER",
    "MEDIA_DESCRIPTOR",
    "LINKED_FILE_DESCRIPTOR",
    "PROPERTY",
    "TIME_ORDER",
    "TIER",
    "LINGUISTIC_TYPE",
    "LOCALE",
    "LANGUAGE",
    "CONSTRAINT",
    "CONTROLLED_VOCABULARY",
    "LEXICON_REF",
    "REF_LINK_SET",
    "EXTERNAL_REF",
)
"""The schema requires this order of the children of the root and of the header."""


@dataclass(frozen=True)
class Document:
    """A document holds each tier's annotations, and its parent and annotator if it has them.

    `notes` belong to the entries that signlookup wrote, each with the span that its entry had then.
    """

    tiers: dict[str, list[Annotation]]
    parents: dict[str, str]
    annotators: dict[str, str] = field(default_factory=dict)
    notes: list[tuple[Span, str]] = field(default_factory=list)


class _NoDoctype(ET.TreeBuilder):
    """This tree builder refuses a DOCTYPE, and with it XML entities. It keeps comments."""

    def __init__(self, path: Path) -> None:
        super().__init__(insert_comments=True, insert_pis=True)
        self.path = path

    def doctype(self, name: str, public: str, system: str) -> None:
        raise LimitError(self.path, "has a DOCTYPE; XML entities are refused, and ELAN writes none")


def parse_xml(path: Path, root_tag: str = "ANNOTATION_DOCUMENT") -> ET.Element:
    """Parse an XML file within the limits on size, entities and nesting, and return its root."""
    check_size(path)
    try:
        root = ET.parse(path, ET.XMLParser(target=_NoDoctype(path))).getroot()
    except (ET.ParseError, ValueError, LookupError) as error:
        raise BadFileError(path, f"not valid XML: {error}") from None
    if root.tag != root_tag:
        raise BadFileError(path, f"not an ELAN file: it holds {root.tag[:60]!r}, not {root_tag}")
    if root.find("/".join("*" * MAX_DEPTH)) is not None:
        raise LimitError(path, f"XML nested more than {MAX_DEPTH} deep")
    return root


def seconds_per_unit(path: Path, root: ET.Element) -> float:
    """Give the length in seconds of the unit in which a document counts time."""
    header = root.find("HEADER")
    unit = "milliseconds" if header is None else header.get("TIME_UNITS", "milliseconds")
    if unit not in _SECONDS_PER_UNIT:
        raise BadFileError(path, f"unknown time unit {unit[:40]!r}")
    return _SECONDS_PER_UNIT[unit]


def video_links(path: Path, root: ET.Element) -> list[tuple[ET.Element, str, float]]:
    """List the element, name and origin of each linked video: media time = time + origin.

    The name is the link that leads to a file from `path`'s folder, or else the absolute link.
    """
    videos = []
    for media in root.iterfind("HEADER/MEDIA_DESCRIPTOR"):
        urls = filter(None, (media.get("RELATIVE_MEDIA_URL"), media.get("MEDIA_URL")))
        sound = media.get("MIME_TYPE", "").startswith("audio")
        if not sound and (name := video_name(path, urls)):
            units = _parse_units(path, media.get("TIME_ORIGIN") or "0")
            videos.append((media, name, units * seconds_per_unit(path, root)))
    return videos


def video_name(path: Path, urls: Iterable[str]) -> str | None:
    """Choose the link that leads to a file from `path`, or else the last. Sound gives None."""
    names = [name for url in urls for name in spellings(url)]
    if not names or names[-1].lower().endswith(AUDIO_SUFFIXES):
        return None
    return next((name for name in names if is_file(path.parent / name)), names[-1])


def cameras_of(
    links: Sequence[tuple[str, float]],
) -> tuple[str, float, tuple[tuple[str, float], ...]]:
    """Give the first linked video, its origin, and the other videos as `Annotation.cameras`."""
    (video, origin), *others = links
    return video, origin, tuple((name, round(other - origin, 3)) for name, other in others)


def spellings(url: str) -> tuple[str, str]:
    """Turn a URL into a path, both as it is written and with its escapes decoded.

    ELAN writes file names as they are, and other programs escape them.
    """
    if re.match(r"(?i)https?:", url):
        url = url.partition("?")[0]
    name = re.sub(r"(?i)^file:(?:/+(?=\.\.?/|[a-z]:)|//)?", "", url.replace("\\", "/"))
    return name, unquote(name)


def is_file(path: Path) -> bool:
    """Tell whether a path that a document names is a file. Network shares count as absent."""
    # Looking at //host/share would make Windows log in to whichever host the file names.
    try:
        return not path.as_posix().startswith("//") and path.is_file()
    except (OSError, ValueError):
        return False


def _parse_units(path: Path, text: str) -> int:
    """Parse a time in whole units."""
    if not re.fullmatch(r"\s*[+-]?\d{1,15}\s*", text):
        raise BadFileError(path, f"{text[:40]!r} is not a time in whole units")
    return int(text)


def read_eaf(path: Path) -> Document:
    """Read an ELAN file, with times in seconds of its first linked video.

    A file that links no video is taken to be named for its video.
    """
    root = parse_xml(path)
    links = [(name, origin) for _, name, origin in video_links(path, root)]
    video, origin, cameras = cameras_of(links or [(path.stem, 0.0)])
    spans = annotation_spans(path, root)
    tiers: dict[str, list[Annotation]] = {}
    parents, annotators = {}, {}
    for tier in root.iterfind("TIER"):
        name, signer = tier.get("TIER_ID", ""), tier.get("PARTICIPANT", "").strip() or None
        if parent := tier.get("PARENT_REF"):
            parents[name] = parent
        if annotator := tier.get("ANNOTATOR", "").strip():
            annotators[name] = annotator
        annotations = tiers.setdefault(name, [])
        for element in tier.iterfind("ANNOTATION/*[@ANNOTATION_ID]"):
            if span := spans.get(element.attrib["ANNOTATION_ID"]):
                start, end = (round(time + origin, 3) for time in span)
                value, entry = _value(element), _signbank_id(element)
                annotations.append(
                    Annotation(video, start, end, value, name, signer, cameras, entry, path)
                )
    unit = seconds_per_unit(path, root)
    notes = [(shifted((a * unit, b * unit), origin), note) for a, b, note in read_notes(root)]
    return Document(tiers, parents, annotators, notes)


def read_notes(root: ET.Element) -> list[tuple[int, int, str]]:
    """Read signlookup's notes, with times in the file's own units. Garbled notes count as none."""
    try:
        notes = json.loads(get_property(root, NOTES) or "[]")
        return [(int(a), int(b), str(note)) for a, b, note in notes if 0 <= b - a < 3_600_000]
    except (ValueError, TypeError, OverflowError, RecursionError):
        return []


def _signbank_id(annotation: ET.Element) -> str | None:
    """Give an annotation's Signbank id, which is a number. Ids such as cveid0 are ELAN's own."""
    entry = annotation.get("CVE_REF", "")
    return entry if entry.isdecimal() else None


def _value(annotation: ET.Element) -> str:
    """Read an annotation's text, without any XML comments in it."""
    value = annotation.find("ANNOTATION_VALUE")
    parts = [] if value is None else [value.text, *(comment.tail for comment in value)]
    return "".join(filter(None, parts)).strip()


def annotation_spans(path: Path, root: ET.Element) -> dict[str, Span]:
    """Map each annotation's id to its span in seconds.

    Dependent annotations on one tier divide the time of their parent evenly.
    """
    times = _slot_times(path, root)
    spans = {}
    for element in root.iterfind("TIER/ANNOTATION/ALIGNABLE_ANNOTATION"):
        first, last = _slots(element)
        spans[element.get("ANNOTATION_ID", "")] = (times[first], times[last])
    children: dict[str, dict[int, list[ET.Element]]] = defaultdict(lambda: defaultdict(list))
    for number, tier in enumerate(root.iterfind("TIER")):
        for element in tier.iterfind("ANNOTATION/REF_ANNOTATION"):
            children[element.get("ANNOTATION_REF", "")][number].append(element)
    waiting = list(spans)
    while waiting:
        parent = waiting.pop()
        start, end = spans[parent]
        for siblings in children.pop(parent, {}).values():
            step = (end - start) / len(siblings)
            for place, child in enumerate(_in_order(siblings)):
                spans[child] = (start + place * step, start + (place + 1) * step)
                waiting.append(child)
    if children:
        raise BadFileError(path, f"annotation {next(iter(children))!r} is referred to but missing")
    return spans


def _in_order(siblings: list[ET.Element]) -> list[str]:
    """List the ids of sibling annotations in their linked order, or else in the file's order."""
    after = {e.get("PREVIOUS_ANNOTATION"): e.get("ANNOTATION_ID", "") for e in siblings}
    chain: list[str] = []
    while (following := after.pop(chain[-1] if chain else None, None)) is not None:
        chain.append(following)
    return chain if len(chain) == len(siblings) else [e.get("ANNOTATION_ID", "") for e in siblings]


def _slots(annotation: ET.Element) -> tuple[str, str]:
    """Give the ids of an annotation's first and last time slot."""
    return annotation.get("TIME_SLOT_REF1", ""), annotation.get("TIME_SLOT_REF2", "")


def _slot_times(path: Path, root: ET.Element) -> dict[str, float]:
    """Map each time slot's id to its time in seconds.

    Slots with no time are spread evenly between their tier's timed ones, as ELAN shows them.
    """
    unit = seconds_per_unit(path, root)
    slots = {
        slot.get("TIME_SLOT_ID", ""): slot.get("TIME_VALUE")
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT")
    }
    times = {slot: _parse_units(path, value) * unit for slot, value in slots.items() if value}
    order = {slot: place for place, slot in enumerate(slots)}
    for tier in sorted(root.iterfind("TIER"), key=lambda tier: "PARENT_REF" in tier.attrib):
        used = {s for e in tier.iterfind("ANNOTATION/ALIGNABLE_ANNOTATION") for s in _slots(e)}
        if missing := [slot for slot in used if slot not in order]:
            raise BadFileError(path, f"time slot {min(missing)!r} is referred to but missing")
        _interpolate(sorted(used, key=order.__getitem__), times)
    _interpolate(list(slots), times)
    latest = 0.0
    for slot in slots:
        latest = times.setdefault(slot, latest)
    return times


def _interpolate(slots: list[str], times: dict[str, float]) -> None:
    """Add to `times` the slots that lie between two timed ones, evenly spaced."""
    for left, right in pairwise([place for place, slot in enumerate(slots) if slot in times]):
        start, end = times[slots[left]], times[slots[right]]
        for place in range(left + 1, right):
            times[slots[place]] = start + (end - start) * (place - left) / (right - left)


def child(parent: ET.Element, tag: str, **attributes: str) -> ET.Element:
    """Find the child with this tag and these attributes, or add one."""
    for element in parent.iterfind(tag):
        if attributes.items() <= element.attrib.items():
            return element
    return ET.SubElement(parent, tag, attributes)


def get_property(root: ET.Element, name: str) -> str | None:
    """Read a property of the header."""
    return root.findtext(f"HEADER/PROPERTY[@NAME='{name}']")


def set_property(root: ET.Element, name: str, text: str) -> None:
    """Write a property of the header."""
    child(child(root, "HEADER"), "PROPERTY", NAME=name).text = text


def tiers_with_vocabulary(root: ET.Element, vocabulary_id: str | None) -> list[ET.Element]:
    """List the tiers whose linguistic type uses a controlled vocabulary."""
    kinds = {
        kind.get("LINGUISTIC_TYPE_ID")
        for kind in root.iterfind("LINGUISTIC_TYPE")
        if kind.get("CONTROLLED_VOCABULARY_REF") == vocabulary_id
    }
    return [tier for tier in root.iterfind("TIER") if tier.get("LINGUISTIC_TYPE_REF") in kinds]


def declare_language(root: ET.Element) -> str:
    """Declare the language "undetermined" and return its id. Each vocabulary entry needs one."""
    declared = child(root, "LANGUAGE", LANG_ID="und")
    declared.attrib = _UNDETERMINED | declared.attrib
    return declared.attrib["LANG_ID"]


def to_version_3(root: ET.Element) -> None:
    """Upgrade a document to version 3.0 in place, and put its elements in the schema's order."""
    root.attrib.update(FORMAT="3.0", VERSION="3.0")
    root.set(_SCHEMA, "http://www.mpi.nl/tools/elan/EAFv3.0.xsd")
    for vocabulary in root.findall("CONTROLLED_VOCABULARY"):
        _link_annotations(root, vocabulary, _make_multilingual(root, vocabulary))
        _describe_languages(vocabulary)
    for parent in root, child(root, "HEADER"):
        parent[:] = sorted(parent, key=lambda e: _ORDER.index(e.tag) if e.tag in _ORDER else -1)


def _make_multilingual(root: ET.Element, vocabulary: ET.Element) -> dict[str, str]:
    """Upgrade a vocabulary from before version 2.8, and return the new id of each text.

    In those versions an entry was one text with no id.
    """
    if (text := vocabulary.attrib.pop("DESCRIPTION", None)) is not None:
        child(vocabulary, "DESCRIPTION", LANG_REF=declare_language(root)).text = text
    entries = vocabulary.findall("CV_ENTRY")
    undetermined = declare_language(root) if entries else ""
    ids: dict[str, str] = {}
    for number, entry in enumerate(entries):
        value = ET.SubElement(entry, "CVE_VALUE", LANG_REF=undetermined)
        value.text, entry.text, entry.tag = entry.text, None, "CV_ENTRY_ML"
        entry.attrib.setdefault("CVE_ID", entry.attrib.pop("ID", f"cveid{number}"))
        ids.setdefault(value.text or "", entry.attrib["CVE_ID"])
        if (text := entry.attrib.pop("DESCRIPTION", None)) is not None:
            value.set("DESCRIPTION", text)
    return ids


def _link_annotations(root: ET.Element, vocabulary: ET.Element, ids: dict[str, str]) -> None:
    """Link annotations to vocabulary entries by text, as ELAN does only before version 2.8."""
    if not ids or vocabulary.get("EXT_REF"):  # External entries have ids of their own.
        return
    for tier in tiers_with_vocabulary(root, vocabulary.get("CV_ID")):
        for annotation in tier.iterfind("ANNOTATION/*[ANNOTATION_VALUE]"):
            if entry := ids.get(annotation.findtext("ANNOTATION_VALUE", "")):
                annotation.attrib.setdefault("CVE_REF", entry)


def _describe_languages(vocabulary: ET.Element) -> None:
    """Give a vocabulary a description in each of its languages.

    ELAN learns a vocabulary's languages from its descriptions, and crashes if it has none.
    """
    used = (value.get("LANG_REF") for value in vocabulary.iter("CVE_VALUE"))
    for name in filter(None, dict.fromkeys(used)):
        child(vocabulary, "DESCRIPTION", LANG_REF=name)
    vocabulary[:] = sorted(vocabulary, key=lambda element: element.tag != "DESCRIPTION")
