"""One annotator's verdicts over all glosses, read a few at a time."""

from typing import TYPE_CHECKING

from signlookup.annotations.verdicts import Verdict, from_record
from signlookup.names import gloss_key

if TYPE_CHECKING:
    from signlookup_index import Store


def latest_verdicts(
    store: "Store", annotator: str, most: int, part: str = "", accepted: bool | None = None
) -> list[Verdict]:
    """Those that stand and whose gloss holds `part`, newest first, placed or not."""
    table, snapshot = store.verdicts, store.snapshot()
    names = [name for name in table.annotators() if gloss_key(name) == gloss_key(annotator)]
    return [from_record(snapshot, r) for r in table.latest(names, gloss_key(part), accepted, most)]
