"""These are the states that users bring the model corpus to, and what is true in each.

To add one, write the function that reaches it from an earlier state, and list it in `STATES` with
the facts that it changes. Every test then runs in it.
"""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tests.model_corpus.corpus import ACCEPTED, GLOSSED, VERDICTS, Sign, Verdict, in_video
from tests.model_corpus.page import open_page


@dataclass(frozen=True)
class State:
    """A project after `reach(run)` was called in the state named `after`, and its facts."""

    after: str | None
    reach: Callable
    elan: str = "elan"  # The folder of the ELAN files that the user works in.
    imported: bool = False  # Whether the glosses, the text and Signbank are in the index.
    linked: bool = False
    verdicts: Sequence[Verdict] = ()
    accepted: Sequence[Sign] = ()  # What the verdicts accept without dispute.
    written: Sequence[Sign] = ()  # Those of the accepted signs that are on imported gloss tiers.

    @property
    def glossed(self) -> list[Sign]:
        """The signs that were glossed in ELAN and are imported."""
        return GLOSSED if self.imported else []

    @property
    def tokens(self) -> list[Sign]:
        """The signs that count."""
        return sorted([*self.glossed, *self.accepted])


def index(run):
    """Index the videos with their metadata."""
    run("index videos --metadata signers.csv")


def import_files(run):
    """Import the glosses and the text, and add the Signbank dictionary."""
    run("import elan subtitles")
    run("dictionary add signbank/dictionary-export.csv")


def link(run):
    """Spot the dictionary in the corpus."""
    run("link")


def judge(run):
    """Give the verdicts on the review page."""
    with open_page() as page:
        for verdict in VERDICTS:
            span = in_video(verdict.sign, verdict.video)
            hit = {"person": page.person(verdict.video, verdict.sign.signer), "proposed": span}
            page.judge(hit, verdict.annotator, verdict.gloss, verdict.accepted)


def export_and_import(run):
    """Write the accepted signs into copies of the ELAN files, and carry on in those."""
    run("verdicts export --output verdicts.csv")
    run("verdicts export --accepted --add-to elan --own-tiers --output glossed")
    run("import --forget elan")
    run("import glossed")
    run("verdicts import verdicts.csv")


def restore(run):
    """Make a new index from the videos, Signbank's ECV and the exported files alone."""
    shutil.rmtree("signlookup-index")
    index(run)
    run("dictionary add signbank/model.ecv")
    run("verdicts import verdicts.csv")
    run("import glossed subtitles")


INDEXED = State(None, index)
IMPORTED = replace(INDEXED, after="indexed", reach=import_files, imported=True)
LINKED = replace(IMPORTED, after="imported", reach=link, linked=True)
JUDGED = replace(LINKED, after="linked", reach=judge, verdicts=VERDICTS, accepted=ACCEPTED)
REIMPORTED = replace(
    JUDGED,
    after="judged",
    reach=export_and_import,
    elan="glossed",
    # The story has no ELAN file, and so no gloss tiers to write on.
    written=[sign for sign in ACCEPTED if sign.recording == "dialogue"],
)
RESTORED = replace(REIMPORTED, after="reimported", reach=restore, linked=False)
STATES = {
    "indexed": INDEXED,
    "imported": IMPORTED,
    "linked": LINKED,
    "judged": JUDGED,
    "reimported": REIMPORTED,
    "restored": RESTORED,
}
