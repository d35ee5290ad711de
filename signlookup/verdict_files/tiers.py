"""This module writes and reads verdicts as ELAN tiers.

The file's header also holds each verdict's whole row as a note. On import, the notes tell what was
edited in ELAN from what was merely exported, and keep both on their footage.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from signlookup.annotations.tokens import PLACEHOLDER, group_by_sign
from signlookup.annotations.verdicts import Verdict
from signlookup.core.errors import BadFileError
from signlookup.core.spans import Span, iou, shifted
from signlookup.core.text import normalize_name, tidy
from signlookup.core.tracks import is_visible
from signlookup.formats.annotation import Annotation
from signlookup.formats.eaf import Document, read_eaf
from signlookup.formats.eaf_writing import Entry
from signlookup.formats.hit_files import write_recordings
from signlookup.formats.tiers import ACCEPTED, OUR_PREFIX, REJECTED, verdict_of, verdict_people
from signlookup.formats.times import parse_time
from signlookup.placement.anchors import former_track
from signlookup.placement.cameras import Cameras
from signlookup.placement.track_resolver import follow_mapping, resolve_label
from signlookup.verdict_files.locate import IncomingVerdict, VerdictFile
from signlookup.verdict_files.own_tiers import OwnTiers
from signlookup.verdict_files.tables import (
    HEADER,
    from_row,
    is_sign,
    kind_of_verdict,
    parse_hand,
    to_row,
)
from signlookup_index import Store
from signlookup_index.dates import file_stamp, parse_dates
from signlookup_index.records import TrackRecord, VideoRecord

_NUMBERED = re.compile(r"(?:(?P<camera>.+) )?person (?P<number>\d{1,4})", re.S)

_UNGLOSSED = {
    "placeholder": f"{OUR_PREFIX} placeholders",
    "dropped": f"{OUR_PREFIX} dropped",
    "finished": f"{OUR_PREFIX} finished",
}
"""These kinds of verdict have tiers whose names keep `import` from taking them for glosses."""
_HANDS = f"{OUR_PREFIX} hands"

_Exported = tuple[str, Span, list[Verdict]]
"""This says whom an exported annotation was about, where it was written, and for which verdicts."""


def write_verdict_tiers(
    store: Store,
    verdicts: Sequence[Verdict],
    output: Path,
    vocabulary: Mapping[str, str],
    base: Sequence[Path],
    overwrite: bool,
    own: OwnTiers | None = None,
) -> list[Path]:
    """Write a file for each recording. `vocabulary` gives Signbank ids by the keys of glosses.

    An annotator's acceptances of the parts of one sign become one annotation.
    """
    cameras = Counter(video.recording for video in store.videos())
    recordings: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    participants: dict[str, str] = {}
    annotators: dict[str, str] = {}
    accepted = defaultdict(list)
    for verdict in (verdict for verdict in verdicts if verdict.accepted and verdict.gloss):
        accepted[verdict.who].append(verdict)
    signs = [group for of_one in accepted.values() for group in group_by_sign(of_one)]
    others = ([v] for v in verdicts if not (v.accepted and v.gloss))

    def add(heading: str, who: str, verdict: Verdict, entry: Entry) -> None:
        tier = f"{heading} {who} by {verdict.annotator}"
        while annotators.setdefault(tier, verdict.annotator) != verdict.annotator:
            tier += " (2)"
        if verdict.signer:
            participants[tier] = verdict.signer
        recordings[verdict.track.video.recording][tier].append(entry)

    for group in [*signs, *others]:
        verdict, video = group[0], group[0].track.video
        camera = f"{video.path.stem} " if cameras[video.recording] > 1 else ""
        who = verdict.signer or f"{camera}person {verdict.track.number}"
        first, *more = map(_cells, group)
        note = json.dumps({"who": who, **first, **({"parts": more} if more else {})})
        span, onto = own(verdict) if own and verdict.gloss else (None, None)
        entry = Entry(*(span or _extent(group)), verdict.label, vocabulary.get(verdict.key))
        heading = _UNGLOSSED.get(verdict.kind, ACCEPTED) if verdict.accepted else REJECTED
        add(heading, who, verdict, replace(entry, note=note, onto=onto))
        hand = next((v.hand for v in group if v.hand and _is_token(v)), None)
        if hand and not (onto and onto.tiers):
            add(_HANDS, who, verdict, Entry(entry.start, entry.end, hand))
    return write_recordings(
        store, recordings, output, keep_names=own is not None,
        base=base, participants=participants, annotators=annotators, overwrite=overwrite,
    )  # fmt: skip


def _is_token(verdict: Verdict) -> bool:
    """Tell whether a verdict says that there is a sign. Only such have their hands on a tier."""
    return verdict.accepted and verdict.kind not in ("dropped", "finished")


def _cells(verdict: Verdict) -> dict[str, str]:
    """Map each column of an export to a verdict's cell, as text."""
    cells = ("" if cell is None else str(cell) for cell in to_row(verdict))
    return dict(zip(HEADER, cells, strict=True))


