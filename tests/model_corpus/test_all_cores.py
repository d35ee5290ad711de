"""`link` and `evaluate` give the same in worker processes, and with retrieval, in every state."""

import pytest

from signlookup.core.workers import Workers
from signlookup.evaluation import run as evaluation
from signlookup.linking import run as linking
from signlookup.spotting import pipeline, tasks
from tests.model_corpus.test_commands import KNOWN, in_states, signs_of


@pytest.fixture
def sent(monkeypatch):
    """Treat every job as a long one, and list the tasks that go to another process."""
    calls, call = [], Workers.call
    monkeypatch.setattr(tasks, "WORTH_PROCESSES", 1)
    monkeypatch.setattr(Workers, "call", lambda *a, **k: calls.append(a[1]) or call(*a, **k))
    return calls


@in_states(lambda state: state.after == "linked")
@pytest.mark.parametrize("searching", [True, False])
def test_workers_find_the_same_links(state, run, sent, monkeypatch, searching):
    monkeypatch.setattr(linking, "_prefers_search", lambda *_: searching)
    monkeypatch.setattr(linking, "WAVE_FRAMES", 1)
    found = []
    for workers in (1, 2):
        assert not sent
        found.append(run.rows(f"link --from-scratch --workers {workers}"))
    assert len(sent) > 2 and found[0] == found[1]
    assert signs_of(found[1]) == KNOWN


@in_states(lambda state: state.after in (None, "linked"))
def test_workers_and_retrieval_give_the_figures_of_every_window(state, run, sent, monkeypatch):
    command = "evaluate --annotations elan --scorer dtw,transformer"
    monkeypatch.setattr(evaluation, "EVERY_WINDOW", 1)
    monkeypatch.setattr(pipeline, "DEPTH", 0)
    every = run.rows(f"{command} --exhaustive --workers 1")
    retrieved = run.rows(f"{command} --workers 1")
    assert not sent
    assert run.rows(f"{command} --workers 2") == retrieved and len(sent) > 2
    assert [(row["mAP"], row["F1"]) for row in retrieved] == [(r["mAP"], r["F1"]) for r in every]
