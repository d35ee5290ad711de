"""Why training gains little on a few hundred signs, and what adds to the gain.

    python benchmarks/training_trials.py --work DIR [TRIAL...]

Each trial learns from the first half of aec, or from less, and is tested on the whole second half.
It changes one stage, with no validation, and is compared with the included model that has the same
glosses as priors. Evaluations are kept in DIR, so that a second run does only what is missing.
"""

import csv
import pickle
import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from landmarks import DATA, add_tracked, parser

from signlookup import Corpus
from signlookup.core.progress import silent
from signlookup.dictionary.entries import Dictionary
from signlookup.evaluation.reference import read_reference
from signlookup.training.comparison import TrainingResult, paired_difference
from signlookup.training.dataset import build_dataset, by_gloss
from signlookup.training.extractor_fit import trainable_copy
from signlookup.training.finetune import FINE_RATE
from signlookup.training.held_out import TEST, HeldOut
from signlookup.training.modules import Spotter
from signlookup.training.samples import EncodedCorpus
from signlookup.training.spotter_fit import spotter_trainer
from signlookup.training.spottings import link_tokens

AEC = DATA / "aec"
# The share of the first half, the least score of links, and the steps of the two stages.
TRIALS = {
    "encoder": (1, None, 60, 0),
    "longer": (1, None, 240, 0),
    "transformer": (1, None, 0, 72),
    "less": (0.4, None, 60, 0),
    "links": (0.4, 0.3, 60, 0),
}


def tokens_of(corpus, name):
    tokens = read_reference(corpus, [AEC / f"{name}-half.csv"])[0]
    return [replace(token, signer=token.track.video.path.stem) for token in tokens]


def links_from(corpus, tokens, min_score, work):
    """Link a copy of the index that has only these glosses."""
    if not (folder := work / "linked").exists():
        shutil.copytree(corpus.path, folder)
    with (work / "glossed.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [(t.track.video.path.name, t.start, t.end, t.gloss) for t in tokens]
        csv.writer(file).writerows([("video", "start", "end", "gloss"), *rows])
    with Corpus(folder) as linked:
        linked.import_annotations(work / "glossed.csv")
        linked.link(min_score=min_score)
        found = link_tokens(linked, min_score)
    return [replace(link, track=corpus.store.track(link.track.id)) for link in found]


def trained(corpus, dataset, encoder_steps, transformer_steps):
    encoded, ranker = EncodedCorpus(corpus.store, corpus.extractor, silent), corpus.ranker()
    if encoder_steps:
        copy = trainable_copy(corpus.extractor, [*dataset.clips, *dataset.links])
        list(copy.trainer(encoder_steps, 0).run())
        encoded = EncodedCorpus(corpus.store, copy.extractor(), silent)
    if transformer_steps:
        spotter, samples = Spotter.copy_of(ranker.scorer), encoded.samples(dataset, 0)
        list(spotter_trainer(spotter, samples, steps=transformer_steps, rate=FINE_RATE).run())
        ranker = spotter.ranker()
    return encoded, ranker


def show(name, dataset, before, after):
    print(f"{name}: {len(dataset.split.train)} signs, {len(dataset.links)} links")
    result = TrainingResult(None, before[0], after[0], None, None, (before[1], after[1]))
    print(result.to_dataframe().dropna().round(3).to_string(index=False), result.conclusion)
    tokens = by_gloss(dataset.split.train)
    for low, high in ((1, 2), (3, 5), (6, 999)):
        glosses = [g for g in before[1].scores["all"] if low <= len(tokens[g.casefold()]) <= high]
        for kind, old, new in zip(("gloss", "clip"), before, after, strict=True):
            gains = [new.figures("all", g)["mAP"] - old.figures("all", g)["mAP"] for g in glosses]
            error = np.std(gains, ddof=1) / len(gains) ** 0.5
            which = f"{len(gains)} glosses with {low} to {high} tokens, by {kind}"
            print(f"  {which}: {np.mean(gains):+.3f} ± {error:.3f}", flush=True)


def main():
    options = parser(__doc__)
    options.add_argument("trials", nargs="*", metavar="TRIAL", help=", ".join(TRIALS))
    args = options.parse_args()
    torch.set_flush_denormal(True)
    corpus, tracks = Corpus(args.work / "pose"), (args.tracks or args.work / "tracks") / "aec"
    add_tracked(corpus, sorted((AEC / "corpus").iterdir()), tracks)
    first, second = tokens_of(corpus, "first"), tokens_of(corpus, "second")

    @cache
    def dataset_of(share, min_score):
        ends = {token.track.id: token.end for token in first}
        tokens = [token for token in first if token.end <= share * ends[token.track.id]]
        links = links_from(corpus, tokens, min_score, args.work) if min_score else ()
        return build_dataset(corpus, tokens, second, links=links)

    def evaluated(share, min_score, *steps):
        if not (
            kept := args.work / f"trial-{share}-{min_score}-{steps[0]}-{steps[1]}.pkl"
        ).exists():
            dataset = dataset_of(share, min_score)
            test = HeldOut.draw(dataset, dataset.split.test, TEST, 0)
            best = {clip.gloss: clip for clip in reversed(test.queries)}
            test = replace(test, queries=list(best.values()))
            found = test.evaluate(*trained(corpus, dataset, *steps), Dictionary(corpus))
            kept.write_bytes(pickle.dumps(found))
        return pickle.loads(kept.read_bytes())

    for name in args.trials or TRIALS:
        share, min_score, *_ = TRIALS[name]
        before, after = evaluated(share, None, 0, 0), evaluated(*TRIALS[name])
        show(name, dataset_of(share, min_score), before, after)
    few, many = (evaluated(share, None, 0, 0)[0] for share in (0.4, 1))
    many = replace(many, scores={"all": {g: many.scores["all"][g] for g in few.scores["all"]}})
    print("glossing more, with no training:", paired_difference(few, many, "mAP"))


if __name__ == "__main__":
    main()
