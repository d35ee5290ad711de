"""This module exports verdicts as a table or as ELAN files."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.annotations.verdicts import Verdict, Verdicts
from signlookup.core.errors import SignlookupError
from signlookup.core.text import normalize_name
from signlookup.formats.outputs import corpus_files, write_outputs
from signlookup.realign.work import settle
from signlookup.verdict_files.own_tiers import OwnTiers
from signlookup.verdict_files.tables import verdict_table
from signlookup.verdict_files.tiers import write_verdict_tiers

if TYPE_CHECKING:
    from signlookup_index import Store

log = logging.getLogger(__name__)

_NAMED = 5


def to_export(store: "Store", annotator: str | None = None, rejected: bool = True) -> list[Verdict]:
    """List the standing verdicts, each with a trace if its footage is there to take one from."""
    settle(store)
    return [v for v in Verdicts(store).all(annotator=annotator) if v.accepted or rejected]


def write_verdicts(
    store: "Store",
    verdicts: Sequence[Verdict],
    format: str,
    output: Path,
    *,
    base: Sequence[Path] = (),
    overwrite: bool = False,
    own: OwnTiers | None = None,
) -> list[Path]:
    """Writes "csv", "tsv", or "eaf" with a file per recording, as copies of any in `base`."""
    if format in ("csv", "tsv"):
        texts = {output: verdict_table(verdicts, format)}
        return write_outputs(texts, overwrite=overwrite, inputs=corpus_files(store))
    if format != "eaf":
        raise SignlookupError(f"no format {format!r} for verdicts: choose csv, tsv or eaf")
    placed = [verdict for verdict in verdicts if verdict.placed]
    if not placed:
        raise SignlookupError("none of these verdicts is on indexed footage: export them as CSV")
    warn_of_verdicts(
        output,
        "left out, since only a CSV holds unplaced ones",
        [v for v in verdicts if not v.placed],
    )
    ids = {normalize_name(e.gloss): e.signbank_id for e in store.examples.all() if e.signbank_id}
    return write_verdict_tiers(store, placed, output, ids, base, overwrite, own)


def warn_of_verdicts(place: object, fate: str, verdicts: Sequence[Verdict]) -> None:
    """Say what has become of some verdicts, and name the first few."""
    if verdicts:
        named = [f"{v.gloss} at {v.track.video.path.name}@{v.start:g}" for v in verdicts[:_NAMED]]
        listed = ", ".join(named) + (", ..." if len(verdicts) > _NAMED else "")
        log.warning("%s: %d of the verdicts are %s: %s", place, len(verdicts), fate, listed)
