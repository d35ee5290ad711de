"""Intervals are tested on simulated counts, and estimates on drawn signers with a known story."""

import csv
import shutil
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from signlookup import Corpus, SignlookupError
from signlookup.annotations.verdicts import Verdict, Verdicts
from signlookup.core.occurrences import Occurrence, span_of
from signlookup.demo import GLOSSES, LEFT_HANDED, REST, RIGHT_HANDED
from signlookup.demo.footage import write_pose
from signlookup.dictionary.saved_examples import save_span
from signlookup.lexicon.estimates import UNCOUNTABLE, missed_tokens
from signlookup.lexicon.rate_plot import plot_rates
from signlookup.lexicon.rates import ClusterSample, Place

ROUNDS = 4


@pytest.mark.parametrize("kind", ["person", "recording"])
def test_a_rates_interval_holds_the_true_rate_though_signs_cluster(kind):
    trials, clusters, size, rate = 400, 8, 500, 0.04
    random, sample = np.random.default_rng(0), ClusterSample()
    counts = random.binomial(size, rate * random.gamma(2, 0.5, (trials, clusters)))
    for n in range(clusters):
        place = Place(0, n, "talk", 0) if kind == "person" else Place(0, "ana", str(n), 0)
        for minute in range(20):
            sample.sizes[place._replace(minute=minute)] = size // 20
        for trial, count in enumerate(counts[:, n]):
            sample.counts.update((trial, place._replace(minute=k % 20)) for k in range(count))
    low, high = sample.intervals(range(trials), 1)[:, 0].T
    assert 0.85 < np.mean((low <= rate) & (rate <= high)) < 0.96
    naive = stats.binom.interval(0.9, clusters * size, rate)
    assert np.mean((naive[0] <= counts.sum(1)) & (counts.sum(1) <= naive[1])) < 0.6


def test_one_cluster_gives_the_binomial_interval_and_an_empty_group_none():
    sample, place = ClusterSample(), Place(0, "ana", "talk", 0)
    sample.sizes[place], sample.counts["SUN", place] = 40, 6
    ends = sample.intervals(["SUN", "MOON"], 2)
    for row, count in enumerate((6, 0)):
        assert ends[row, 0] == pytest.approx(tuple(stats.binomtest(count, 40).proportion_ci(0.9)))
    assert np.isnan(ends[:, 1]).all()


def test_the_interval_of_missed_tokens_is_calibrated_and_holds_what_is_known():
    random, n = np.random.default_rng(0), 2000
    mean, shape = random.uniform(20, 200, n), random.uniform(1, 5, n)
    total = random.poisson(random.gamma(shape, mean / shape))
    found = random.binomial(total, random.beta(4, 6, n))
    recalls = np.tile(stats.beta.ppf((np.arange(24) + 0.5) / 24, 4, 6), (n, 1))
    middle, low, high = missed_tokens(mean, shape, recalls, found, np.zeros(n)).T
    assert 0.87 < np.mean((low <= total - found) & (total - found <= high)) < 0.94
    assert 0.45 < np.mean(total - found > middle) < 0.55
    known = random.choice([0, 50, 10**6], n)
    middle, low, high = missed_tokens(mean, shape, recalls, found, known).T
    assert ((known <= low) & (low <= middle) & (middle <= high)).all()


@pytest.fixture(scope="module")
def told(tmp_path_factory):
    """Ana and Ben each make every sign four times. Gives the folder, and the signs by file."""
    folder, truth = tmp_path_factory.mktemp("estimates"), {}
    for seed, (name, signer) in enumerate({"a.pose": RIGHT_HANDED, "b.pose": LEFT_HANDED}.items()):
        random = np.random.default_rng(seed)
        story = [g for _ in range(ROUNDS) for g in (*random.permutation(GLOSSES).tolist(), REST)]
        truth[name] = write_pose(folder / name, story[:-1], signer)
    (folder / "people.csv").write_text("video,signer,region\na.pose,Ana,north\nb.pose,Ben,$so_{$\n")
    with Corpus(folder / "index") as corpus:
        corpus.add(folder.glob("*.pose"), metadata=folder / "people.csv", workers=1)
    return folder, truth


