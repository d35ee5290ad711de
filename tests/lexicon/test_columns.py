"""The arrays from which `count` and the worklist work give what the plain rules give."""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from signlookup import Corpus
from signlookup.annotations.token_table import ImportsChangedError, TokenTable
from signlookup.annotations.tokens import contested
from signlookup.annotations.verdict_columns import VerdictColumns
from signlookup.annotations.verdicts import VerdictLookup
from signlookup.core.occurrences import (
    Match,
    Occurrence,
    best_first,
    overlapping,
    overlaps_another,
    same_person,
)
from signlookup.core.spans import same_stretch, shifted
from signlookup.core.text import normalize_name
from signlookup.linking.worklist import EntryProgress, Worklist
from signlookup_index.errors import StoreError
from signlookup_index.numbering import Numbering
from tests.indexing.test_postgresql import database, server  # noqa: F401
from tests.lexicon.tangles import tangle

KEYS = "sun", "moon", "river", "house", "wood"


@pytest.fixture(scope="module", params=range(3))
def store(request, tmp_path_factory):
    return tangle(tmp_path_factory.mktemp("tangle"), request.param)


def test_columns_hold_the_tokens_and_conflicts_of_the_rule_in_its_order(store):
    table, seen = TokenTable(store), Counter()
    for recording in table.imported.recordings:
        claims = table.imported.claim_columns(recording, Numbering())
        verdicts, plain = table.verdicts_in(recording), table.in_recording(recording)
        columns, conflicts = table.resolve_columns(claims, verdicts)
        seen.update(contested(claims, verdicts).tolist())
        assert (table.tokens(columns), conflicts) == (plain.tokens, plain.conflicts)
        for n, token in enumerate(plain.tokens):
            origin = columns.origins[columns.origin[n]]
            assert origin == tuple(getattr(token, name) for name in origin._fields)
            assert (columns.start[n], columns.end[n]) == token.span
            assert columns.glosses.in_order[columns.gloss[n]] == token.gloss
    assert seen[True] > 20 < seen[False]


def test_count_and_concordance_have_each_token_of_the_rule(store):
    corpus, table = Corpus(store.path), TokenTable(store)
    tokens = [token for token in table.all().tokens if not token.placeholder]
    counts = corpus.count(by="recording")
    cells = [(normalize_name(row.gloss), row.recording) for row in counts.itertuples()]
    for column, some in ("tokens", tokens), ("glossed", [t for t in tokens if t.in_full]):
        wanted = Counter((token.key, token.track.video.recording) for token in some)
        assert +Counter(dict(zip(cells, counts[column], strict=True))) == wanted
    assert set(counts.gloss) == {own[0].gloss for own in table.imported.glosses.values()}
    assert Counter(corpus.concordance("*").gloss) == Counter(token.gloss for token in tokens)


def plain_remainder(match, better):
    start, end = match.moment
    for other in better:
        first, last = other.moment
        person = same_person(match.track, other.track, same_sign=match.query == other.query)
        if person and min(end, last) > max(start, first):
            if same_stretch(match.moment, other.moment):
                return []
            start, end = (last, end) if first <= start else (start, first)
    span = shifted((start, end), match.track.video.offset)
    enough = end - start >= (match.end - match.start) / 2
    return [Match(match.track, *span, match.query, match.score)] * enough


def plain_work(store):
    """List the tokens, the checked signs, and the answered and the remaining links."""
    table, tokens, checked, answered, remaining = TokenTable(store), [], [], [], []
    for recording, tracks in table.imported.recordings.items():
        verdicts, own = table.verdicts_in(recording), table.in_recording(recording).tokens
        tokens += [token for token in own if not token.placeholder]
        for n, verdict in enumerate(verdicts, 1):
            if not any(v.key == verdict.key and v.same_as(verdict) for v in verdicts[n:]):
                checked.append(verdict)
        links = store.links.on_tracks([track.id for track in tracks], 0.0)
        matches = [Match(store.track(n), a, b, key, score) for key, n, a, b, score in links]
        judged, linked = VerdictLookup(verdicts), KEYS[:-1]
        won = [Match(t.track, *t.span, t.key, 1.0) for t in own if t.verdicts and t.key in linked]
        for match in sorted(matches, key=best_first):
            if judged.about(match.query, match):
                answered.append(match)
            elif match.query in linked:
                won += (kept := plain_remainder(match, won))
                remaining += kept
    return tokens, checked, answered, remaining


