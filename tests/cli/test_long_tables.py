"""A table with many rows is printed and written quickly, and looks like any other."""

import random

import numpy as np
import pandas as pd
import pytest

from signlookup.core.tables import make_table, rows_of, spelt_rows
from signlookup_cli import tables


@pytest.mark.parametrize("seed", range(5))
def test_many_rows_look_the_same_on_the_screen_as_few(seed, capsys, monkeypatch):
    dice = random.Random(seed)
    words = (
        "SUN",
        "家族",
        "MAÑANA",
        "[b]A",
        "\x1b[2J",
        "two words",
        None,
        "a very long gloss " * seed + ".",
    )
    choices = words, range(10**seed), (None, 1 / 3), words[:3]
    rows = [[*map(dice.choice, choices)] for _ in range(30)]
    shown = []
    for many in (100, 10):
        monkeypatch.setattr(tables, "_MANY_ROWS", many)
        tables.show_rows(["gloss", "n", "per\n1000", "signer"], rows)
        shown.append(capsys.readouterr().out)
    assert shown[0] == shown[1]
    assert len(shown[0].splitlines()) > len(rows)


@pytest.mark.parametrize("size", [0, 1, 300, 10_001])
def test_cells_are_spelt_by_column_as_they_are_one_by_one(size):
    dice = random.Random(size)
    choices = {
        int: (0, 1, 2**60, None), float: (0.0, -0.0, 0.1, 1e300, None), bool: (True, False, None),
        str: ("", "A", "nan", None), tuple: ((1,), [1], 1, 1.0, True, None),
    }  # fmt: skip
    rows = [[dice.choice(values) for values in choices.values()] for _ in range(size)]
    table = make_table({kind.__name__: kind for kind in choices}, rows)
    more = pd.DataFrame({"int": np.arange(size), "single": np.full(size, 0.1, np.float32)})
    table = pd.concat([table, more], axis=1)[::-1]
    assert [*spelt_rows(table, repr)] == [(*map(repr, row),) for row in rows_of(table)]
