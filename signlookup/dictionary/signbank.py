"""This module reads Signbank's fields, and its video names: <two letters>/<lemma>-<id>.mp4."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from signlookup.core.text import normalize_name, tidy

_NAME = re.compile(r"(.+)-(\d+)([_. ].*)?")
_SIGN_ITSELF = (re.compile(r"|_\d+| \(\d+\)"), re.compile("_center"), re.compile("_small"))
"""These name endings mark a front view, best first. Others are side views, faces or backups."""
_ONLY_IN_SIGNBANK = re.compile(r"%[\dA-F]{2}|-\d+_(?:small|nme_\d)")
_MEANING = re.compile(
    r"(?:\w+ )?(?:senses?|keywords?|translations?|translation equivalents?|meanings?)(?: ?\(.*\))?"
    r"|description \(.*\)"
)
_PHONOLOGY = re.compile(r"^.*\[(?:[^][/]*/[^][/]*\]|[\d\s/]*(?=,|$))", re.S)
"""An ECV's description may give the form and [tokens/signers] before the keywords.

A Signbank that gives the tokens alone never closes the bracket.
"""
_SENSE_NUMBER = r"(?:^|\s)\d{1,2}[.)]\s"
_BETWEEN_SENSES = re.compile(rf"(?<!\d),|,(?!\d)|[;|\n、，；،]|{_SENSE_NUMBER}")  # noqa: RUF001
_BETWEEN_ALTERNATIVES = re.compile(r"(?<![\d<])/|(?<=\d)/(?!\d)")


def sense_cells(fields: Mapping[str, str]) -> dict[str, str]:
    """Give the fields that hold senses or keywords, as written, but for the number of a sole sense.

    >>> sense_cells({"Senses (English)": "1. house (flat), 1/2 house", "Handedness": "2s"})
    {'Senses (English)': 'house (flat), 1/2 house'}
    """
    cells = {}
    for name, value in fields.items():
        if _MEANING.fullmatch(normalize_name(name.replace("_", " "))):
            value = _PHONOLOGY.sub("", value) if normalize_name(name).startswith("desc") else value
            value = value.lstrip(", ").strip()
            if value.startswith("1. ") and len(re.findall(_SENSE_NUMBER, value)) == 1:
                value = value.removeprefix("1. ")
            if any(map(str.isalnum, value)):
                cells[name] = value
    return cells


def senses(fields: Mapping[str, str]) -> list[str]:
    """List each sense or keyword in an entry's fields, in all languages, without remarks.

    These are for matching. Words with a slash between them count both together and apart.

    >>> senses({"Senses (English)": "1. house, home | 2. at home (place)", "Handedness": "2s"})
    ['house', 'home', 'at home']
    >>> senses({"Keywords": "and/or, 1/2 house, 1,000 homes"})
    ['and/or', 'and', 'or', '1/2 house', '1,000 homes']
    """
    found: dict[str, str] = {}
    for value in sense_cells(fields).values():
        for sense in _BETWEEN_SENSES.split(re.sub(r"\([^()]*\)|\[[^][]*\]", " ", value)):
            for phrase in map(tidy, (sense, *_BETWEEN_ALTERNATIVES.split(sense))):
                if any(map(str.isalnum, phrase)):
                    found.setdefault(normalize_name(phrase), phrase)
    return list(found.values())


def unquoted(fields: Mapping[str, str]) -> dict[str, str]:
    """Take off the quotation marks that Signbank's CSV export puts around free text.

    >>> unquoted({"Iconic Image": '"calendar"', "Notes": '""', "Senses": "week"})
    {'Iconic Image': 'calendar', 'Senses': 'week'}
    """
    plain = {name: re.sub(r'(?s)^"(.*)"$', r"\1", cell).strip() for name, cell in fields.items()}
    return {name: value for name, value in plain.items() if value}


def ecv_fields(entry: Element) -> dict[str, str]:
    """Give an ECV entry's description in each language, and its gloss in all but the first."""
    fields = {}
    for number, value in enumerate(entry.iterfind("CVE_VALUE")):
        language = value.get("LANG_REF", "")
        fields[f"Gloss ({language})"] = tidy(value.text or "") if number else ""
        fields[f"Description ({language})"] = tidy(value.get("DESCRIPTION", ""))
    return {name: value for name, value in fields.items() if value}


@dataclass(frozen=True)
class SignbankVideo:
    """A Signbank video is a clip whose name is made of a `lemma`, an `id` and an `ending`."""

    path: Path
    lemma: str
    id: str
    ending: str


def named_videos(clips: Iterable[Path]) -> list[SignbankVideo]:
    """Parse the names of those clips that end in an id."""
    names = ((clip, _NAME.fullmatch(unquote(clip.stem))) for clip in clips)
    return [SignbankVideo(clip, name[1], name[2], name[3] or "") for clip, name in names if name]


def recognised_videos(clips: Sequence[Path]) -> list[SignbankVideo]:
    """Recognise Signbank's clips by their paths alone. One COVID-19.mp4 is not enough."""
    named = named_videos(clips)
    filed = [video for video in named if _is_filed(video.path)]
    # GO/GO-1.mp4 may as well lie in the folder of its gloss.
    is_evident = any(normalize_name(video.lemma) != _folder(video.path) for video in filed)
    if is_evident and 2 * len(filed) >= sum(map(_is_filed, clips)):
        return [video for video in named if len(_folder(video.path)) <= 2]
    is_evident = any(_ONLY_IN_SIGNBANK.search(video.path.stem) for video in named)
    return named if is_evident and 2 * len(named) > len(clips) else []


def _folder(clip: Path) -> str:
    return normalize_name(unquote(clip.parent.name))


def _is_filed(clip: Path) -> bool:
    """Tell whether a clip lies in a folder named for its first two letters."""
    return len(_folder(clip)) == 2 and normalize_name(unquote(clip.stem)).startswith(_folder(clip))


def main_videos(videos: Iterable[SignbankVideo]) -> list[SignbankVideo]:
    """Choose the videos that show each entry's sign from the front, at full size if possible."""
    entries = defaultdict(list)
    for video in videos:
        entries[video.id].append(video)
    chosen = []
    for views in entries.values():
        choices = ([v for v in views if ending.fullmatch(v.ending)] for ending in _SIGN_ITSELF)
        chosen += next(filter(None, choices), [])
    return chosen
