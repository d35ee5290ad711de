"""Bringing an ELAN document of any version to the shape of the 3.0 schema."""

import xml.etree.ElementTree as ET

_SCHEMA = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"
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
    return child(root, "LANGUAGE", LANG_ID="und").attrib["LANG_ID"]


def to_version_3(root: ET.Element) -> None:
    root.attrib.update(FORMAT="3.0", VERSION="3.0")
    root.set(_SCHEMA, "http://www.mpi.nl/tools/elan/EAFv3.0.xsd")
    for vocabulary in root.findall("CONTROLLED_VOCABULARY"):
        _make_multilingual(root, vocabulary)
    for parent in root, child(root, "HEADER"):
        parent[:] = sorted(parent, key=lambda e: _ORDER.index(e.tag) if e.tag in _ORDER else -1)


def _make_multilingual(root: ET.Element, vocabulary: ET.Element) -> None:
    """Before version 2.8, an entry was one text with no id and no language."""
    if (text := vocabulary.attrib.pop("DESCRIPTION", None)) is not None:
        vocabulary.insert(0, ET.Element("DESCRIPTION", LANG_REF=language(root)))
        vocabulary[0].text = text
    entries = vocabulary.findall("CV_ENTRY")
    undetermined = language(root) if entries else ""
    for number, entry in enumerate(entries):
        value = ET.SubElement(entry, "CVE_VALUE", LANG_REF=undetermined)
        value.text, entry.text, entry.tag = entry.text, None, "CV_ENTRY_ML"
        entry.attrib.setdefault("CVE_ID", f"cveid{number}")
        if (text := entry.attrib.pop("DESCRIPTION", None)) is not None:
            value.set("DESCRIPTION", text)
