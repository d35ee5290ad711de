"""What an index holds, as plain data."""

import os
from contextlib import suppress
from typing import Any

from signlookup_index.matching import fields_of
from signlookup_index.store import Store


def summarise(store: Store) -> dict[str, Any]:
    snapshot = store.snapshot()
    encoding, tracks = snapshot.encoding, snapshot.tracks.values()
    return {
        "index": str(store.path),
        "catalog": store.catalog,
        "features": encoding and encoding.name,
        "settings": encoding.settings if encoding else {},
        "weights": encoding and encoding.weights_hash,
        "own_weights": bool(encoding and encoding.weights_file),
        "search": "compressed" if snapshot.segments else "exact",
        "bytes": _size(store),
        "seconds": round(sum(video.duration for video in snapshot.videos), 3),
        "fields": sorted({name for t in tracks for name, value in fields_of(t).items() if value}),
        "videos": [
            {
                "path": str(video.path),
                "present": os.path.isfile(video.path),  # noqa: PTH113 (never raises)
                "hash": video.hash,
                "seconds": video.duration,
                "recording": video.recording,
                "offset": video.offset,
                "crop": video.crop,
                "metadata": video.metadata,
                "tracks": [
                    {"track": t.number, "signer": t.signer, "box": t.box, "metadata": t.metadata}
                    for t in snapshot.tracks_of[video.id]
                ],
            }
            for video in snapshot.videos
        ],
    }


def _size(store: Store) -> int:
    total = 0
    for path in store.path.rglob("*"):
        # A writer may be renaming and deleting files meanwhile.
        with suppress(FileNotFoundError):
            total += path.stat().st_size if path.is_file() else 0
    return total
