import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signlookup import Corpus, SignlookupError
from signlookup.core.text import stems, terms
from signlookup.demo.footage import write_pose
from signlookup.demo.performance import RIGHT_HANDED
from signlookup.demo.signs import GLOSSES
from signlookup.dictionary.clips import add_clips
from signlookup.dictionary.sources import DictionaryClip
from signlookup.formats.subtitles import write_vtt
from signlookup.spotting import pipeline

pytestmark = pytest.mark.slow


def finds(word, text):
    indexed = [term for term, _ in terms(text)]
    return all(
        any(t.startswith(s) if prefix else t == s for t in indexed) for s, prefix in stems(word)
    )


@pytest.mark.parametrize(
    ("word", "text", "found"),
    [
        ("PROTEÍNA", "las proteinas, claro", True),
        ("comer", "Comemos juntos", True),
        ("A-L-E-X", "Soy Alex.", True),
        ("BUENOS_DÍAS", "¡Buenos días!", True),
        ("BUENOS_DÍAS", "¡Buenos!", False),
        ("sol", "solamente", False),
        ("家", "私の家族は四人です", True),
        ("ครอบครัว", "ฉันรักครอบครัวของฉัน", True),
        ("학교", "학교에서 만나요", True),
        ("किताब", "यह किताबें हैं", True),
        ("100%", "100 % sure", True),
    ],
)
def test_words_are_found_in_any_form_and_script(word, text, found):
    assert finds(word, text) == found


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text(max_size=60))
def test_any_text_has_its_own_words_in_order(text):
    places = [place for _, place in terms(text)]
    assert finds(text, text) and places == sorted(places) and all(0 < at < 1 for at in places)


def test_a_word_raises_the_hit_under_it_and_filters_nothing(known):
    corpus, clip, houses = known.corpus, known.clips / "HOUSE.pose", known.tokens("HOUSE")
    before = corpus.search(clip)
    known.caption(lambda sign: "Big houses" if sign == houses[2] else "and so on")
    plain, guided = corpus.search(clip), corpus.search(clip, words=["house"])
    gains = [known.at(guided, sign).score / known.at(plain, sign).score for sign in houses]
    assert gains[2] > 1 > gains[0] >= 0.5
    assert [known.at(guided, sign).word for sign in houses] == [False, False, True]
    assert "Big houses" in known.at(guided, houses[2]).text and plain[0].word is None

    absent = corpus.search(clip, words="xylophone")
    assert [replace(hit, word=None) for hit in absent] == plain
    bare = corpus.search(clip, words=["house"], form_only=True)
    assert [replace(hit, text=None, word=None) for hit in bare] == before


def test_a_gloss_brings_its_own_word_and_its_senses(known):
    houses = known.tokens("HOUSE")
    known.caption(lambda sign: {houses[0]: "huis", houses[1]: "a home"}.get(sign, "..."))
    senses = {"Senses (English)": "1. dwelling, home"}
    add_clips(known.corpus, [DictionaryClip("HUIS-B", known.clips / "HOUSE.pose", fields=senses)])
    hits = known.corpus.search("HUIS-B")
    assert [known.at(hits, sign).word for sign in houses] == [True, True, False]


def test_windows_under_a_word_are_candidates_though_no_other_is(known, monkeypatch):
    last = known.tokens("HOUSE")[-1]
    known.caption(lambda sign: "house" if sign == last else "...")
    monkeypatch.setattr(pipeline, "DEPTH", 0)
    monkeypatch.setattr(pipeline, "nearest_windows", lambda *_: [])
    assert known.at(known.corpus.search(known.clips / "HOUSE.pose", 1, words=["house"]), last)


def test_a_word_alone_finds_the_sign_that_goes_with_it(known, cli):
    corpus = known.corpus
    with pytest.raises(SignlookupError, match="needs text"):
        corpus.search(None, words=["bird"])
    known.caption(lambda sign: f"the {sign.gloss.lower()}s")
    hits = corpus.search(None, 3, words=["bird"])
    assert all(known.at(hits[:2], sign) for sign in known.tokens("BIRD", "story-a"))
    assert {hit.video[-6] for hit in corpus.search(None, words=["bird"], within="story-b")} == {"b"}
    with pytest.raises(SignlookupError, match="does not have 'zebra'"):
        corpus.search(None, words=["zebra"])

    command = "search", "--word", "bird", "--index", corpus.path
    rows = list(csv.DictReader(io.StringIO(cli(*command, "--format", "csv").stdout)))
    assert (rows[0]["query"], rows[0]["word"], float(rows[0]["start"])) == (
        "bird",
        "TRUE",
        hits[0].start,
    )
    assert "* " in cli(*command).stdout
    assert (
        cli(*command, "--form-only").code == 1 and cli("search", "--index", corpus.path).code == 2
    )


@pytest.mark.parametrize(("ahead", "own"), [(1, True), (-2, True), (1, False)])
def test_the_lag_of_text_and_the_trust_in_it_come_from_the_signing(tmp_path, caplog, ahead, own):
    """A word for each pair of signs, so that like signing under one word is no accident."""
    random, pairs = np.random.default_rng(0), [(a, b) for a in GLOSSES for b in GLOSSES if a != b]
    said = random.integers(0, len(pairs), 150)
    timed = write_pose(tmp_path / "talk.pose", [g for n in said for g in pairs[n]], RIGHT_HANDED)
    words = said if own else random.permutation(said)
    cues = [
        (max(a.start - ahead, 0), max(b.end - ahead, 0.1), f"{n:02}word")
        for n, a, b in zip(words, timed[::2], timed[1::2], strict=True)
    ]
    with (tmp_path / "talk.vtt").open("w") as file:
        write_vtt(file, cues)
    corpus = Corpus(tmp_path / "index")
    corpus.add(tmp_path / "talk.pose")
    corpus.import_annotations(tmp_path / "talk.vtt")
    (layer,) = corpus.store.annotations.sets()
    assert (layer.trust > 0.5, "do not go with the signing" in caplog.text) == (own, not own)
    assert layer.lag == pytest.approx(ahead, abs=1)
