"""What ELAN needs of a file. `tests/conftest.py` puts every written file through `check_eaf`."""

import posixpath
from functools import cache
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote, unquote

from lxml import etree

_LINKS = "HEADER/MEDIA_DESCRIPTOR | HEADER/LINKED_FILE_DESCRIPTOR"


def check_eaf(path, schema=None):
    """ELAN's loader asks more than the schema does, and in links it asks less."""
    root = etree.parse(str(path)).getroot()
    _check_vocabularies(root)
    _check_tiers(root)
    for link in root.xpath(_LINKS):
        assert _follow(path, link) or not _follow(path, link, unquote), f"escaped: {link.attrib}"
        for name, value in link.items():
            if name.endswith("URL"):
                link.set(name, quote(value, safe="/:"))
    if schema and schema.is_file():
        _schema(schema).assertValid(root)


def linked_files(path):
    """The file that ELAN opens for each link, or None where it would ask the user."""
    return [_follow(path, link) for link in etree.parse(str(path)).getroot().xpath(_LINKS)]


@cache
def _schema(path):
    return etree.XMLSchema(etree.parse(path))


def _follow(path, link, decode=str):
    name = "MEDIA_URL" if link.tag == "MEDIA_DESCRIPTOR" else "LINK_URL"
    whole = decode(link.get(name)).removeprefix("file:").removeprefix("//")
    near = decode(link.get(f"RELATIVE_{name}", "")).removeprefix("file:/")
    folder = Path(path).absolute().parent
    places = [Path(whole), folder / posixpath.basename(whole)]
    if near.startswith(("./", "../")):
        places.append(Path(posixpath.normpath(folder / near)))
    return next((place for place in places if place.is_file()), None)


def _check_vocabularies(root):
    languages = set(root.xpath("LANGUAGE/@LANG_ID"))
    assert not root.xpath("LANGUAGE[@LANG_ID='und'][not(@LANG_DEF)]"), "ELAN ignores this language"
    for vocabulary in root.iterfind("CONTROLLED_VOCABULARY"):
        described = vocabulary.xpath("DESCRIPTION/@LANG_REF")
        used = set(vocabulary.xpath("CV_ENTRY_ML/CVE_VALUE/@LANG_REF"))
        assert used <= set(described) <= languages, f"{used} are described as {described}"
        assert len(described) == len(set(described))
        assert vocabulary.find("CV_ENTRY") is None


def _check_tiers(root):
    times = {slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in root.iter("TIME_SLOT")}
    kinds = {kind.get("LINGUISTIC_TYPE_ID"): kind for kind in root.iterfind("LINGUISTIC_TYPE")}
    vocabularies = {cv.get("CV_ID"): cv for cv in root.iterfind("CONTROLLED_VOCABULARY")}
    names, ids = root.xpath("TIER/@TIER_ID"), root.xpath("TIER/*/*/@ANNOTATION_ID")
    assert len(set(names)) == len(names) and len(set(ids)) == len(ids)
    assert set(root.xpath("TIER/@PARENT_REF")) <= set(names)
    assert set(root.xpath("TIER/*/*/@ANNOTATION_REF")) <= set(ids)
    for tier in root.iterfind("TIER"):
        kind = kinds[tier.get("LINGUISTIC_TYPE_REF")]
        if links := set(tier.xpath("*/*/@CVE_REF")):
            vocabulary = vocabularies[kind.get("CONTROLLED_VOCABULARY_REF")]
            assert vocabulary.get("EXT_REF") or links <= set(vocabulary.xpath("*/@CVE_ID"))
        slots = [
            (times[annotation.get("TIME_SLOT_REF1")], times[annotation.get("TIME_SLOT_REF2")])
            for annotation in tier.iter("ALIGNABLE_ANNOTATION")
        ]
        spans = sorted((int(start), int(end)) for start, end in slots if start and end)
        assert all(0 <= start <= end for start, end in spans)
        assert all(a[1] <= b[0] for a, b in pairwise(spans)), f"{tier.get('TIER_ID')} overlaps"
