"""Glosses and verdicts teach a search, and an evaluation never sees its own answers."""

import json
from dataclasses import replace

import pytest

from signlookup import Corpus
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.occurrences import Occurrence
from signlookup.demo.footage import write_pose
from signlookup.demo.performance import RIGHT_HANDED
from signlookup.demo.signs import GLOSSES
from signlookup.dictionary.clips import add_clips
from signlookup.dictionary.entries import Dictionary
from signlookup.dictionary.sources import DictionaryClip, read_dictionary
from signlookup.formats.annotation import Annotation
from signlookup.linking import contenders, run
from signlookup.linking.nms import winning_links
from signlookup.linking.run import update_links
from signlookup.spotting.context import Weights
from signlookup.spotting.priors import learned

pytestmark = pytest.mark.slow


def judge(known, sign, gloss, accepted):
    hit = Occurrence(known.corpus.store.tracks(sign.video)[0], sign.start, sign.end)
    Verdicts(known.corpus.store).record(hit, gloss, accepted, "ab")


def test_an_imported_gloss_is_searchable_and_hits_say_what_is_glossed(known):
    known.gloss(known.tokens(story="story-a"))
    (old, *new), hits = known.tokens("HOUSE"), known.corpus.search("house")
    assert [known.at(hits[:3], sign).glossed for sign in (old, *new)] == ["HOUSE", None, None]
    assert min(known.at(hits, sign).score for sign in new) > 0.25
    rest = known.corpus.search("HOUSE", unglossed=True)
    assert all(known.at(rest[:2], sign) for sign in new) and not any(h.glossed for h in rest)
    assert not any(
        hit.glossed for hit in known.corpus.search("HOUSE", unglossed=True, form_only=True)
    )
    assert Dictionary(known.corpus).entries == {}


def test_a_query_gets_the_same_hits_alone_in_a_batch_and_in_a_new_process(known, cli):
    known.gloss(known.tokens(story="story-a"))
    known.caption(lambda sign: sign.gloss)
    options = "--format", "json", "--index", known.corpus.path
    batch = json.loads(cli("search", "SUN", "BIRD", "MOON", *options).stdout)
    (known.corpus.path / "learned.npz").write_bytes(b"damaged")
    assert json.loads(cli("search", "BIRD", *options).stdout) == [
        hit for hit in batch if hit["query"] == "BIRD"
    ]


def test_a_stretch_that_is_another_known_sign_ranks_lower(known):
    add_clips(known.corpus, [DictionaryClip("LIKE-SUN", known.clips / "SUN.pose")])
    first, second = known.tokens("SUN", "story-a")
    known.gloss(known.tokens("MOON", "story-a"))
    without = known.at(known.corpus.search("LIKE-SUN"), second).score
    known.gloss([first], "more")
    assert known.at(known.corpus.search("LIKE-SUN"), second).score < 0.7 * without


def test_a_gloss_whose_hits_were_wrong_scores_lower_until_the_verdicts_are_undone(known):
    known.gloss(known.tokens("SUN", "story-a"))
    corpus, sought = known.corpus, known.tokens("SUN", "story-b")[0]
    before = known.at(corpus.search("SUN"), sought).score
    wrong = [sign for sign in known.tokens(story="story-b") if sign.gloss != "SUN"][:6]
    scores = []
    for promised in (0.01, 0.9):
        for sign in wrong:
            hit = Occurrence(corpus.store.tracks(sign.video)[0], sign.start, sign.end)
            Verdicts(corpus.store).record(hit, "SUN", False, "ab", score=promised)
        scores.append(known.at(corpus.search("SUN"), sought).score)
    assert scores[1] < scores[0] <= before
    while corpus.verdicts.undo("ab"):
        pass
    assert known.at(corpus.search("SUN"), sought).score == before


def test_a_frequent_sign_outscores_a_rare_one_of_the_same_form(known):
    suns, sought = known.tokens("SUN", "story-a"), known.tokens("SUN", "story-b")[0]
    known.gloss([*suns, replace(suns[0], gloss="RARE")])
    scores = [known.at(known.corpus.search(gloss), sought).score for gloss in ("SUN", "RARE")]
    assert scores[0] > scores[1]


def test_verdicts_teach_at_once_and_undo_unteaches(known):
    corpus, (first, second, _) = known.corpus, known.tokens("HOUSE")
    add_clips(corpus, [DictionaryClip("HOME", known.clips / "SUN.pose")])
    before, (sun, other_sun, _) = corpus.search("HOME", 40), known.tokens("SUN")
    judge(known, sun, "HOME", False)
    assert known.at(corpus.search("HOME"), other_sun).score < known.at(before, other_sun).score
    judge(known, first, "HOME", True)
    assert known.at(corpus.search("HOME")[:6], second) and not known.at(before[:3], second)
    for _ in range(2):
        Verdicts(corpus.store).undo("ab")
    assert corpus.search("HOME", 40) == before

    judge(known, first, "NAMED", True)
    assert known.at(corpus.search("named")[:3], second)


