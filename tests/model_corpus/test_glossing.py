"""Glossing sign by sign, and `annotate --unglossed`, on the model corpus."""

import pytest

from tests.model_corpus.corpus import DISPUTED, SIGNS, TURNS, in_video, span_of
from tests.model_corpus.page import open_page
from tests.model_corpus.results import added_annotations

WHEN_JUDGED = pytest.mark.parametrize("state", ["judged"], indirect=True)


@WHEN_JUDGED
def test_a_turn_is_glossed_on_one_camera_and_is_finished_on_both(state, run):
    turn, videos = [s for s in SIGNS if s.turn == "b2"], ["dialogue-cam2.mp4", "dialogue-cam1.mp4"]
    total = int(run.rows("count")[0]["out_of"])
    with open_page() as page:
        second, first = (page.person(video, "S002") for video in videos)
        start, end = in_video(turn[0], videos[0])[0], in_video(turn[-1], videos[0])[1]
        stretch = {"person": second, "start": start, "end": end, "annotator": "EF"}
        (moon,) = page.post("gloss/stretch", **stretch)["proposals"]
        # The tiers' vocabulary has no MOON, and the landmarks would say the left hand.
        change = moon | {"kind": "gloss", "gloss": "river", "typed": True, "hand": "right"}
        page.post("gloss/steps", **stretch, changes=[change], finish=True)

        start, end = span_of("b2")
        seen = page.post("gloss/stretch", person=first, start=start, end=end, annotator="AB")
        inside = [token for token in seen["tokens"] if token["end"] > start + 0.1]
        assert [token["gloss"] for token in inside] == ["RIVER", "HOUSE", "BIRD"]
        assert inside[0]["others"] == ["EF"] and not seen["proposals"]
        assert page.post("gloss/find", way="next", person=first) is None
        done = {row["person"]: row["done"] for row in page.get("gloss/progress").json()}
        assert done[first] == done[second] == 1 > done[page.person(videos[0], "S001")]
    assert int(run.rows("count")[0]["out_of"]) == total + len(turn)

    run(f"verdicts export --accepted --add-to {state.elan} --own-tiers --output more")
    run(f"import --forget {state.elan}")
    run("import more")
    assert int(run.rows("count")[0]["out_of"]) == total + len(turn)
    added = added_annotations("more/dialogue.eaf", f"{state.elan}/dialogue.eaf")
    (tier,) = (annotation.tier for annotation in added if annotation.value == "RIVER")
    assert "RH" in tier


@WHEN_JUDGED
def test_annotate_unglossed_drafts_only_the_signs_that_have_no_token(state, run):
    run(f"annotate videos/dialogue-cam2.mp4 --unglossed --add-to {state.elan} --output drafts")
    added = added_annotations("drafts/dialogue.eaf", f"{state.elan}/dialogue.eaf")
    signs = (a for a in added if a.tier.startswith("signlookup signs"))
    middles = [(a.signer, (a.start + a.end) / 2) for a in signs]
    dialogue = [sign for sign in SIGNS if sign.recording == "dialogue"]
    drafted = [
        s for s in dialogue if any(who == s.signer and s.start < t < s.end for who, t in middles)
    ]
    assert min(time for _, time in middles) > TURNS["b2"].start
    judged = [*state.tokens, DISPUTED]
    assert drafted == [sign for sign in dialogue if sign not in judged]
