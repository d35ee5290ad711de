"""Peak memory of each process of `signlookup index`, by the length and size of the video.

    python benchmarks/tracking_memory.py --work DIR

The long videos show a signer from `aec` who signs for a second in every minute and holds still in
between. That is quick to track, yet gives landmarks and features for every frame. Needs Linux.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import tracking_footage as footage

from signlookup import video
from signlookup.core.spans import FPS


def family(pid: int) -> list[int]:
    found = [pid]
    with suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            found += [p for child in listing.read_text().split() for p in family(int(child))]
    return found


def peaks(path: Path) -> tuple[float, float]:
    """Megabytes at the high-water mark of the main process, and of its largest worker."""
    marks: dict[int, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "signlookup_cli", "index", "--index", f"{folder}/index"]
        process = subprocess.Popen([*command, str(path)])
        while process.poll() is None:
            for pid in family(process.pid):
                with suppress(OSError, IndexError):
                    status = Path(f"/proc/{pid}/status").read_text()
                    marks[pid] = int(status.split("VmHWM:")[1].split()[0]) / 1024
            time.sleep(0.05)
    if process.returncode:
        sys.exit(f"indexing {path} failed")
    return marks.pop(process.pid), max(marks.values(), default=0)


def main() -> None:
    parser = footage.parser(__doc__)
    add = parser.add_argument
    add("--minutes", type=int, nargs="+", default=[2, 20, 120])
    add("--hd-seconds", type=int, default=10, help="of signing at 1080p50")
    options = parser.parse_args()
    work, signer, seconds = options.work, footage.SIGNERS[0], options.hd_seconds

    signing = list(footage.source(signer, FPS))
    minute = footage.write(work / "minute.mp4", signing + signing[-1:] * 59 * FPS)
    videos = [footage.repeat(minute, work / f"{n}-minutes.mp4", 60 * n) for n in options.minutes]
    videos.append(footage.hd_clip(work, signer, seconds))

    rows = [(video.probe(path), *peaks(path)) for path in videos]
    print(f"{'picture':>12}{'minutes':>9}{'main, MB':>10}{'worker, MB':>12}")
    for info, main_process, worker in rows:
        size = f"{info.width} x {info.height}"
        print(f"{size:>12}{info.duration / 60:9.2f}{main_process:10.0f}{worker:12.0f}")


if __name__ == "__main__":
    main()
