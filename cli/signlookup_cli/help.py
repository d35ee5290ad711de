"""This module lays out the help: commands in the order of work, and no Python type names."""

import re
from typing import Any

from typer.core import TyperCommand, TyperGroup

_STEPS = {
    "Build a corpus": ("demo", "index", "import", "dictionary", "info"),
    "Find and check signs": ("search", "link", "discover", "annotate", "serve", "verdicts"),
    "Study the lexicon": ("count", "concordance", "audit"),
    "Measure and train": ("evaluate", "train", "export"),
    "Look after the index": ("check", "remove"),
}


class CommandGroup(TyperGroup):
    """This group lists its commands with the whole first sentence of each one's help."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        steps = _STEPS if ctx.parent is None else {"Commands": tuple(self.commands)}
        width = max(map(len, self.commands))
        for title, names in steps.items():
            summaries = ((self.commands[name].help or "").split("\n\n")[0] for name in names)
            with formatter.section(title):
                formatter.write_dl(
                    list(zip((n.ljust(width) for n in names), summaries, strict=True))
                )


class PlainCommand(TyperCommand):
    """This command names each argument by its metavar alone, in its usage and in its help."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (param for param in self.params if param.param_type_name == "argument")
        return ["[OPTIONS]", *map(_usage, arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for kind in ("argument", "option"):
            records = []
            for param in (p for p in self.get_params(ctx) if p.param_type_name == kind):
                name, text = param.get_help_record(ctx) or ("", "")
                name = _usage(param) if kind == "argument" else re.sub("[<>]", "", name)
                text = re.sub(r"([\d.]+)<=x<=([\d.]+)", r"\1 to \2", text)
                records.append((name, re.sub(r"x>=(\d+)", r"\1 or more", text)))
            if records:
                with formatter.section(f"{kind.title()}s"):
                    formatter.write_dl(records)


def _usage(argument: Any) -> str:
    """Spell an argument as a usage line has it: in brackets if it may be left out."""
    name = argument.metavar.strip("[]")
    return str(name if argument.required else f"[{name}]")
