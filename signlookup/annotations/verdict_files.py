"""Exporting and importing verdicts."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.annotations.keeping import settle
from signlookup.annotations.merging import Incoming, merge
from signlookup.annotations.own_tiers import OwnTiers
from signlookup.annotations.recalling import Known, Neighbours, Recall, as_stored
from signlookup.annotations.verdict_tables import read_verdict_table, verdict_table
from signlookup.annotations.verdict_tiers import read_verdict_tiers, write_verdict_tiers
from signlookup.annotations.verdicts import Judged, Verdict, Verdicts
from signlookup.errors import BadFileError, SignlookupError
from signlookup.formats.outputs import corpus_files, write_outputs
from signlookup.names import gloss_key, tidy
from signlookup.placing.anchors import anchored, find_again
from signlookup.placing.footage import Footage
from signlookup.progress import OnProgress, silent
from signlookup.spotting.queries import parse_clip

if TYPE_CHECKING:
    from signlookup_index import Store

log = logging.getLogger(__name__)

_NAMED = 5


def to_export(store: "Store", annotator: str | None = None, rejected: bool = True) -> list[Verdict]:
    """Each with a trace, if its footage is there to take one from."""
    settle(store)
    return [v for v in Verdicts(store).all(annotator=annotator) if v.accepted or rejected]


def write_verdicts(
    store: "Store",
    verdicts: Sequence[Verdict],
    format: str,
    output: Path,
    *,
    base: Sequence[Path] = (),
    overwrite: bool = False,
    own: OwnTiers | None = None,
) -> list[Path]:
    """Writes "csv", "tsv", or "eaf" with a file per recording, as copies of any in `base`."""
    if format in ("csv", "tsv"):
        texts = {output: verdict_table(verdicts, format)}
        return write_outputs(texts, overwrite=overwrite, inputs=corpus_files(store))
    if format != "eaf":
        raise SignlookupError(f"no format {format!r} for verdicts: choose csv, tsv or eaf")
    placed = [verdict for verdict in verdicts if verdict.placed]
    if not placed:
        raise SignlookupError("none of these verdicts is on indexed footage: export them as CSV")
    _warn(
        output,
        "left out, since only a CSV holds unplaced ones",
        [v for v in verdicts if not v.placed],
    )
    ids = {gloss_key(e.gloss): e.signbank_id for e in store.examples.all() if e.signbank_id}
    return write_verdict_tiers(store, placed, output, ids, base, overwrite, own)


def import_verdicts(
    store: "Store",
    paths: Sequence[Path],
    annotator: str | None = None,
    gloss: str | None = None,
    progress: OnProgress = silent,
) -> int:
    """Merges tables, ELAN files and folders of them. Gives the number of verdicts that were new.

    `annotator` is for files that name none, and `gloss` for the hits of a clip or a span.
    """
    footage, names = Footage(store), _Names(store, annotator, gloss)
    files: dict[Path, list[Incoming]] = {}
    deleted: dict[Path, list[Verdict]] = {}
    for given in paths:
        held = 0
        for path in sorted(given.rglob("[!.]*.[eE][aA][fF]")) if given.is_dir() else [given]:
            if path.suffix.lower() == ".eaf":
                found, gone = read_verdict_tiers(footage, path)
            else:
                found, gone = [_identified(footage, path, r) for r in read_verdict_table(path)], []
            files[path] = [replace(one, verdict=names.given(path, one.verdict)) for one in found]
            deleted[path] = [names.given(path, verdict) for verdict in gone]
            held += len(found) + len(gone)
        if not held:
            raise BadFileError(given, 'holds no verdicts, or no tier "accepted" or "rejected"')

    settle(store)
    placing = _Placing(store, files, deleted, progress)
    incoming = [placing.file(files[path], deleted[path]) for path in files]
    merged = merge(store, incoming)
    place = ", ".join(map(str, paths[:3]))
    _warn(
        place,
        "kept unplaced, as their footage is not indexed",
        [v for v in merged.new if not v.placed],
    )
    _warn(place, "left out, as their annotators have judged them again since", merged.outdated)
    _warn(place, "known already, and stay unplaced: their footage has changed", placing.waiting)
    followed = [v for v in merged.new if v in placing.followed]
    _warn(place, "moved with the rest of their file, since its video was edited", followed)
    gone = [placing.sought[id(verdict)] for file in deleted.values() for verdict in file]
    standing = Judged(Verdicts(store).all() if gone else ())
    kept = [v for v in gone if any(o.made == v.made for o in standing.about(v.gloss, v.anchor))]
    _warn(place, "deleted in ELAN but kept here; move one to the other tier to overturn it", kept)
    return len(merged.new)


def _identified(footage: Footage, path: Path, incoming: Incoming) -> Incoming:
    """A row that gives only the name of its video means the one that has that name now."""
    verdict, track = incoming.verdict, incoming.verdict.track
    if track.video.hash or not (video := footage.find(str(track.video.path), path, strict=True)):
        return incoming
    track = replace(track, video=replace(video, id=0))
    return replace(incoming, verdict=replace(verdict, track=track))


class _Placing:
    """Where the verdicts of some files lie today.

    Those `waiting` repeat unplaced ones, and those `followed` have moved with their neighbours.
    """

    def __init__(
        self,
        store: "Store",
        files: Mapping[Path, Sequence[Incoming]],
        deleted: Mapping[Path, Sequence[Verdict]],
        progress: OnProgress,
    ) -> None:
        self.store, history = store, Verdicts(store).history()
        recall = Recall(history)
        self.repeated = {one: k for f in files.values() for one, k in recall.repeated(f).items()}
        read = [one.verdict for file in files.values() for one in file if one not in self.repeated]
        read += (verdict for file in deleted.values() for verdict in file)
        self.sought = dict(zip(map(id, read), _placed(store, read, history, progress), strict=True))
        self.waiting = [known.now for known in self.repeated.values() if not known.now.placed]
        self.followed: set[Verdict] = set()

    def file(self, file: Sequence[Incoming], deleted: Sequence[Verdict]) -> list[Incoming]:
        known = [self.repeated[one] for one in file if one in self.repeated]
        known += (self._known(one.verdict) for one in file if one.written is None)
        neighbours = Neighbours(known or map(self._known, deleted))
        return [
            replace(one, verdict=self._verdict(one, neighbours), traced=bool(one.verdict.traces))
            for one in file
        ]

    def _known(self, verdict: Verdict) -> Known:
        return Known(verdict.lie, self.sought[id(verdict)])

    def _verdict(self, one: Incoming, neighbours: Neighbours) -> Verdict:
        if one in self.repeated:
            return as_stored(one.verdict, self.repeated[one].now)
        named_only = one.written is not None and not (one.exported or one.verdict.traces)
        if not (named_only and (verdict := neighbours.followed(one, self.store.snapshot()))):
            return self.sought[id(one.verdict)]
        if verdict.placed:
            verdict = replace(verdict, traces=anchored(self.store, verdict.anchor).traces)
            if verdict.former[-1].video_hash != verdict.track.video.hash:
                self.followed.add(verdict)
        return verdict


def _placed(
    store: "Store", verdicts: Sequence[Verdict], history: Sequence[Verdict], progress: OnProgress
) -> list[Verdict]:
    """One that lies just where a stored one does, as most of a backup do, is not sought again."""
    stored = {_lie(v): v.anchor for v in history if v.placed and v.traces}
    known = [anchored(store, v.anchor) if v.placed else stored.get(_lie(v)) for v in verdicts]
    adrift = [v.anchor for v, at in zip(verdicts, known, strict=True) if not at]
    found = iter(find_again(store, adrift, store.tracks(), progress))
    anchors = (at or next(found) for at in known)
    return [v.moved_to(at) if at else v for v, at in zip(verdicts, anchors, strict=True)]


def _lie(verdict: Verdict) -> object:
    track = verdict.track
    return track.video.path, track.video.hash, track.number, verdict.proposed, verdict.traces


class _Names:
    """The annotators and the glosses as this index knows them."""

    def __init__(self, store: "Store", annotator: str | None, gloss: str | None) -> None:
        self.annotator, self.gloss = tidy(annotator or ""), tidy(gloss or "")
        self.annotators, self.renames = Verdicts(store).spellings(), store.verdicts.renames()
        examples = store.examples.all()
        self.entries = {gloss_key(example.gloss): example.gloss for example in examples}
        self.clips = {e.path: e.gloss for e in examples if e.span is None}
        self.in_use = cache(lambda key: key in self.entries or bool(store.verdicts.all(key)))
        # A gloss may have been given to these since it was taken from others.
        self.under = cache(lambda key: {_mark(v) for v in Verdicts(store).history(key) if v.traces})
        self.footage = cache(_footage_named)
        self.unnamed: set[str] = set()

    def given(self, path: Path, verdict: Verdict) -> Verdict:
        if not (annotator := verdict.annotator or self.annotator):
            raise BadFileError(path, "does not say whose verdicts these are: give --annotator")
        gloss = verdict.gloss if verdict.traces else self._gloss(path, verdict.gloss)
        if (key := gloss_key(gloss)) in self.renames and _mark(verdict) not in self.under(key):
            renames = self.renames[key]
            since = [new for new, when in renames if verdict.made < when]
            gloss = since[0] if since else gloss if self.in_use(key) else renames[-1][0]
        annotator = self.annotators.setdefault(gloss_key(annotator), annotator)
        return replace(verdict, gloss=gloss, annotator=annotator)

    def _gloss(self, path: Path, query: str) -> str:
        """In a list of hits, the query may be a clip or a span."""
        key = gloss_key(query)
        if key in self.entries or key in self.renames or not (named := self.footage(query)):
            return query
        clip, whole = named
        known = whole and (self.clips.get(clip.resolve()) or self.entries.get(gloss_key(clip.stem)))
        if not self.gloss and known:
            return known
        self.unnamed.add(query)
        if not self.gloss:
            raise BadFileError(path, f"which gloss is the query {query!r}? Give it with --gloss")
        if len(self.unnamed) > 1:
            advice = "write each one's gloss in the query column"
            raise BadFileError(path, f"--gloss names one query, but there are several; {advice}")
        return self.gloss


def _mark(verdict: Verdict) -> object:
    return gloss_key(verdict.annotator), verdict.made, verdict.traces.partition(" ")[0]


def _footage_named(query: str) -> tuple[Path, bool] | None:
    """The file, and whether all of it is meant. A gloss that is also some file's name is none."""
    clip = parse_clip(query) if "." in query else None
    return (clip.path, clip.start is None) if clip else None


def _warn(place: object, fate: str, verdicts: Sequence[Verdict]) -> None:
    if verdicts:
        named = [f"{v.gloss} at {v.track.video.path.name}@{v.start:g}" for v in verdicts[:_NAMED]]
        listed = ", ".join(named) + ", ..." * (len(verdicts) > _NAMED)
        log.warning("%s: %d of the verdicts are %s: %s", place, len(verdicts), fate, listed)
