"""How well `discover GLOSS` tells apart the forms of the wlasl words that have several.

    python benchmarks/variants.py --work DIR

Each clip of the corpus is imported as one token of its word, without the number of its form. Chance
is the same groups with their members shuffled. The clustering's settings were chosen on the words
with one form and on aec, and never on the words with several. DIR/wlasl may hold a finished index.
"""

import shutil
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from context import AEC, index_with, run
from landmarks import DATA, parser, rows

from signlookup import Corpus

SHUFFLES, FREQUENT = 200, 10


def agreement(groups: np.ndarray, forms: np.ndarray) -> tuple[float, float]:
    """The share of pairs of tokens that are rightly together or apart, and the purity."""
    pairs = combinations(zip(groups, forms, strict=True), 2)
    right = np.mean([(g == h) == (f == e) for (g, f), (h, e) in pairs])
    commonest = sum(max(Counter(forms[groups == group]).values()) for group in set(groups))
    return right, commonest / len(forms)


def adjusted_rand(groups: np.ndarray, forms: np.ndarray) -> float:
    pairs = np.triu_indices(len(forms), 1)
    a, b = ((labels[:, None] == labels)[pairs] for labels in (groups, forms))
    expected = a.sum() * b.sum() / len(a)
    most = (a.sum() + b.sum()) / 2 - expected
    return ((a & b).sum() - expected) / most if most else 1.0


def show(name: str, values: list[float]) -> None:
    print(f"{name}: {np.mean(values):.2f} ± {pd.Series(values).sem():.2f} (n = {len(values)})")


def is_split(table: pd.DataFrame) -> bool:
    return (table.group.value_counts() > 1).sum() > 1


def wlasl(work: Path) -> None:
    if not (work / "wlasl").exists():
        run("index", DATA / "wlasl/corpus", "--index", work / "wlasl")
    shutil.rmtree(work / "trial", ignore_errors=True)
    corpus = Corpus(shutil.copytree(work / "wlasl", work / "trial"))
    form = {row["video"]: row["gloss"] for row in rows(DATA / "wlasl/truth.csv")}
    tokens = pd.DataFrame(
        (video.path.name, 0, video.duration, form[video.path.name].rpartition("-")[0])
        for video in corpus.store.videos()
    ).set_axis(["video", "start", "end", "gloss"], axis=1)
    tokens.to_csv(work / "words.csv", index=False)
    corpus.import_annotations(work / "words.csv")
    random, figures = np.random.default_rng(0), defaultdict(list)
    for word in sorted(set(tokens.gloss)):
        table = corpus.discover(gloss=word)
        groups, forms = table.group.to_numpy(), np.array([form[Path(v).name] for v in table.video])
        if len(set(forms)) == 1:
            figures["one form: split into groups of two or more"].append(is_split(table))
            figures["one form: share in the largest group"].append(np.mean(groups == 1))
            continue
        figures["adjusted Rand index (chance: 0)"].append(index := adjusted_rand(groups, forms))
        figures["exactly right"].append(index > 0.999)
        figures["left as one group"].append(len(set(groups)) == 1)
        chance = np.mean([agreement(random.permutation(groups), forms) for _ in range(SHUFFLES)], 0)
        for name, own, by_chance in zip(
            ("pairs right", "purity"), agreement(groups, forms), chance, strict=True
        ):
            figures[name].append(own)
            figures[f"{name}, by chance"].append(by_chance)
            figures[f"{name}, above chance"].append(own - by_chance)
    for name, values in sorted(figures.items()):
        show(f"wlasl, {name}", values)


def aec(work: Path) -> None:
    """Its forms are not labelled, so this only says how far fluent signing is split."""
    corpus = Corpus(index_with(work, (AEC / "truth.csv", "--skip", "NNN"))[1])
    glosses = corpus.count().query(f"tokens >= {FREQUENT}").gloss
    tables = [corpus.discover(100, gloss=gloss) for gloss in glosses]
    show("aec, split into groups of two or more", list(map(is_split, tables)))
    show("aec, share in the largest group", [np.mean(table.group == 1) for table in tables])


if __name__ == "__main__":
    folder = parser(__doc__).parse_args().work
    folder.mkdir(parents=True, exist_ok=True)
    wlasl(folder)
    aec(folder)
