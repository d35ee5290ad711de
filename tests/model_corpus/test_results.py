"""Estimates, plots, variants and a concordance's clips, held to the model corpus's truth."""

from collections import Counter
from pathlib import Path

import av
import pytest
from PIL import Image

from tests.model_corpus.corpus import FPS, SIGNS, TURNS
from tests.model_corpus.page import open_page
from tests.model_corpus.results import sign_of, signs_of


@pytest.mark.parametrize("state", ["imported", "judged", "restored"], indirect=True)
def test_count_estimates_hold_the_true_totals(state, run):
    rows, true = run.rows("count --estimate --plot rates.png"), Counter(s.gloss for s in SIGNS)
    assert {r["gloss"]: int(r["tokens"]) for r in rows} == Counter(s.gloss for s in state.tokens)
    for row in rows:
        assert int(row["tokens"]) <= int(row["estimate_low"]) <= true[row["gloss"]], row
        assert true[row["gloss"]] <= int(row["estimate_high"]), row
    with Image.open("rates.png") as picture:
        assert picture.format == "PNG"
    assert "--overwrite" in run.error("count --plot rates.png")


@pytest.mark.parametrize("state", ["judged"], indirect=True)
def test_a_concordance_names_its_clips_and_has_their_text(state, run):
    command = "concordance HOUSE --clips house --context utterance"
    rows = run.rows(command)
    assert signs_of(rows, exact=True) == [sign for sign in state.tokens if sign.gloss == "HOUSE"]
    assert sorted(Path(row["clip"]) for row in rows) == sorted(Path("house").absolute().iterdir())
    for row in rows:
        turn = [sign for sign in SIGNS if sign.turn == sign_of(row).turn]
        assert row["text"] == TURNS[turn[0].turn].text
        with av.open(row["clip"]) as clip:
            assert clip.streams.video[0].frames / FPS >= turn[-1].end - turn[0].start - 0.1
    assert Path(rows[0]["clip"]).name in run(command).stdout
    assert "--clips" in run.error("concordance HOUSE --context 2")

    fewer = run.cli(*command.split(), "--in", rows[-1]["video"])
    assert "other clips, which this table does not name" in fewer.stderr

    gone = rows[0]["video"]
    Path(gone).unlink()
    result = run.cli(*command.split(), "--format", "csv")
    assert result.code == 1 and f"{gone}: is not there" in result.stderr
    assert result.stdout.count("/house/") == sum(row["video"] != gone for row in rows)


@pytest.mark.parametrize("state", ["judged", "reimported"], indirect=True)
def test_discover_parts_two_signs_that_have_one_gloss_and_the_page_names_one(state, run):
    run("dictionary rename RIVER HOUSE --merge")
    rows = run.rows("discover HOUSE")
    groups = {n: signs_of((r for r in rows if r["group"] == n), exact=True) for n in "12"}
    houses, rivers = ([s for s in state.tokens if s.gloss == g] for g in ("HOUSE", "RIVER"))
    assert groups == {"1": houses, "2": rivers} and len(rows) == len(houses + rivers)

    with open_page() as page:
        group = page.get("groups", annotator="AB").json()[1]
        members = [(m["person"], m["start"], m["end"]) for m in group["members"]]
        page.post("groups", members=members, gloss="HOUSE-B", annotator="AB", variant_of="HOUSE")
    assert "HOUSE-B" in {row["gloss"] for row in run.rows("dictionary list")}
    to_correct = [
        r for r in run.rows("audit") if (r["kind"], r["other"]) == ("conflict", "HOUSE-B")
    ]
    assert {sign_of(row) for row in to_correct} >= set(rivers) & set(state.glossed) != set()
