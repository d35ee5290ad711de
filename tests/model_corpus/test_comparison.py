"""A comparison works in every state of the model corpus, and shows verdicts only when asked."""

from collections import Counter
from pathlib import Path

import pandas as pd

from tests.model_corpus.corpus import GLOSSED
from tests.model_corpus.test_commands import in_states

COMPARE = "evaluate --annotations elan --scorer dtw,transformer"


@in_states(lambda state: state.after in (None, "linked"))
def test_a_comparison_writes_its_table_hits_and_plot(state, run):
    outputs = "--output table.csv", "--scored-hits scored.csv", "--plot curves.pdf"
    run(f"{COMPARE} {' '.join(outputs)}")
    table = pd.read_csv("table.csv").query("task == 'all'")
    assert dict(zip(table.method, table.mAP, strict=True)) == {"dtw": 1, "transformer": 1}
    right = pd.read_csv("scored.csv").query("right and method == 'transformer'")
    assert Counter(right.gloss) + Counter(set(right.gloss)) == Counter(s.gloss for s in GLOSSED)
    assert Path("curves.pdf").read_bytes().startswith(b"%PDF")
    for output in outputs:
        assert "--overwrite" in run.error(f"{COMPARE} {output}")


@in_states(lambda state: state.after == "linked")
def test_verdicts_are_shown_only_when_asked_for(state, run):
    command = "evaluate --scorer cosine --sample 1"
    assert "accepted" not in run(command).stdout + run(f"{command} --format csv").stdout
    assert "accepted" in run(f"{command} --verdicts").stdout
    assert run.rows(f"{command} --verdicts")[-1]["task"] == "verdicts"
