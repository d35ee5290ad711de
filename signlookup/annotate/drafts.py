"""This module writes drafts as ELAN files: new ones, or copies of the user's with tiers added."""

import logging
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from signlookup.annotate.annotator import Annotator, Tiers
from signlookup.annotations.token_table import place_annotations
from signlookup.core.errors import BadFileError, NoSigningError, SignlookupError
from signlookup.core.progress import OnProgress, OnSkip, Progress
from signlookup.core.spans import to_seconds
from signlookup.core.tracks import Track
from signlookup.formats.annotations import read_annotations
from signlookup.formats.eaf_media import elan_files
from signlookup.formats.eaf_writing import write_eaf
from signlookup.formats.footage_files import find_footage, has_changed
from signlookup.formats.hit_files import check_hit_files, write_recordings
from signlookup.formats.outputs import check_outputs, corpus_files, output_paths
from signlookup.formats.tiers import OUR_PREFIX
from signlookup.indexing.indexer import Indexer
from signlookup.placement.cameras import Cameras
from signlookup.spotting.open_index import OpenIndex, add_footage
from signlookup_index import TrackRecord

log = logging.getLogger(__name__)

_Tracks = list[tuple[OpenIndex, TrackRecord]]
_Signers = list[tuple[TrackRecord, Tiers]]


@dataclass
class AnnotateReport:
    """This lists the ELAN files that were `written`, and an error for each `skipped` video."""

    written: list[Path] = field(default_factory=list)
    skipped: list[SignlookupError] = field(default_factory=list)

    def _wrote(self, path: Path) -> None:
        log.info("wrote %s", path)
        self.written.append(path)

    def _skip(self, error: SignlookupError) -> None:
        log.warning("skipping %s", error)
        self.skipped.append(error)


def write_drafts(
    annotator: Annotator,
    videos: Iterable[Path],
    output: Path,
    add_to: Sequence[Path],
    overwrite: bool,
    progress: OnProgress,
) -> AnnotateReport:
    """Write an ELAN file for each video, and log it. A bad file does not stop the rest.

    With `add_to`, the user's ELAN files or folders of them, write a copy for each recording.
    An indexed video is not tracked again, and no other video is added to the index.
    """
    report = AnnotateReport()
    paths = find_footage(videos, report._skip)
    targets = dict(zip(paths, output_paths(output, [p.stem for p in paths], ".eaf"), strict=True))
    store = annotator.index.store if annotator.index else None
    check_outputs(targets.values(), overwrite=overwrite, inputs=[*paths, *corpus_files(store)])
    people = _indexed_tracks(annotator.index, paths)
    new = [path for path in paths if path not in people]
    if add_to:
        _check_copies(people, new, output, add_to, overwrite)
    with tempfile.TemporaryDirectory(prefix="signlookup-", ignore_cleanup_errors=True) as folder:
        if new:
            scratch = OpenIndex(Path(folder) / "index")
            add_footage(scratch, Indexer(new, on_skip=report._skip, fresh=True), progress=progress)
            people |= _indexed_tracks(scratch, new)
            if add_to:
                _check_copies(people, [], output, add_to, overwrite)
        people = {path: people[path] for path in paths if path in people}
        drafts = _annotate_each(annotator, people, report._skip, progress)
        if add_to:
            if found := [signer for _, signers in drafts for signer in signers]:
                index = next(index for records in people.values() for index, _ in records)
                for path in _write_copies(index, found, output, add_to, overwrite):
                    report._wrote(path)
            return report
        for path, signers in drafts:
            tiers, names = _merge_tiers(
                signers, _imported_signers(people[path]), len(people[path]) > 1
            )
            try:
                media = [(path, 0.0)]
                write_eaf(targets[path], media, tiers, participants=names, overwrite=overwrite)
            except BadFileError as error:
                report._skip(error)
            else:
                report._wrote(targets[path])
    return report


def _indexed_tracks(index: OpenIndex | None, paths: Iterable[Path]) -> dict[Path, _Tracks]:
    """Find the tracks of those files that are in the index as they are now."""
    if index is None or not index.exists:
        return {}
    tracks: dict[int, _Tracks] = defaultdict(list)
    for record in index.store.tracks():
        tracks[record.video.id].append((index, record))
    wanted = set(paths)
    videos = (video for video in index.store.videos() if video.path in wanted)
    return {video.path: tracks[video.id] for video in videos if not has_changed(video)}


