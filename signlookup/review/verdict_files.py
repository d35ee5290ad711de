"""Verdicts as CSV, which holds all there is to them, and as ELAN tiers."""

import io
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

from signlookup.dictionary import Dictionary
from signlookup.dictionary.sources import tidy
from signlookup.errors import BadFileError, SignlookupError
from signlookup.evaluation.reference import Footage
from signlookup.formats.annotation import Annotation
from signlookup.formats.annotation_tables import COLUMNS, read_spans
from signlookup.formats.eaf import read_eaf
from signlookup.formats.eaf_writing import Entry
from signlookup.formats.glosses import gloss_key
from signlookup.formats.hit_files import write_recordings
from signlookup.formats.outputs import corpus_files, write_outputs
from signlookup.formats.tables import Row, read_table, write_csv
from signlookup.formats.tiers import ACCEPTED, REJECTED, verdict_of, verdict_people
from signlookup.formats.times import parse_time
from signlookup.people import People, Span
from signlookup.review.verdicts import Verdict, now, on_track, placed
from signlookup_index import TrackRecord

if TYPE_CHECKING:
    from signlookup.corpus import Corpus

log = logging.getLogger(__name__)

HEADER = (
    "gloss", "verdict", "video", "start", "end", "track", "signer", "annotator", "made", "score",
    "proposed_start", "proposed_end", "recording", "time_offset", "box", "video_hash",
)  # fmt: skip
_ALIASES = {**COLUMNS, **dict.fromkeys(set(HEADER) - set(COLUMNS), ())}
_ALIASES["gloss"] = (*COLUMNS["gloss"], "query")
_WORDS = {
    **dict.fromkeys((ACCEPTED, "accept", "yes", "y", "true", "1"), True),
    **dict.fromkeys((REJECTED, "reject", "no", "n", "false", "0"), False),
}
_NUMBERED = re.compile(r"(?:(?P<camera>.+) )?person (?P<number>\d{1,4})", re.S)


def write_verdicts(
    corpus: "Corpus",
    verdicts: Sequence[Verdict],
    format: str,
    output: Path,
    *,
    base: Sequence[Path] = (),
    overwrite: bool = False,
) -> list[Path]:
    """Writes "csv", or "eaf" with a file per recording, as copies of those in `base` if given."""
    if format == "csv":
        texts = {output: verdict_table(verdicts)}
        return write_outputs(texts, overwrite=overwrite, inputs=corpus_files(corpus))
    if format != "eaf":
        raise SignlookupError(f"no format {format!r} for verdicts: choose csv or eaf")
    entries = Dictionary(corpus).entries
    cameras = Counter(video.recording for video in corpus.store.videos())
    recordings: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    participants: dict[str, str] = {}
    annotators: dict[str, str] = {}
    for verdict in sorted(verdicts, key=lambda verdict: not verdict.accepted):
        camera = f"{Path(verdict.video).stem} " * (cameras[verdict.recording] > 1)
        who = verdict.signer or f"{camera}person {verdict.track}"
        tier = f"{_word(verdict)} {who} by {verdict.annotator}"
        while annotators.setdefault(tier, verdict.annotator) != verdict.annotator:
            tier += " (2)"
        if verdict.signer:
            participants[tier] = verdict.signer
        known = entries.get(verdict.gloss_key)
        entry = Entry(*verdict.spans[0], verdict.gloss, known.signbank_id if known else None)
        recordings[verdict.recording][tier].append(entry)
    return write_recordings(
        corpus, recordings, output,
        base=base, participants=participants, annotators=annotators, overwrite=overwrite,
    )  # fmt: skip


def verdict_table(verdicts: Sequence[Verdict]) -> str:
    rows = (
        (
            v.gloss, _word(v), v.to_hit().video, v.start, v.end, v.track, v.signer, v.annotator,
            v.made, v.score, v.proposed_start, v.proposed_end, v.recording, v.offset,
            " ".join(f"{side:.3f}" for side in v.box or ()), v.video_hash,
        )
        for v in verdicts
    )  # fmt: skip
    text = io.StringIO()
    write_csv(text, HEADER, rows)
    return text.getvalue()


def _word(verdict: Verdict) -> str:
    return ACCEPTED if verdict.accepted else REJECTED


def read_verdicts(
    corpus: "Corpus", paths: Sequence[Path], annotator: str | None = None
) -> list[Verdict]:
    """From tables, ELAN files and folders of them. `annotator` is for those that name none."""
    footage, people = Footage(corpus), People(corpus)
    verdicts: list[Verdict] = []
    for given in paths:
        found: list[Verdict] = []
        for path in sorted(given.rglob("[!.]*.[eE][aA][fF]")) if given.is_dir() else [given]:
            reader = _from_elan if path.suffix.lower() == ".eaf" else _from_table
            found += (placed(people, _tidied(v)) for v in reader(footage, path, annotator or ""))
        if not found:
            raise BadFileError(given, 'holds no verdicts, or no tier "accepted" or "rejected"')
        if not all(verdict.annotator for verdict in found):
            raise BadFileError(given, "does not say whose verdicts these are: give --annotator")
        if absent := [verdict.video for verdict in found if verdict.person is None]:
            log.warning(
                "%s: %d are on footage not indexed, such as %s", given, len(absent), absent[0]
            )
        verdicts += found
    return verdicts


