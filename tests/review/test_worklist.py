from collections import Counter

from signlookup.annotations.verdicts import Verdicts
from signlookup.dictionary.clips import add_clips
from signlookup.dictionary.entries import Dictionary
from signlookup.dictionary.sources import read_dictionary
from signlookup.linking.nms import winning_links
from signlookup.linking.run import update_links
from signlookup.linking.worklist import Worklist
from signlookup.spotting.scope import select
from signlookup.spotting.search import search


def test_it_follows_every_change_and_agrees_with_the_links(pose_corpus, poses):
    corpus, store = pose_corpus, pose_corpus.store
    add_clips(corpus, read_dictionary(poses.dictionary))
    worklist, verdicts = Worklist(store), Verdicts(store)

    def progress():
        rows = worklist.progress(Dictionary(corpus).glosses(), store.tracks())
        assert rows == Worklist(store).progress(Dictionary(corpus).glosses(), store.tracks())
        return {row.gloss: row for row in rows}

    def agrees():
        found = Counter({gloss: row.tokens + row.remaining for gloss, row in progress().items()})
        return found == Counter(hit.query for hit in winning_links(corpus))

    assert not any(row.linked or row.remaining for row in progress().values())
    update_links(corpus, min_score=0.02)
    assert agrees()
    first, second, *_ = worklist.remaining("bird", store.tracks())
    verdicts.record(first, "BIRD", True, "ab")
    verdicts.record(first, "BIRD", True, "cd")
    assert agrees()
    verdicts.record(second, "BIRD", False, "ab")
    assert agrees()
    bird = progress()["BIRD"]
    assert (bird.tokens, bird.checked, bird.proposals) == (1, 2, bird.remaining + 2)
    verdicts.record(first, "BIRD", False, "cd")
    assert (progress()["BIRD"].tokens, progress()["BIRD"].checked) == (0, 2)
    verdicts.undo("cd")
    assert agrees()
    Dictionary(corpus).rename("BIRD", "CROW")
    assert progress()["CROW"].checked == 2
    corpus.remove(first.track.video.path)
    assert agrees()


def test_imported_glosses_are_linked_and_their_tokens_count_once(pose_corpus, poses, tmp_path):
    corpus, store = pose_corpus, pose_corpus.store
    worklist, tracks = Worklist(store), store.tracks()
    add_clips(corpus, read_dictionary(poses.dictionary))
    first, second = search(corpus, corpus.query("BIRD"), select(store), top=2)[0]
    Dictionary(corpus).remove(["BIRD"])
    assert worklist.progress(["BIRD"], tracks)[0].tokens == 0
    row = f"{first.track.video.path.name},{first.start},{first.end},BIRD"
    (tmp_path / "glosses.csv").write_text(f"video,start,end,gloss\n{row}\n")
    corpus.import_annotations(tmp_path / "glosses.csv")
    update_links(corpus, min_score=0.02)
    for unglossed in (False, True):
        remaining = worklist.remaining("BIRD", tracks, unglossed=unglossed)
        linked = [hit for hit in winning_links(corpus, unglossed=unglossed) if hit.query == "BIRD"]
        assert [match.start for match in remaining] == [hit.start for hit in linked] != []
    for match, tokens in ((first, 1), (second, 2)):
        Verdicts(store).record(match, "BIRD", True, "ab")
        assert worklist.progress(["BIRD"], tracks)[0].tokens == tokens
    assert worklist.progress(["BIRD"], tracks, unglossed=True)[0].tokens == 1
