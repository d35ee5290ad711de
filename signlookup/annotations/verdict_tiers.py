"""Verdicts as ELAN tiers.

The file also notes each verdict's whole row. Reading it back, that tells what was edited in ELAN
from what was merely exported, and keeps both on their footage.
"""

import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.annotations.merging import Incoming
from signlookup.annotations.own_tiers import OwnTiers
from signlookup.annotations.verdict_tables import HEADER, from_row, is_sign, to_row, word
from signlookup.annotations.verdicts import Verdict, saved
from signlookup.errors import BadFileError
from signlookup.formats.annotation import Annotation
from signlookup.formats.eaf import Document, read_eaf
from signlookup.formats.eaf_writing import Entry
from signlookup.formats.hit_files import write_recordings
from signlookup.formats.tiers import ACCEPTED, verdict_of, verdict_people
from signlookup.formats.times import parse_time
from signlookup.names import gloss_key, tidy
from signlookup.occurrences import Occurrence
from signlookup.placing import whom
from signlookup.placing.anchors import former_track
from signlookup.placing.footage import Footage
from signlookup.spans import Span, iou, shifted
from signlookup.stays import is_there
from signlookup_index.dates import parse_dates
from signlookup_index.records import TrackRecord, VideoRecord

if TYPE_CHECKING:
    from signlookup_index import Store

log = logging.getLogger(__name__)

_NUMBERED = re.compile(r"(?:(?P<camera>.+) )?person (?P<number>\d{1,4})", re.S)


def write_verdict_tiers(
    store: "Store",
    verdicts: Sequence[Verdict],
    output: Path,
    vocabulary: Mapping[str, str],
    base: Sequence[Path],
    overwrite: bool,
    own: OwnTiers | None = None,
) -> list[Path]:
    """A file for each recording. `vocabulary` gives Signbank ids by the keys of glosses."""
    cameras = Counter(video.recording for video in store.videos())
    recordings: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    participants: dict[str, str] = {}
    annotators: dict[str, str] = {}
    for verdict in sorted(verdicts, key=lambda verdict: not verdict.accepted):
        video = verdict.track.video
        camera = f"{video.path.stem} " * (cameras[video.recording] > 1)
        who = verdict.signer or f"{camera}person {verdict.track.number}"
        tier = f"{word(verdict)} {who} by {verdict.annotator}"
        while annotators.setdefault(tier, verdict.annotator) != verdict.annotator:
            tier += " (2)"
        if verdict.signer:
            participants[tier] = verdict.signer
        cells = ("" if cell is None else str(cell) for cell in to_row(verdict))
        note = json.dumps({"who": who, **dict(zip(HEADER, cells, strict=True))})
        entry = Entry(*verdict.moment, verdict.gloss, vocabulary.get(gloss_key(verdict.gloss)))
        onto = own(verdict) if own else None
        recordings[video.recording][tier].append(replace(entry, note=note, onto=onto))
    return write_recordings(
        store, recordings, output, keep_names=own is not None,
        base=base, participants=participants, annotators=annotators, overwrite=overwrite,
    )  # fmt: skip


def read_verdict_tiers(footage: Footage, path: Path) -> tuple[list[Incoming], list[Verdict]]:
    """The verdicts in an ELAN file, and those that were exported to it and have been deleted."""
    document, made = read_eaf(path), saved(path)
    drawn, exported = list(_drawn(document)), [_noted(path, *note) for note in document.notes]
    partners = _partners(drawn, exported)
    verdicts = []
    for number, (who, annotator, said) in enumerate(drawn):
        accepted, gloss = verdict_of(said.tier) == ACCEPTED, tidy(said.gloss)
        if number not in partners:
            track, span = _person(footage, said, who)
            verdict = Verdict(
                track, *span, gloss, track.signer or said.signer,
                accepted=accepted, annotator=annotator, made=made, proposed=span,
            )  # fmt: skip
            at = Occurrence(track, said.start, said.end)
            verdicts.append(Incoming(verdict, drawn=True, written=at))
            continue
        _, written, old = exported[partners[number]]
        start, end = old.start + said.start - written[0], old.end + said.end - written[1]
        start, end = max(round(start, 3), 0.0), round(end, 3)
        new = replace(old, gloss=gloss, accepted=accepted, start=start, end=end)
        edited = (gloss, accepted, new.span) != (old.gloss, old.accepted, shifted(old.span, 0))
        verdicts.append(
            Incoming(replace(new, made=max(made, old.made)) if edited else old, old.made)
        )
    kept = set(partners.values())
    return verdicts, [old for number, (*_, old) in enumerate(exported) if number not in kept]


