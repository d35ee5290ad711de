"""This module makes and writes the figure of a plot, with matplotlib, which is optional."""

import io
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.formats.outputs import check_outputs, write_outputs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""People with any common kind of colour blindness can tell these apart."""
_SUFFIXES = (".png", ".pdf", ".svg")


def check_plot(output: Path | None, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse a plot that cannot be drawn or written. Call this before the long work."""
    if not find_spec("matplotlib"):
        raise SignlookupError(
            "a plot needs matplotlib: run `pip install '.[plot]'` in a clone of signlookup"
        )
    if output and output.suffix.lower() not in _SUFFIXES:
        raise BadFileError(output, f"a plot's name must end in one of {', '.join(_SUFFIXES)}")
    check_outputs([output] if output else [], overwrite=overwrite, inputs=inputs)


def new_figure(width: float, height: float) -> "Figure":
    """Make an empty figure of this size in inches."""
    # Not pyplot, which would keep the figure and may want a screen.
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def write_plot(figure: "Figure", output: Path, overwrite: bool) -> None:
    """Write a figure in the format that the file's name ends in."""
    figure.savefig(picture := io.BytesIO(), format=output.suffix[1:].lower(), dpi=200)
    write_outputs({output: picture.getvalue()}, overwrite=overwrite)