@pytest.mark.parametrize("unglossed", [False, True])
def test_the_worklist_counts_as_if_it_compared_everything(store, unglossed):
    worklist, tracks, glossed = (
        Worklist(store),
        store.tracks(),
        TokenTable(store).imported.is_glossed,
    )
    work = [[at for at in some if not (unglossed and glossed(at))] for some in plain_work(store)]
    tokens, checked = (Counter(at.key for at in some) for some in work[:2])
    answered, left = (Counter(match.query for match in some) for some in work[2:])
    assert worklist.progress(KEYS, tracks, unglossed=unglossed) == [
        EntryProgress(k, k != "wood", tokens[k], answered[k] + left[k], checked[k], left[k])
        for k in KEYS
    ]
    listed = [m for key in KEYS for m in worklist.remaining(key, tracks, unglossed=unglossed)]
    assert Counter(listed) == Counter(work[3])


def test_the_verdicts_of_a_few_tracks_are_split_as_among_all(store):
    everything = VerdictColumns(store, store.tracks())
    for tracks in store.snapshot().recordings.values():
        verdicts, rejections = VerdictColumns(store, tracks).split(tracks)
        assert verdicts == everything.split(tracks)[0]
        assert np.array_equal(rejections.start, everything.split(tracks)[1].start)


@pytest.mark.slow
def test_postgresql_gives_the_same_columns(database, tmp_path):  # noqa: F811
    found = []
    for name, url in ("own", None), ("shared", database):
        store = tangle(tmp_path / name, 0, 4, url)
        counts = Corpus(store.path, database=url).count(by="signer")
        counts["gloss"] = counts.gloss.str.upper()  # Which spelling is least depends on the locale.
        work = Worklist(store).progress(KEYS, store.tracks(), unglossed=True)
        tokens = [token.span for token in TokenTable(store).of_glosses(["sun"]).tokens]
        found.append((counts.to_csv(), work, tokens, store.verdicts.stamps()))
    assert found[0] == found[1]


def test_a_catalog_that_breaks_while_columns_are_read_is_a_short_error(tmp_path):
    store = tangle(tmp_path, 0, 4)
    catalog = bytearray((tmp_path / "catalog.sqlite").read_bytes())
    page = catalog.rindex(b"2021-01-0") // 4096 * 4096
    catalog[page : page + 4096] = b"\xff" * 4096
    (tmp_path / "catalog.sqlite").write_bytes(catalog)
    store.close()
    with pytest.raises(StoreError, match="malformed"):
        store.verdicts.columns(None, Numbering())


def test_spans_overlap_another_if_they_are_paired_with_one(store):
    dice, track = np.random.default_rng(0), store.tracks()[0]
    for size in range(60):
        starts, groups = dice.integers(40, size=size) / 10, dice.integers(3, size=size)
        ends = starts + dice.integers(1, 6, size=size) / 10
        wanted = [
            {m for m in range(size) if m != n and groups[m] == groups[n]}
            & set(np.flatnonzero(np.minimum(ends, ends[n]) - np.maximum(starts, starts[n]) > 0.01))
            for n in range(size)
        ]
        signs = [Occurrence(track, *span) for span in zip(starts, ends, strict=True)]
        near = overlapping(signs, list(map(str, groups)))
        assert [set(near.get(n, ())) for n in range(size)] == wanted
        assert overlaps_another(starts, ends, groups).tolist() == list(map(bool, wanted))


def test_a_shifted_span_is_rounded_to_the_millisecond():
    dice = random.Random(0)
    for _ in range(5000):
        start, end, by = (round(dice.uniform(-9, 4000), dice.randint(0, 4)) for _ in range(3))
        by *= dice.randint(0, 1)
        assert shifted((start, end), by) == (round(start + by, 3), round(end + by, 3))


def test_annotations_that_are_replaced_between_two_reads_are_not_lost_silently(store):
    table = TokenTable(store)
    recording = next(iter(table.imported.recordings))
    claims = table.imported.claim_columns(recording, Numbering())
    replaced = replace(claims, annotation=claims.annotation + 10**6)
    with pytest.raises(ImportsChangedError, match="try again"):
        table.resolve_columns(replaced, table.verdicts_in(recording))
