"""This module turns spottings into signs to train on, here or in another program."""

import io
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os.path import relpath
from pathlib import Path

import numpy as np

from signlookup.annotations.tokens import Token
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.hits import Hit
from signlookup.core.progress import OnProgress, counted
from signlookup.formats.clips import ClipReport, stale_videos
from signlookup.formats.outputs import (
    check_output_folder,
    check_outputs,
    corpus_files,
    write_outputs,
)
from signlookup.formats.tables import write_csv
from signlookup.linking.nms import winning_links
from signlookup.spotting.open_index import OpenIndex
from signlookup.tracking.pose_files import PoseFile, is_pose_file
from signlookup.training.splits import TooFewSignsError, split_tokens
from signlookup.video.frame_numbers import picture_times
from signlookup_index import Store

log = logging.getLogger(__name__)

FILES = ("manifest.csv", "classes.csv")
SPLITS = ("train", "validation", "test")
_UNUSED = "unused"
"""This is the split of a hit whose signer has no name, and so may be a held-out person."""

_COLUMNS = (
    "video", "start", "end", "gloss", "class", "split", "signer", "track",
    "first_frame", "last_frame", "left", "top", "right", "bottom", "score", "glossed",
)  # fmt: skip


def _tokens(store: Store, hits: Iterable[Hit]) -> dict[Hit, Token]:
    """Make a token of each hit whose track is in the index."""
    tracks = {(str(track.video.path), track.number): track for track in store.tracks()}
    return {
        hit: Token(track, hit.start, hit.end, hit.query, hit.signer)
        for hit in hits
        if (track := tracks.get((hit.video, hit.track)))
    }


def link_tokens(index: OpenIndex, min_score: float) -> list[Token]:
    """List the stored links from a score up, the best of each gloss first.

    Those that a person has judged, or that lie in glossed signing, are left out.
    """
    if not (entries := index.store.links.entries()):
        raise SignlookupError("the index has no links to learn from; run `corpus.link()` first")
    if (lowest := max(entry.min_score for entry in entries.values())) > min_score:
        log.warning(
            "only links from %g up are stored; `corpus.link(min_score=)` finds more", lowest
        )
    links = [link for link in winning_links(index, min_score, unglossed=True) if link.score < 1]
    if not links:
        raise SignlookupError(f"no link in unglossed signing scores {min_score:g} or more")
    return list(_tokens(index.store, links).values())


@dataclass(frozen=True)
class TrainingSetReport:
    """This lists the `paths` of a training set's tables, and the videos that were `skipped`.

    `description` is a sentence on how the signs were split.
    """

    paths: list[Path]
    skipped: list[BadFileError]
    description: str


def check_training_set(
    store: Store | None, folder: Path, overwrite: bool, inputs: Iterable[Path] = ()
) -> None:
    """Refuse a folder into which a training set may not be written."""
    check_output_folder(folder)
    protected = [*inputs, *corpus_files(store)]
    check_outputs([folder / name for name in FILES], overwrite=overwrite, inputs=protected)


def write_training_set(
    store: Store,
    hits: Sequence[Hit],
    folder: Path,
    clips: ClipReport | None,
    seed: int,
    overwrite: bool,
    progress: OnProgress,
) -> TrainingSetReport:
    """Write a manifest with a row for each hit, and the list of its classes.

    With `clips`, each row also names the file that has been cut for it.
    """
    skipped = clips.skipped if clips else stale_videos(store, hits, "rows")
    stale = {str(error.path) for error in skipped}
    hits = [hit for hit in hits if hit.video not in stale]
    cut = dict(zip(hits, clips.paths, strict=True)) if clips else {}
    # Two searches may give one sign twice, at another rank.
    distinct = {(h.query, h.video, h.track, h.start, h.end): h for h in hits}
    tokens = _tokens(store, distinct.values())
    if not tokens:
        raise BadFileError(folder, "there are no hits to make a training set of")
    splits, description = _splits(list(tokens.values()), seed)
    names = {token.key: token.gloss for token in tokens.values()}
    classes = {key: number for number, key in enumerate(sorted(names))}
    rows = []
    for video, own in counted("numbering frames", list(_by_video(tokens).items()), progress):
        times = _picture_times(Path(video))
        for hit in own:
            token = tokens[hit]
            clip = [_relative(cut[hit], folder)] if clips else []
            rows.append(
                [
                    *clip, video, hit.start, hit.end, names[token.key], classes[token.key],
                    splits.get(token, _UNUSED), hit.signer, hit.track, *_frames(times, hit),
                    *(round(side, 3) for side in hit.box), hit.score, hit.glossed,
                ]
            )  # fmt: skip
    counts = Counter((token.key, split) for token, split in splits.items())
    listed = [[n, names[key], *(counts[key, s] for s in SPLITS)] for key, n in classes.items()]
    header = ("clip", *_COLUMNS) if clips else _COLUMNS
    texts = _csv(header, rows), _csv(("class", "gloss", *SPLITS), listed)
    files = {folder / name: text for name, text in zip(FILES, texts, strict=True)}
    paths = write_outputs(files, overwrite=overwrite, inputs=corpus_files(store))
    return TrainingSetReport(paths, skipped, description)


def _splits(tokens: Sequence[Token], seed: int) -> tuple[dict[Token, str], str]:
    """Name the split of each token, and describe the splits in a sentence."""
    try:
        split = split_tokens(tokens, seed=seed)
    except TooFewSignsError:
        return dict.fromkeys(tokens, SPLITS[0]), "There are too few signs to hold any out."
    parts = zip(SPLITS, (split.train, split.validation, split.test), strict=True)
    return {token: name for name, part in parts for token in part}, split.description


def _by_video(hits: Iterable[Hit]) -> dict[str, list[Hit]]:
    groups: dict[str, list[Hit]] = {}
    for hit in sorted(hits, key=lambda hit: (hit.video, hit.start, hit.track, hit.query)):
        groups.setdefault(hit.video, []).append(hit)
    return groups


def _picture_times(path: Path) -> np.ndarray:
    """List when each of a file's own frames begins, for a video or a `.pose` file."""
    if not is_pose_file(path):
        return picture_times(path)
    file = PoseFile(path)
    return np.arange(file.frames) / file.rate


def _frames(times: np.ndarray, hit: Hit) -> list[int]:
    """Number the frames that are on screen at the start of a hit and just before its end."""
    # Time stamps may be rounded to a millisecond.
    shown = np.searchsorted(times, [hit.start + 0.002, hit.end - 0.002]) - 1
    return list(shown.clip(min=0).tolist())


def _relative(clip: Path, folder: Path) -> str:
    """Spell a clip's path from the manifest's folder, so that the two can be moved together."""
    clip, folder = clip.resolve(), folder.resolve()
    return (Path(relpath(clip, folder)) if clip.anchor == folder.anchor else clip).as_posix()


def _csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    write_csv(text, header, rows)
    return text.getvalue()
