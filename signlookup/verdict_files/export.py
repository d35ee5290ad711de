"""This module exports verdicts as a table or as ELAN files."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from signlookup.annotations.verdicts import Verdict, Verdicts, from_record
from signlookup.core.errors import SignlookupError
from signlookup.core.text import normalize_name
from signlookup.formats.outputs import corpus_files, write_outputs
from signlookup.placement.anchors import place_by_hash
from signlookup.realign.work import realign_work
from signlookup.verdict_files.own_tiers import OwnTiers
from signlookup.verdict_files.tables import verdict_table
from signlookup.verdict_files.tiers import write_verdict_tiers
from signlookup_index import Store

log = logging.getLogger(__name__)

_MAX_LISTED = 5


def verdicts_to_export(
    store: Store, annotator: str | None = None, rejected: bool = True
) -> list[Verdict]:
    """List the standing verdicts, each with a motion fingerprint if its footage is indexed."""
    realign_work(store)
    verdicts = Verdicts(store).all(annotator=annotator)
    # Without its reopening, another annotator's stretch would count as finished again.
    return [v for v in verdicts if v.accepted or rejected or v.kind == "finished"]


def count_verdicts(store: Store) -> tuple[dict[bool, int], Counter[bool]]:
    """Count all verdicts, and then the unplaced ones, by whether they accept."""
    snapshot = store.snapshot()
    records = (r for r in store.verdicts.unplaced() if r.gloss and not r.replaced_by)
    standing = (from_record(snapshot, record) for record in records)
    unplaced = Counter(v.accepted for v in standing if not place_by_hash(snapshot, v.anchor))
    return store.verdicts.counts(), unplaced


def write_verdicts(
    store: Store,
    verdicts: Sequence[Verdict],
    format: str,
    output: Path,
    *,
    base: Sequence[Path] = (),
    overwrite: bool = False,
    own: OwnTiers | None = None,
) -> list[Path]:
    """Write verdicts as "csv", "tsv" or "eaf", and return the files.

    Each recording gets one ELAN file, which is a copy of its file in `base` if it has one. With
    `own`, accepted hits go on the user's own gloss tiers.
    """
    if format in ("csv", "tsv"):
        texts = {output: verdict_table(verdicts, format)}
        return write_outputs(texts, overwrite=overwrite, inputs=corpus_files(store))
    if format != "eaf":
        raise SignlookupError(f"no format {format!r} for verdicts: choose csv, tsv or eaf")
    placed = [verdict for verdict in verdicts if verdict.placed]
    if not placed:
        raise SignlookupError("none of these verdicts is on indexed footage: export them as CSV")
    unplaced = [verdict for verdict in verdicts if not verdict.placed]
    warn_of_verdicts(output, "left out, since only a CSV holds unplaced ones", unplaced)
    ids = {normalize_name(e.gloss): e.signbank_id for e in store.examples.all() if e.signbank_id}
    return write_verdict_tiers(store, placed, output, ids, base, overwrite, own)


def warn_of_verdicts(place: object, fate: str, verdicts: Sequence[Verdict]) -> None:
    """Warn of what has become of some verdicts, and name the first few."""
    if verdicts:
        first = verdicts[:_MAX_LISTED]
        named = [f"{v.label} at {v.track.video.path.name}@{v.start:g}" for v in first]
        listed = ", ".join(named) + (", ..." if len(verdicts) > _MAX_LISTED else "")
        log.warning("%s: %d of the verdicts are %s: %s", place, len(verdicts), fate, listed)
