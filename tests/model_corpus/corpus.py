"""The model corpus is a small project shaped like a real one. This module states and writes it.

    videos/       a dialogue on two cameras, and a story on one
    signers.csv   the metadata
    elan/         the dialogue's glosses, in part, and its translations
    subtitles/    the story's text
    signbank/     the vocabulary as CSV and ECV, with its clips
    clips/        a clip of the one sign that Signbank lacks

The constants are the truth, and all files are made from them. Times are seconds of the recording,
as in ELAN, unless they are said to be a camera's. No file is written by the code under test.
"""

import csv
from dataclasses import dataclass, replace
from pathlib import Path

import av
import numpy as np
from lxml import etree
from lxml.builder import E

from signlookup.demo import DICTIONARY_SIGNER, LEFT_HANDED, RIGHT_HANDED, draw_frames, landmarks

FPS = 25


@dataclass(frozen=True)
class Camera:
    """One video of a recording, whose time 0 lies `offset` seconds into the video."""

    recording: str
    offset: float
    signers: tuple[str, ...]  # From the left, so in the order of their track numbers.


@dataclass(frozen=True)
class Turn:
    """One utterance, for which the signer raises their hands and lowers them again."""

    recording: str
    signer: str
    start: float
    glosses: str
    text: str
    glossed: bool = False


@dataclass(frozen=True)
class Entry:
    """One entry of the Signbank vocabulary."""

    id: str
    senses: str
    location: str
    has_clip: bool = True


@dataclass(frozen=True, order=True)
class Sign:
    """One occurrence of a sign, whether or not anybody has glossed it."""

    recording: str
    start: float
    end: float
    signer: str
    gloss: str
    turn: str


@dataclass(frozen=True)
class Verdict:
    """An annotator's answer to whether `sign` is `gloss`, given while watching `video`."""

    annotator: str
    video: str
    sign: Sign
    gloss: str
    accepted: bool


SIGNERS = {
    "S001": {"region": "north", "age": "34", "handedness": "right"},
    "S002": {"region": "south", "age": "71", "handedness": "left"},
    "S003": {"region": "north", "age": "58", "handedness": "right"},
}
LOOKS = {
    "S001": RIGHT_HANDED,
    "S002": replace(LEFT_HANDED, wall=RIGHT_HANDED.wall),
    "S003": replace(RIGHT_HANDED, name="drawn-c", hairstyle="bun", shirt=(96, 40, 36), speed=1.0),
}

# The second camera started earlier and shows the signers the other way round, so that a time or a
# track number which is taken from the wrong camera is wrong.
CAMERAS = {
    "dialogue-cam1.mp4": Camera("dialogue", 0.0, ("S001", "S002")),
    "dialogue-cam2.mp4": Camera("dialogue", 1.2, ("S002", "S001")),
    "story.mp4": Camera("story", 0.0, ("S003",)),
}

# Turns overlap a little. No turn has a sign twice, so a turn and a gloss name one sign.
TURNS = {
    "a1": Turn("dialogue", "S001", 0.0, "SUN RIVER BIRD HOUSE",
               "The sun is on the river, and a bird on the house.", glossed=True),
    "b1": Turn("dialogue", "S002", 2.8, "HOUSE RAIN BIRD RIVER SUN",
               "At home it rains, so the bird is by the river in the sun.", glossed=True),
    "a2": Turn("dialogue", "S001", 6.4, "RAIN HOUSE SUN BIRD",
               "Rain on the house, then sun and a bird.", glossed=True),
    "b2": Turn("dialogue", "S002", 9.6, "MOON HOUSE BIRD",
               "The moon shows the house and the bird."),
    "a3": Turn("dialogue", "S001", 12.0, "HOUSE MOON RAIN",
               "Over my house the moon brings rain."),
    "c1": Turn("story", "S003", 0.0, "BIRD MOON HOUSE", "A bird sees the moon from its house."),
    "c2": Turn("story", "S003", 3.6, "RIVER SUN MOON", "The river has both sun and moon."),
}  # fmt: skip

# RIVER is glossed but has no clip. MOON is in no vocabulary and is never glossed.
SIGNBANK = {
    "BIRD": Entry("101", "bird", "Shoulder"),
    "HOUSE": Entry("102", "house, home", "Neutral space"),
    "RAIN": Entry("103", "rain", "Neutral space"),
    "RIVER": Entry("104", "river, stream", "Chest", has_clip=False),
    "SUN": Entry("105", "sun", "Head"),
}
TWO_HANDED = {"HOUSE", "RAIN"}

SIGNS = [
    Sign(
        turn.recording,
        round(turn.start + timed.start, 2),
        round(turn.start + timed.end, 2),
        turn.signer,
        timed.gloss,
        name,
    )
    for name, turn in TURNS.items()
    for timed in landmarks(turn.glosses.split(), LOOKS[turn.signer])[1]
]
GLOSSED = [sign for sign in SIGNS if TURNS[sign.turn].glossed]


