"""Keep a tiny index as this release writes it: `python tests/index/released/freeze.py`.

Run it for each release that changes the format or adds a revision. Never replace an older file.
"""

import shutil
import tempfile
from pathlib import Path

import signlookup_migrations
from signlookup import Corpus
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.occurrences import Occurrence
from signlookup.demo.footage import write_pose
from signlookup.demo.performance import LEFT_HANDED, RIGHT_HANDED
from signlookup.dictionary.clips import add_clips
from signlookup.dictionary.sources import DictionaryClip
from signlookup.linking.run import update_links
from signlookup_index import folder, segments


def freeze(project: Path) -> None:
    write_pose(project / "talk.pose", ["SUN", "BIRD"], RIGHT_HANDED)
    write_pose(project / "bird.pose", ["BIRD"], LEFT_HANDED)
    table = project / "metadata.csv"
    table.write_text("video,recording,offset,signer,region\ntalk,first,1.5,A,north\n")
    segments.EXACT_WINDOWS = 5
    corpus = Corpus(project / "index")
    corpus.add(project / "talk.pose", metadata=table)
    add_clips(corpus, [DictionaryClip("BIRD", project / "bird.pose")])
    update_links(corpus, min_score=0.05)
    best, (track,) = corpus.search("BIRD")[0], corpus.store.tracks()
    Verdicts(corpus.store).record(Occurrence(track, best.start, best.end), "BIRD", True, "test")
    (project / "bird.pose").unlink()
    table.unlink()


if __name__ == "__main__":
    name = f"format-{folder.FORMAT}-revision-{signlookup_migrations.revisions()[-1]}"
    with tempfile.TemporaryDirectory() as scratch:
        freeze(Path(scratch))
        shutil.make_archive(str(Path(__file__).with_name(name)), "zip", scratch)
