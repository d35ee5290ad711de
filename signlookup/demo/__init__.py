"""This package draws signers who perform invented signs, as footage for the demo and the tests.

The signs belong to no sign language, and no figure measured on them says anything about quality.
"""

from signlookup.demo.drawing import draw_frames
from signlookup.demo.performance import DICTIONARY_SIGNER, LEFT_HANDED, RIGHT_HANDED, landmarks
from signlookup.demo.signs import GLOSSES, REST

__all__ = [
    "DICTIONARY_SIGNER",
    "GLOSSES",
    "LEFT_HANDED",
    "REST",
    "RIGHT_HANDED",
    "draw_frames",
    "landmarks",
]