@pytest.fixture
def corpus(told, tmp_path):
    return Corpus(shutil.copytree(told[0] / "index", tmp_path / "index"))


def gloss(corpus, told, rounds=(3, 1), name=lambda number, sign: sign.gloss):
    """Import the first rounds of each story."""
    with (path := corpus.path.parent / "glosses.csv").open("w", newline="") as file:
        csv.writer(file).writerow(["video", "start", "end", "gloss"])
        for (video, signs), some in zip(told[1].items(), rounds, strict=True):
            for number, sign in enumerate(signs[: some * len(GLOSSES)]):
                csv.writer(file).writerow([video, sign.start, sign.end, name(number, sign)])
    corpus.import_annotations(path)


def test_checking_the_links_narrows_the_estimate_to_the_truth(corpus, told):
    gloss(corpus, told)
    links = corpus.link(unglossed=True)
    before = corpus.count(estimate=True).set_index("gloss")
    assert (before.tokens == 4).all() and before.estimate.between(6, 9).all()
    assert (before.recall > 0.8).all() and (before.recall_checked == 0).all()
    assert set(before.note) == {"its links are not all checked"}

    for hit in links.filter(lambda hit: hit.query == "HOUSE"):
        corpus.verdicts.accept(hit, "AB")
    corpus.verdicts.accept(links.filter(lambda hit: hit.query == "SUN")[0], "AB")
    after = corpus.count(estimate=True).set_index("gloss")
    house, sun = after.loc["HOUSE"], after.loc["SUN"]
    assert house.tokens == house.estimate == house.estimate_low == 2 * ROUNDS
    assert house.estimate_high <= 10 < before.estimate_high["HOUSE"]
    assert after.note.isna().to_dict() == {name: name == "HOUSE" for name in GLOSSES}
    assert 0 < sun.recall_checked < sun.recall and sun.estimate_low >= sun.tokens == 5

    alone = corpus.count(["HOUSE", "* HOUSE"], estimate=True).set_index("gloss")
    assert alone.loc["HOUSE"].dropna().to_dict() == house.dropna().to_dict()
    assert alone.drop("HOUSE").estimate.isna().all()


def test_no_held_out_token_is_in_its_own_query(corpus, told, cli):
    """ODD's two tokens are different signs, so only a leak could find one from the other."""
    first, *others = signs = told[1]["a.pose"]
    last = next(sign for sign in reversed(others) if sign.gloss != first.gloss)
    gloss(corpus, told, (ROUNDS, 0), lambda n, sign: "ODD" if sign in (first, last) else sign.gloss)
    (track,) = corpus.store.tracks("a.pose")
    for sign in (first, last):
        save_span(corpus.store, "ODD", Occurrence(track, sign.start, sign.end))
    table = corpus.count(estimate=True, within="a.pose").set_index("gloss")
    assert table.held_out["ODD"] == 2 and table.recall["ODD"] < table.recall.drop("ODD").min() - 0.2
    # Nothing of this video is left to find.
    assert table.estimate_high.to_dict() == table.tokens.to_dict() and table.tokens.sum() == len(
        signs
    )


def test_a_sign_that_search_cannot_count_points_to_glossing(corpus, told, cli):
    gloss(
        corpus,
        told,
        (3, 0),
        lambda number, sign: f"G{(GLOSSES.index(sign.gloss) + number // 6) % 6}",
    )
    assert set(corpus.count(estimate=True).note) == {UNCOUNTABLE}
    result = cli("count", "G1", "--estimate", "--index", corpus.path)
    assert "search cannot count it" in result.stdout and "Random stretch" in result.stderr


