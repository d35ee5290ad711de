"""These methods of `Corpus` study its lexicon: `concordance`, `count` and `discover`."""

import logging
from functools import partial
from typing import TYPE_CHECKING, Literal

from signlookup.api.hits import Hits
from signlookup.core.errors import SignlookupError
from signlookup.core.progress import OnProgress, silent
from signlookup.formats.files import Name, Texts, as_paths
from signlookup.formats.outputs import corpus_files
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.scope import Where

# The jobs import what they need when they are called, so that a search does not wait for it.
if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


def concordance(
    self: OpenIndex,
    glosses: Texts,
    *,
    neighbours: int = 3,
    within: str | None = None,
    where: Where | None = None,
    clips: Name | None = None,
    context: float | Literal["utterance"] | None = None,
    overwrite: bool = False,
    progress: OnProgress = silent,
) -> "pd.DataFrame":
    """List each imported or accepted token of some glosses, among its neighbours.

    Args:
        glosses: Glosses, globs ("COM*") or sequences ("SUN RIVER").
        neighbours: The number of glosses to show on either side.
        clips: A folder for a clip of each line. The column `clip` then names its file, and `text`
            is what that clip shows. A line whose video has changed or gone gets none.
        context: The seconds that a clip shows around its token, as in `Hits.write_clips`.

    Example:
        corpus.concordance("HOUSE", where="age>50")
    """
    from signlookup.lexicon.concordance import concordance_lines, concordance_table

    if context is not None and clips is None:
        raise SignlookupError("`context=` goes with `clips=`")
    lines = concordance_lines(self.store, glosses, within, where, neighbours)
    if clips is not None:
        hits = Hits(self, (line.hit for line in lines))
        report = hits.write_clips(clips, context=context, overwrite=overwrite, progress=progress)
        # They may be the user's own, or belong to another table, so they are not deleted.
        names = {path.name for path in report.paths if path}
        if others := sum(path.name not in names for path in as_paths(clips)[0].glob("*.mp4")):
            log.warning(
                "%s has %d other clips, which this table does not name; use an empty folder to get "
                "only the present tokens", clips, others,
            )  # fmt: skip
        lines = [line._replace(hit=hit) for line, hit in zip(lines, hits, strict=True)]
    return concordance_table(self.store, lines, clips=clips is not None)


def count(
    self: OpenIndex,
    glosses: Texts = (),
    *,
    by: Texts = (),
    within: str | None = None,
    where: Where | None = None,
    estimate: bool = False,
    plot: Name | None = None,
    overwrite: bool = False,
    progress: OnProgress = silent,
) -> "pd.DataFrame":
    """Count the imported and accepted tokens of each gloss. Unchecked hits never count.

    `glossed` is the number of the gloss's tokens in stretches that are glossed in full, and
    `out_of` is the number of all tokens there. `per_1000` is their ratio, times 1,000, and has a
    90% interval. Accepted hits have no part in it, because the signs around them were not counted.

    Args:
        glosses: Glosses, globs or sequences. The default is all glosses.
        by: "signer", "recording", "video" or fields of your metadata, to count apart. Each group
            gets a row for each gloss, even if it has no token of it.
        estimate: Also measure the share of each gloss's tokens that search finds, and estimate its
            total with a 90% interval. This needs some parts that are glossed in full.
        plot: A .png, .pdf or .svg file to draw the rates in.

    Example:
        corpus.count(by="region", estimate=True, plot="rates.png")
    """
    from signlookup.formats.plots import check_plot, write_plot
    from signlookup.lexicon.counts import count_table
    from signlookup.lexicon.rate_plot import plot_rates

    for path in (paths := as_paths(plot)):
        check_plot(path, overwrite, corpus_files(self.store))
    links = None
    if estimate:
        from signlookup.linking.nms import winning_links

        # `where` is applied later, since it may name a signer whom only an imported file names.
        links = partial(winning_links, self, unglossed=True, within=within)
    table = count_table(self, glosses, by, within, where, links, progress, to_plot=bool(paths))
    for path in paths:
        write_plot(plot_rates(table), path, overwrite)
    return table


def discover(
    self: OpenIndex,
    top: int = 20,
    *,
    gloss: str | None = None,
    within: str | None = None,
    where: Where | None = None,
    progress: OnProgress = silent,
) -> "pd.DataFrame":
    """Find the `top` groups of recurring signs that match no known gloss, or a gloss's variants.

    The table has a row for each sign. The groups are kept, so that the page can name them.

    Args:
        gloss: Group the tokens of this gloss by their form, the largest group first. The table
            then has all groups, and `top` limits only those on the page.

    Example:
        corpus.discover(top=30).groupby("group").size()
        corpus.discover(gloss="HOUSE").groupby(["group", "region"]).size()
    """
    from signlookup.lexicon.discovery import find_groups, group_table
    from signlookup.lexicon.variants import find_variants

    if isinstance(top, str):
        raise SignlookupError(f"top must be a number; for a gloss's variants, give gloss={top!r}")
    if gloss is None:
        groups = find_groups(self, top, within=within, where=where, progress=progress)
    else:
        groups = find_variants(self, gloss, top, within=within, where=where, progress=progress)
    return group_table(self, groups)
