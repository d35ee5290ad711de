"""This module gives each path to the option before it, and expands paths on Windows.

Click lets an option take one value and gives the next to the command's argument, so that the second
file of `--add-to *.eaf` would be a query. A parameter is known to take paths by its metavar.
"""

import glob
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from signlookup import SignlookupError
from signlookup_cli.help import PlainCommand

WINDOWS = os.name == "nt"
PATH_METAVARS = frozenset({"PATH", "FILE", "DIR", "FOLDER", "TABLE"})

_VIDEO_GLOB = "--in"
"""It is matched against the index, but a shell makes paths of it if it is not in quotes."""
_DESTINATIONS = ("--index", "--output")


@dataclass
class _PathGroup:
    """This holds an option as it was typed, its value, and the words up to the next option.

    A run that starts the line, or starts with a flag or with `--`, has no `option` and no `value`.
    """

    typed: list[str]
    option: Any = None
    value: str = ""
    words: list[str] = field(default_factory=list)

    @property
    def takes_paths(self) -> bool:
        return _metavar(self.option) in PATH_METAVARS or self.typed == [_VIDEO_GLOB]

    @property
    def doubtful(self) -> list[str]:
        """List the words that are of the value's kind: folders, footage, or files of one suffix."""
        if self.option.opts[0] in _DESTINATIONS:
            return []
        return [word for word in self.words if _kind(word) == _kind(self.value) != ""]


class PathCommand(PlainCommand):
    """This command class lets one option take several paths, as in `--test a.csv b.csv`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        params = self.get_params(ctx)
        argument = next((param for param in params if param.param_type_name == "argument"), None)
        runs = _runs(args, params)
        exempt = _run_with_arguments(runs, argument)
        spelled: list[str] = []
        for run in runs:
            if not run.takes_paths or run is exempt:
                own, arguments = [], run.words
            else:
                own, arguments = run.words, []
            if run.option is None:
                spelled += run.typed
            else:
                values = _expanded([run.value, *own], run.option)
                if values[1:] and not run.option.multiple:
                    raise _too_many(run, values[1], argument)
                spelled += [word for value in values for word in (*run.typed, value)]
            spelled += _expanded(arguments, argument)
        return super().parse_args(ctx, spelled)


def _runs(args: list[str], params: list[Any]) -> list[_PathGroup]:
    """Split the line at each option. What is wrong with an option is left for Click to say."""
    valued = {
        name: param
        for param in params
        if param.param_type_name == "option" and not param.is_flag
        for name in param.opts
    }
    runs, rest = [_PathGroup([])], iter(args)
    for word in rest:
        name, equals, attached = word.partition("=")
        if word == "--":
            runs.append(_PathGroup([word], words=list(rest)))
        elif name in valued and (value := attached if equals else next(rest, None)) is not None:
            runs.append(_PathGroup([name], valued[name], value))
        elif word.startswith("-") and word != "-":
            runs.append(_PathGroup([word]))
        else:
            runs[-1].words.append(word)
    return runs


def _run_with_arguments(runs: list[_PathGroup], argument: Any) -> _PathGroup | None:
    """Find the path option that the command's arguments follow, if they are nowhere else.

    That is so in `search --corpus videos/ house.mp4`. `search --corpus a.mp4 b.mp4` is refused.
    """
    followed = [run for run in runs if run.words]
    if argument is None or not followed or not all(run.takes_paths for run in followed):
        return None
    if clear := [run for run in followed if not run.doubtful]:
        return clear[0]
    run, name = followed[0], _metavar(argument)
    if argument.required and len(followed) == len(run.words) == 1:
        return run
    raise SignlookupError(
        f"{run.doubtful[0]} could be for {run.typed[0]} or a {name}: "
        f"put each {name} before the options"
    )


def _too_many(run: _PathGroup, second: str, argument: Any) -> SignlookupError:
    message = f"{run.typed[0]} takes one value, but {second} follows {run.value}"
    if run.typed == [_VIDEO_GLOB]:
        message += "; put a glob in quotes"
    if argument is not None:
        message += f"; put each {_metavar(argument)} before the options"
    return SignlookupError(message)


def _expanded(words: list[str], param: Any) -> list[str]:
    """Expand `~`, `*` and `?` in those words that are paths, since no shell does so on Windows."""
    if not WINDOWS:
        return words
    metavar, expanded = _metavar(param), []
    for word in words:
        # A query with neither a folder nor a suffix is a gloss.
        names_clip = metavar == "QUERY" and (Path(word).suffix or Path(word).name != word)
        if metavar in PATH_METAVARS or names_clip:
            path = os.path.expanduser(word)  # noqa: PTH111 (Path raises for an unknown user)
            pattern = path.replace("[", "[[]")
            expanded += sorted(glob.glob(pattern, recursive=True)) or [path]  # noqa: PTH207
        else:
            expanded.append(word)
    return expanded


def _metavar(param: Any) -> str:
    return (param.metavar or "").strip("[].") if param else ""


def _kind(word: str) -> str:
    from signlookup.formats.footage_files import FOOTAGE_SUFFIXES

    # Path.is_dir raises for a gloss that is too long to be a file name.
    kind = "folder" if os.path.isdir(word) else Path(word).suffix.lower()  # noqa: PTH112
    return "footage" if kind in FOOTAGE_SUFFIXES else kind
