"""This module writes the reference pages of the commands and of the API. `make docs` runs it."""

import dataclasses
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from signlookup_cli.main import app

_WIDTH = 96
_COMMANDS = """\
# Commands

Generated from `signlookup COMMAND --help` by `make docs`. Results go to stdout; progress and
warnings go to stderr."""
_API = """\
# Python API

Generated from the docstrings by `make docs`. Import `Corpus` from `signlookup`; its methods return
the other classes. `Name` is a string or a path, `Names` is one or several of those, and `Texts` is
one string or several. Warnings and notes go to the logger `signlookup`."""
_INTERNAL = ("create", "extractor", "priors", "raw_extractor", "weights")
"""`Corpus` inherits these for the library's own use."""


def help_texts() -> dict[str, str]:
    """Give the help of every command that can be run, by its command line."""
    return dict(_walk(get_command(app), "signlookup", None))


def _walk(command: Any, name: str, parent: Any) -> Iterator[tuple[str, str]]:
    """Give the command line and the help of a command, or of each command in a group."""
    context = command.context_class(command, parent, name, terminal_width=_WIDTH)
    if not hasattr(command, "commands"):
        yield context.command_path, command.get_help(context)
        return
    for child_name, child in command.commands.items():
        if not child.hidden:
            yield from _walk(child, child_name, context)


def command_reference() -> str:
    """Make the page that holds the help of every command."""
    sections = (f"## {name}\n\n```text\n{text}\n```" for name, text in help_texts().items())
    return "\n\n".join([_COMMANDS, *sections]) + "\n"


def api_reference() -> str:
    """Make the page that holds the signature and docstring of each public class and method."""
    from signlookup import Corpus, Evaluation, Hit, Hits, Links, SignlookupError, to_dataframe
    from signlookup.annotate.drafts import AnnotateReport
    from signlookup.annotate.train import AnnotatorResult
    from signlookup.annotations.file_import import FileReport
    from signlookup.annotations.importer import ImportReport
    from signlookup.api.dictionary import CorpusDictionary
    from signlookup.api.verdicts import CorpusVerdicts
    from signlookup.dictionary.clips import AddReport
    from signlookup.dictionary.site.publish import PublishReport
    from signlookup.evaluation.comparison import Comparison
    from signlookup.formats.clips import ClipReport
    from signlookup.indexing.check import CheckReport
    from signlookup.indexing.indexer import IndexReport
    from signlookup.realign.erasure import EraseReport
    from signlookup.spotting.rank import Ranker
    from signlookup.training.comparison import TrainingResult

    owners: dict[type, str] = {
        Corpus: "corpus", CorpusDictionary: "corpus.dictionary", CorpusVerdicts: "corpus.verdicts",
        Hits: "hits", Links: "links", Evaluation: "evaluation", TrainingResult: "result",
        AnnotatorResult: "result", Comparison: "comparison",
    }  # fmt: skip
    records = (
        Hit, Ranker, IndexReport, ImportReport, FileReport, AddReport, PublishReport, ClipReport,
    )  # fmt: skip
    sections = [_API]
    for kind in (*owners, *records, AnnotateReport, CheckReport, EraseReport, SignlookupError):
        sections.append(f"## {kind.__name__}")
        sections += [_signature("Corpus", Corpus.__init__)] if kind is Corpus else []
        sections.append(_markdown(kind))
        if dataclasses.is_dataclass(kind):
            names = ", ".join(f"`{field.name}`" for field in dataclasses.fields(kind))
            sections.append(textwrap.fill(f"Its fields are {names}.", _WIDTH))
        members = {**vars(kind), **(vars(Corpus.__bases__[0]) if kind is Corpus else {})}
        for name, member in members.items() if kind in owners else ():
            if not name.startswith("_") and name not in _INTERNAL:
                sections += _member(f"{owners[kind]}.{name}", member)
    sections += ["## Functions", *_member("to_dataframe", to_dataframe)]
    return "\n\n".join(sections) + "\n"


def _member(name: str, member: object) -> list[str]:
    """Describe a method or a property. A dataclass's default value gets no section."""
    if inspect.isfunction(member):
        return [f"### {name}", _signature(name, member), _markdown(member)]
    return [f"### {name}", _markdown(member)] if isinstance(member, property) else []


def _signature(name: str, function: Any) -> str:
    """Spell a function's signature as its source does, under the name by which it is called."""
    source = textwrap.dedent(inspect.getsource(function))
    head = source[source.index("(") :].partition(":\n")[0]
    head = re.sub(r"self(: \w+)?(, |,\n    )?", "", head, count=1)
    return f"```text\n{name}{head}\n```"


def _markdown(thing: object) -> str:
    """Turn a docstring's arguments into a list, and its example into a block of code."""
    text, _, example = (inspect.getdoc(thing) or "").partition("\n\nExample:\n")
    text, _, arguments = text.partition("\n\nArgs:\n")
    listed = re.sub(r"(?m)^(\w+):", r"- `\1`:", textwrap.dedent(arguments)).replace(
        "\n    ", "\n  "
    )
    code = example and f"```python\n{textwrap.dedent(example)}\n```"
    return "\n\n".join(filter(None, (text, listed, code)))


if __name__ == "__main__":
    for page, text in (("commands.md", command_reference()), ("api.md", api_reference())):
        Path(sys.argv[1], page).write_text(text, encoding="utf-8")
