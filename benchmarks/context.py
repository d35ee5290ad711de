"""What captions and glosses add to search and to `link` on aec, through the commands.

    python benchmarks/context.py --work DIR

The corpus is indexed from its video files. The query clips are tracked once, and kept as .pose
files. Hits are scored by ../shared/tools/score.py and score_glosses.py.
"""

import contextlib
import csv
import io
import shutil
import sys
import zlib
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import mean

import numpy as np
from landmarks import DATA, SHARED, parser, rows, tracked

from signlookup import Corpus, SignlookupError
from signlookup.core.extractor import Example
from signlookup.core.spans import iou
from signlookup.demo.footage import save_pose
from signlookup.spotting.rank import Ranker
from signlookup_cli.main import main as signlookup

sys.path.append(str(SHARED / "tools"))
from score import score
from score_glosses import score_glosses

AEC = DATA / "aec"
PARTS = ("clips", "glosses", "words")


def run(*arguments: object) -> list[dict[str, str]]:
    """The rows that a command prints, if they are CSV."""
    sys.argv, printed = ["signlookup", *map(str, arguments)], io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.suppress(SystemExit):
        signlookup()
    return list(csv.DictReader(io.StringIO(printed.getvalue())))


def index_with(work: Path, *imports: tuple[object, ...]) -> tuple[str, Path]:
    """The arguments for a fresh copy of the index, after these imports."""
    if not (work / "aec").exists():
        run("index", AEC / "corpus", "--index", work / "aec")
    shutil.rmtree(work / "trial", ignore_errors=True)
    index = "--index", shutil.copytree(work / "aec", work / "trial")
    for arguments in imports:
        run("import", *arguments, *index)
    return index


def remembering(ranker: Ranker) -> Ranker:
    known = {}

    def scorer(example: Example, windows: np.ndarray) -> np.ndarray:
        if (key := (example, zlib.crc32(windows))) not in known:
            known[key] = ranker.scorer(example, windows)
        return known[key]

    return replace(ranker, scorer=scorer)


def clips(work: Path, tracks: Path) -> None:
    queries = {}
    (work / "queries").mkdir(exist_ok=True)
    for row in rows(AEC / "queries.csv"):
        path = (work / "queries" / row["query"]).with_suffix(".pose")
        if not path.exists() and (track := tracked(AEC / "queries" / row["query"], tracks)):
            save_pose(path, track.points)
        queries[path] = row
    (swapped := work / "swapped").mkdir(exist_ok=True)
    for own, other in ("ab", "ba"):
        shutil.copy(AEC / f"subtitles/signer-{own}.srt", swapped / f"signer-{other}.srt")
    trials = {
        "form only": (AEC / "subtitles", None),
        "with its word": (AEC / "subtitles", "{}"),
        "with a word that never occurs": (AEC / "subtitles", "zzzz"),
        "with the other video's captions": (swapped, "{}"),
    }
    # One command for each clip would spend its time loading the model and scoring form again.
    corpus = Corpus(index_with(work)[1])
    read, ranker = [], remembering(corpus.ranker())
    for clip in queries:
        try:
            read.append(corpus.query(clip))
        except SignlookupError as error:
            read.append(error)
    for name, (captions, word) in trials.items():
        corpus, hits = Corpus(index_with(work, (captions,))[1]), []
        for row, query in zip(queries.values(), read, strict=True):
            options = {"words": [word.format(row["gloss"])]} if word else {"form_only": True}
            for video in corpus.store.videos() if not isinstance(query, Exception) else ():
                found = corpus.search(query, 105, within=video.path.name, scorer=ranker, **options)
                hits += ({**vars(hit), "query": row["query"]} for hit in found)
        figures = score(AEC, [{key: str(value) for key, value in hit.items()} for hit in hits])
        shown = (f"{task} {own['mAP']} ± {own['se']}" for task, own in figures.items())
        print(f"a clip, {name}:", *shown, flush=True)


def glosses(work: Path) -> None:
    known, rest = rows(AEC / "first-half.csv"), rows(AEC / "second-half.csv")
    sought = sorted(({r["gloss"] for r in known} & {r["gloss"] for r in rest}) - {"NNN", ""})
    half, captions = (AEC / "first-half.csv", "--skip", "NNN"), (AEC / "subtitles",)
    for name, imports, options in (
        ("no captions", [half], []),
        ("captions", [half, captions], []),
        ("form only", [half], ["--form-only"]),
    ):
        common = *options, "--unglossed", "--format", "csv", *index_with(work, *imports)
        found = score_glosses(known, rest, run("search", *sought, "--top", 100, *common))
        linked = score_glosses(known, rest, links := run("link", *common))
        print(
            f"first half glossed, {name}: mAP {found['mAP']}; link precision {linked['precision']},"
            f" recall {linked['recall']}, F1 {linked['F1']},"
            f" mean score {mean(float(link['score']) for link in links):.2f}",
            flush=True,
        )


def words(work: Path) -> None:
    """Glosses with three tokens or more, whose word is in 3 to 40 captions."""
    corpus, truth = Corpus(index_with(work, (AEC / "subtitles",))[1]), rows(AEC / "truth.csv")
    firsts = []
    for gloss, count in Counter(row["gloss"] for row in truth).items():
        if count >= 3 and 3 <= len(corpus.priors().mentions([gloss]).annotation_ids) <= 40:
            tokens = [row for row in truth if row["gloss"] == gloss]
            firsts.append(
                [
                    any(
                        hit.video.endswith(row["video"])
                        and iou((hit.start, hit.end), (float(row["start"]), float(row["end"])))
                        >= 0.25
                        for row in tokens
                    )
                    for hit in corpus.search(None, 5, words=[gloss])
                ]
            )
    first, five = mean(right[0] for right in firsts), mean(map(any, firsts))
    print(f"a word alone, {len(firsts)} words: first hit {first:.0%}, top five {five:.0%}")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    args = options.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    if "glosses" in args.only:
        glosses(args.work)
    if "words" in args.only:
        words(args.work)
    if "clips" in args.only:
        clips(args.work, (args.tracks or args.work / "tracks") / "aec")


if __name__ == "__main__":
    main()
