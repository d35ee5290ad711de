"""This module rewrites the layers of a landmark model, so that a CPU runs it faster.

The rewrites need no sample pictures, and are quick enough to be made whenever a model is loaded.
"""

from copy import copy

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.schema_py_generated import BuiltinOperator as Kind

from signlookup.tracking.model_graph import Layer, ModelGraph

_VECTOR = 16
"""The widest vector registers hold this many floats. A part of one is slower than a whole one."""
_PACKED = 4
"""This is the number of neighbouring pixels that `pack_pixels` treats as one."""
_ZERO_WEIGHT = 1e-5
"""A weight below this counts as zero. Some channels of the hand model have no others."""
_MIN_QUANTISED_WEIGHTS = 8192
"""A layer needs this many weights to be quantised. Smaller ones double the error for no gain."""
_MIN_QUANTISED_SIDE = 7
"""A layer needs this many pixels a side to be quantised. Smaller ones hold the body's places."""
_CACHED_WEIGHTS = 6400
"""About this many weights of a depthwise convolution stay in the fastest cache."""


def prune_channels(graph: ModelGraph) -> None:
    """Drop the channels that are weighed with zero, and pad the rest to whole vectors.

    This changes no output.
    """
    for convolution in graph.layers:
        if graph.kind(convolution) != Kind.CONV_2D:
            continue
        passing, readers = [convolution], graph.readers(convolution)
        while len(readers) == 1 and graph.kind(readers[0]) in (Kind.DEPTHWISE_CONV_2D, Kind.MEAN):
            passing += readers
            readers = graph.readers(readers[0])
        if set(map(graph.kind, readers)) not in ({Kind.CONV_2D}, {Kind.FULLY_CONNECTED}):
            continue
        weights = (abs(graph.values(layer.inputs[1])) for layer in readers)
        greatest = np.concatenate([w.reshape(-1, w.shape[-1]) for w in weights]).max(0)
        kept = np.flatnonzero(greatest > _ZERO_WEIGHT)
        count = len(kept) + -len(kept) % _VECTOR
        if count == len(greatest):
            continue
        for layer in readers:
            layer.inputs[1] = _take(graph, layer.inputs[1], kept, -1, count)
        for layer in passing:
            if graph.kind(layer) == Kind.MEAN:
                graph.set_shape(layer.outputs[0], [*graph.shape(layer.outputs[0])[:-1], count])
            else:
                _keep_channels(graph, layer, kept, count)


def split_wide_layers(graph: ModelGraph) -> None:
    """Run each wide depthwise convolution, and the convolution before it, in groups of channels.

    A group's weights stay in the cache from one pixel to the next. This changes no output.
    """
    for convolution in list(graph.layers):
        readers = graph.readers(convolution)
        if [*map(graph.kind, [convolution, *readers])] != [Kind.CONV_2D, Kind.DEPTHWISE_CONV_2D]:
            continue
        (depthwise,) = readers
        _, high, wide, channels = graph.shape(depthwise.inputs[1])
        size = _CACHED_WEIGHTS // (high * wide * _VECTOR) * _VECTOR
        if channels <= size:
            continue
        layers = []
        for kept in np.split(np.arange(channels), range(size, channels, size)):
            source = convolution.inputs[0]
            for layer in map(copy, (convolution, depthwise)):
                output = graph.new_tensor(graph.shape(layer.outputs[0]))
                layer.inputs, layer.outputs = [source, *layer.inputs[1:]], [output]
                _keep_channels(graph, layer, kept, len(kept))
                layers.append(layer)
                source = output
        options = schema.ConcatenationOptionsT()
        options.axis = 3
        groups = [layer.outputs[0] for layer in layers[1::2]]
        join = graph.new_layer(Kind.CONCATENATION, groups, depthwise.outputs[0], options)
        graph.replace(convolution, layers)
        graph.replace(depthwise, [join])


def _keep_channels(graph: ModelGraph, layer: Layer, kept: np.ndarray, count: int) -> None:
    """Let a convolution write the channels `kept`, and after them zeros, `count` in all."""
    axis = 0 if graph.kind(layer) == Kind.CONV_2D else -1
    layer.inputs[1] = _take(graph, layer.inputs[1], kept, axis, count)
    layer.inputs[2] = _take(graph, layer.inputs[2], kept, 0, count)
    graph.set_shape(layer.outputs[0], [*graph.shape(layer.outputs[0])[:-1], count])


def _take(graph: ModelGraph, tensor: int, kept: np.ndarray, axis: int, count: int) -> int:
    """Copy the places `kept` along an axis of a constant, with zeros up to the length `count`."""
    values = graph.values(tensor).take(np.resize(kept, count), axis)
    values.swapaxes(0, axis)[len(kept) :] = 0
    return graph.new_constant(values)


