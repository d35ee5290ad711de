"""Bringing an ELAN document of any version to the shape in which ELAN reads version 3.0."""

import xml.etree.ElementTree as ET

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


def child(parent: ET.Element, tag: str, **attributes: str) -> ET.Element:
    """The child with this tag and these attributes, made if there is none."""
    for element in parent.iterfind(tag):
        if attributes.items() <= element.attrib.items():
            return element
    return ET.SubElement(parent, tag, attributes)


def language(root: ET.Element) -> str:
    """Declares "undetermined", since every vocabulary entry must name a language."""
    declared = child(root, "LANGUAGE", LANG_ID="und")
    declared.attrib = _UNDETERMINED | declared.attrib
    return declared.attrib["LANG_ID"]


def to_version_3(root: ET.Element) -> None:
    root.attrib.update(FORMAT="3.0", VERSION="3.0")
    root.set(_SCHEMA, "http://www.mpi.nl/tools/elan/EAFv3.0.xsd")
    for vocabulary in root.findall("CONTROLLED_VOCABULARY"):
        _link_annotations(root, vocabulary, _make_multilingual(root, vocabulary))
        _describe_languages(vocabulary)
    for parent in root, child(root, "HEADER"):
        parent[:] = sorted(parent, key=lambda e: _ORDER.index(e.tag) if e.tag in _ORDER else -1)


def _make_multilingual(root: ET.Element, vocabulary: ET.Element) -> dict[str, str]:
    """Before version 2.8, an entry was one text with no id. Gives the new id of each text."""
    if (text := vocabulary.attrib.pop("DESCRIPTION", None)) is not None:
        child(vocabulary, "DESCRIPTION", LANG_REF=language(root)).text = text
    entries = vocabulary.findall("CV_ENTRY")
    undetermined = language(root) if entries else ""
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
    """ELAN links annotations to entries by their text, but only in a file older than 2.8."""
    if not ids or vocabulary.get("EXT_REF"):  # External entries have ids of their own.
        return
    kinds = {
        kind.get("LINGUISTIC_TYPE_ID")
        for kind in root.iterfind("LINGUISTIC_TYPE")
        if kind.get("CONTROLLED_VOCABULARY_REF") == vocabulary.get("CV_ID")
    }
    for tier in root.iterfind("TIER"):
        if tier.get("LINGUISTIC_TYPE_REF") in kinds:
            for annotation in tier.iterfind("ANNOTATION/*[ANNOTATION_VALUE]"):
                if entry := ids.get(annotation.findtext("ANNOTATION_VALUE", "")):
                    annotation.attrib.setdefault("CVE_REF", entry)


def _describe_languages(vocabulary: ET.Element) -> None:
    """ELAN learns a vocabulary's languages from its descriptions, and crashes if it has none."""
    used = (value.get("LANG_REF") for value in vocabulary.iter("CVE_VALUE"))
    for name in filter(None, dict.fromkeys(used)):
        child(vocabulary, "DESCRIPTION", LANG_REF=name)
    vocabulary[:] = sorted(vocabulary, key=lambda element: element.tag != "DESCRIPTION")