def sign_in(turn: str, gloss: str) -> Sign:
    """Return the one sign with this gloss in a turn."""
    (found,) = (sign for sign in SIGNS if (sign.turn, sign.gloss) == (turn, gloss))
    return found


VERDICTS = [
    # Both annotators accept one sign, each on another camera.
    Verdict("AB", "dialogue-cam1.mp4", sign_in("b2", "HOUSE"), "HOUSE", True),
    Verdict("CD", "dialogue-cam2.mp4", sign_in("b2", "HOUSE"), "HOUSE", True),
    # They disagree about another.
    Verdict("AB", "dialogue-cam1.mp4", sign_in("a3", "HOUSE"), "HOUSE", True),
    Verdict("CD", "dialogue-cam1.mp4", sign_in("a3", "HOUSE"), "HOUSE", False),
    # The rest are judged by one of them.
    Verdict("CD", "dialogue-cam2.mp4", sign_in("b2", "BIRD"), "BIRD", True),
    Verdict("AB", "story.mp4", sign_in("c1", "HOUSE"), "HOUSE", True),
    Verdict("AB", "dialogue-cam2.mp4", sign_in("a3", "RAIN"), "HOUSE", False),
]
ACCEPTED = [sign_in("b2", "HOUSE"), sign_in("b2", "BIRD"), sign_in("c1", "HOUSE")]
DISPUTED = sign_in("a3", "HOUSE")


def hands_of(sign: Sign) -> list[str]:
    """Return the hands that make a sign, as RH and LH, the dominant one first."""
    hands = ["RH", "LH"] if SIGNERS[sign.signer]["handedness"] == "right" else ["LH", "RH"]
    return hands if sign.gloss in TWO_HANDED else hands[:1]


def span_of(turn: str) -> tuple[float, float]:
    """Return the time from the start of a turn's first sign to the end of its last."""
    signs = [sign for sign in SIGNS if sign.turn == turn]
    return signs[0].start, signs[-1].end


def in_video(sign: Sign, video: str) -> tuple[float, float]:
    """Return a sign's start and end in seconds of one camera's video."""
    offset = CAMERAS[video].offset
    return round(sign.start + offset, 2), round(sign.end + offset, 2)


def clip_of(gloss: str) -> str:
    """Return the path of a sign's dictionary clip in the project."""
    if gloss in SIGNBANK:
        return f"signbank/glossvideo/Model/{gloss[:2]}/{gloss}-{SIGNBANK[gloss].id}.mp4"
    return f"clips/{gloss}.mp4"


def write_videos(folder: Path) -> None:
    """Draw the recordings and the dictionary's clips, which is the slow part."""
    for recording in dict.fromkeys(camera.recording for camera in CAMERAS.values()):
        pictures = _draw_signers(recording)
        for name, camera in CAMERAS.items():
            if camera.recording == recording:
                lead = round(camera.offset * FPS)
                sides = [pictures[who][:1] * lead + pictures[who] for who in camera.signers]
                _write_video(folder / "videos" / name, map(np.hstack, zip(*sides, strict=True)))
    for gloss in [*(gloss for gloss, entry in SIGNBANK.items() if entry.has_clip), "MOON"]:
        _write_video(folder / clip_of(gloss), draw_frames([gloss], DICTIONARY_SIGNER)[0])


def write_documents(folder: Path) -> None:
    """Write every file that is not a video."""
    _write_metadata(folder / "signers.csv")
    _write_elan(folder / "elan/dialogue.eaf", "dialogue")
    _write_subtitles(folder / "subtitles/story.srt", "story")
    _write_signbank_csv(folder / "signbank/dictionary-export.csv")
    _write_signbank_ecv(folder / "signbank/model.ecv")


def _draw_signers(recording):
    """Return equally many frames for each signer, who keeps still between their turns."""
    pictures = {}
    for turn in TURNS.values():
        if turn.recording == recording:
            frames = list(draw_frames(turn.glosses.split(), LOOKS[turn.signer])[0])
            own = pictures.setdefault(turn.signer, [])
            wait = round(turn.start * FPS) - len(own)
            assert wait >= 0, f"{turn} starts before its signer's last turn ends"
            own += frames[:1] * wait + frames
    length = max(map(len, pictures.values()))
    return {who: own + own[-1:] * (length - len(own)) for who, own in pictures.items()}


def _write_video(path, frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", FPS, {"crf": "20", "preset": "veryfast"})
        for number, frame in enumerate(frames):
            if number == 0:
                stream.height, stream.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())


def _write_metadata(path):
    rows = [
        {"video": name, "recording": camera.recording, "offset": camera.offset}
        | {"track": track, "signer": signer, **SIGNERS[signer]}
        for name, camera in CAMERAS.items()
        for track, signer in enumerate(camera.signers, 1)
    ]
    _write_csv(path, rows)


def _write_subtitles(path, recording):
    def clock(seconds):
        return f"00:00:{seconds:06.3f}".replace(".", ",")

    names = [name for name, turn in TURNS.items() if turn.recording == recording]
    cues = [
        f"{number}\n{' --> '.join(map(clock, span_of(name)))}\n{TURNS[name].text}\n"
        for number, name in enumerate(names, 1)
    ]
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(cues), encoding="utf-8")


