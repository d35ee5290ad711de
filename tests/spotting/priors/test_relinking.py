"""After a correction, only the entries that it bears on are linked again."""

from dataclasses import replace

import numpy as np
import pytest

from signlookup import Corpus
from signlookup.dictionary.entries import Dictionary
from signlookup.linking import run

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True, params=[True, False], ids=["search", "scan"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(run, "_prefers_search", lambda *_: request.param)


def places(links):
    return sorted((link.query, link.video, link.start, link.end) for link in links)


def test_a_corrected_token_bears_on_its_two_glosses(known):
    corpus, right = known.corpus, known.tokens("SUN")[0]
    known.gloss([replace(s, gloss="MOON") if s == right else s for s in known.signs])
    before = corpus.link()
    known.gloss(known.signs)
    after = Corpus(corpus.path).link()
    assert (before.searched, after.searched) == (6, 2)
    assert known.at(after, right).query == "SUN"

    def others(links):
        return [link for link in links if link.query not in ("SUN", "MOON")]

    assert others(after) == others(before) != []
    corpus.store.links.forget(corpus.store.links.entries())
    assert places(corpus.link()) == places(after)


def test_a_moved_token_counts_and_a_file_saved_again_does_not(known):
    corpus, (first, *rest) = known.corpus, known.signs
    known.gloss(known.signs)
    corpus.link()
    known.gloss(known.signs[::-1])
    assert corpus.link().searched == 0
    known.gloss([replace(first, end=first.end - 0.1), *rest])
    assert corpus.link().searched == 1


def test_many_more_tokens_have_every_entry_linked_again(known):
    known.gloss(known.tokens(story="story-a"))
    known.corpus.link()
    known.gloss([replace(s, gloss="OTHER") for s in known.tokens(story="story-b")], "more")
    assert known.corpus.link().searched == 7


def test_new_text_bears_on_all_entries_and_a_corrected_word_on_its_own(known):
    corpus, sun = known.corpus, known.tokens("SUN")[0]
    known.gloss(known.signs)
    corpus.link()
    known.caption(lambda sign: "moon" if sign == sun else sign.gloss)
    assert corpus.link().searched == 6
    known.caption(lambda sign: sign.gloss)
    assert corpus.link().searched == 2


def test_weights_that_are_not_yet_the_indexs_take_no_stored_features(known, noisy_model):
    known.gloss(known.signs)
    stored = known.corpus.query("SUN").examples[0].frames
    own = Corpus(known.corpus.path, weights=noisy_model).query("SUN").examples[0].frames
    assert stored.shape != own.shape or not np.allclose(stored, own, atol=0.01)


def test_an_entry_gets_back_what_a_deleted_rival_took(known):
    corpus, (taken, *_) = known.corpus, known.tokens("SUN")
    corpus.dictionary.add(known.clips)
    rest = [sign for sign in known.signs if sign.gloss != "SUN"]
    known.gloss([*rest, replace(taken, gloss="MISTAKE")])
    assert known.at(corpus.link(), taken).query == "MISTAKE"
    known.gloss(rest)
    after = corpus.link()
    assert [known.at(after, sign).query for sign in known.tokens("SUN")] == ["SUN"] * 3
    assert after.searched < 6


def test_sure_links_are_found_with_a_high_lowest_score(known):
    known.gloss(known.signs)
    assert len(known.corpus.link(min_score=0.9)) == len(known.signs)


def test_an_entry_with_many_clips_leaves_room_for_the_others(known, monkeypatch):
    known.corpus.dictionary.add(known.clips)
    expected, encoded = len(known.corpus.link()), Dictionary.encoded
    known.corpus.store.links.forget(known.corpus.store.links.entries())
    monkeypatch.setattr(Dictionary, "encoded", lambda *a, **k: encoded(*a, **k) * 32)
    assert len(known.corpus.link()) == expected > 10


def test_a_run_that_fails_keeps_the_old_links_and_one_from_scratch_doubles_none(known, cli):
    corpus = known.corpus
    known.gloss(known.signs)
    before = corpus.link()

    def interrupt(progress):
        if progress.stage.startswith("linking"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        corpus.link(form_only=True, progress=interrupt)
    assert corpus.link().searched == 0
    assert cli("link", "--from-scratch", "--index", corpus.path).stderr.startswith("6 entries")
    assert len(corpus.store.links.on_tracks(corpus.store.snapshot().tracks, 0)) == len(before)
    assert corpus.link() == before
