"""Intervals are tested on simulated counts, and estimates on drawn signers with a known story."""

import csv
import shutil
from collections import Counter

import numpy as np
import pytest
from scipy import sparse, stats

from signlookup import Corpus, SignlookupError
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.verdicts import Verdict, Verdicts
from signlookup.core.occurrences import Occurrence, span_of
from signlookup.demo import GLOSSES, LEFT_HANDED, REST, RIGHT_HANDED
from signlookup.demo.footage import write_pose
from signlookup.dictionary.saved_examples import save_span
from signlookup.features.pose import SHIPPED
from signlookup.lexicon.checks import Depth
from signlookup.lexicon.estimates import (
    BORROWED_RECALL,
    UNCOUNTABLE,
    UNLINKED,
    _note,
    missed_tokens,
)
from signlookup.lexicon.rate_plot import plot_rates
from signlookup.lexicon.rates import ClusterSample, Place
from signlookup.spotting.trained_spans import TrainedSpans
from signlookup.training.modules import Spotter
from signlookup.weight_files import read_part, write_parts

ROUNDS = 4


@pytest.mark.parametrize("kind", ["person", "recording"])
def test_a_rates_interval_holds_the_true_rate_though_signs_cluster(kind):
    trials, clusters, size, rate = 400, 8, 500, 0.04
    random, places, found = np.random.default_rng(0), [], np.zeros((trials, clusters, 20))
    counts = random.binomial(size, rate * random.gamma(2, 0.5, (trials, clusters)))
    for n in range(clusters):
        place = Place(0, n, "talk", 0) if kind == "person" else Place(0, "ana", str(n), 0)
        places += [place._replace(minute=minute) for minute in range(20)]
        for trial, count in enumerate(counts[:, n]):
            found[trial, n] = np.bincount(np.arange(count) % 20, minlength=20)
    sizes = np.full(len(places), size // 20)
    sample = ClusterSample(places, sizes, sparse.csr_array(found.reshape(trials, -1)))
    low, high = sample.intervals(1)[:, 0].T
    assert 0.85 < np.mean((low <= rate) & (rate <= high)) < 0.96
    naive = stats.binom.interval(0.9, clusters * size, rate)
    assert np.mean((naive[0] <= counts.sum(1)) & (counts.sum(1) <= naive[1])) < 0.6


def test_one_cluster_gives_the_binomial_interval_and_an_empty_group_none():
    tokens = [(key, Place(0, "ana", "talk", 0)) for key in ["SUN"] * 6 + ["RIVER"] * 34]
    ends = ClusterSample.of(["SUN", "MOON"], tokens).intervals(2)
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


def reject_a_stray_hit(corpus, told, score):
    (track,) = corpus.store.tracks("b.pose")
    sun = next(sign for sign in told[1]["b.pose"][len(GLOSSES) :] if sign.gloss == "SUN")
    at = Occurrence(track, sun.start, sun.end)
    Verdicts(corpus.store).record(at, "HOUSE", False, "AB", score=score)


def house(corpus):
    return corpus.count("HOUSE", estimate=True).iloc[0]


def test_checking_says_nothing_of_footage_that_link_has_not_searched(corpus, told, cli, tmp_path):
    gloss(corpus, told)
    reject_a_stray_hit(corpus, told, 0.05)
    never = house(corpus)
    assert never.recall_checked == 0 and never.estimate_high >= 8 and never.note == UNLINKED

    for hit in corpus.link(unglossed=True).filter(lambda hit: hit.query == "HOUSE"):
        corpus.verdicts.accept(hit, "AB")
    checked = house(corpus)
    reject_a_stray_hit(corpus, told, 0.01)
    assert house(corpus).recall_checked == checked.recall_checked

    write_pose(tmp_path / "c.pose", [*GLOSSES, REST] * 10, RIGHT_HANDED)
    (tmp_path / "c.csv").write_text("video,signer\nc.pose,Ana\n")
    corpus.add(tmp_path / "c.pose", metadata=tmp_path / "c.csv", workers=1)
    later = house(corpus)
    assert later.tokens == 8 and later.estimate_low <= 18 <= later.estimate_high
    assert later.recall_checked < checked.recall_checked / 2 and later.note == UNLINKED
    assert "`signlookup link`" in cli("count", "--estimate", "--index", corpus.path).stderr


def test_signers_whom_only_the_imported_file_names_are_not_new(corpus, told, tmp_path):
    gloss(corpus, told)
    header, *lines = (path := tmp_path / "glosses.csv").read_text().splitlines()
    named = (f"{line},{'Ana' if line.startswith('a') else 'Ben'}" for line in lines)
    path.with_name("named.csv").write_text("\n".join([f"{header},signer", *named]))
    with Corpus(tmp_path / "unnamed") as unnamed:
        unnamed.add(sorted(told[0].glob("*.pose")), workers=1)
        unnamed.import_annotations(path.with_name("named.csv"))
        assert house(unnamed).to_dict() == house(corpus).to_dict()


def test_a_copy_of_a_video_is_no_more_signing(corpus, told, tmp_path):
    gloss(corpus, told)
    before = house(corpus)
    for name in told[1]:
        shutil.copy(told[0] / name, tmp_path / f"copy-{name}")
    corpus.add([*told[0].glob("*.pose"), *tmp_path.glob("copy-*")], workers=1)
    assert len(corpus.store.videos()) == 4
    after = house(corpus)
    assert (after.estimate, after.estimate_high) == (before.estimate, before.estimate_high)


def test_what_a_model_was_trained_on_measures_nothing(corpus, told, tmp_path, caplog):
    gloss(corpus, told, (2, 1))
    tokens = list(TokenTable(corpus.store).annotated())

    def trained_on(name, some):
        parts = {"encoder": read_part(SHIPPED, "encoder")}
        parts["spotter"] = Spotter.copy_of(corpus.ranker().scorer).part(corpus.extractor.spec)
        model = tmp_path / f"{name}.safetensors"
        write_parts(model, parts, trained_on=TrainedSpans(None, some).spans)
        return model

    ana = trained_on("ana", [token for token in tokens if token.signer == "Ana"])
    everything = trained_on("all", tokens)
    assert house(corpus).held_out == 3
    corpus.evaluate(sample=1)
    assert "trained on" not in caplog.text
    corpus.evaluate(sample=1, model=ana)
    assert "ana: the model was trained on 12 of the 18 scored tokens" in caplog.text
    assert house(Corpus(corpus.path, weights=ana)).held_out == 1
    with pytest.raises(SignlookupError, match="trained on all the glossed tokens"):
        house(Corpus(corpus.path, weights=everything))


def test_a_file_of_selected_signs_gives_no_estimate_and_a_warning(corpus, told, cli, tmp_path):
    def glosses(name, signs):
        rows = (f"{video},{s.start},{s.end},{s.gloss}" for video, s in signs)
        (tmp_path / name).write_text("\n".join(["video,start,end,gloss", *rows]))
        return tmp_path / name

    whole = glosses("whole.csv", (("b.pose", sign) for sign in told[1]["b.pose"]))
    corpus.import_annotations(whole)
    assert cli("count", "--index", corpus.path).stderr == ""
    selected = glosses("some.csv", (("a.pose", sign) for sign in told[1]["a.pose"][::4]))
    corpus.import_annotations(selected)
    for options, failed in (((), False), (("--estimate",), True)):
        result = cli("count", *options, "--index", corpus.path)
        assert "some.csv" in result.stderr and "--partial" in result.stderr
        assert bool(result.code) == failed
    corpus.import_annotations(selected, partial=True)
    assert house(corpus).out_of == len(told[1]["b.pose"])


def test_a_rare_gloss_says_whose_recall_it_has_and_the_estimate_gives_the_order(corpus, told):
    first = told[1]["a.pose"][0]
    gloss(corpus, told, name=lambda number, sign: "RARE" if sign is first else sign.gloss)
    for hit in corpus.link(unglossed=True).filter(lambda hit: hit.query == "RARE"):
        corpus.verdicts.reject(hit, "AB")
    table = corpus.count(estimate=True).set_index("gloss")
    assert table.note["RARE"] == BORROWED_RECALL and table.estimate.is_monotonic_decreasing
    assert corpus.count(estimate=True, within="a.pose@0-10").recall_checked.isna().all()
    with pytest.raises(SignlookupError, match="at least one token"):
        corpus.count("NOPE", estimate=True)


def test_search_is_given_up_only_if_the_recall_is_surely_low():
    shares, checked = (np.arange(24) + 0.5) / 24, Depth(0.5, True, 1, 1.0)
    unsure, sure = stats.beta.ppf(shares, 1, 5), stats.beta.ppf(shares, 1, 18)
    assert unsure.mean() < 0.25 and _note(checked, 100, unsure, 4) is None
    assert _note(checked, 100, sure, 15) == UNCOUNTABLE
    assert _note(checked, 100, sure, 0) == BORROWED_RECALL


def test_a_group_of_one_signer_is_pointed_out(corpus, told, caplog):
    gloss(corpus, told)
    assert set(corpus.count().glossed_signers) == {2} and len(corpus.count(by="signer"))
    assert not caplog.text
    (legend,) = plot_rates(corpus.count(by="region")).legends
    assert "north (1 signer)" in [text.get_text() for text in legend.get_texts()]
    assert "2 of the 2 groups, such as north, have one glossed signer" in caplog.text


def test_a_plot_without_rates_is_refused_before_the_estimate(corpus, told, tmp_path):
    gloss(corpus, told)
    reports = []
    with pytest.raises(SignlookupError, match="no rates"):
        corpus.count(
            within="b.pose@15-18", estimate=True, plot=tmp_path / "rates.png",
            progress=lambda *report: reports.append(report),
        )  # fmt: skip
    assert "recall" not in str(reports)
