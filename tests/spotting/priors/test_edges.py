"""Odd corpora, and work that must not grow faster than the job."""

from dataclasses import replace

import pytest

from signlookup import Corpus
from signlookup.annotations import token_table
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.errors import NoSigningError
from signlookup.core.occurrences import Occurrence
from signlookup.core.tracks import Track
from signlookup.demo.footage import save_pose
from signlookup.dictionary.clips import add_clips
from signlookup.dictionary.entries import Dictionary
from signlookup.dictionary.sources import DictionaryClip
from signlookup.linking import run
from signlookup.linking.nms import winning_links
from signlookup.linking.run import update_links
from signlookup_index import snapshot

pytestmark = pytest.mark.slow


def accept(known, sign, gloss):
    hit = Occurrence(known.corpus.store.tracks(sign.video)[0], sign.start, sign.end)
    Verdicts(known.corpus.store).record(hit, gloss, True, "ab")


def spy(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a: calls.append(a) or real(*a))
    return calls


@pytest.fixture
def two_cameras(known, poses):
    """The first story, with no signer named, and a camera that was started 1.2 s later."""
    store, side, table = known.corpus.store, known.folder / "side.pose", known.folder / "meta.csv"
    save_pose(side, Track.stored(store, store.tracks("story-a")[0]).points[30:])
    table.write_text("video,recording,offset\nstory-a,talk,0\nside,talk,-1.2\n")
    known.corpus = Corpus(known.folder / "cameras")
    known.corpus.add([poses.corpus / "story-a.pose", side], metadata=table)
    return known


def test_a_glossed_token_is_not_new_in_another_camera(two_cameras):
    corpus = two_cameras.corpus
    two_cameras.gloss(two_cameras.tokens(story="story-a"))
    assert corpus.search("SUN", 1, within="side")[0].glossed == "SUN"
    assert not corpus.search("SUN", unglossed=True, min_score=0.25)
    update_links(corpus)
    assert winning_links(corpus) and not winning_links(corpus, unglossed=True)


def test_another_camera_is_no_recurrence_of_a_word(two_cameras):
    path = two_cameras.folder / "story-a.vtt"
    path.write_text("WEBVTT\n\n00:03.400 --> 00:04.100\nonce\n")
    two_cameras.corpus.import_annotations(path)
    # This is what a stretch scores that is like none under another mention.
    assert two_cameras.corpus.search(None, 1, words="once")[0].score < 0.35


def test_a_gloss_whose_tokens_show_no_sign_is_not_called_unknown(known):
    known.gloss([replace(known.signs[0], gloss="REST", start=0, end=0.2)])
    with pytest.raises(NoSigningError, match="none of its tokens"):
        known.corpus.search("REST")


def test_a_gloss_still_stands_for_its_variants_after_a_verdict(known):
    add_clips(
        known.corpus, [DictionaryClip(f"HOUSE-{v}", known.clips / "HOUSE.pose") for v in "AB"]
    )
    accept(known, known.tokens("HOUSE")[0], "HOUSE")
    assert Dictionary(known.corpus).entry("HOUSE").variants == ("HOUSE-A", "HOUSE-B")


def test_links_by_form_alone_keep_nothing_of_rivals(known):
    add_clips(known.corpus, [DictionaryClip("SUN", known.clips / "SUN.pose")])
    update_links(known.corpus)
    by_form = winning_links(known.corpus)
    accept(known, known.tokens("SUN")[0], "RIVAL")
    known.corpus.store.links.forget(["sun"])
    update_links(known.corpus)
    assert winning_links(known.corpus) != by_form
    update_links(known.corpus, form_only=True)
    assert winning_links(known.corpus) == by_form


def test_link_does_not_say_that_a_glossed_sign_lost(known, cli):
    known.gloss(known.signs)
    said = cli(
        "link", "--unglossed", "--per-gloss", "--format", "csv", "--index", known.corpus.path
    ).stdout
    assert said.count("found only where it is glossed, or another gloss is") == 6


def test_an_unreadable_entry_does_not_have_the_corpus_scanned_again(known, monkeypatch):
    def query_of(dictionary, entry, priors, real=Dictionary.query_of):
        if entry.gloss == "SUN":
            raise NoSigningError("SUN", "cannot be read")
        return real(dictionary, entry, priors)

    known.gloss(known.signs)
    monkeypatch.setattr(Dictionary, "query_of", query_of)
    monkeypatch.setattr(run, "_prefers_search", lambda *_: False)
    scans = spy(monkeypatch, run, "EntryTable")
    assert [update_links(known.corpus).failed for _ in range(2)] == [["SUN"], ["SUN"]]
    assert len(scans) == 1


def test_the_catalog_is_not_read_again_for_each_text(known, monkeypatch):
    path = known.folder / "text.csv"
    path.write_text("video,start,end,text\nstory-a,1,2,one\nstory-b,1,2,two\n")
    read = spy(monkeypatch, snapshot, "_locate")
    known.corpus.import_annotations(path)
    assert len(known.corpus.store.annotations.sets()) == 2 and len(read) == 1


def test_only_tracks_that_have_a_word_are_read_for_it(known):
    known.caption(lambda sign: "house" if sign == known.signs[0] else "other")
    mentions = known.corpus.priors().mentions(["house"])
    windows, gains = mentions.windows(known.corpus.store.snapshot().tracks)
    assert len(windows) == len(gains) > 0
    assert len({*windows[:, 0], *mentions.track_ids}) == 1


def test_the_tokens_of_many_glosses_are_read_at_once(known, monkeypatch):
    for sign in known.signs[:4]:
        accept(known, sign, sign.gloss)
    monkeypatch.setattr(token_table, "_FEW_GLOSSES", 2)
    reads = spy(monkeypatch, token_table.TokenTable, "all")
    assert sum(sign.count for sign in known.corpus.priors().signs.values()) == 4
    assert len(reads) == 1
