"""How well hits and links cover their signs, and how well one threshold suits all queries.

    python benchmarks/detection.py --work DIR [--save FILE] [--against FILE]

`aec` is indexed from its video files, and `msl` from the landmarks of the last fifth of its
sentences, on which the Transformer was not trained. `wlasl` is searched from landmarks that are
tracked once. `--save` keeps the hits. `--against` compares with hits that were kept before, and
gives the standard error of each difference from a bootstrap over glosses.
"""

import csv
import json
import shutil
import sys
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from landmarks import DATA, SHARED, open_set, parser, rows, search_set, set_queries

from scripts.shipped.datasets import msl_sentences
from signlookup import Corpus, SignlookupError
from signlookup.core.landmarks import normalise
from signlookup.core.spans import FPS, iou
from signlookup.demo.footage import save_pose

sys.path.append(str(SHARED / "tools"))
from score import DEPTH, average_precision, judge, task_of

AEC = DATA / "aec"
PARTS = ("aec-clips", "aec-links", "msl-clips", "msl-links", "wlasl")
BANDS = (0.1, 0.2, 0.3, 0.5, 0.7, 1.0)
THRESHOLDS = np.geomspace(0.02, 0.7, 80)


def trial(gloss: str, hits: list, tokens: list[dict]) -> dict:
    """One query's hits, judged against the tokens that it should find."""
    found = [h if isinstance(h, dict) else vars(h) for h in hits][:DEPTH]
    right = [judge(found, tokens, k) if tokens else [False] * len(found) for k in (0.25, 0.5)]
    spans = [(h["video"], h["start"], h["end"]) for h in found]
    scores = [h["score"] for h in found]
    return {"gloss": gloss, "tokens": tokens, "spans": spans, "scores": scores, "right": right}


def fresh(index: Path) -> Corpus:
    shutil.rmtree(copy := index.with_name("trial"), ignore_errors=True)
    return Corpus(shutil.copytree(index, copy))


def aec_index(work: Path) -> Path:
    if not (index := work / "aec").exists():
        Corpus(index).add(AEC / "corpus")
    return index