def _tidied(verdict: Verdict) -> Verdict:
    gloss, annotator = tidy(verdict.gloss), tidy(verdict.annotator)
    return replace(verdict, gloss=gloss, gloss_key=gloss_key(gloss), annotator=annotator)


def _from_table(footage: Footage, path: Path, annotator: str) -> Iterator[Verdict]:
    rows = [r for r in read_table(path, ["gloss", "verdict", "video"], _ALIASES) if r["verdict"]]
    for row, span in zip(rows, read_spans(path, rows), strict=True):
        try:
            yield _from_row(footage, path, row, span, annotator)
        except ValueError as error:
            raise BadFileError(path, f"line {row.line}: {error}") from None


def _from_row(footage: Footage, path: Path, row: Row, span: Span, annotator: str) -> Verdict:
    cells: dict[str, str] = defaultdict(str, row)
    if gloss_key(row["verdict"]) not in _WORDS:
        raise ValueError(f"the verdict is {row['verdict'][:40]!r}, not accepted or rejected")
    proposed = span
    if cells["proposed_start"] and cells["proposed_end"]:
        proposed = parse_time(cells["proposed_start"]), parse_time(cells["proposed_end"])
    if not (row["gloss"] and row["video"] and _is_sign(span) and _is_sign(proposed)):
        raise ValueError("a verdict needs a gloss, a video, and the start and end of one sign")
    name = PureWindowsPath(row["video"]).name
    recording, video_hash = cells["recording"] or Path(name).stem, cells["video_hash"] or None
    offset = _number(cells["time_offset"] or "0")
    if not video_hash and (video := footage.names.find(row["video"], path)):
        name, recording = video.path.name, video.recording
        video_hash, offset = video.hash, video.offset
    box = [_number(side) for side in cells["box"].split()]
    return Verdict(
        row["gloss"], gloss_key(row["gloss"]), _WORDS[gloss_key(row["verdict"])],
        cells["annotator"] or annotator, _made(cells["made"]),
        recording, cells["signer"] or None, name, video_hash and video_hash[:64], offset,
        int(_number(cells["track"] or "1")),
        (box[0], box[1], box[2], box[3]) if len(box) == 4 else None,
        *span, *proposed, _number(cells["score"]) if cells["score"] else None,
    )  # fmt: skip


def _is_sign(span: Span) -> bool:
    return 0 < span[1] - span[0] < 3600


def _number(cell: str) -> float:
    digits = cell.replace("\u2212", "-").replace(",", ".")
    if not re.fullmatch(r"[+-]?\d{0,6}\.?\d+(?:[eE]-\d+)?", digits):
        raise ValueError(f"{cell[:40]!r} is not a number")
    return float(digits)


def _made(cell: str) -> str:
    """With no date that can be read, the verdict counts as given now."""
    try:
        made = datetime.fromisoformat(cell)
        made = made.astimezone(UTC) if made.tzinfo else made.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return now()
    return min(made.isoformat(timespec="milliseconds"), now())


def _from_elan(footage: Footage, path: Path, annotator: str) -> Iterator[Verdict]:
    document = read_eaf(path)
    for tier, annotations in document.tiers.items():
        if not (annotations and verdict_of(tier)) or tier in document.parents:
            continue
        signer, named = annotations[0].signer, document.annotators.get(tier)
        who, named = verdict_people(tier, signer, named, document.tiers)
        accepted, by = verdict_of(tier) == ACCEPTED, named or annotator
        numbered = _NUMBERED.fullmatch(who)
        for said in annotations:
            if not (said.gloss and _is_sign((said.start, said.end))):
                continue
            if found := _person(footage, said, numbered):
                span = (round(said.start + found[1], 3), round(said.end + found[1], 3))
                yield on_track(found[0], said.gloss, span, accepted=accepted, annotator=by)
                continue
            video, span = Path(PureWindowsPath(said.video).name), (said.start, said.end)
            number = int(numbered["number"]) if numbered else 1
            yield Verdict(
                said.gloss, gloss_key(said.gloss), accepted, by, now(),
                video.stem, said.signer, video.name, None, 0.0, number, None, *span, *span, None,
            )  # fmt: skip


def _person(
    footage: Footage, said: Annotation, numbered: re.Match[str] | None
) -> tuple[TrackRecord, float] | None:
    """The track that a tier is about, and the seconds to add to its times."""
    views = [(t, shift) for video, shift in footage.cameras(said) for t in footage.tracks[video.id]]
    if numbered:
        number, camera = int(numbered["number"]), numbered["camera"]
        views = [
            v for v in views if v[0].number == number and camera in (None, v[0].video.path.stem)
        ]
    elif theirs := [
        v for v in views if gloss_key(v[0].signer or "?") == gloss_key(said.signer or "")
    ]:
        views = theirs
    elif len(views) > 1:
        reason = f"cannot tell whom tier {said.tier!r} is about: index with signers in --metadata"
        raise BadFileError(said.source or said.video, reason)
    return views[0] if views else None