def _extent(verdicts: Sequence[Verdict]) -> Span:
    """Give the seconds of the recording that hold all of some verdicts."""
    return min(v.moment[0] for v in verdicts), max(v.moment[1] for v in verdicts)


def read_verdict_tiers(footage: Cameras, path: Path) -> VerdictFile:
    """Read the verdicts in an ELAN file, and those that have been deleted from it."""
    document, saved = read_eaf(path), file_stamp(path.stat().st_mtime_ns)
    annotated = list(_verdict_annotations(document, [ACCEPTED, REJECTED, *_UNGLOSSED.values()]))
    exported = [_parse_note(path, *note) for note in document.notes]
    partners, rows = _match_notes(annotated, exported), []
    hands = _read_hands(path, document)
    for number, (who, annotator, a) in enumerate(annotated):
        (accepted, gloss, stated), said = _meaning(a), hands.get((who, annotator, a.start, a.end))
        if number not in partners:
            track, span = _find_track(footage, a, who)
            verdict = Verdict(
                track, *span, gloss, track.signer or a.signer,
                accepted=accepted, annotator=annotator, made=saved, proposed=span,
                kind=kind_of_verdict(stated, gloss) or "hit",
            )  # fmt: skip
            rows.append(IncomingVerdict(verdict))
            continue
        _, written, parts = exported[partners[number]]
        if not parts[0].gloss and tidy(a.gloss) == parts[0].label:
            gloss, stated = "", parts[0].kind  # It may have been moved to or from `rejected`.
        first, last = _extent(parts)
        moment = first + a.start - written[0], last + a.end - written[1]
        moved = shifted((a.start, a.end), 0) != written
        for old in parts:
            start, end = shifted(moment, old.track.video.offset) if moved else old.span
            new = replace(old, gloss=gloss, accepted=accepted, start=max(start, 0.0), end=end)
            # Two hands may each make a sign in one span.
            if _is_token(old) and (old.kind != "hit" or old.hand) and said and old.hand not in said:
                new = replace(new, hand=said[0])
            if old.kind != "hit":
                new = replace(new, kind=kind_of_verdict(stated or "gloss", gloss) or old.kind)
            edited = moved or (gloss, accepted, new.hand) != (old.gloss, old.accepted, old.hand)
            rows.append(IncomingVerdict(new, exported=True, edited=edited, identified=True))
    kept = set(partners.values())
    deleted = [old for n, (*_, parts) in enumerate(exported) if n not in kept for old in parts]
    return VerdictFile(path, saved, rows, deleted)


def _verdict_annotations(
    document: Document, headings: Collection[str]
) -> Iterator[tuple[str, str, Annotation]]:
    """Yield (person, annotator, annotation) for each annotation on a tier with such a heading."""
    for tier, annotations in document.tiers.items():
        heading = next((h for h in headings if f"{tier} ".startswith(f"{h} ")), None)
        if annotations and heading and tier not in document.parents:
            named = annotations[0].signer, document.annotators.get(tier)
            rests = [name.removeprefix(heading) for name in document.tiers]
            who, annotator = verdict_people(tier.removeprefix(heading), *named, rests)
            for a in annotations:
                if tidy(a.gloss) and is_sign((a.start, a.end)):
                    yield who, tidy(annotator or ""), a


def _meaning(a: Annotation) -> tuple[bool, str, str]:
    """Give whether an annotation accepts, its gloss, and the kind that its tier states, if any."""
    tier, value = a.tier or "", tidy(a.gloss)
    kind = next((kind for kind, heading in _UNGLOSSED.items() if tier.startswith(heading)), "")
    unglossed = kind and (kind != "placeholder" or value == PLACEHOLDER)
    return verdict_of(tier) != REJECTED, "" if unglossed else value, kind