def test_a_regional_sign_is_estimated_by_its_own_regions_rate(corpus, told):
    gloss(corpus, told, (2, 2), lambda number, sign: "UP" if sign in told[1]["a.pose"] else "DOWN")
    table = corpus.count("UP", by="signer", estimate=True).set_index("signer")
    ana, ben = table.loc["Ana"], table.loc["Ben"]
    assert ana.tokens == 12 < ana.estimate and ana.estimate_high >= 24
    assert ben.estimate <= 1 and ben.estimate_low == 0


def test_finished_stretches_are_enough_and_accepted_hits_are_not(corpus, told):
    (track,), verdicts = corpus.store.tracks("a.pose"), Verdicts(corpus.store)
    said = {"accepted": True, "annotator": "AB", "made": ""}
    verdicts.record_all(
        [Verdict(track, s.start, s.end, s.gloss, proposed=(s.start, s.end), kind="gloss", **said)
         for s in told[1]["a.pose"]]
    )  # fmt: skip
    with pytest.raises(SignlookupError, match="finish random stretches"):
        corpus.count(estimate=True)
    whole = span_of(track)
    verdicts.record_all([Verdict(track, *whole, "", proposed=whole, kind="finished", **said)])
    table = corpus.count("HOUSE", by="signer", estimate=True).set_index("signer")
    ana, ben = table.loc["Ana"], table.loc["Ben"]
    assert ana.tokens == ana.estimate_low == ana.estimate_high == ROUNDS
    assert ben.tokens == 0 < ben.estimate and ben.estimate_low <= ROUNDS <= ben.estimate_high
    assert ben.recall < ana.recall  # Nothing shows how well a new signer is found.


def test_a_second_camera_adds_no_tokens(corpus, told, tmp_path):
    gloss(corpus, told)
    before = corpus.count(estimate=True)
    random = np.random.default_rng(1)
    story = [g for _ in range(ROUNDS) for g in (*random.permutation(GLOSSES).tolist(), REST)]
    write_pose(tmp_path / "side.pose", story[:-1], RIGHT_HANDED)
    (tmp_path / "side.csv").write_text("video,recording,signer\nside.pose,b,Ben\n")
    corpus.add(tmp_path / "side.pose", metadata=tmp_path / "side.csv", workers=1)
    assert abs(corpus.count(estimate=True).estimate - before.estimate).max() <= 1


def test_each_group_has_a_row_for_each_gloss_and_the_plot_draws_them(corpus, told, cli, tmp_path):
    gloss(corpus, told, name=lambda number, sign: "$x_{$" if number == 8 else sign.gloss)
    table = corpus.count(by="region")
    assert Counter(table.region) == {"north": 7, "$so_{$": 7}
    absent = table.query("tokens == 0")
    assert absent[["gloss", "signers", "per_1000", "per_1000_low"]].to_numpy().tolist() == [
        ["$x_{$", 0, 0, 0]
    ]
    assert (table.per_1000_low <= table.per_1000).all() and (
        table.per_1000 < table.per_1000_high
    ).all()
    assert corpus.count("$x_{$", by="region", where="signer=Ben").tokens.tolist() == [0]

    (axes,) = plot_rates(table).axes
    drawn = [[(x, round(y)) for x, y in line.get_xydata()] for line in axes.lines]
    glosses = [label.get_text() for label in axes.get_yticklabels()]
    assert drawn == [
        [(row.per_1000, glosses.index(row.gloss)) for row in own.itertuples()]
        for _, own in table.groupby("region")
    ]
    command = "count", "--by", "region", "--index", corpus.path, "--plot"
    assert cli(*command, tmp_path / "rates.pdf").code == 0
    assert (tmp_path / "rates.pdf").read_bytes().startswith(b"%PDF")
    assert "--overwrite" in cli(*command, tmp_path / "rates.pdf").stderr
    assert "must end in" in cli(*command, tmp_path / "rates.csv").stderr
    assert "no rates" in cli(*command, tmp_path / "none.png", "--in", "b.pose@15-18").stderr
