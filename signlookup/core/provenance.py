"""This module finds the commit of this code, for the files that record what made them.

The wheel's build runs it too.
"""

import subprocess
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


@cache
def commit() -> str | None:
    """Give the commit's hash, with `-dirty` if tracked files differ, or None without git."""
    if (built_from := _PACKAGE / "COMMIT").is_file():
        return built_from.read_text(encoding="utf-8").strip()
    # Git would otherwise look further up, and could find a repository of the user's.
    if not (_PACKAGE.parent / ".git").exists():
        return None
    try:
        head = _git("rev-parse", "HEAD")
        return f"{head}-dirty" if _git("status", "--porcelain", "-uno") else head
    except (OSError, subprocess.CalledProcessError):
        return None


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(_PACKAGE.parent), *arguments]
    return subprocess.check_output(command, stderr=subprocess.DEVNULL).decode().strip()
