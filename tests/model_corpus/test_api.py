"""Each method of `Corpus` gives the truth on the model corpus, and what its command gives."""

import io
import json
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from signlookup import Corpus, SignlookupError, to_dataframe
from signlookup.formats.annotations import read_annotations
from tests.model_corpus.corpus import (
    GLOSSED,
    SIGNERS,
    SIGNS,
    TURNS,
    sign_in,
)
from tests.model_corpus.results import (
    signs_of,
)
from tests.model_corpus.test_commands import A_HOUSE, KNOWN, having, imported, in_states, span_query


def records(table):
    return table.to_dict("records")


def test_python_searches_and_discovers(state):
    corpus = Corpus("signlookup-index")
    north = [sign for sign in having("HOUSE") if SIGNERS[sign.signer]["region"] == "north"]
    hits = corpus.search(A_HOUSE, top=len(north), where={"region": "north"})
    assert signs_of(records(to_dataframe(hits))) == north
    members = signs_of(records(corpus.discover()))
    assert members == (having("MOON") if state.imported else sorted(SIGNS))


def test_python_imports_and_counts(state):
    corpus = Corpus("signlookup-index")
    if not state.tokens:
        with pytest.raises(SignlookupError, match="no tokens yet"):
            corpus.count()
    report = corpus.import_annotations([state.elan, "subtitles"])
    assert sum(file.glosses for file in report.files) == len(GLOSSED) + len(state.written)
    assert sum(file.text for file in report.files) == len(TURNS)
    tokens = having("HOUSE", [*GLOSSED, *state.accepted])
    assert signs_of(records(corpus.concordance("HOUSE")), exact=True) == tokens
    by_signer = {
        row["signer"]: row["tokens"] for row in records(corpus.count("HOUSE", by="signer"))
    }
    assert by_signer == dict.fromkeys(SIGNERS, 0) | Counter(sign.signer for sign in tokens)
    assert set(corpus.audit().kind) <= {"missing", "conflict"}
    glosses = Counter(a.gloss for a in read_annotations([state.elan], tiers=["*IDgloss*"]))
    assert glosses == Counter(sign.gloss for sign in [*GLOSSED, *state.written])


@in_states(imported)
def test_python_links_and_looks_up(state):
    corpus = Corpus("signlookup-index")
    assert signs_of(records(corpus.link().to_dataframe())) == KNOWN
    ranked = corpus.dictionary.lookup(span_query(sign_in("c2", "SUN"), "story.mp4"), top=1)
    assert [gloss for gloss, _ in ranked] == ["SUN"]


TABLES = {
    "count --by age": lambda corpus: corpus.count(by="age"),
    "concordance HOUSE": lambda corpus: corpus.concordance("HOUSE"),
    "discover": Corpus.discover,
    "audit": Corpus.audit,
    "dictionary list": lambda corpus: corpus.dictionary.list(),
    "verdicts list": lambda corpus: corpus.verdicts.list(),
    "info": Corpus.tracks,
    "link --per-gloss": lambda corpus: corpus.link().by_gloss(),
    "evaluate --per-gloss --verdicts": lambda corpus: corpus.evaluate().to_dataframe(
        per_gloss=True
    ),
}


@in_states(lambda state: state.after == "linked")
@pytest.mark.parametrize("command", TABLES)
def test_a_command_writes_the_table_of_its_method(state, run, command):
    run(f"{command} --output table.csv")
    written = Path("table.csv").read_text(encoding="utf-8")
    assert written == run(f"{command} --format csv").stdout
    assert "--overwrite" in run.error(f"{command} --output table.csv")
    with Corpus("signlookup-index") as corpus:
        table = TABLES[command](corpus)
        corpus.write_table(table, text := io.StringIO())
    assert text.getvalue() == written and len(table)
    numbers = pd.read_csv("table.csv").dropna(axis=1, how="all").select_dtypes("number")
    assert set(numbers) - {"signbank_id"} <= set(table.select_dtypes("number"))


@in_states(imported)
def test_python_searches_and_evaluates_as_the_commands_do(state, run):
    with Corpus("signlookup-index") as corpus:
        assert json.loads(json.dumps(corpus.evaluate().as_dict())) == run.json("evaluate")
        corpus.search(["HOUSE", A_HOUSE], min_score=0.1).write(text := io.StringIO(), "tsv")
    assert text.getvalue() == run(f"search HOUSE {A_HOUSE} --min-score 0.1 --format tsv").stdout
    assert {"TRUE", "FALSE"} & set(text.getvalue().split()) and "True" not in text.getvalue()


@in_states(lambda state: state.after == "imported")
def test_python_accepts_and_takes_back_a_hit(state):
    with Corpus("signlookup-index") as corpus:
        (hit,) = corpus.search("HOUSE", 1, unglossed=True)
        before = corpus.count("HOUSE").tokens.item()
        for annotator in ("AB", "AB", "CD"):
            corpus.verdicts.accept(hit, annotator)
            assert corpus.count("HOUSE").tokens.item() == before + 1
        assert [corpus.verdicts.undo(who) for who in ("AB", "AB", "AB", "CD")] == [1, 1, 0, 1]
        assert corpus.count("HOUSE").tokens.item() == before
