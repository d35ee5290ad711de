"""Link precision and recall on aec, and how many of exhaustive scoring's links the default keeps.

    python benchmarks/link_quality.py --work DIR

The dictionary holds each gloss's first query. These are cut from the footage, so a link to an
entry's own source counts neither as right nor as wrong, and that occurrence is not one to find.
"""

from collections import Counter
from pathlib import Path

from feedback import MIN_IOU, judge, span
from landmarks import DATA, holistic_tracks, open_set, parser, rows, tracked

from signlookup import Hit
from signlookup.core.spans import iou, same_stretch
from signlookup.demo.footage import save_pose
from signlookup.dictionary.clips import add_clips
from signlookup.dictionary.entries import Dictionary
from signlookup.dictionary.sources import DictionaryClip
from signlookup.linking.nms import winning_links
from signlookup.linking.run import update_links

FREQUENT = 10


def kept(exhaustive: list[Hit], default: list[Hit]) -> str:
    """How many of the first list's links the second has too."""
    shared = sum(
        any(
            (a.query, a.video) == (b.query, b.video)
            and same_stretch((a.start, a.end), (b.start, b.end))
            for b in default
        )
        for a in exhaustive
    )
    return f"{shared} of {len(exhaustive)} ({shared / max(len(exhaustive), 1):.1%})"


def counts(hits: list[Hit], entry: dict[str, str], truth: list[dict[str, str]]) -> Counter:
    """Links, right links and occurrences of one entry, for the same signer and the other."""
    total: Counter = Counter()
    for video in {row["video"] for row in truth}:
        same = video == entry["video"]
        mine = [h for h in hits if (h.query, Path(h.video).name) == (entry["gloss"], video)]
        signs = [span(r) for r in truth if (r["gloss"], r["video"]) == (entry["gloss"], video)]
        found, signs = (
            [s for s in spans if not (same and iou(s, span(entry)) >= MIN_IOU)]
            for spans in ([(hit.start, hit.end) for hit in mine], signs)
        )
        total[same, "links"] += len(found)
        total[same, "right"] += sum(judge(found, signs)[0])
        total[same, "signs"] += len(signs)
    return total


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--glosses", type=int, help="only this many, the most frequent")
    options.add_argument("--holistic", action="store_true", help="use the set's own landmarks")
    options.add_argument("--min-score", type=float)
    args = options.parse_args()
    tracks = (args.tracks or args.work / "tracks") / "aec"
    if args.holistic:
        tracks = holistic_tracks("aec", args.work / "holistic" / "aec")
    work = args.work / f"link-{'holistic' if args.holistic else 'ours'}"
    corpus, truth = open_set("aec", work / "index", tracks), rows(DATA / "aec" / "truth.csv")
    frequency = Counter(row["gloss"] for row in truth)
    firsts = {row["gloss"]: row for row in reversed(rows(DATA / "aec" / "queries.csv"))}
    sources = []
    for gloss in sorted(firsts, key=lambda gloss: (-frequency[gloss], gloss))[: args.glosses]:
        clip = DATA / "aec" / "queries" / firsts[gloss]["query"]
        if track := tracked(clip, tracks):
            sources.append(DictionaryClip(gloss, work / f"{clip.stem}.pose"))
            save_pose(sources[-1].path, track.points)
    Dictionary(corpus).remove(Dictionary(corpus).glosses())
    add_clips(corpus, sources)

    floor = update_links(corpus, min_score=args.min_score, exhaustive=True).min_score
    exhaustive = winning_links(corpus, floor)
    update_links(corpus, min_score=floor)
    default = winning_links(corpus, floor)
    frequent = [hit for hit in exhaustive if frequency[hit.query] >= FREQUENT]
    print(f"{len(sources)} entries, {corpus.ranker().name}, from score {floor:g} up")
    print(f"kept: {kept(exhaustive, default)}; of frequent signs: {kept(frequent, default)}")
    print("| Lowest score | Signer | Links | Precision | Recall |\n|---|---|---|---|---|")
    for lowest in (floor, (1 + floor) / 2):
        hits = winning_links(corpus, lowest)
        total = sum((counts(hits, firsts[s.gloss], truth) for s in sources), Counter())
        for same, name in ((False, "other"), (True, "same")):
            found, right, signs = (total[same, what] for what in ("links", "right", "signs"))
            figures = f"{found} | {right / max(found, 1):.2f} | {right / max(signs, 1):.2f}"
            print(f"| {lowest:.2f} | {name} | {figures} |")


if __name__ == "__main__":
    main()
