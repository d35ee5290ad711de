"""This module draws the precision-recall curves of evaluations, with matplotlib."""

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING

from signlookup.core.errors import SignlookupError
from signlookup.core.text import tidy
from signlookup.formats.files import Name, as_paths
from signlookup.formats.plots import COLOURS, check_plot, new_figure, write_plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from signlookup.evaluation.report import Evaluation

_LINES = ("-", "--", ":")


def plot_curves(
    evaluations: Mapping[str, "Evaluation"], output: Name | None, overwrite: bool
) -> "Figure":
    """Draw a panel for each main task with a curve for each named evaluation, and write it."""
    path = next(iter(as_paths(output)), None)
    check_plot(path, overwrite)
    if not (tasks := next(iter(evaluations.values())).main_tasks):
        raise SignlookupError("a plot needs glosses: verdicts alone give no recall")
    figure = new_figure(4.6 * len(tasks), 4.2)
    for axes, task in zip(figure.subplots(1, len(tasks), squeeze=False)[0], tasks, strict=True):
        _draw_panel(axes, evaluations, task)
    if path:
        write_plot(figure, path, overwrite)
    return figure


def _draw_panel(axes: "Axes", evaluations: Mapping[str, "Evaluation"], task: str) -> None:
    """Draw the curves of one task, each with a dot at its method's threshold."""
    lines, labels = [], []
    for (name, evaluation), colour, line in zip(evaluations.items(), cycle(COLOURS), cycle(_LINES)):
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