def _annotate_each(
    annotator: Annotator, people: dict[Path, _Tracks], on_skip: OnSkip, progress: OnProgress
) -> Iterator[tuple[Path, _Signers]]:
    """Yield each video in which somebody signs, with the tiers of those who do."""
    done, total = 0.0, sum(to_seconds(r.frames) for found in people.values() for _, r in found)

    def report(seconds: float) -> None:
        progress(Progress("annotating", done + seconds, total, seconds=True))

    for path, records in people.items():
        signers, after = [], done + sum(to_seconds(record.frames) for _, record in records)
        try:
            for index, record in records:
                report(0)
                indexed = record if index is annotator.index else None
                tiers = annotator.tiers(Track.stored(index.store, record), path, indexed, report)
                done += to_seconds(record.frames)
                if tiers is not None:
                    signers.append((record, tiers))
            if not signers:
                raise NoSigningError(path, "nobody signs in it")
        except BadFileError as error:
            on_skip(error)
        else:
            if any(tiers["signs"] for _, tiers in signers):
                yield path, signers
            else:
                log.warning("%s has no unglossed signs, so it gets no draft", path)
        done = after
    report(0)


def _merge_tiers(
    signers: _Signers, names: dict[int, str], several: bool
) -> tuple[Tiers, dict[str, str]]:
    """Merge the tiers of a video's signers, and give the participant of each tier that has one.

    `names` are by track id. The first person's tiers have plain names, and the others' end in their
    track number.
    """
    tiers: Tiers = {}
    participants: dict[str, str] = {}
    for record, found in signers:
        suffix = f" {record.number}" if tiers else ""
        renamed = {name + suffix: entries for name, entries in found.items()}
        tiers |= renamed
        fallback = f"person {record.number}" if several else ""
        if who := names.get(record.id) or record.signer or fallback:
            participants |= dict.fromkeys(renamed, who)
    return tiers, participants


def _imported_signers(people: _Tracks) -> dict[int, str]:
    """Map the ids of tracks with no signer in the metadata to the one that their glosses name."""
    return {
        record.id: annotation.signer
        for index, record in people
        if not record.signer
        for annotation_set, _ in index.priors().imported.about(record, "glosses")
        for annotation in index.store.annotations.of_set(annotation_set)
        if annotation.signer
    }


def _check_copies(
    people: dict[Path, _Tracks],
    new: list[Path],
    output: Path,
    base: Sequence[Path],
    overwrite: bool,
) -> None:
    """Refuse an `add_to=` whose copies could not be written, before the long work."""
    if people and new:
        raise SignlookupError(
            f"`add_to=` needs all the videos in the index or none: index {new[0]} first"
        )
    if missing := [path for path in base if not path.exists()]:
        raise BadFileError(missing[0], "does not exist")
    tracks = [pair for records in people.values() for pair in records]
    store, videos = tracks[0][0].store if tracks else None, [record.video for _, record in tracks]
    check_hit_files(store, videos, "eaf", output, base=base, overwrite=overwrite)


def _write_copies(
    index: OpenIndex, signers: _Signers, output: Path, base: Sequence[Path], overwrite: bool
) -> list[Path]:
    """Write a copy of the user's ELAN file for each recording, with the drafted tiers added.

    The tiers' names show that they are proposals, so that importing a copy takes none for glosses.
    """
    by_recording: dict[str, _Signers] = defaultdict(list)
    for record, tiers in signers:
        shift = record.video.offset
        moved = {
            name: [replace(e, start=e.start - shift, end=e.end - shift) for e in entries]
            for name, entries in tiers.items()
        }
        by_recording[record.video.recording].append((record, moved))
    names = _participants(index, base, {record.video.id for record, _ in signers})
    recordings: dict[str, Tiers] = {}
    participants: dict[str, str] = {}
    for recording, group in by_recording.items():
        recordings[recording] = {}
        for record, tiers in group:
            # Participants go by tier name in all the files, so a name is for one person only.
            who = names.get(record.id) or record.signer
            suffix = ""
            if any(other.video != record.video for other, _ in group):
                suffix += f" {record.video.path.stem}"
            if who or len(group) > 1:
                suffix += f" {who}" if who else f" person {record.number}"
            for name, entries in tiers.items():
                tier = f"{OUR_PREFIX} {name}{suffix}"
                recordings[recording].setdefault(tier, []).extend(entries)
                participants |= {tier: who} if who else {}
    return write_recordings(
        index.store, recordings, output, base=base, participants=participants, overwrite=overwrite
    )


def _participants(index: OpenIndex, base: Sequence[Path], videos: set[int]) -> dict[int, str]:
    """Map track ids to the participant that the user's gloss tiers name most often for them."""
    glosses, footage = [], Cameras(index.store)
    for path in elan_files(base):
        with suppress(SignlookupError):  # Their files need have no glosses yet.
            glosses += [gloss for gloss in read_annotations(path) if gloss.signer]
    relevant = (g for g in glosses if any(video.id in videos for video, _ in footage.cameras(g)))
    counts = Counter(
        (token.track.id, token.annotation.signer)
        for token in place_annotations(index.store, relevant)
        if token.annotation
    )
    return {track: name for (track, name), _ in reversed(counts.most_common()) if name}
