"""This module writes and reads verdicts as a table, with one row for all that a verdict holds."""

import io
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from signlookup.annotations.finished import format_signs, parse_signs
from signlookup.annotations.verdicts import Verdict
from signlookup.core.errors import BadFileError
from signlookup.core.spans import Span, iou
from signlookup.core.text import normalize_name, tidy
from signlookup.formats.annotation_tables import COLUMNS, parse_verdict, read_spans
from signlookup.formats.hit_files import format_box
from signlookup.formats.tables import read_table, write_csv
from signlookup.formats.tiers import ACCEPTED, REJECTED, hand_of
from signlookup.formats.times import parse_time
from signlookup.placement.anchors import former_track
from signlookup.placement.fingerprints import Fingerprint
from signlookup.placement.track_resolver import NO_BOX
from signlookup.verdict_files.locate import IncomingVerdict, VerdictFile
from signlookup_index.dates import file_stamp, now, parse_dates
from signlookup_index.verdicts import VerdictKind

HEADER = (
    "gloss", "verdict", "video", "start", "end", "track", "signer", "annotator", "made", "score",
    "proposed_start", "proposed_end", "recording", "time_offset", "box", "video_hash", "trace",
    "id", "checksum", "kind", "hand", "signs",
)  # fmt: skip
"""These are the columns of an export. `trace` holds the motion fingerprints."""
_ALIASES = {**COLUMNS, **dict.fromkeys(set(HEADER) - set(COLUMNS), ())}
# Before the others, since a list of hits also has a column `word`.
_ALIASES["gloss"] = ("query", *COLUMNS["gloss"])
_MAX_FINGERPRINTS = 32
_UNGLOSSED: tuple[VerdictKind, ...] = "placeholder", "dropped", "finished"


def verdict_word(verdict: Verdict) -> str:
    """Give "accepted" or "rejected"."""
    return ACCEPTED if verdict.accepted else REJECTED


def to_row(v: Verdict) -> tuple[object, ...]:
    """List a verdict's cells in the order of `HEADER`."""
    track, video = v.track, v.track.video
    box = "" if track.box == NO_BOX else format_box(track.box)
    return (
        v.gloss, verdict_word(v), str(video.path), *v.span, track.number, v.signer, v.annotator,
        v.made, v.score, *v.proposed, video.recording, video.offset, box, video.hash,
        v.fingerprints, v.uid, _checksum(v), v.kind, v.hand, v.signs,
    )  # fmt: skip


def _checksum(v: Verdict) -> str:
    """Hash what a user may change in a row, so that any index can tell that it was edited."""
    editable = v.key, v.accepted, v.who, round(v.start * 1000), round(v.end * 1000)
    glossing = () if v.kind == "hit" and not v.hand else (v.kind, v.hand)
    return f"c{zlib.crc32(repr((*editable, *glossing)).encode()):08x}"


def verdict_table(verdicts: Iterable[Verdict], format: str = "csv") -> str:
    """Format verdicts as the text of a "csv" or "tsv" file."""
    text = io.StringIO()
    write_csv(text, HEADER, map(to_row, verdicts), format)
    return text.getvalue()


def read_verdict_table(path: Path) -> VerdictFile:
    """Read an export, or a list of hits that has a column of verdicts."""
    rows = [r for r in read_table(path, ["gloss", "verdict", "video"], _ALIASES) if r["verdict"]]
    try:
        dates = parse_dates([row.get("made", "") for row in rows])
    except ValueError as error:
        raise BadFileError(path, f"in the column made, {error}") from None
    saved, verdicts = file_stamp(path.stat().st_mtime_ns), []
    for row, span, (made, _) in zip(rows, read_spans(path, rows), dates, strict=True):
        try:
            verdicts.append(replace(from_row(row, span), made=min(made or saved, now())))
        except ValueError as error:
            raise BadFileError(path, f"line {row.line}: {error}") from None
    # Of a row and its copies, the one that is still on its hit keeps the id.
    keepers = {(v.uid, v.who): v for v in sorted(verdicts, key=lambda v: iou(v.span, v.proposed))}
    file = VerdictFile(path, saved, [])
    for row, verdict, (_, exact) in zip(rows, verdicts, dates, strict=True):
        if verdict.uid and keepers[verdict.uid, verdict.who] is not verdict:
            verdict = replace(verdict, uid="", made=saved, proposed=verdict.span, fingerprints="")
            exact = False
        edited = bool(verdict.uid) and row.get("checksum") != _checksum(verdict)
        identified = bool(verdict.track.video.hash or verdict.fingerprints)
        by_hand = "video_hash" in row and not identified
        exported = exact or bool(verdict.uid)
        file.rows.append(IncomingVerdict(verdict, exported, edited, identified, by_hand))
    return file


