import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from signlookup.annotate import descriptors, metrics, segmenter
from signlookup.annotate.forests import fit_forest
from signlookup.annotate.models import METHODS, PART, load_model, save_model
from signlookup.annotate.segmenter import SHIPPED_SEGMENTER
from signlookup.annotate.stretches import BROWS, LabelledSpan
from signlookup.core.errors import BadFileError
from signlookup.demo import DICTIONARY_SIGNER, LEFT_HANDED, RIGHT_HANDED
from signlookup.demo.footage import STORIES
from signlookup.weight_files import SHIPPED, ModelPart, read_part, write_parts

pytestmark = pytest.mark.slow

TYPES = {"RAIN": "pointing", "HOUSE": "depicting"}


@pytest.fixture(scope="module")
def train(signed, story):
    return [signed(story(4, seed=5), signer) for signer in (RIGHT_HANDED, DICTIONARY_SIGNER)]


@pytest.fixture(scope="module")
def new_signer(signed, story):
    return signed(story(4, seed=6), LEFT_HANDED)


def reloaded(model, folder):
    save_model(folder / "model.safetensors", model)
    return load_model(folder / "model.safetensors")


def test_a_stored_forest_answers_as_scikit_learn_does():
    chance = np.random.default_rng(0)
    rows = chance.normal(size=(3000, 6)).astype(np.float32)
    labels = 2 * (rows[:, 0] * rows[:, 1] + chance.normal(0, 0.3, 3000) > 0)
    options = {"n_estimators": 5, "min_samples_leaf": 3, "random_state": 0}
    theirs = RandomForestClassifier(**options).fit(rows[:500], labels[:500]).predict_proba(rows)
    ours = fit_forest(rows[:500], labels[:500], 3, **options).probabilities(rows)
    np.testing.assert_allclose(ours[:, [0, 2]], theirs, atol=0.003)
    assert not ours[:, 1].any()


@pytest.mark.parametrize("method", METHODS["tagger"])
def test_a_tagger_finds_its_categories_in_a_new_signer(method, train, new_signer, tmp_path):
    def typed(stretch):
        spans = (
            LabelledSpan(*span[:2], TYPES[span.label])
            for span in stretch.spans
            if span.label in TYPES
        )
        return replace(stretch, spans=tuple(spans))

    model = reloaded(METHODS["tagger"][method].fit([*map(typed, train)]), tmp_path)
    found = model.label(new_signer, new_signer.spans)
    assert metrics.tag_scores([typed(new_signer)], [found])["F1 by overlap"] > 0.85


@pytest.mark.parametrize("method", METHODS["recogniser"])
def test_a_recogniser_reads_hands_and_brows_and_passes_over_unknown_signs(
    method, train, new_signer, tmp_path
):
    def marked(stretch):
        """Every other SUN is a question, and MOON is outside the vocabulary."""
        face = np.random.default_rng(len(stretch)).normal(0.3, 0.003, stretch.face.shape)
        spans = [span._replace(label=span.label.replace("MOON", "")) for span in stretch.spans]
        for place in [n for n, span in enumerate(spans) if span.label == "SUN"][::2]:
            spans[place] = spans[place]._replace(label="SUN?")
            face[spans[place].first : spans[place].end, BROWS] += 0.05
        face[:, np.arange(face.shape[1]) != BROWS] = 0
        return replace(stretch, face=face, spans=tuple(spans))

    model = reloaded(METHODS["recogniser"][method].fit([*map(marked, train)]), tmp_path)
    test = marked(new_signer)
    assert model.label(test, test.spans) == [span for span in test.spans if span.label]


def test_what_stored_models_were_trained_on_is_unchanged(signed):
    """If this fails, users' models of this version would silently give other answers."""
    signer, glosses = STORIES["story-a"]
    stretch = signed(glosses, signer)
    describers = (
        descriptors.joint_angles,
        descriptors.hand_measures,
        descriptors.head_angles,
        segmenter.boundary_evidence,
    )
    sizes = [np.nanmean(abs(describe(stretch))) for describe in describers]
    recorded = {1: [0.46655, 0.37369, 6.81564, 0.48672]}
    assert sizes == pytest.approx(recorded[descriptors.VERSION], rel=0.01)


def test_files_that_are_no_models_are_refused(tmp_path):
    pickled = tmp_path / "forest.pkl"
    pickled.write_bytes(pickle.dumps({"trees": []}))
    with pytest.raises(BadFileError, match=r"forest\.pkl: not a model"):
        load_model(pickled)
    with pytest.raises(BadFileError, match="a model for search"):
        load_model(SHIPPED)


@pytest.mark.parametrize(
    ("tensors", "config", "message"),
    [
        ({"forest.children": np.zeros((4, 2), np.int32)}, {}, "damaged"),
        ({"forest.votes": np.zeros((1, 3), np.uint8)}, {}, "damaged"),
        ({}, {"typical": "long"}, "damaged"),
        ({}, {"descriptors": 99}, "newer signlookup"),
    ],
)
def test_a_damaged_model_is_refused_on_loading(tensors, config, message, tmp_path):
    part, path = read_part(SHIPPED_SEGMENTER, PART), tmp_path / "model.safetensors"
    write_parts(path, {PART: ModelPart({**part.tensors, **tensors}, {**part.config, **config})})
    with pytest.raises(BadFileError, match=message):
        load_model(path)
