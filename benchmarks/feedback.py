"""What judging the first ten hits adds to mAP over the occurrences that remain, on aec.

    python benchmarks/feedback.py --work DIR

Each gloss's first query is searched in each video. The reference glosses stand in for the person
who judges, and no boundary is moved. The judged hits, and the occurrences that they found, are
then left out of both the first list and the refined one.
"""

from collections import defaultdict
from statistics import mean, stdev

from landmarks import DATA, holistic_tracks, open_set, parser, rows, set_queries

from signlookup import Corpus
from signlookup.annotations.verdicts import Verdict, now
from signlookup.core.spans import Span, iou, same_stretch
from signlookup.spotting.feedback import refine
from signlookup.spotting.queries import Query
from signlookup_index import TrackRecord

JUDGED, DEPTH, MIN_IOU = 10, 100, 0.25


def span(row: dict[str, str]) -> Span:
    return float(row["start"]), float(row["end"])


def judge(
    hits: list[Span], occurrences: list[Span], least: float = MIN_IOU
) -> tuple[list[bool], list[Span]]:
    """Which hits are right, and the occurrences that none of them found."""
    free, right = list(occurrences), []
    for hit in hits:
        best = max(free, key=lambda occurrence: iou(hit, occurrence), default=None)
        right.append(best is not None and iou(hit, best) >= least)
        if right[-1]:
            free.remove(best)
    return right, free


def average_precision(hits: list[Span], occurrences: list[Span]) -> float:
    ranks = [rank for rank, right in enumerate(judge(hits[:DEPTH], occurrences)[0], 1) if right]
    return sum(found / rank for found, rank in enumerate(ranks, 1)) / min(len(occurrences), DEPTH)


def trial(
    corpus: Corpus, query: Query, track: TrackRecord, occurrences: list[Span], own: list[Span]
) -> tuple[float, float, bool] | None:
    """AP before and after, and whether a hit was accepted. None if nothing remains to find."""

    def ranked(query: Query, seen: list[Span]) -> list[Span]:
        hits = corpus.search(query, top=DEPTH + 2 * JUDGED, tracks=[track])
        spans = [(hit.start, hit.end) for hit in hits]
        return [s for s in spans if not any(same_stretch(s, other) for other in seen)]

    first = ranked(query, own)
    judged = first[:JUDGED]
    right, remaining = judge(judged, [o for o in occurrences if not judge(own, [o])[0].count(True)])
    if not remaining:
        return None
    made = now()
    verdicts = [
        Verdict(track, *hit, query.name, accepted=accepted, annotator="", made=made, proposed=hit)
        for hit, accepted in zip(judged, right, strict=True)
    ]
    second = ranked(refine(corpus.store, corpus.extractor, query, verdicts), own + judged)
    before, after = (average_precision(hits, remaining) for hits in (first[JUDGED:], second))
    return before, after, any(right)


def report(name: str, by_gloss: dict[str, list[tuple[float, float]]]) -> None:
    pairs = [tuple(map(mean, zip(*trials, strict=True))) for trials in by_gloss.values()]
    if len(pairs) > 1:
        before, after = map(mean, zip(*pairs, strict=True))
        error = stdev(b - a for a, b in pairs) / len(pairs) ** 0.5
        gain = f"{after - before:+.3f} ± {error:.3f}"
        print(f"| {name} | {len(pairs)} | {before:.3f} | {after:.3f} | {gain} |")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--glosses", type=int, help="only this many, the most frequent")
    options.add_argument("--holistic", action="store_true", help="use the set's own landmarks")
    args = options.parse_args()
    tracks = (args.tracks or args.work / "tracks") / "aec"
    if args.holistic:
        tracks = holistic_tracks("aec", args.work / "holistic" / "aec")
    corpus = open_set("aec", args.work / f"aec-{'holistic' if args.holistic else 'ours'}", tracks)
    truth = defaultdict(list)
    for row in rows(DATA / "aec" / "truth.csv"):
        truth[row["gloss"]].append(row)
    firsts = {row["gloss"]: (row, q) for row, q in reversed(set_queries(corpus, "aec", tracks))}
    results = defaultdict(lambda: defaultdict(list))
    for gloss in sorted(firsts, key=lambda gloss: (-len(truth[gloss]), gloss))[: args.glosses]:
        row, query = firsts[gloss]
        for track in corpus.store.tracks():
            video = track.video.path.name
            occurrences = [span(sign) for sign in truth[gloss] if sign["video"] == video]
            own = [span(row)] if row["video"] == video else []
            if occurrences and (found := trial(corpus, query, track, occurrences, own)):
                signer = "same signer" if own else "other signer"
                for name in ("all", signer, "a hit accepted" if found[2] else "all ten rejected"):
                    results[name][gloss].append(found[:2])
    print(f"scorer: {corpus.ranker().name}")
    print("| Searches | Glosses | mAP before | mAP after | Gain |\n|---|---|---|---|---|")
    for name in ("all", "other signer", "same signer", "a hit accepted", "all ten rejected"):
        report(name, results[name])


if __name__ == "__main__":
    main()
