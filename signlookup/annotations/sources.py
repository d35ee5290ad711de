"""This module knows the imported files: their options, and whether they have changed since."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from signlookup.errors import BadFileError
from signlookup.footage_files import file_hash, stamp
from signlookup.formats.contents import Choice
from signlookup.formats.subtitles import is_video
from signlookup_index.sources import SourceRecord, exists

if TYPE_CHECKING:
    from signlookup_index import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ImportOptions(Choice):
    """These options say what to take from some files, and the index remembers them.

    Glosses that match `skip` are placeholders. `partial` files gloss only some of the signs.
    """

    skip: Sequence[str] = ()
    partial: bool | None = None

    def over(self, remembered: dict[str, Any]) -> "ImportOptions":
        """Fill the options that are not given from those that were given before."""
        options = ImportOptions(**remembered | self.given())
        # Whoever now names tiers of the kind that was left out wants them.
        left_out = self.text_tiers if options.kind == "glosses" else self.tiers
        return replace(options, kind=self.kind) if left_out else options

    def given(self) -> dict[str, Any]:
        """Give the options that are set, as they are stored."""
        values = {n: list(v) if isinstance(v, tuple) else v for n, v in asdict(self).items()}
        return {name: value for name, value in values.items() if value not in (None, [])}


def has_changed(source: SourceRecord) -> bool:
    """Tell whether a file's content differs from what was imported, as far as that is known."""
    try:
        size, modified_ns = stamp(source.path)
        if not source.hash or size != source.size:
            return bool(source.hash)
        # To hash a copied video would take long, and `index` sees to changes in it.
        touched = modified_ns != source.modified_ns and not is_video(source.path)
        return touched and file_hash(source.path) != source.hash
    except BadFileError:
        return False


def changed_files(store: "Store") -> dict[Path, Literal["changed", "missing"]]:
    """Find the imported files that have changed or gone since they were imported."""
    found: dict[Path, Literal["changed", "missing"]] = {}
    for source in store.sources.all().values():
        if source.is_folder or source.forgotten:
            continue
        if has_changed(source):
            found[source.path] = "changed"
        elif not (exists(source.path) or is_video(source.path)):
            found[source.path] = "missing"
    return found


def warn_of_changed_files(store: "Store") -> None:
    """Say so if a result rests on files that are no longer as they were imported."""
    if paths := sorted(changed_files(store)):
        more = f" and {len(paths) - 1} more" if paths[1:] else ""
        advice = "`signlookup import` brings the index up to date"
        log.warning("changed or missing since the last import: %s%s; %s", paths[0], more, advice)
