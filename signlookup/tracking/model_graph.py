"""This module opens a LiteRT model file as a graph of layers that can be edited and saved again."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.schema_py_generated import BuiltinOperator as Kind

Layer = Any
"""A layer is the schema's `OperatorT`. Its `inputs` and `outputs` are numbers of tensors."""

_TYPES: dict[np.dtype, int] = {
    np.dtype(np.float32): schema.TensorType.FLOAT32,
    np.dtype(np.float16): schema.TensorType.FLOAT16,
    np.dtype(np.int32): schema.TensorType.INT32,
    np.dtype(np.int8): schema.TensorType.INT8,
}
_DTYPES = {code: dtype for dtype, code in _TYPES.items()}


class ModelGraph:
    """A model graph holds the `layers` that a model's given `outputs` need, in running order.

    Pictures are (1, height, width, channels). The inputs of a convolution are a picture, weights of
    (outputs, height, width, inputs) and biases. A depthwise one has (1, height, width, channels).
    """

    def __init__(self, content: bytes, outputs: Sequence[int]) -> None:
        self._model = schema.ModelT.InitFromPackedBuf(content, 0)
        self._graph = graph = self._model.subgraphs[0]
        graph.outputs = [graph.outputs[output] for output in outputs]
        needed, self._stored = set(graph.outputs), {}
        self.layers: list[Layer] = []
        for layer in reversed(graph.operators):
            layer.inputs, layer.outputs = list(layer.inputs), list(layer.outputs)
            if self.kind(layer) == Kind.DEQUANTIZE:  # It only widens 16-bit weights.
                self._stored[layer.outputs[0]] = layer.inputs[0]
            elif needed.intersection(layer.outputs):
                needed.update(layer.inputs)
                self.layers.insert(0, layer)

    def kind(self, layer: Layer) -> int:
        code = self._model.operatorCodes[layer.opcodeIndex]
        return int(max(code.builtinCode, code.deprecatedBuiltinCode))

    def readers(self, layer: Layer) -> list[Layer]:
        """List the layers that read a layer's output."""
        return [other for other in self.layers if layer.outputs[0] in other.inputs]

    def shape(self, tensor: int) -> list[int]:
        return [int(length) for length in self._graph.tensors[tensor].shape]

    def set_shape(self, tensor: int, shape: Sequence[int]) -> None:
        described = self._graph.tensors[tensor]
        described.shape, described.shapeSignature = list(shape), None

    def values(self, tensor: int) -> np.ndarray:
        """Read a constant tensor. 16-bit floats are given as 32-bit ones."""
        described = self._graph.tensors[self._stored.get(tensor, tensor)]
        data = self._model.buffers[described.buffer].data
        values = np.frombuffer(data, _DTYPES[described.type]).reshape(described.shape)
        return values.astype(np.float32) if values.dtype == np.float16 else values

    def new_tensor(self, shape: Sequence[int]) -> int:
        """Add a tensor of floats for a layer to write."""
        self._graph.tensors.append(schema.TensorT())
        self.set_shape(len(self._graph.tensors) - 1, shape)
        return len(self._graph.tensors) - 1

    def new_constant(self, values: np.ndarray, scales: np.ndarray | None = None) -> int:
        """Add a constant tensor. Rows of 8-bit integers stand for their products with `scales`."""
        tensor, buffer = self.new_tensor(values.shape), schema.BufferT()
        buffer.data = values.ravel().view(np.uint8)
        self._model.buffers.append(buffer)
        described = self._graph.tensors[tensor]
        described.type, described.buffer = _TYPES[values.dtype], len(self._model.buffers) - 1
        if scales is not None:
            described.quantization = schema.QuantizationParametersT()
            described.quantization.scale = scales
            described.quantization.zeroPoint = np.zeros(len(scales), np.int64)
        return tensor

    def new_layer(self, kind: int, inputs: list[int], output: int, options: Any = None) -> Layer:
        """Make a layer, which `replace` puts in its place."""
        layer, code = schema.OperatorT(), schema.OperatorCodeT()
        code.builtinCode = code.deprecatedBuiltinCode = kind
        codes = self._model.operatorCodes
        if kind not in (kinds := [known.builtinCode for known in codes]):
            codes.append(code)
        layer.opcodeIndex = [*kinds, kind].index(kind)
        layer.inputs, layer.outputs = inputs, [output]
        if options is not None:
            name = type(options).__name__.removesuffix("T")
            layer.builtinOptions = options
            layer.builtinOptionsType = getattr(schema.BuiltinOptions, name)
        return layer

    def replace(self, layer: Layer, others: Sequence[Layer]) -> None:
        place = self.layers.index(layer)
        self.layers[place : place + 1] = others

    def save(self) -> bytes:
        """Write a model file with only the tensors that are in use. This ends the editing."""
        model, graph = self._model, self._graph
        numbers: dict[int, int] = {}
        for layer in self.layers:
            layer.inputs = [
                self.new_constant(self.values(n)) if n in self._stored else n for n in layer.inputs
            ]
        graph.operators = self.layers
        for part in (graph, *self.layers):
            part.inputs = [numbers.setdefault(n, len(numbers)) for n in part.inputs]
            part.outputs = [numbers.setdefault(n, len(numbers)) for n in part.outputs]
        graph.tensors = [graph.tensors[n] for n in numbers]
        buffers = [schema.BufferT()]  # The first is empty, and stands for no values.
        for tensor in graph.tensors:
            buffer, tensor.buffer = model.buffers[tensor.buffer], 0
            if buffer.data is not None:
                tensor.buffer = len(buffers)
                buffers.append(buffer)
        model.buffers = buffers
        model.metadata = model.metadataBuffer = model.signatureDefs = None
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())
