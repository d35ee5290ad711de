from dataclasses import replace

import numpy as np
import pytest

from signlookup.annotate.articulators import articulator_tiers, head_direction, mouthing
from signlookup.annotate.stretches import INNER_LIPS, LabelledSpan, Stretch, measure_face
from signlookup.core.tracks import NOSE
from signlookup.demo import LEFT_HANDED, RIGHT_HANDED, landmarks


def values(stretch, tier):
    return [span.label for span in articulator_tiers(stretch, stretch.spans)[tier]]


def face(opening=0.0, turn=0.0):
    """A mesh whose inner lips are an ellipse, turned by degrees towards the signer's left."""
    mesh = np.zeros((468, 3))
    around = np.linspace(0, 2 * np.pi, len(INNER_LIPS), endpoint=False)
    mesh[INNER_LIPS, :2] = np.c_[np.cos(around), opening * np.sin(around)] / 4
    mesh[[33, 263, 234, 454], 0] = -0.6, 0.6, -1, 1
    mesh[[10, 152], 1] = -1.5, 0.6
    cos, sin = np.cos(np.radians(turn)), np.sin(np.radians(turn))
    return mesh @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])


def with_faces(stretch, faces):
    meshes = [*faces, *[face()] * (len(stretch) - len(faces))]
    return replace(stretch, face=measure_face(np.stack(meshes)))


@pytest.mark.parametrize(("signer", "side"), [(RIGHT_HANDED, "right"), (LEFT_HANDED, "left")])
def test_the_hands_are_described(signed, signer, side):
    stretch = signed(["HOUSE", "RAIN", "RIVER", "SUN"], signer)
    assert values(stretch, "hand motion") == ["symmetric", "opposed", "one-handed", "one-handed"]
    places = values(stretch, "place")
    assert (places[0], places[3]) == ("chest centre", f"head {side}")
    house, _, river, _ = map(float, values(stretch, "hand to head"))
    assert house < 0.7 < 0.9 < river


def test_mouthing_is_where_the_lips_part(signed):
    stretch = signed(["SUN"], RIGHT_HANDED)
    assert mouthing(stretch) == []
    parted = with_faces(stretch, [face(0.02)] * 10 + [face(0.5)] * 6 + [face()] * 5 + [face(0.5)])
    assert mouthing(parted) == [LabelledSpan(10, 16, "open")]


def test_head_direction_comes_from_the_face_mesh(signed):
    stretch = with_faces(signed(["SUN", "MOON"], RIGHT_HANDED), [face(turn=25)] * 8)
    assert head_direction(stretch) == [LabelledSpan(0, 8, "left")]


def test_head_direction_comes_from_the_nose_where_there_is_no_mesh():
    points, _ = landmarks(["SUN", "MOON", "BIRD"], RIGHT_HANDED)
    points[10:20, NOSE, 0] -= 0.05
    points[40:50, NOSE, 1] += 0.05
    assert head_direction(Stretch.of(points)) == [
        LabelledSpan(10, 20, "right"),
        LabelledSpan(40, 50, "down"),
    ]
