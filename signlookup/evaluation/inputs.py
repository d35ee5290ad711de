"""From a user's files to the tokens, regions and queries of an evaluation."""

import logging
import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from signlookup.annotations.placement import place
from signlookup.annotations.sources import warn_of_changed_files
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import Token
from signlookup.annotations.verdicts import Verdicts
from signlookup.corpus import Corpus
from signlookup.errors import BadFileError
from signlookup.evaluation.counts import Ratio
from signlookup.evaluation.probes import Probe
from signlookup.evaluation.regions import Regions, named_regions, scored_regions
from signlookup.formats.annotations import read_annotations
from signlookup.formats.tiers import verdict_of
from signlookup.names import gloss_key
from signlookup.placing.footage import Footage
from signlookup.spans import shared
from signlookup_index.matching import absolute

log = logging.getLogger(__name__)


def read_reference(
    corpus: Corpus,
    paths: Sequence[Path],
    *,
    tiers: Sequence[str] | None = None,
    region_tiers: Sequence[str] | None = None,
) -> tuple[list[Token], Regions]:
    """Give the tokens to find, by default the imported ones, and the stretches in which to look.

    Hits that were accepted are no truth, unless they lie in a region that is marked as complete.
    """
    if not paths:
        warn_of_changed_files(corpus.store)
        tokens = [token for token in TokenTable(corpus.store).annotated() if token.in_full]
        return tokens, scored_regions(tokens)
    files = ", ".join(map(str, paths[:3]))
    annotations = read_annotations(paths, tiers=tiers, besides=region_tiers)
    glosses = [annotation for annotation in annotations if not verdict_of(annotation.tier)]
    if len(glosses) < len(annotations):
        log.warning("verdicts are left out: they cover only what was proposed, so give no recall")
    if not glosses:
        raise BadFileError(files, "no glosses to score against")
    partial = {s.path for s in corpus.store.sources.all().values() if s.options.get("partial")}
    selective = {path for path in {a.source for a in glosses} if path and absolute(path) in partial}
    glosses = [replace(a, added=True) if a.source in selective else a for a in glosses]
    if not (region_tiers or (glosses := [a for a in glosses if not a.added])):
        raise BadFileError(
            files, "no stretch is glossed in full, so there is nothing to score against"
        )
    if not (tokens := place(corpus.store, glosses, keep_unseen=True)):
        raise BadFileError(files, f"no gloss lies in an indexed video (such as {glosses[0].video})")
    if not region_tiers:
        return tokens, scored_regions(tokens)
    marked = read_annotations(paths, tiers=region_tiers, keep_empty=True)
    if not (regions := named_regions(Footage(corpus.store), (a for a in marked if a.tier), tokens)):
        raise BadFileError(files, f"no region is marked on {', '.join(region_tiers)}")
    inside = (
        t
        for t in tokens
        if t.in_full or any(shared(t.span, r) for r in regions.get(t.track.id, ()))
    )
    return list(inside), regions


def sample_glosses(probes: Sequence[Probe], tokens: Sequence[Token], count: int) -> list[Probe]:
    """The queries of `count` of the annotated glosses, the same ones each time."""
    keys = sorted({gloss_key(p.gloss) for p in probes} & {gloss_key(t.gloss) for t in tokens})
    chosen = set(random.Random(0).sample(keys, min(count, len(keys))))
    return [probe for probe in probes if gloss_key(probe.gloss) in chosen]


def verdict_precision(corpus: Corpus) -> dict[str, Any] | None:
    """The share of judged hits that were accepted, in all and by gloss; None if there are none."""

    def figures(accepted: int, rejected: int) -> dict[str, Any]:
        precision = Ratio(accepted, accepted + rejected).value
        return {"accepted": accepted, "rejected": rejected, "precision": precision}

    if not (tallies := Verdicts(corpus.store).tally()):
        return None
    total = figures(sum(t.accepted for t in tallies), sum(t.rejected for t in tallies))
    return total | {"per_gloss": {t.gloss: figures(t.accepted, t.rejected) for t in tallies}}
