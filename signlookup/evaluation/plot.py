"""This module draws the precision-recall curves of evaluations, with matplotlib."""

import io
from collections.abc import Mapping
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.text import tidy
from signlookup.formats.files import Name, as_paths
from signlookup.formats.outputs import check_outputs, write_outputs

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from signlookup.evaluation.report import Evaluation

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""People with any common kind of colour blindness can tell these apart."""
_LINES = ("-", "--", ":")
_SUFFIXES = (".png", ".pdf", ".svg")


def check_plot(output: Path | None, overwrite: bool) -> None:
    """Refuse a plot that cannot be drawn or written. Call this before the long work."""
    if not find_spec("matplotlib"):
        raise SignlookupError(
            "a plot needs matplotlib: run `pip install '.[plot]'` in a clone of signlookup"
        )
    if output and output.suffix.lower() not in _SUFFIXES:
        raise BadFileError(output, f"a plot's name must end in one of {', '.join(_SUFFIXES)}")
    check_outputs([output] if output else [], overwrite=overwrite)


def plot_curves(
    evaluations: Mapping[str, "Evaluation"], output: Name | None, overwrite: bool
) -> "Figure":
    """Draw a panel for each main task with a curve for each named evaluation, and write it."""
    path = next(iter(as_paths(output)), None)
    check_plot(path, overwrite)
    if not (tasks := next(iter(evaluations.values())).main_tasks):
        raise SignlookupError("a plot needs glosses: verdicts alone give no recall")
    # Not pyplot, which would keep the figure and may want a screen.
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.6 * len(tasks), 4.2), layout="constrained")
    for axes, task in zip(figure.subplots(1, len(tasks), squeeze=False)[0], tasks, strict=True):
        _draw_panel(axes, evaluations, task)
    if path:
        figure.savefig(picture := io.BytesIO(), format=path.suffix[1:].lower(), dpi=200)
        write_outputs({path: picture.getvalue()}, overwrite=overwrite)
    return figure


def _draw_panel(axes: "Axes", evaluations: Mapping[str, "Evaluation"], task: str) -> None:
    """Draw the curves of one task, each with a dot at its method's threshold."""
    lines, labels = [], []
    for (name, evaluation), colour, line in zip(
        evaluations.items(), cycle(_COLOURS), cycle(_LINES)
    ):
        if task not in evaluation.scores:
            continue
        curve = evaluation.curve(task)
        lines += axes.plot(curve.recall, curve.precision, line, color=colour, linewidth=1.4)
        labels.append(f"{tidy(name)} (best F1 {curve.at(curve.best_threshold).f1:.3f})")
        if (found := curve.at(evaluation.threshold)).proposed:
            axes.scatter(found.recall, found.precision, 24, colour, zorder=3, clip_on=False)
    axes.set(title=task, xlabel="recall", ylabel="precision", xlim=(0, None), ylim=(0, 1.01))
    axes.grid(alpha=0.25)
    legend = axes.legend(lines, labels, fontsize="small", loc="upper right")
    for text in legend.get_texts():
        text.set_parse_math(False)  # A dollar sign in a file's name is no formula.