def _drawn(document: Document) -> Iterator[tuple[str, str, Annotation]]:
    """Each annotation on a tier of verdicts, after whom it is about and who judged."""
    for tier, annotations in document.tiers.items():
        if annotations and verdict_of(tier) and tier not in document.parents:
            named = annotations[0].signer, document.annotators.get(tier)
            who, annotator = verdict_people(tier, *named, document.tiers)
            for said in annotations:
                if tidy(said.gloss) and is_sign((said.start, said.end)):
                    yield who, tidy(annotator or ""), said


def _noted(path: Path, written: Span, note: str) -> tuple[str, Span, Verdict]:
    try:
        row = {name: str(cell) for name, cell in json.loads(note).items()}
        verdict = from_row(row, (parse_time(row["start"]), parse_time(row["end"])))
        return row["who"], written, replace(verdict, made=parse_dates([verdict.made])[0][0])
    except (ValueError, KeyError, AttributeError, RecursionError):
        raise BadFileError(path, "the record of its verdicts, a property, is damaged") from None


def _partners(
    drawn: Sequence[tuple[str, str, Annotation]], exported: Sequence[tuple[str, Span, Verdict]]
) -> dict[int, int]:
    """Which exported verdict each annotation is, by their places in the two lists."""
    at: dict[tuple[str, str, int], set[int]] = defaultdict(set)
    for number, (who, span, old) in enumerate(exported):
        for second in range(int(span[0]), int(span[1]) + 1):
            at[gloss_key(who), gloss_key(old.annotator), second].add(number)
    pairs = []
    for number, (who, annotator, said) in enumerate(drawn):
        seconds = range(int(said.start), int(said.end) + 1)
        for other in set().union(*(at[gloss_key(who), gloss_key(annotator), s] for s in seconds)):
            _, span, old = exported[other]
            overlap = iou((said.start, said.end), span)
            same_gloss = gloss_key(said.gloss) == gloss_key(old.gloss)
            same_tier = (verdict_of(said.tier) == ACCEPTED) == old.accepted
            if overlap > (0 if same_gloss else 0.3):
                pairs.append((same_gloss, overlap, same_tier, number, other))
    partners: dict[int, int] = {}
    taken = set()
    for *_, number, other in sorted(pairs, reverse=True):
        if number not in partners and other not in taken:
            partners[number] = other
            taken.add(other)
    return partners


def _person(footage: Footage, said: Annotation, who: str) -> tuple[TrackRecord, Span]:
    """The track that an annotation added in ELAN is about, and its times there."""
    cameras, numbered = footage.cameras(said, strict=True), _NUMBERED.fullmatch(who)
    spans = [(video, shifted((said.start, said.end), shift)) for video, shift in cameras]
    views = [(track, span) for video, span in spans for track in footage.tracks[video.id]]
    number, signer = int(numbered["number"]) if numbered else 1, gloss_key(said.signer or who)
    if numbered:
        own = [pair for pair in spans if numbered["camera"] in (None, pair[0].path.stem)]
        tracks = footage.tracks
        views = [(t, at) for video, at in own if (t := whom.numbered(tracks[video.id], number, at))]
    elif signer and (theirs := _called(footage, spans, signer)):
        views = theirs
    else:
        views = [view for view in views if is_there(*view)] or views
        if len(views) > 1 or (said.signer and views and views[0][0].signer):
            advice = "index with signers in --metadata"
            reason = f"cannot tell whom tier {said.tier!r} is about: {advice}"
            raise BadFileError(said.source or said.video, reason)
    if views:
        return views[0]
    track = former_track(said.video, None, number, None, Path(said.video).stem, 0.0, said.signer)
    return track, (said.start, said.end)


def _called(
    footage: Footage, spans: Sequence[tuple[VideoRecord, Span]], signer: str
) -> list[tuple[TrackRecord, Span]]:
    """That signer where they are seen, then whoever was taken for them, then wherever else."""
    own = [
        (track, span)
        for video, span in spans
        for track in footage.tracks[video.id]
        if gloss_key(track.signer or "") == signer
    ]
    once = [(t, at) for v, at in spans if (t := whom.called(footage.tracks[v.id], signer, at))]
    return [view for view in own if is_there(*view)] or once or own
