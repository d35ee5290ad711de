from signlookup import Corpus
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.occurrences import Occurrence
from signlookup.dictionary.clips import add_clips
from signlookup.dictionary.sources import read_dictionary
from signlookup.linking.nms import winning_links
from signlookup.linking.run import update_links
from tests.indexing.test_postgresql import database, server  # noqa: F401 (fixtures)


def test_links_and_verdicts_in_postgresql(database, poses, tmp_path):  # noqa: F811
    corpus = Corpus(tmp_path / "index", database=database)
    corpus.add(poses.corpus)
    add_clips(corpus, read_dictionary(poses.dictionary))
    update_links(corpus, min_score=0.05)
    hit, verdicts = winning_links(corpus)[0], Verdicts(corpus.store)
    (track,) = corpus.store.tracks(hit.video)
    judged = Occurrence(track, hit.start, hit.end)
    verdicts.record(judged, hit.query, True, "ab")
    verdicts.record(judged, hit.query, False, "ab")
    assert hit not in winning_links(corpus)
    verdicts.undo("ab")
    assert winning_links(corpus)[0].score == 1
    corpus.remove(hit.video)
    assert hit.video not in {other.video for other in winning_links(corpus)}
    assert [verdict.accepted for verdict in verdicts.all()] == [True]
