"""The user's ELAN files that are to be copied: which recording each is about, and where it goes."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.errors import BadFileError
from signlookup.formats.eaf import parse_xml, video_links
from signlookup.formats.outputs import file_identity, output_paths
from signlookup.formats.video_names import names_of
from signlookup_index.matching import absolute

if TYPE_CHECKING:
    from signlookup_index import Store


def elan_files(given: Sequence[Path]) -> dict[Path, Path]:
    """Each file once, with its path from the folder that was given."""
    files: dict[Path, tuple[Path, Path]] = {}
    for place in given:
        folder = place if place.is_dir() else place.parent
        for path in sorted(place.rglob("[!.]*.[eE][aA][fF]")) if place.is_dir() else [place]:
            files.setdefault(path.resolve(), (path, path.relative_to(folder)))
    return dict(files.values())


def bases_of(store: "Store", files: Mapping[Path, Path]) -> dict[str, Path]:
    """The user's ELAN file for each recording."""
    names = names_of(store.videos())
    bases: dict[str, Path] = {}
    for path in files:
        linked = [name for _, name, _ in video_links(path, parse_xml(path))] or [path.stem]
        for recording in {v.recording for name in linked if (v := names.find(name, path))}:
            if file_identity(bases.setdefault(recording, path)) != file_identity(path):
                reason = f"is linked to the same video as {bases[recording]}; give only one"
                raise BadFileError(path, reason)
    return bases


def check_in_step(store: "Store", files: Iterable[Path]) -> None:
    """Refuse to add to a file whose own times are those of its video before an edit."""
    paths, sources = set(map(absolute, files)), store.sources.all()
    for own in store.annotations.sets() if paths else ():
        if abs(own.drift) > 0.1 and (path := sources[own.source_id].path) in paths:
            advice = f"shift all its annotations by {own.drift:+g} s in ELAN, and import it"
            raise BadFileError(path, f"its video has been edited, but its times have not: {advice}")


def is_folder(output: Path) -> bool:
    return output.is_dir() or output.suffix.lower() != ".eaf"


def plan_copies(
    output: Path,
    recordings: Sequence[str],
    files: Mapping[Path, Path],
    bases: Mapping[str, Path],
    *,
    keep_names: bool = False,
) -> dict[Path, tuple[str | None, Path | None]]:
    """What to write, each with its recording and the file that it copies, where it has them.

    A folder gets a copy of every one of the `files`. They are named for their recordings unless
    they `keep_names` or have none.
    """
    if not is_folder(output):
        paths = output_paths(output, list(recordings), ".eaf")
        return {path: (name, bases.get(name)) for path, name in zip(paths, recordings, strict=True)}
    used = {bases.get(name) for name in recordings}
    rest = {path: name for name, path in bases.items() if path not in used}
    names = sorted({*recordings, *rest.values()})
    planned: list[tuple[Path, str | None, Path | None]] = [
        (
            output / files[bases[name]] if keep_names and name in bases else path,
            name,
            bases.get(name),
        )
        for name, path in zip(names, output_paths(output, names, ".eaf"), strict=True)
    ]
    linked = set(bases.values())
    planned += [(output / name, None, path) for path, name in files.items() if path not in linked]
    order = {name: place for place, name in enumerate(recordings)}
    plan, taken = {}, set()
    for path, name, base in sorted(planned, key=lambda one: order.get(one[1] or "", len(order))):
        stem, copy = path.stem, 1
        while str(path).casefold() in taken:
            copy += 1
            path = path.with_stem(f"{stem}-{copy}")
        taken.add(str(path).casefold())
        plan[path] = name, base
    return plan