def elan_tiers(recording: str) -> dict[str, list[tuple[float, float, str]]]:
    """Return the start, end and value of the annotations on each tier of a recording's file.

    A tier's name ends in its participant. The other hand of a two-handed sign starts a frame
    after the dominant one and ends a frame before it.
    """
    tiers = {}
    for name, turn in TURNS.items():
        if turn.recording == recording:
            tiers.setdefault(f"RH-IDgloss {turn.signer}", [])
            tiers.setdefault(f"LH-IDgloss {turn.signer}", [])
            tiers.setdefault(f"Translation {turn.signer}", []).append((*span_of(name), turn.text))
    for sign in GLOSSED:
        if sign.recording == recording:
            for hand, lag in zip(hands_of(sign), (0, 1 / FPS), strict=False):
                span = round(sign.start + lag, 2), round(sign.end - lag, 2)
                tiers[f"{hand}-IDgloss {sign.signer}"].append((*span, sign.gloss))
    return tiers


def _write_elan(path, recording):
    header, slots, tiers = E.HEADER(MEDIA_FILE="", TIME_UNITS="milliseconds"), E.TIME_ORDER(), []
    for name, camera in CAMERAS.items():
        if camera.recording == recording:
            link = E.MEDIA_DESCRIPTOR(
                MEDIA_URL=f"file:///D:/corpus/videos/{name}",
                MIME_TYPE="video/mp4",
                RELATIVE_MEDIA_URL=f"../videos/{name}",
            )
            if camera.offset:
                link.set("TIME_ORIGIN", str(round(camera.offset * 1000)))
            header.append(link)

    def slot(seconds):
        name = f"ts{len(slots) + 1}"
        slots.append(E.TIME_SLOT(TIME_SLOT_ID=name, TIME_VALUE=str(round(seconds * 1000))))
        return name

    for name, annotations in elan_tiers(recording).items():
        kind = "gloss" if "IDgloss" in name else "translation"
        tiers.append(E.TIER(LINGUISTIC_TYPE_REF=kind, PARTICIPANT=name.split()[-1], TIER_ID=name))
        for start, end, value in annotations:
            annotation = E.ALIGNABLE_ANNOTATION(
                E.ANNOTATION_VALUE(value),
                ANNOTATION_ID=f"a{len(slots) // 2 + 1}",
                TIME_SLOT_REF1=slot(start),
                TIME_SLOT_REF2=slot(end),
            )
            if kind == "gloss":
                annotation.set("CVE_REF", SIGNBANK[value].id)
            tiers[-1].append(E.ANNOTATION(annotation))
    header.append(E.PROPERTY(str(len(slots) // 2), NAME="lastUsedAnnotationId"))
    document = E.ANNOTATION_DOCUMENT(
        header,
        slots,
        *tiers,
        E.LINGUISTIC_TYPE(
            LINGUISTIC_TYPE_ID="gloss", TIME_ALIGNABLE="true", CONTROLLED_VOCABULARY_REF="Model"
        ),
        E.LINGUISTIC_TYPE(LINGUISTIC_TYPE_ID="translation", TIME_ALIGNABLE="true"),
        E.CONTROLLED_VOCABULARY(CV_ID="Model", EXT_REF="er1"),
        E.EXTERNAL_REF(EXT_REF_ID="er1", TYPE="ecv", VALUE="../signbank/model.ecv"),
        FORMAT="3.0",
    )
    _write_xml(path, document, version="3.0")


def _write_signbank_csv(path):
    rows = [
        {
            "Signbank ID": entry.id,
            "Dataset": "Model",
            "Lemma ID Gloss (English)": gloss,
            "Annotation ID Gloss (English)": gloss,
            "Senses (English)": f"1. {entry.senses}",
            "Handedness": "2s" if gloss in TWO_HANDED else "1",
            "Location": entry.location,
            "Contact Type": "-",
        }
        for gloss, entry in SIGNBANK.items()
    ]
    _write_csv(path, rows)


def _write_signbank_ecv(path):
    entries = [
        E.CV_ENTRY_ML(E.CVE_VALUE(gloss, DESCRIPTION=entry.senses, LANG_REF="eng"), CVE_ID=entry.id)
        for gloss, entry in SIGNBANK.items()
    ]
    document = E.CV_RESOURCE(
        E.LANGUAGE(LANG_DEF="http://cdb.iso.org/lg/CDB-00138502-001", LANG_ID="eng"),
        E.CONTROLLED_VOCABULARY(E.DESCRIPTION(LANG_REF="eng"), *entries, CV_ID="Model"),
    )
    _write_xml(path, document, version="0.2")


def _write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def _write_xml(path, document, version):
    document.attrib.update({"AUTHOR": "", "DATE": "2024-01-01T12:00:00+00:00", "VERSION": version})
    path.parent.mkdir(parents=True, exist_ok=True)
    etree.ElementTree(document).write(path, encoding="UTF-8", xml_declaration=True, pretty_print=1)