def test_only_the_gloss_that_changed_is_learned_again(known, monkeypatch):
    known.gloss(known.signs)
    pooled, stats = [], learned._gloss_stats
    monkeypatch.setattr(learned, "_gloss_stats", lambda *a: pooled.append(a[2]) or stats(*a))
    Corpus(known.corpus.path).search("SUN")
    judge(known, known.tokens("MOON")[0], "SUN", False)
    Corpus(known.corpus.path).search("BIRD")
    assert pooled == ["sun"]


def test_weights_are_fitted_only_where_every_sign_is_glossed(known):
    talk, glosses = known.folder / "talk.pose", [*GLOSSES, *GLOSSES[::-2]] * 18
    signs = [
        Annotation(talk.name, t.start, t.end, t.gloss)
        for t in write_pose(talk, glosses, RIGHT_HANDED)
    ]
    known.corpus.add(talk)

    def score_at_half():
        weights = known.corpus.priors().learn().weights
        return weights.log_odds(0.5) - Weights().log_odds(0.5)

    known.gloss(signs[::4])
    assert score_at_half() == 0
    known.gloss(signs)
    assert abs(score_at_half()) > 0.1


def test_tokens_go_by_the_gloss_that_their_entry_was_renamed_to(known):
    add_clips(known.corpus, read_dictionary(known.clips))
    known.gloss(known.signs)
    Dictionary(known.corpus).rename("HOUSE", "HOUSE-A")
    assert known.corpus.priors().signs["house-a"].count == 3
    assert "house" not in Dictionary(known.corpus).searchable


def test_lookup_knows_imported_glosses(known):
    known.gloss(known.tokens(story="story-a"))
    for sign in known.tokens(story="story-b")[:4]:
        (gloss, score), (_, next_best) = known.corpus.dictionary.lookup(
            f"{sign.video}@{sign.start}-{sign.end}", 2
        )
        assert gloss == sign.gloss and score > 2 * next_best


def test_an_evaluation_is_blind_to_glosses_and_verdicts_on_what_it_scores(known, cli, poses):
    known.gloss(known.tokens(story="story-a"), "known")
    rest = known.folder / "rest.csv"
    lines = poses.annotations.read_text().splitlines()
    rest.write_text("\n".join(line for line in lines if "story-a" not in line))

    def figures(*options):
        command = "evaluate", "--annotations", rest, "--queries", known.clips, "--format", "json"
        found = json.loads(cli(*command, *options, "--index", known.corpus.path).stdout)
        return found["all"]

    blind = figures()
    assert blind != figures("--form-only") and 1 <= blind["checked_per_token"] < 2
    known.corpus.import_annotations(rest)
    judge(known, known.tokens("SUN", "story-b")[0], "MOON", True)
    assert figures() == blind
    table = cli("evaluate", "--index", known.corpus.path).stdout
    assert table.index("per token") < table.index("mAP") < table.index("F1@25")


@pytest.fixture
def scanning(monkeypatch):
    """As for a large dictionary in a long corpus."""
    monkeypatch.setattr(run, "_prefers_search", lambda entries, _: not entries)
    monkeypatch.setattr(run, "WAVE_FRAMES", 1)
    monkeypatch.setattr(contenders, "CONTENDERS", 3)


def test_link_extends_the_glosses_with_the_scores_of_search(known, scanning):
    known.gloss(known.tokens(story="story-a"))

    def interrupt(progress):
        if progress.stage == "linking" and progress.done > progress.total * 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        update_links(known.corpus, progress=interrupt)
    assert {entry.wave for entry in known.corpus.store.links.entries().values()} == {1}
    assert [update_links(known.corpus).searched for _ in range(2)] == [6, 0]
    found = winning_links(known.corpus, unglossed=True)
    assert [known.at(found, sign).query for sign in known.tokens(story="story-b")] == [
        sign.gloss for sign in known.tokens(story="story-b")
    ]
    assert len(found) == 9 < len(winning_links(known.corpus))
    for hit in found:
        assert hit.score in {h.score for h in known.corpus.search(hit.query)}
    judge(known, known.tokens("SUN")[2], "SUN", True)
    assert update_links(known.corpus).searched == 1


def test_an_entry_that_merely_lost_is_not_called_never_found(known, scanning):
    house, still = known.clips / "HOUSE.pose", known.clips / "RAIN.pose"
    add_clips(
        known.corpus,
        [*(DictionaryClip(f"H{n}", house) for n in range(5)), DictionaryClip("RAIN", still)],
    )
    table = known.corpus.link(min_score=0.1).by_gloss()
    assert table[table.links == 0].set_index("gloss").note.to_dict() == dict.fromkeys(
        ("H1", "H2", "H3", "H4"), "found only where another gloss is"
    )
