"""This module holds `Corpus.search` and `Corpus.link`, which give hits."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

from signlookup.api.hits import Hits, Links, chosen_entries, search_all
from signlookup.core.errors import check_min_score
from signlookup.core.progress import OnProgress, silent
from signlookup.formats.files import Name, Texts, as_list, as_paths
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup.spotting.scope import Where, select
from signlookup.spotting.search import search as find_hits
from signlookup.spotting.tasks import Hardware
from signlookup_index import TrackRecord
from signlookup_index.files import keeping_open

# The jobs import what they need when they are called, so that a search does not wait for it.


def search(
    self: OpenIndex,
    query: Name | Query | Sequence[Name | Query] | None = None,
    top: int | Literal["auto"] | None = "auto",
    *,
    min_score: float | None = None,
    words: Texts | None = None,
    entries: Where | None = None,
    unglossed: bool = False,
    form_only: bool = False,
    within: str | None = None,
    where: Where | None = None,
    tracks: Sequence[TrackRecord] | None = None,
    scorer: str | Ranker | None = None,
    model: Name | None = None,
    exhaustive: bool = False,
    progress: OnProgress = silent,
) -> Hits:
    """Find where a sign is made, and give the hits with the best first.

    Args:
        query: A clip, a span ("talk.mp4@1:02-1:03"), a gloss, a sense, or several glosses in
            a row. A list gives the hits of each in turn. With None, `words` are the query.
        top: The most hits for each query. The default is 20, or all that reach `min_score`.
        words: Words that the imported text may have where the sign is.
        entries: Search for each entry whose fields say so, such as "handshape=B".
        unglossed: Leave out the stretches that are imported or finished in the glossing view.
        form_only: Rank without text, rival glosses and frequencies.
        tracks: Search only these of `corpus.store.tracks()`.
        scorer: With `model`, this chooses the `ranker`. It may also be a `Ranker` of your own.
        exhaustive: Score every window, and not only those that FAISS proposes.

    Example:
        hits = corpus.search("house.mp4", top=50, where={"region": "north"})
    """
    check_min_score(min_score)
    chosen = chosen_entries(self, entries, where)
    scope = select(self.store, within, where)
    scope = scope if tracks is None else scope.among(tracks)
    self.prepare(progress)
    ranker = self.ranker(scorer, model)
    if top == "auto":
        top = 20 if min_score is None else None
    find = partial(
        find_hits, self, scope=scope, top=top, min_score=min_score, words=as_list(words),
        unglossed=unglossed, form_only=form_only, ranker=ranker, exhaustive=exhaustive,
        features=keeping_open(self.store.features),
    )  # fmt: skip
    inputs = as_paths(model)
    return search_all(self, query, as_list(words), find, ranker, inputs, progress, chosen)


def link(
    self: OpenIndex,
    *,
    min_score: float | None = None,
    entries: Where | None = None,
    unglossed: bool = False,
    form_only: bool = False,
    within: str | None = None,
    where: Where | None = None,
    model: Name | None = None,
    from_scratch: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    progress: OnProgress = silent,
) -> Links:
    """Spot every entry and imported gloss in the whole corpus. Only what is new is done.

    The arguments are those of `search`, and `min_score` defaults to the ranker's threshold.
    `entries`, `unglossed`, `within` and `where` choose which links are returned, not which are
    stored. `from_scratch` links every entry again. `workers` and `ray` are those of `add`.

    Example:
        corpus.link().by_gloss()
    """
    from signlookup.linking.nms import winning_links
    from signlookup.linking.run import update_links

    check_min_score(min_score)
    chosen, hardware = chosen_entries(self, entries, where), Hardware(workers, ray)
    select(self.store, within, where)  # A mistake is reported before the long work.
    self.prepare(progress)
    ranker = self.ranker(model=model)
    report = update_links(
        self, min_score=min_score, ranker=ranker, form_only=form_only,
        from_scratch=from_scratch, hardware=hardware, progress=progress,
    )  # fmt: skip
    hits = winning_links(self, report.min_score, unglossed=unglossed, within=within, where=where)
    whole = within is None and not where
    inputs = as_paths(model)
    return Links(self, hits, report, inputs, everywhere=whole, unglossed=unglossed, chosen=chosen)