def _read_hands(path: Path, document: Document) -> dict[object, list[str | None]]:
    """Map each person, annotator, start and end on a tier of hands to the hands given there."""
    hands: dict[object, list[str | None]] = defaultdict(list)
    for who, annotator, a in _verdict_annotations(document, [_HANDS]):
        try:
            hands[who, annotator, a.start, a.end].append(parse_hand(a.gloss))
        except ValueError as error:
            raise BadFileError(path, f"on {a.tier} at {a.start:g} s, {error}") from None
    return hands


def _parse_note(path: Path, written: Span, note: str) -> _Exported:
    """Parse the note of an annotation that was exported at the span `written`."""
    try:
        fields, parts = json.loads(note), []
        for cells in (fields, *fields.get("parts", ())):
            row = {name: str(cell) for name, cell in cells.items()}
            verdict = from_row(row, (parse_time(row["start"]), parse_time(row["end"])))
            parts.append(replace(verdict, made=parse_dates([verdict.made])[0][0]))
        return str(fields["who"]), written, parts
    except (ValueError, KeyError, AttributeError, TypeError, RecursionError):
        raise BadFileError(path, "the record of its verdicts, a property, is damaged") from None


def _match_notes(
    annotated: Sequence[tuple[str, str, Annotation]], exported: Sequence[_Exported]
) -> dict[int, int]:
    """Map the position of each annotation to that of the exported note that it came from."""
    at: dict[tuple[str, str, int], set[int]] = defaultdict(set)
    for number, (who, span, (old, *_)) in enumerate(exported):
        for second in range(int(span[0]), int(span[1]) + 1):
            at[normalize_name(who), normalize_name(old.annotator), second].add(number)
    pairs = []
    for number, (who, annotator, a) in enumerate(annotated):
        people = normalize_name(who), normalize_name(annotator)
        seconds, (accepted, gloss, stated) = range(int(a.start), int(a.end) + 1), _meaning(a)
        for other in set().union(*(at[*people, second] for second in seconds)):
            _, span, (old, *_) = exported[other]
            overlap = iou((a.start, a.end), span)
            labelled = not old.gloss and tidy(a.gloss) == old.label
            same_gloss = labelled or normalize_name(gloss) == old.key
            same_tier, kinds = accepted == old.accepted, {stated, old.kind}
            comparable = labelled or len(kinds) == 1 or not kinds & {"dropped", "finished"}
            if comparable and overlap > (0 if same_gloss else 0.3):
                pairs.append((same_gloss, overlap, same_tier, number, other))
    partners: dict[int, int] = {}
    taken = set()
    for *_, number, other in sorted(pairs, reverse=True):
        if number not in partners and other not in taken:
            partners[number] = other
            taken.add(other)
    return partners


def _find_track(footage: Cameras, a: Annotation, who: str) -> tuple[TrackRecord, Span]:
    """Find the track that an annotation added in ELAN is about, and its span there."""
    cameras, numbered = footage.cameras(a, strict=True), _NUMBERED.fullmatch(who)
    spans = [(video, shifted((a.start, a.end), shift)) for video, shift in cameras]
    views = [(track, span) for video, span in spans for track in footage.tracks[video.id]]
    number, signer = int(numbered["number"]) if numbered else 1, normalize_name(a.signer or who)
    if numbered:
        chosen = [pair for pair in spans if numbered["camera"] in (None, pair[0].path.stem)]
        views = [
            (t, at) for v, at in chosen if (t := resolve_label(footage.tracks[v.id], at, number))
        ]
    elif signer and (named := _tracks_named(footage, spans, signer)):
        views = named
    else:
        views = [view for view in views if is_visible(*view)] or views
        if len(views) > 1 or (a.signer and views and views[0][0].signer):
            advice = "index with signers in `metadata=`"
            reason = f"cannot tell whom tier {a.tier!r} is about: {advice}"
            raise BadFileError(a.source or a.video, reason)
    if views:
        return views[0]
    track = former_track(a.video, None, number, None, Path(a.video).stem, 0.0, a.signer)
    return track, (a.start, a.end)


def _tracks_named(
    footage: Cameras, spans: Sequence[tuple[VideoRecord, Span]], signer: str
) -> list[tuple[TrackRecord, Span]]:
    """List the tracks that a signer's name may mean, each with its span.

    They are that signer's where they are seen, or else whoever was once taken for them, or else
    that signer's wherever they are.
    """
    named = [
        (track, span)
        for video, span in spans
        for track in footage.tracks[video.id]
        if normalize_name(track.signer or "") == signer
    ]
    once = [
        (to[0], at)
        for v, at in spans
        if (to := follow_mapping(footage.tracks[v.id], at, signer=signer))
    ]
    return [view for view in named if is_visible(*view)] or once or named
