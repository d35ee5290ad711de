"""This module draws the rates of a table of counts, with their intervals."""

import logging
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from signlookup.core.tables import rows_of
from signlookup.core.text import tidy
from signlookup.formats.plots import COLOURS, new_figure
from signlookup.lexicon.rates import LEVEL

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)

_MOST_GLOSSES, _MOST_RATES = 20, 120
"""A plot holds this many glosses, or fewer if they have more than this many rates together."""
_MARKERS = "osD^vPX<>*h"


def plot_rates(table: "pd.DataFrame") -> "Figure":
    """Draw `per_1000` for the first glosses of a table, with a dot and a line for each group."""
    fields = list(table.columns[1 : list(table.columns).index("tokens")])
    table = table[table.per_1000.notna()]
    values = rows_of(table[fields])
    names = [", ".join("not given" if v is None else _label(v) for v in row) for row in values]
    groups, glosses = sorted(set(names)), list(dict.fromkeys(table.gloss))
    if len(glosses) > (most := max(min(_MOST_GLOSSES, _MOST_RATES // len(groups)), 1)):
        log.warning("the plot shows the first %d of %d glosses", most, len(glosses))
    rows = {gloss: row for row, gloss in enumerate(glosses[:most])}
    figure = new_figure(7, min(1.2 + len(rows) * (0.16 + 0.12 * len(groups)), 40))
    axes, dots = figure.subplots(), []
    for (place, group), colour, marker in zip(enumerate(groups), cycle(COLOURS), cycle(_MARKERS)):
        own = table[(np.array(names) == group) & table.gloss.isin(rows)]
        heights = own.gloss.map(rows) + 0.7 * ((place + 0.5) / len(groups) - 0.5)
        axes.hlines(heights, own.per_1000_low, own.per_1000_high, colour, linewidth=1.2)
        dots += axes.plot(own.per_1000, heights, marker, color=colour, markersize=4, clip_on=False)
    # A dollar sign in a user's text is no formula.
    axes.set_yticks(range(len(rows)), map(tidy, rows), parse_math=False)
    axes.set(xlim=(0, None), ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlabel(f"tokens per 1,000 glossed signs, with {LEVEL:.0%} intervals")
    axes.grid(axis="x", alpha=0.25)
    if fields:
        title = ", ".join(fields)
        signers = dict(zip(names, table.glossed_signers, strict=True))
        labels = [f"{g} ({signers[g]} signer{'s' * int(signers[g] != 1)})" for g in groups]
        legend = figure.legend(
            dots, groups if "signer" in fields else labels, title=title, loc="outside right upper"
        )
        for text in (*legend.get_texts(), legend.get_title()):
            text.set_parse_math(False)
    return figure


def _label(value: object) -> str:
    """Spell a field's value. A video is shown with its own folder, and not with its whole path."""
    path = Path(text := tidy(str(value)))
    return "/".join(path.parts[-2:]) if path.is_absolute() else text
