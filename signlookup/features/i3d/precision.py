"""This module chooses the precision in which an I3D network encodes.

Precision is no setting of an index. It changes the features only slightly, so an index can be
made on one computer and searched on another.
"""

import logging
import os

import torch

from signlookup.core.errors import SignlookupError
from signlookup.features.i3d.recipes import Recipe
from signlookup.models.i3d import I3DNetwork, Inception, for_inference
from signlookup.models.i3d_convolutions import has_bfloat16, has_int8
from signlookup.models.i3d_cpu import MAX_INT8_ERROR, CpuInception, int8_error

log = logging.getLogger(__name__)

BITS_VARIABLE = "SIGNLOOKUP_I3D_BITS"


def fewest_bits() -> int:
    """Read from the environment how few bits a layer may compute in."""
    bits = os.environ.get(BITS_VARIABLE, "").strip() or "8"
    if bits not in ("8", "16", "32"):
        raise SignlookupError(f"{BITS_VARIABLE} is 8, 16 or 32, not {bits!r}")
    return int(bits)


def fastest_network(
    network: I3DNetwork, recipe: Recipe, device: torch.device, bits: int
) -> I3DNetwork:
    """Make the fastest copy of a network for inference that uses at least so many bits."""
    # In bfloat16, ResNet's features fall below a centred cosine of 0.99 in many windows.
    if device.type != "cpu" or not isinstance(network, Inception):
        return for_inference(network, device)
    dtype = torch.bfloat16 if bits <= 16 and has_bfloat16() else torch.float32
    if bits == 8 and has_int8():
        # Every Inception recipe centres the pixels on grey, and scales all colours alike.
        quantised = CpuInception(network, dtype, pixel_step=1 / (255 * recipe.std[0]))
        if (error := int8_error(quantised, network)) <= MAX_INT8_ERROR:
            return quantised
        log.debug("8 bits give these I3D weights an error of %.2f, so they are not used", error)
    return CpuInception(network, dtype, pixel_step=None)