def msl_index(work: Path) -> Path:
    """Deal the sentences out to two videos, and write the glosses of each to a table."""
    folder, sentences = work / "msl", msl_sentences(DATA / "train")
    if not (folder / "index").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for number, name in enumerate(("known", "rest")):
            parts, table = [], [("video", "start", "end", "gloss")]
            for sentence in sentences[len(sentences) * 4 // 5 :][number::2]:
                at = sum(map(len, parts)) / FPS
                table += [(f"{name}.pose", at + a, at + b, g) for a, b, g in sentence.glosses]
                points = normalise(sentence.points) * 0.3 + (0.6, 0.45, 0)
                parts += [points, np.full((8, 75, 3), np.nan)]
            save_pose(folder / f"{name}.pose", np.concatenate(parts).astype(np.float32))
            with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(table)
        Corpus(folder / "index").add(sorted(folder.glob("*.pose")))
    return folder / "index"


def aec_clips(work: Path, tracks: Path) -> dict:
    corpus, truth, found = fresh(aec_index(work)), rows(AEC / "truth.csv"), defaultdict(list)
    for row, query in set_queries(corpus, "aec", tracks / "aec"):
        hits = [vars(hit) for hit in search_set(corpus, "aec", [query])]
        for task in ("other-signer", "same-signer"):
            tokens = [t for t in truth if t["gloss"] == row["gloss"] and task_of(row, t) == task]
            own = [hit for hit in hits if task_of(row, hit) == task]
            found[f"aec clips, {task}"].append(trial(row["gloss"], own, tokens))
    return found


def msl_clips(work: Path, _: Path) -> dict:
    corpus, found = fresh(msl_index(work)), []
    rest = rows(work / "msl" / "rest.csv")
    for row in rows(work / "msl" / "known.csv"):
        span = f"known.pose@{float(row['start']):.3f}-{float(row['end']):.3f}"
        try:
            hits = corpus.search(span, DEPTH, within="rest.pose")
        except SignlookupError:
            hits = []
        found.append(trial(row["gloss"], hits, [t for t in rest if t["gloss"] == row["gloss"]]))
    return {"msl spans": found}


def wlasl(work: Path, tracks: Path) -> dict:
    corpus, found = open_set("wlasl", work / "wlasl", tracks / "wlasl"), []
    truth = rows(DATA / "wlasl" / "truth.csv")
    for row, query in set_queries(corpus, "wlasl", tracks / "wlasl"):
        best = {hit.video: hit for hit in reversed(search_set(corpus, "wlasl", [query]))}
        hits = sorted(best.values(), key=lambda hit: hit.rank)
        tokens = [t for t in truth if t["gloss"] == row["gloss"]]
        found.append(trial(row["gloss"], hits, tokens))
    return {"wlasl": found}


def linked(name: str, index: Path, imports: list[Path], rest: Path) -> dict:
    """Link a corpus that is half glossed, and search it for each gloss."""
    corpus, wanted, links = fresh(index), defaultdict(list), defaultdict(list)
    corpus.import_annotations(imports, skip="NNN")
    for token in rows(rest):
        wanted[token["gloss"].casefold()].append(token)
    for link in corpus.link(unglossed=True):
        links[link.query.casefold()].append(link)
    known = sorted({row["gloss"].casefold() for row in rows(imports[0])} - {"nnn", ""})
    sought = [gloss for gloss in known if wanted[gloss]]
    hits = corpus.search(sought, DEPTH, unglossed=True)
    return {
        f"{name} links": [trial(g, links[g], wanted[g]) for g in known],
        f"{name} glosses": [
            trial(g, [hit for hit in hits if hit.query.casefold() == g], wanted[g]) for g in sought
        ],
    }


def aec_links(work: Path, _: Path) -> dict:
    imports = [AEC / "first-half.csv", AEC / "subtitles"]
    return linked("aec", aec_index(work), imports, AEC / "second-half.csv")


def msl_links(work: Path, _: Path) -> dict:
    return linked("msl", msl_index(work), [work / "msl" / "known.csv"], work / "msl" / "rest.csv")


@dataclass
class Counts:
    """What each gloss adds to the figures, so that glosses can be drawn again."""

    precisions: np.ndarray  # (G, 2), NaN if there is nothing to find
    tokens: np.ndarray  # (G,)
    said: np.ndarray  # (G, thresholds, 3): hits, and right ones at IoU 0.25 and 0.5

    @classmethod
    def of(cls, trials: list[dict], threshold: float) -> "Counts":
        by_gloss, cuts = defaultdict(list), np.r_[threshold, THRESHOLDS]
        for one in trials:
            count, above = len(one["tokens"]), np.array(one["scores"]) >= cuts[:, None]
            columns = np.array([[True] * len(one["scores"]), *one["right"]], float).T
            precisions = [average_precision(r, count) if count else np.nan for r in one["right"]]
            by_gloss[one["gloss"]].append((precisions, count, above @ columns))
        groups = [
            list(map(np.array, zip(*own, strict=True))) for _, own in sorted(by_gloss.items())
        ]
        means = [p[n > 0].mean(0) if n.any() else p[0] for p, n, _ in groups]
        return cls(np.array(means), *(np.array([g[n].sum(0) for g in groups]) for n in (1, 2)))

    def figures(self, glosses: np.ndarray) -> dict[str, float]:
        said, precisions = self.said[glosses].sum(0), np.nanmean(self.precisions[glosses], 0)
        f1 = 2 * said[:, 1:] / (said[:, :1] + self.tokens[glosses].sum())
        names = "mAP", "mAP50", "F1@25", "F1@50", "best F1@25", "its threshold"
        values = *precisions, *f1[0], f1[1:, 0].max(), THRESHOLDS[f1[1:, 0].argmax()]
        return dict(zip(names, values, strict=True))


def doubled(trials: list[dict], threshold: float) -> str:
    """How many of the tokens that are found hold the middles of two hits."""
    found = twice = 0
    for one in trials:
        hits = [span for span, s in zip(one["spans"], one["scores"], strict=True) if s >= threshold]
        for token in (token for token in one["tokens"] if token["start"]):
            span = float(token["start"]), float(token["end"])
            own = [(a, b) for video, a, b in hits if Path(video).name == token["video"]]
            if any(iou(hit, span) >= 0.25 for hit in own):
                found += 1
                twice += sum(span[0] < (a + b) / 2 < span[1] for a, b in own) > 1
    return f"{twice} of {found} tokens found hold two hits"


def show(name: str, now: dict, before: dict | None) -> None:
    counts = Counts.of(now[name], now["threshold"])
    everything = np.arange(len(counts.tokens))
    cells = {key: f"{value:.3f}" for key, value in counts.figures(everything).items()}
    if before and name in before:
        old, rng = Counts.of(before[name], before["threshold"]), np.random.default_rng(0)
        draws = [everything, *rng.choice(everything, (300, len(everything)))]
        pairs = [(counts.figures(glosses), old.figures(glosses)) for glosses in draws]
        for key in list(cells)[:-1]:
            gains = [new[key] - then[key] for new, then in pairs]
            cells[key] += f" ({gains[0]:+.3f} ± {np.std(gains[1:]):.3f})"
    scores = np.array([score for one in now[name] for score in one["scores"]])
    right = np.array([right for one in now[name] for right in one["right"][0]], bool)
    print(f"{name}:", *(f"{key} {value};" for key, value in cells.items()))
    said = scores >= now["threshold"]
    absent = [
        max(one["scores"], default=0) >= now["threshold"] for one in now[name] if not one["tokens"]
    ]
    print(
        f"    {said.sum()} hits reach the threshold: precision {right[said].mean():.2f},",
        f"recall {right[said].sum() / counts.tokens.sum():.2f},",
        f"mean score {scores[said].mean():.2f};",
        f"{doubled(now[name], now['threshold'])};",
        f"{sum(absent)} of {len(absent)} queries for an absent sign reach it",
    )
    for low, high in pairwise(BANDS):
        if (inside := (scores >= low) & (scores < high)).any():
            print(f"    {low} to {high}: {inside.sum()} hits, precision {right[inside].mean():.2f}")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    options.add_argument("--save", type=Path)
    options.add_argument("--against", type=Path)
    args = options.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    before = args.against and json.loads(args.against.read_text(encoding="utf-8"))
    now = {"threshold": Corpus(args.work / "none").ranker().threshold}
    measures = dict(zip(PARTS, (aec_clips, aec_links, msl_clips, msl_links, wlasl), strict=True))
    for part in args.only:
        now |= (found := measures[part](args.work, args.tracks or args.work / "tracks"))
        for name in found:
            show(name, now, before)
    if args.save:
        args.save.write_text(json.dumps(now), encoding="utf-8")


if __name__ == "__main__":
    main()
