"""This module keeps a site's folder: it knows which files are signlookup's, and touches no others.

A manifest in the folder has the checksum of each file that was published. A line is added to it
before the file is written, so that even an interrupted run leaves no clip that the next one misses.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from signlookup.core.errors import BadFileError
from signlookup.formats.footage_files import walk_footage
from signlookup.formats.outputs import check_output_folder, check_outputs, write_outputs

MANIFEST = "signlookup-site.txt"
_HEADING = "# signlookup wrote these files. Keep this list: an update removes old clips by it."
_RESTRICTED = "# Only some videos were allowed."
_LINE = re.compile(r"([0-9a-f]{64})  ((?:entries/|media/)?[a-z0-9_-]+\.(?:html|css|js|csv|mp4))")


class SiteFolder:
    """A site folder holds what was last published there, perhaps among the user's own files.

    It is `restricted` if it was published from only some of the videos. Files are named by their
    paths within it.
    """

    def __init__(self, path: Path, inputs: Iterable[Path]) -> None:
        check_output_folder(path)
        real = path.resolve()
        for source in inputs:
            places = source.resolve(), source.absolute()
            if any(place.is_relative_to(real) or real.is_relative_to(place) for place in places):
                reason = f"is not apart from {source}, which is not to be published"
                raise BadFileError(path, f"{reason}; name a folder for the site alone")
        self.path, self._manifest = path, path / MANIFEST
        self.exists = self._manifest.is_file()
        lines = self._manifest.read_text("utf-8", "replace").splitlines() if self.exists else []
        self.restricted = _RESTRICTED in lines
        checksums = defaultdict(set)
        for line in filter(None, map(_LINE.fullmatch, lines)):
            checksums[line[2]].add(line[1])
        self._files = {
            name: _checksum(name, (path / name).read_bytes())
            for name in checksums
            if (path / name).is_file()
        }
        # An edited page can be neither replaced nor left, as it may quote withdrawn signers.
        if edited := [name for name, now in self._files.items() if now not in checksums[name]]:
            reason = "has been edited since it was published; move it out of the site, or delete it"
            raise BadFileError(path / edited[0], reason)

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def begin(self, names: Collection[str], *, restricted: bool) -> None:
        """Refuse if one of the user's files has one of these names, and else start the manifest."""
        new = [self.path / name for name in names if name not in self._files]
        if foreign := next((path for path in new if path.is_symlink() or path.exists()), None):
            reason = f"is not listed in {MANIFEST}, so it is never replaced"
            raise BadFileError(foreign, f"{reason}; move it, or choose another folder")
        check_outputs(new)
        self.restricted = restricted
        self._write_manifest()

    def write(self, name: str, data: bytes) -> None:
        """Write a file, unless it is there with this content."""
        if self._files.get(name) != (checksum := _checksum(name, data)):
            with self._manifest.open("a", encoding="utf-8", newline="\n") as manifest:
                manifest.write(f"{checksum}  {name}\n")
            write_outputs({self.path / name: data}, overwrite=name in self._files)
            self._files[name] = checksum

    def keep_only(self, names: Collection[str]) -> list[str]:
        """Delete the published files that are not among these, and list them."""
        old = [name for name in self._files if name not in names]
        for name in old:
            (self.path / name).unlink(missing_ok=True)
            del self._files[name]
        # A process that is killed while it writes a clip leaves one of these.
        for draft in self.path.glob("media/" + "[0-9a-f]" * 32 + ".part"):
            draft.unlink()
        self._write_manifest()
        return old

    def other_videos(self) -> list[Path]:
        """List the videos in the folder that signlookup has not published there."""
        ours = {(self.path / name).resolve() for name in self._files}
        return [path for path in walk_footage(self.path, lambda _: None) if path not in ours]

    def _write_manifest(self) -> None:
        lines = [_HEADING, _RESTRICTED] if self.restricted else [_HEADING]
        lines += [f"{checksum}  {name}" for name, checksum in sorted(self._files.items())]
        write_outputs({self._manifest: "\n".join(lines) + "\n"}, overwrite=True)


def _checksum(name: str, data: bytes) -> str:
    """Hash a file. Git and FTP programs change the line ends of text, which is no edit."""
    return hashlib.sha256(data if name.endswith(".mp4") else data.replace(b"\r", b"")).hexdigest()
