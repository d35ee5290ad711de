"""These functions say which signs of the model corpus a result is about, to compare with the truth.

They also assert what holds for every result: that its times, track and signer fit one another.
"""

from pathlib import Path
from typing import NamedTuple

from lxml import etree

from tests.formats.elan import linked_files
from tests.model_corpus.corpus import CAMERAS, SIGNERS, SIGNS, Sign, Verdict, in_video


class Annotation(NamedTuple):
    """One timed annotation of an ELAN file, in seconds of that file."""

    tier: str
    signer: str
    start: float
    end: float
    value: str
    signbank_id: str | None


def sign_at(recording: str, signer: str, start: float, end: float) -> Sign:
    """Return the signer's sign that a span of the recording overlaps best, from an IoU of 0.25."""

    def iou(sign):
        shared = min(end, sign.end) - max(start, sign.start)
        return shared / (max(end, sign.end) - min(start, sign.start))

    best = max((s for s in SIGNS if (s.recording, s.signer) == (recording, signer)), key=iou)
    assert iou(best) >= 0.25, f"{signer} makes no sign at {start:.2f}-{end:.2f} of {recording}"
    return best


def sign_of(row: dict, *, exact: bool = False) -> Sign:
    """Return the sign that a row shows, by its video, start, end, track and signer.

    With `exact`, the row must have the sign's own boundaries.
    """
    video, start, end = Path(row["video"]).name, float(row["start"]), float(row["end"])
    camera = CAMERAS[video]
    assert camera.signers[int(row["track"]) - 1] == row["signer"], row
    known = {"recording": camera.recording, **SIGNERS[row["signer"]]}
    assert all(str(row.get(field, value)) == value for field, value in known.items()), row
    sign = sign_at(camera.recording, row["signer"], start - camera.offset, end - camera.offset)
    assert not exact or (round(start, 2), round(end, 2)) == in_video(sign, video), row
    return sign


def signs_of(rows, *, exact: bool = False) -> list[Sign]:
    """Return the rows' signs in order of time. One that is listed for two cameras comes twice."""
    return sorted(sign_of(row, exact=exact) for row in rows)


def verdict_of(row: dict) -> Verdict:
    """Return the verdict in a row of `verdicts export`."""
    video, accepted = Path(row["video"]).name, {"accepted": True, "rejected": False}[row["verdict"]]
    return Verdict(row["annotator"], video, sign_of(row, exact=True), row["gloss"], accepted)


def annotations_in(path) -> list[Annotation]:
    """Return an ELAN file's timed annotations, read without the code under test."""
    root = etree.parse(path).getroot()
    slots = {s.get("TIME_SLOT_ID"): int(s.get("TIME_VALUE")) / 1000 for s in root.iter("TIME_SLOT")}
    return [
        Annotation(
            tier.get("TIER_ID"),
            tier.get("PARTICIPANT"),
            slots[annotation.get("TIME_SLOT_REF1")],
            slots[annotation.get("TIME_SLOT_REF2")],
            annotation.findtext("ANNOTATION_VALUE"),
            annotation.get("CVE_REF"),
        )
        for tier in root.iter("TIER")
        for annotation in tier.iter("ALIGNABLE_ANNOTATION")
    ]


def added_annotations(path, original=None) -> list[Annotation]:
    """Return what a command wrote into a recording's ELAN file, which is named after it.

    The file must link every camera with its offset. If it is a copy of `original`, it must still
    have all of that file's annotations, and they are not returned.
    """
    links = zip(linked_files(path), etree.parse(path).iter("MEDIA_DESCRIPTOR"), strict=True)
    origins = {file and file.name: int(link.get("TIME_ORIGIN", 0)) / 1000 for file, link in links}
    recording = Path(path).stem
    assert origins == {name: c.offset for name, c in CAMERAS.items() if c.recording == recording}
    before = annotations_in(original) if original and Path(original).exists() else []
    after = annotations_in(path)
    assert set(before) <= set(after)
    return [annotation for annotation in after if annotation not in before]


def signs_under(recording: str, annotations) -> list[Sign]:
    """Return the signs that annotations lie on, in order of time. Each must name its sign."""
    signs = [sign_at(recording, a.signer, a.start, a.end) for a in annotations]
    assert [a.value for a in annotations] == [sign.gloss for sign in signs]
    return sorted(signs)
