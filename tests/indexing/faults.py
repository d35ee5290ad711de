"""Work that goes wrong. Worker processes import it by name."""

import os
import signal
import time
from pathlib import Path

from signlookup.indexing.tasks import track_piece as real_track_piece


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def is_first_time(marker: Path) -> bool:
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def die_once(marker):
    return die() if is_first_time(marker) else "done"


def noisy(text):
    print(text, flush=True)
    return text


def track_piece(path, start, *rest):
    """Crashes or hangs as the file's name says, or loses its worker once, midway."""
    if path.stem == "crash":
        die()
    if path.stem == "hang":
        time.sleep(600)
    if path.stem == "unlucky" and start and is_first_time(path.with_suffix(".died")):
        die()
    return real_track_piece(path, start, *rest)