def from_row(row: Mapping[str, str], span: Span) -> Verdict:
    """Make the verdict of a row, or raise ValueError."""
    cells, proposed = defaultdict(str, row), span
    if cells["proposed_start"] and cells["proposed_end"]:
        proposed = parse_time(cells["proposed_start"]), parse_time(cells["proposed_end"])
    gloss = tidy(cells["gloss"])
    kind = kind_of_verdict(cells["kind"], gloss)
    if not (kind and cells["video"] and is_sign(span) and is_sign(proposed)):
        raise ValueError("a verdict needs a gloss, a video, and the start and end of one sign")
    sides = cells["box"].strip("()[]").replace(", ", " ").split()
    video, box = tidy(cells["video"]).replace("\\", "/"), [*map(_number, sides)]
    track = former_track(
        video, cells["video_hash"][:64], int(_number(cells["track"] or "1")),
        (box[0], box[1], box[2], box[3]) if len(box) == 4 else None,
        tidy(cells["recording"]) or Path(video).stem, _number(cells["time_offset"] or "0"),
        tidy(cells["signer"]) or None,
    )  # fmt: skip
    texts = cells["trace"].split()[:_MAX_FINGERPRINTS]
    try:
        fingerprints = [Fingerprint.parse(text).text() for text in texts]
    except ValueError:
        raise ValueError("its trace is damaged; leave that cell as it was, or empty") from None
    return Verdict(
        track, *span, gloss, track.signer, kind=kind,
        hand=parse_hand(cells["hand"]) if kind != "hit" or cells["kind"] == "hit" else None,
        signs=format_signs(parse_signs(cells["signs"])) if kind == "finished" else "",
        accepted=parse_verdict(cells["verdict"]), annotator=tidy(cells["annotator"]),
        made=cells["made"], proposed=proposed, fingerprints=" ".join(fingerprints),
        score=_number(cells["score"]) if cells["score"] else None,
        uid=cells["id"] if re.fullmatch("v[0-9a-f]{20}", cells["id"]) else "",
    )  # fmt: skip


def kind_of_verdict(stated: str, gloss: str) -> VerdictKind | None:
    """Choose the kind of verdict that a file means, or None if a gloss is missing.

    A placeholder in which somebody has written a gloss is that gloss. Other words are ignored,
    since a list of hits may have a field of metadata with the same heading.
    """
    kind = normalize_name(stated)
    if gloss:
        return "gloss" if kind in ("gloss", "placeholder") else "hit"
    return next((known for known in _UNGLOSSED if known == kind), None)


def parse_hand(text: str) -> str | None:
    """Read left, right or both, in any spelling that a tier may have, or raise ValueError."""
    hand = hand_of(text)
    if text.strip() and hand not in ("left", "right", "both"):
        raise ValueError(f"the hand is {text[:40]!r}, not left, right or both")
    return hand


def is_sign(span: Span) -> bool:
    """Tell whether a span could be that of a sign: longer than nothing and under an hour."""
    return 0 < span[1] - span[0] < 3600


def _number(cell: str) -> float:
    """Parse a number as a spreadsheet in any locale saves it, or raise ValueError."""
    digits = cell.replace("\u2212", "-").replace(",", ".")
    if not re.fullmatch(r"[+-]?\d{0,6}\.?\d+(?:[eE]-\d+)?", digits):
        raise ValueError(f"{cell[:40]!r} is not a number")
    return float(digits)