def quantise(graph: ModelGraph) -> None:
    """Compute the large 1 x 1 convolutions in 8-bit integers, by dynamic range quantisation.

    They become fully connected layers, for which LiteRT scales each pixel by its own range. All
    other layers stay in floats.
    """
    for layer in list(graph.layers):
        if graph.kind(layer) != Kind.CONV_2D or graph.shape(layer.inputs[1])[1:3] != [1, 1]:
            continue
        weights = graph.values(layer.inputs[1])[:, 0, 0]
        side = graph.shape(layer.outputs[0])[1]
        if weights.size < _MIN_QUANTISED_WEIGHTS or side < _MIN_QUANTISED_SIDE:
            continue
        scales = abs(weights).max(1).clip(min=1e-9) / 127
        integers = graph.new_constant(np.rint(weights / scales[:, None]).astype(np.int8), scales)
        options = schema.FullyConnectedOptionsT()
        options.keepNumDims = options.asymmetricQuantizeInputs = True
        options.fusedActivationFunction = layer.builtinOptions.fusedActivationFunction
        inputs = [layer.inputs[0], integers, layer.inputs[2]]
        graph.replace(
            layer, [graph.new_layer(Kind.FULLY_CONNECTED, inputs, layer.outputs[0], options)]
        )


def halve_input(graph: ModelGraph) -> None:
    """Let a model read a picture of half the side, as if each pixel were repeated 2 x 2 times.

    Its first layer must be a 3 x 3 convolution with a stride of 2.
    """
    first = graph.layers[0]
    _, high, wide, colours = graph.shape(first.inputs[0])
    graph.set_shape(first.inputs[0], [1, high // 2, wide // 2, colours])
    weights = graph.values(first.inputs[1])
    for axis in (1, 2):
        weights = np.add.reduceat(weights, [0, 2], axis)
    first.inputs[1] = graph.new_constant(weights)
    first.builtinOptions.strideH = first.builtinOptions.strideW = 1


def fold_scaling(graph: ModelGraph) -> None:
    """Fold each layer that only scales and shifts channels into the unpadded convolution after it.

    This changes no output.
    """
    for layer in list(graph.layers):
        readers = graph.readers(layer)
        if [*map(graph.kind, [layer, *readers])] != [Kind.DEPTHWISE_CONV_2D, Kind.CONV_2D]:
            continue
        (convolution,) = readers
        scales, shifts = map(graph.values, layer.inputs[1:])
        if (
            scales.size == shifts.size
            and not layer.builtinOptions.fusedActivationFunction
            and convolution.builtinOptions.padding == schema.Padding.VALID
        ):
            weights, biases = map(graph.values, convolution.inputs[1:])
            folded = weights * scales, biases + (weights @ shifts).sum((1, 2))
            convolution.inputs = [layer.inputs[0], *map(graph.new_constant, folded)]
            graph.replace(layer, [])


def pack_pixels(graph: ModelGraph) -> None:
    """Let layers of a few channels treat neighbouring pixels as one, to fill whole vectors.

    This changes no output.
    """
    for layer in list(graph.layers):
        source, output, kind = layer.inputs[0], layer.outputs[0], graph.kind(layer)
        before, after = graph.shape(source), graph.shape(output)
        if kind not in (Kind.CONV_2D, Kind.DEPTHWISE_CONV_2D, Kind.PRELU):
            continue
        if after[3] >= _VECTOR or after[2] != before[2] or after[2] % _PACKED:
            continue
        weights, *biases = map(graph.values, layer.inputs[1:])
        if kind == Kind.CONV_2D and weights.shape[2] == 2:
            outputs, high, _, inputs = weights.shape
            shifted = np.zeros((_PACKED, outputs, high, 2 * _PACKED, inputs), np.float32)
            for pixel in range(_PACKED):
                shifted[pixel, :, :, pixel : pixel + 2] = weights
            weights = shifted.reshape(_PACKED * outputs, high, 2, _PACKED * inputs)
        elif weights.size == after[3]:  # It has one weight for each channel.
            weights = np.tile(weights, _PACKED)
        else:
            continue
        constants = map(graph.new_constant, [weights, *(np.tile(b, _PACKED) for b in biases)])
        layer.inputs = [graph.new_tensor(_packed(before)), *constants]
        layer.outputs = [graph.new_tensor(_packed(after))]
        packing = _reshape(graph, source, layer.inputs[0])
        graph.replace(layer, [packing, layer, _reshape(graph, layer.outputs[0], output)])


def _packed(shape: list[int]) -> list[int]:
    return [*shape[:2], shape[2] // _PACKED, shape[3] * _PACKED]


def _reshape(graph: ModelGraph, source: int, output: int) -> Layer:
    lengths = graph.new_constant(np.array(graph.shape(output), np.int32))
    return graph.new_layer(Kind.RESHAPE, [source, lengths], output)
