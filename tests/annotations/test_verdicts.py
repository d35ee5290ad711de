from dataclasses import replace

import pytest

from signlookup import SignlookupError
from signlookup.annotations.verdicts import Tally
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import same_stretch
from signlookup.spotting.feedback import refine


def test_a_change_of_mind_replaces_and_undo_restores(project):
    verdicts, hits = project.verdicts, project.hits("HOUSE")
    hit = hits[0]
    verdicts.record(hit, "HOUSE", True, "ab")
    verdicts.record(hit, "TREE", False, "ab")
    verdicts.record(replace(hit, start=hit.start + 0.08), "house", False, "ab")
    verdicts.record(hit, "HOUSE", True, "cd")
    assert [v and v.accepted for v in verdicts.of(hits, "House", "ab")] == [False, None, None]
    assert verdicts.undo("ab").gloss == "house"
    assert verdicts.of(hits, "HOUSE", "ab")[0].accepted
    assert len(verdicts.all()) == 3
    assert verdicts.undo("nobody") is None


def test_an_annotator_is_one_person_in_any_letter_case(project):
    verdicts, (hit, *_) = project.verdicts, project.hits("HOUSE")
    verdicts.record(hit, "HOUSE", True, "AB")
    verdicts.record(hit, "HOUSE", False, " ab")
    assert [(v.annotator, v.accepted) for v in verdicts.all(annotator="Ab")] == [("AB", False)]
    assert verdicts.tally() == [Tally("HOUSE", 0, 1)]
    assert not verdicts.undo("aB").accepted


def test_two_spellings_that_are_stored_already_are_one_annotator(project):
    verdicts, (hit, *_) = project.verdicts, project.hits("HOUSE")
    verdicts.record(hit, "HOUSE", True, "AB")
    later = replace(verdicts.all()[0], annotator="ab", accepted=False, made="2099-01-01T00:00")
    with project.corpus.store.verdicts.adding() as add:
        add([(replace(later, uid="").to_record(), [])])
    assert [(v.annotator, v.accepted) for v in verdicts.all()] == [("AB", False)]


def test_a_hit_knows_its_verdict_however_far_the_boundaries_moved(project):
    verdicts, (hit, *_) = project.verdicts, project.hits("HOUSE")
    verdicts.record(hit, "HOUSE", True, "ab", span=(hit.end, hit.end + 0.4))
    assert verdicts.of([hit], "HOUSE", "ab")[0].start == hit.end
    with pytest.raises(SignlookupError, match="not a span"):
        verdicts.record(hit, "HOUSE", True, "ab", span=(2.0, 1.0))


@pytest.mark.parametrize("neighbour", [True, False])
def test_a_verdict_stretched_over_its_neighbour_leaves_both_standing(project, neighbour):
    verdicts = project.verdicts
    first, second = project.at("story-a", 1.0, 1.4), project.at("story-a", 1.5, 2.4)
    verdicts.record(second, "HOUSE", neighbour, "ab")
    verdicts.record(first, "HOUSE", True, "ab", span=(1.0, 2.4))
    assert [v.span for v in verdicts.of([first, second], "HOUSE", "ab")] == [(1, 2.4), (1.5, 2.4)]
    assert verdicts.tally() == [Tally("HOUSE", 1, 0)]
    verdicts.record(second, "HOUSE", not neighbour, "ab")
    verdicts.record(first, "HOUSE", True, "ab")
    assert [(v.span, v.accepted) for v in verdicts.all()] == [
        ((1.5, 2.4), not neighbour),
        ((1.0, 1.4), True),
    ]


def test_a_long_hit_replaces_the_two_that_it_covers(project):
    verdicts = project.verdicts
    for span in ((1.0, 1.4), (1.5, 2.0), (1.0, 2.0)):
        verdicts.record(project.at("story-a", *span), "HOUSE", True, "ab")
    assert [v.span for v in verdicts.all()] == [(1.0, 2.0)]
    verdicts.undo("ab")
    assert [v.span for v in verdicts.all()] == [(1.0, 1.4), (1.5, 2.0)]


def test_only_what_annotators_agree_on_is_counted(project):
    verdicts, hits = project.verdicts, project.hits("HOUSE")
    for annotator, answers in {"ab": (True, True, False), "cd": (True, False, False)}.items():
        for hit, accepted in zip(hits, answers, strict=True):
            verdicts.record(hit, "HOUSE", accepted, annotator)
    assert verdicts.tally() == [Tally("HOUSE", 1, 1)]
    assert [token.span for token in project.corpus.priors().table.all().tokens] == [hits[0].span]


def test_refinement_moves_towards_accepted_and_away_from_rejected(project, poses):
    corpus, verdicts, hits = project.corpus, project.verdicts, project.hits("HOUSE")
    wrong = corpus.query(poses.dictionary / "SUN.pose")
    best = corpus.search(wrong, top=1)[0]
    sun = project.at(best.video, best.start, best.end)
    verdicts.record(sun, "HOUSE", False, "ab")
    verdicts.record(hits[0], "HOUSE", True, "ab")

    def score(query, at: Occurrence):
        found = corpus.search(query, top=50, tracks=[at.track])
        return max((h.score for h in found if same_stretch((h.start, h.end), at.span)), default=0)

    refined = refine(corpus.store, corpus.extractor, wrong, verdicts.all("HOUSE"))
    assert score(refined, hits[1]) > score(wrong, hits[1])
    assert score(refined, sun) < score(wrong, sun)
