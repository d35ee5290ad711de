"""Which code this is, for the files that record what made them. The wheel's build runs it too."""

import subprocess
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


@cache
def commit() -> str | None:
    """With `-dirty` if tracked files differ from it. None for source that came without git."""
    if (built_from := _PACKAGE / "COMMIT").is_file():
        return built_from.read_text(encoding="utf-8").strip()
    # Git would otherwise look further up, and could find a repository of the user's.
    if not (_PACKAGE.parent / ".git").exists():
        return None
    try:
        return _git("rev-parse", "HEAD") + "-dirty" * bool(_git("status", "--porcelain", "-uno"))
    except (OSError, subprocess.CalledProcessError):
        return None


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(_PACKAGE.parent), *arguments]
    return subprocess.check_output(command, stderr=subprocess.DEVNULL).decode().strip()
