"""This module keeps a site's folder: it knows which files are signlookup's, and touches no others.

A manifest in the folder has the checksum of each file that was published. A line is added to it
before the file is written, so that even an interrupted run leaves no clip that the next one misses.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from urllib.parse import quote, unquote

from signlookup.core.errors import BadFileError
from signlookup.dictionary.site.filters import Filter
from signlookup.dictionary.site.pages import OWN_STYLE
from signlookup.formats.footage_files import FOOTAGE_SUFFIXES, SITE_MANIFEST
from signlookup.formats.outputs import check_output_folder, check_outputs, write_outputs

_HEADING = "# signlookup wrote these files. Keep this list: an update removes old clips by it."
_NOTE = re.compile(r"# (title|filter|unusable|refused): (.*)")
_WEB_SUFFIXES = {"", ".html", ".js", ".ico", ".svg", ".woff", ".woff2"}
"""Users add such files to a site on purpose. Any other may have strayed into it."""
_LINE = re.compile(r"([0-9a-f]{64})  ((?:entries/|media/)?[a-z0-9_-]+\.(?:html|css|js|csv|mp4))")


class SiteFolder:
    """A site folder holds what was last published there, perhaps among the user's own files.

    It remembers the site's `title`, its `filters`, the keys of the clip sources that proved
    `unusable` when they were cut, and those of the dictionary's files that were `refused` as part
    of the corpus. Files are named by their paths within it.
    """

    def __init__(self, path: Path, inputs: Iterable[Path]) -> None:
        check_output_folder(path)
        real = path.resolve()
        for source in inputs:
            places = source.resolve(), source.absolute()
            inside = any(place.is_relative_to(real) for place in places)
            if inside or any(map(real.is_relative_to, places)):
                reason = f"{'holds' if inside else 'is inside'} {source}, which is not for sharing"
                raise BadFileError(path, f"{reason}; name a folder for the site alone")
        self.path, self._manifest = path, path / SITE_MANIFEST
        self.exists = self._manifest.is_file()
        lines = self._manifest.read_text("utf-8", "replace").splitlines() if self.exists else []
        notes = defaultdict(list)
        for note in filter(None, map(_NOTE.fullmatch, lines)):
            notes[note[1]].append(note[2])
        self.title, self.unusable = unquote("".join(notes["title"])), set(notes["unusable"])
        self.refused = set(notes["refused"])
        filters = ([*note.split(), "", ""] for note in notes["filter"])
        self.filters = {Filter(words[0], words[1], frozenset(words[2:-2])) for words in filters}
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

    def clips(self) -> set[str]:
        """List the published clips."""
        return {name for name in self._files if name.endswith(".mp4")}

    def begin(self, names: Collection[str], title: str, filters: set[Filter]) -> None:
        """Refuse if one of the user's files has one of these names, and else start the manifest."""
        new = [self.path / name for name in names if name not in self._files]
        if foreign := next((path for path in new if path.is_symlink() or path.exists()), None):
            reason = f"is not listed in {SITE_MANIFEST}, so it is never replaced"
            raise BadFileError(foreign, f"{reason}; move it, or choose another folder")
        check_outputs(new)
        self.title, self.filters = title, filters
        self.write_manifest()

    def write(self, name: str, data: bytes) -> None:
        """Write a file, unless it is there with this content."""
        if self._files.get(name) != (checksum := _checksum(name, data)):
            with self._manifest.open("a", encoding="utf-8", newline="\n") as manifest:
                manifest.write(f"{checksum}  {name}\n")
            write_outputs({self.path / name: data}, overwrite=name in self._files)
            self._files[name] = checksum

    def keep_only(self, names: Collection[str]) -> None:
        """Delete the published files that are not among these."""
        for name in [name for name in self._files if name not in names]:
            (self.path / name).unlink(missing_ok=True)
            del self._files[name]
        # A process that is killed while it writes a file leaves one of these.
        for place in ("", "entries/", "media/"):
            for draft in self.path.glob(place + "[0-9a-f]" * 32 + ".part"):
                draft.unlink()
        self.write_manifest()

    def stray_files(self) -> list[str]:
        """List the user's files that may have come into the folder by mistake, videos first."""
        found = []
        for here, folders, names in os.walk(self.path):
            found += [Path(here, name).relative_to(self.path) for name in names if name[0] != "."]
            folders[:] = [name for name in folders if name[0] != "."]
        found.sort(key=lambda path: (path.suffix.lower() not in FOOTAGE_SUFFIXES, path))
        others = (path.as_posix() for path in found if path.suffix.lower() not in _WEB_SUFFIXES)
        return [n for n in others if n not in self._files and n not in (SITE_MANIFEST, OWN_STYLE)]

    def write_manifest(self) -> None:
        """Write the manifest anew, with one checksum for each file."""
        lines = [_HEADING, f"# title: {quote(self.title, errors='replace')}"]
        lines += sorted(
            f"# filter: {one.argument} {one.field} {' '.join(sorted(one.values))}"
            for one in self.filters
        )
        lines += [f"# unusable: {key}" for key in sorted(self.unusable)]
        lines += [f"# refused: {key}" for key in sorted(self.refused)]
        lines += [f"{checksum}  {name}" for name, checksum in sorted(self._files.items())]
        write_outputs({self._manifest: "\n".join(lines) + "\n"}, overwrite=True)


def _checksum(name: str, data: bytes) -> str:
    """Hash a file. Git and FTP programs change the line ends of text, which is no edit."""
    return hashlib.sha256(data if name.endswith(".mp4") else data.replace(b"\r", b"")).hexdigest()
