"""`corpus.verdicts` judges hits, and has one method for each `signlookup verdicts` command."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TextIO

from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.verdicts import Verdicts
from signlookup.core import limits
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.hits import Hit
from signlookup.core.occurrences import Occurrence
from signlookup.core.progress import OnProgress, silent
from signlookup.core.spans import Span, overlap_length, shifted
from signlookup.core.tables import make_table
from signlookup.formats.files import Name, Names, as_list, as_paths
from signlookup.formats.outputs import choose_format
from signlookup.placement.anchors import Anchor, former_track, place_by_hash
from signlookup.spotting.open_index import OpenIndex

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


class CorpusVerdicts:
    """These are the verdicts of a corpus: people's judgements of whether a hit is a gloss."""

    def __init__(self, index: OpenIndex) -> None:
        self._index = index

    def accept(
        self, hit: Hit, annotator: str, *, gloss: str | None = None, span: Span | None = None
    ) -> int:
        """Record that a hit shows a gloss, which makes it a token. Return the verdict's id.

        It replaces the annotator's earlier verdict on that sign.

        Args:
            gloss: The default is the hit's query, if that is a gloss of the corpus.
            span: The sign's true start and end in seconds, if the hit's own are wrong.

        Example:
            corpus.verdicts.accept(corpus.search("HOUSE")[0], annotator="AB")
        """
        if span and not overlap_length(span, (hit.start, hit.end)):
            times = f"{span[0]:g}-{span[1]:g} s", f"{hit.start:g}-{hit.end:g} s"
            raise SignlookupError("the span {} does not overlap the hit at {}".format(*times))
        if span and span[1] - span[0] > limits.MAX_QUERY_SECONDS:
            raise SignlookupError(f"a sign lasts at most {limits.MAX_QUERY_SECONDS:g} s")
        return self._record(hit, annotator, gloss, True, span)

    def reject(self, hit: Hit, annotator: str, *, gloss: str | None = None) -> int:
        """Record that a hit does not show a gloss. The arguments are those of `accept`."""
        return self._record(hit, annotator, gloss, False, None)

    def _record(
        self, hit: Hit, annotator: str, gloss: str | None, accepted: bool, span: Span | None
    ) -> int:
        """Store a verdict where the hit's signing lies now, which an edit may have changed."""
        store = self._index.store
        if gloss is None:
            gloss = store.glosses.uses(GlossNames(store).current_name(hit.query, hit.found)).name
        if gloss is None:
            raise SignlookupError(f"which gloss is the query {hit.query!r}? Give it with `gloss=`")
        track = former_track(hit.video, hit.video_hash, hit.track, hit.box, signer=hit.signer)
        if not (now := place_by_hash(store.snapshot(), Anchor(track, hit.start, hit.end))):
            raise BadFileError(hit.video, "the index no longer holds this hit; search again")
        span = span and shifted(span, now.start - hit.start)
        at = Occurrence(now.track, *now.span)
        return Verdicts(store).record(at, gloss, accepted, annotator, span=span, score=hit.score)

    def undo(self, annotator: str, verdict: int | None = None) -> bool:
        """Take back an annotator's last verdict, or the one with this id.

        A verdict that it had replaced stands again. The result is False if there was none.
        """
        return Verdicts(self._index.store).undo(annotator, verdict) is not None

    def export(
        self,
        output: Name | TextIO,
        format: Literal["csv", "tsv", "eaf"] | None = None,
        *,
        add_to: Names | None = None,
        own_tiers: bool = False,
        tiers: str | Sequence[str] | None = None,
        accepted: bool = False,
        annotator: str | None = None,
        overwrite: bool = False,
    ) -> list[Path]:
        """Write verdicts as a table, which is also their backup, or as ELAN files.

        Args:
            output: A file, or a folder for ELAN files. The format defaults to what it ends in.
            add_to: Your ELAN files, of which copies are written with the verdicts added.
            own_tiers: In the copies, put accepted hits on your own gloss tiers.
            tiers: Those gloss tiers, if their names do not say.
            accepted: Leave out the rejections.
            annotator: Write only this person's verdicts.

        Example:
            corpus.verdicts.export("glossed/", add_to="elan/", own_tiers=True, accepted=True)
        """
        from signlookup.verdict_files.export import verdicts_to_export, write_verdicts
        from signlookup.verdict_files.own_tiers import OwnTiers
        from signlookup.verdict_files.tables import verdict_table

        base = as_paths(add_to)
        if (own_tiers or tiers) and not base:
            raise SignlookupError("give your ELAN files with `add_to=`")
        if tiers and not own_tiers:
            raise SignlookupError("`tiers=` goes with `own_tiers=True`")
        place = as_paths(output)[0] if isinstance(output, str | PathLike) else output
        path = place if isinstance(place, Path) else None
        kind, store = (
            choose_format(("csv", "tsv", "eaf"), format, path, bool(base)),
            self._index.store,
        )
        if not (chosen := verdicts_to_export(store, annotator, rejected=not accepted)):
            if annotator and (names := Verdicts(store).spellings().values()):
                known = f"the annotators are {', '.join(sorted(names))}"
                raise SignlookupError(f"there are no such verdicts by {annotator}; {known}")
            raise SignlookupError("there are no such verdicts yet: give some in `corpus.serve()`")
        if not isinstance(place, Path):
            place.write(verdict_table(chosen, kind))
            return []
        own = OwnTiers(store, base, as_list(tiers)) if own_tiers else None
        return write_verdicts(store, chosen, kind, place, base=base, overwrite=overwrite, own=own)

    def import_files(
        self,
        paths: Names,
        *,
        annotator: str | None = None,
        gloss: str | None = None,
        progress: OnProgress = silent,
    ) -> int:
        """Merge exported verdicts or a judged list of hits into the corpus.

        The result is the number of verdicts that are new or changed.

        Args:
            paths: Tables, ELAN files, or folders of ELAN files.
            annotator: Whose verdicts they are, where a file does not say.
            gloss: What the query shows, for the judged hits of a clip or a span.
        """
        from signlookup.verdict_files.imports import import_verdicts

        return import_verdicts(self._index.store, as_paths(paths), annotator, gloss, progress)

    def list(self) -> "pd.DataFrame":
        """Count each gloss's accepted and rejected hits, without those that are disputed."""
        tallies = Verdicts(self._index.store).tally()
        if not tallies and self._index.store.verdicts.given_glosses():
            log.warning("no hit has been judged; `corpus.count()` counts the glossed signs")
        rows = [(t.gloss, t.accepted, t.rejected, round(t.precision, 3)) for t in tallies]
        return make_table(
            {"gloss": str, "accepted": int, "rejected": int, "precision": float}, rows
        )
