"""From videos to ELAN files."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from signlookup.annotate.articulators import articulator_tiers
from signlookup.annotate.faces import read_face
from signlookup.annotate.models import Labeller, load_model, shipped_segmenter
from signlookup.annotate.rule import segment_by_rule
from signlookup.annotate.segmenter import Segmenter
from signlookup.annotate.stretches import Labelled, Stretch
from signlookup.corpus import Corpus
from signlookup.dictionary import Dictionary
from signlookup.errors import BadFileError, NoSigningError, SignlookupError
from signlookup.footage_files import find_footage, has_changed
from signlookup.formats.eaf_writing import Entry, write_eaf
from signlookup.formats.outputs import check_outputs, corpus_files, output_paths
from signlookup.progress import OnProgress, OnSkip, Progress, silent
from signlookup.spotting.naming import Namer
from signlookup.timeline import to_seconds
from signlookup.tracks import Track
from signlookup_index import TrackRecord

Tiers = dict[str, list[Entry]]
_BEST, _SHORTLIST = 3, 12


@dataclass(frozen=True, eq=False)
class Annotator:
    """`labellers` pair a tier's name with its model. `namer` knows the glosses of `corpus`."""

    segment: Callable[[Stretch], list[Labelled]]
    labellers: Sequence[tuple[str, Labeller]]
    corpus: Corpus | None
    namer: Namer | None
    vocabulary: dict[str, str]

    def tiers(self, track: Track, video: Path, record: TrackRecord | None = None) -> Tiers:
        """One person's tiers, in seconds of the video. With their `record`, its text counts."""
        stretch = Stretch.of(track.points, read_face(video, track))
        signs = self.segment(stretch)
        tiers = {"signs": _entries(track, signs)}
        tiers |= self._gloss_tiers(track, video, signs, record)
        for name, spans in articulator_tiers(stretch, signs).items():
            tiers[name] = _entries(track, spans)
        for name, model in self.labellers:
            while name in tiers:
                name += "'"
            tiers[name] = _entries(track, model.label(stretch, signs))
        return tiers

    def _gloss_tiers(
        self, track: Track, video: Path, signs: Sequence[Labelled], record: TrackRecord | None
    ) -> Tiers:
        if self.corpus is None or self.namer is None:
            return {}
        features = self.corpus.extractor.encode(track, video)
        named = (
            self.namer.name(features[first:end], _SHORTLIST, record, (first + end) // 2)
            for first, end, _ in signs
        )
        found = ([(gloss, score) for gloss, score in own[:_BEST] if score > 0] for own in named)
        tiers: Tiers = {"gloss": [], "other glosses": []}
        for sign, ranked in zip(_entries(track, signs), found, strict=True):
            for gloss, score in ranked[:1]:
                entry = Entry(sign.start, sign.end, gloss, self.vocabulary.get(gloss), score)
                tiers["gloss"].append(entry)
            if others := " | ".join(gloss for gloss, _ in ranked[1:]):
                tiers["other glosses"].append(Entry(sign.start, sign.end, others))
        return tiers


def load_annotator(
    models: Iterable[Path] = (), corpus: Corpus | None = None, *, rule: bool = False
) -> Annotator:
    """Signs are found by a segmenter among `models`, by the rule, or else by the shipped one."""
    loaded = [(path.stem, load_model(path)) for path in models]
    segmenters = [model.segment for _, model in loaded if isinstance(model, Segmenter)]
    segmenters += [segment_by_rule] * rule
    if len(segmenters) > 1:
        raise SignlookupError("signs can be found by one segmenter or by the rule, not by several")
    labellers = [(name, model) for name, model in loaded if not isinstance(model, Segmenter)]
    segment = segmenters[0] if segmenters else shipped_segmenter().segment
    if corpus is None or not corpus.exists:
        return Annotator(segment, labellers, None, None, {})
    dictionary = Dictionary(corpus)
    return Annotator(segment, labellers, corpus, dictionary.namer(), dictionary.vocabulary())


def annotate_videos(
    annotator: Annotator,
    videos: Iterable[Path],
    output: Path,
    on_skip: OnSkip,
    progress: OnProgress = silent,
    *,
    overwrite: bool = False,
) -> Iterator[Path]:
    """Write an ELAN file for each video and yield its path. A bad file does not stop the rest.

    An indexed video is not tracked again, and no other video is added to the index.
    """
    paths = find_footage(videos, on_skip)
    targets = output_paths(output, [path.stem for path in paths], ".eaf")
    indexed = corpus_files(annotator.corpus.store if annotator.corpus else None)
    check_outputs(targets, overwrite=overwrite, inputs=[*paths, *indexed])
    people = _people(annotator.corpus, paths)
    with tempfile.TemporaryDirectory(prefix="signlookup-", ignore_cleanup_errors=True) as folder:
        if new := [path for path in paths if path not in people]:
            scratch = Corpus(Path(folder) / "index")
            scratch.add(new, progress=progress, on_skip=on_skip)
            people |= _people(scratch, new)
        done, total = 0.0, sum(to_seconds(r.frames) for found in people.values() for _, r in found)
        for path, target in zip(paths, targets, strict=True):
            if path not in people:
                continue
            progress(Progress("annotating", done, total, seconds=True))
            try:
                _write(annotator, path, people[path], target, overwrite)
            except BadFileError as error:
                on_skip(error)
            else:
                yield target
            done += sum(to_seconds(record.frames) for _, record in people[path])


_People = list[tuple[Corpus, TrackRecord]]


def _people(corpus: Corpus | None, paths: Iterable[Path]) -> dict[Path, _People]:
    """The tracks of those files that are in the index as they are now."""
    if corpus is None or not corpus.exists:
        return {}
    tracks: dict[int, _People] = defaultdict(list)
    for record in corpus.store.tracks():
        tracks[record.video.id].append((corpus, record))
    wanted = set(paths)
    videos = (video for video in corpus.store.videos() if video.path in wanted)
    return {video.path: tracks[video.id] for video in videos if not has_changed(video)}


def _write(
    annotator: Annotator, video: Path, people: _People, target: Path, overwrite: bool
) -> None:
    """The first person's tiers have plain names, and the next one's end in their track number."""
    tiers: Tiers = {}
    participants: dict[str, str] = {}
    for corpus, record in people:
        indexed = record if corpus is annotator.corpus else None
        found = annotator.tiers(Track.stored(corpus.store, record), video, indexed)
        if not found["signs"]:
            continue
        suffix = f" {record.number}" if tiers else ""
        tiers |= {name + suffix: entries for name, entries in found.items()}
        if record.signer or len(people) > 1:
            who = record.signer or f"person {record.number}"
            participants |= {name + suffix: who for name in found}
    if not tiers:
        raise NoSigningError(video, "nobody signs in it")
    write_eaf(target, [(video, 0.0)], tiers, participants=participants, overwrite=overwrite)


def _entries(track: Track, spans: Iterable[Labelled]) -> list[Entry]:
    first = track.first_frame
    return [Entry(to_seconds(first + s.first), to_seconds(first + s.end), s.label) for s in spans]
