"""Stores of made-up features, which need no extractor."""

import hashlib
from pathlib import Path

import numpy as np

from signlookup_index import Store
from signlookup_index.records import Description, Encoding, NewTrack, NewVideo, Person, VideoFile
from signlookup_index.selection import match_videos
from signlookup_index.writer import writing

DIM = 32
ENCODING = Encoding("made-up", "0", {}, DIM)


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def signing(seed, frames=400, near=0.0):
    """Features that change every 8 frames, scattered around `near`."""
    signs = np.random.default_rng(seed).normal(size=(-(-frames // 8), DIM)) / DIM**0.5
    return np.repeat(unit(signs + near), 8, axis=0)[:frames].astype(np.float16)


def new_store(path, database=None):
    store = Store(path, database, create=True)
    with writing(store) as writer:
        writer.set_encoding(ENCODING, None)
    return store


def new_video(path, *features):
    tracks = [NewTrack(3, (0, 0, 1, 1), np.ones((len(f), 75, 3)), f) for f in features]
    digest = hashlib.sha256(b"".join(f.tobytes() for f in features)).hexdigest()
    return NewVideo(VideoFile(Path(path), digest, 1, 1), 16.0, tracks)


def add(store, path, *features, signer=None, replaces=None, **metadata):
    people = {1: Person(signer)}
    with writing(store) as writer:
        description = Description(Path(path).stem, 0.0, metadata, people)
        writer.add(new_video(path, *features), description, replaces)
        writer.refresh()


def remove(store, pattern):
    with writing(store) as writer:
        writer.remove(video.id for video in match_videos(store.videos(), pattern))
        writer.refresh()


def found(store, vectors, k, **options):
    """Candidates by video name, which unlike ids is the same in another index."""
    candidates = store.candidates(np.atleast_2d(vectors), k, **options)
    return [(store.track(c.track_id).video.path.name, c.row) for c in candidates]


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
