"""This module runs MediaPipe's model files with LiteRT, without the layers that are not needed."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert.schema_py_generated import BuiltinOperator as Kind
from ai_edge_litert.schema_py_generated import ModelT

from signlookup.core.errors import SignlookupError
from signlookup.tracking.pictures import Picture, Region

_ZERO_WEIGHT = 1e-5
"""Some channels of the hand model have only weights below this."""

MODELS = Path(__file__).parents[1] / "weights" / "mediapipe"  # Filled by hatch_build.py.
_loaded = threading.local()  # An interpreter cannot serve two threads.

_log_lock = threading.Lock()


def _prune(model: bytes, outputs: tuple[int, ...]) -> bytes:
    """Remove the layers that only other `outputs` need, and the channels that nothing reads."""
    parsed = ModelT.InitFromPackedBuf(model, 0)
    graph = parsed.subgraphs[0]
    graph.outputs = [graph.outputs[output] for output in outputs]
    needed = set(graph.outputs)
    for layer in reversed(graph.operators):
        if needed.intersection(layer.outputs):
            needed.update(layer.inputs)
    graph.operators = [layer for layer in graph.operators if needed.intersection(layer.outputs)]
    pruner = _ChannelPruner(parsed)
    for layer in graph.operators:
        if pruner.kind(layer) == Kind.CONV_2D:
            pruner.narrow(layer)
    builder = flatbuffers.Builder(len(model))
    builder.Finish(parsed.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class _ChannelPruner:
    """This removes unused channels from a model whose weights are stored as 16-bit floats."""

    def __init__(self, model: Any) -> None:
        self._model, self._graph = model, model.subgraphs[0]
        self._readers: dict[int, list[Any]] = defaultdict(list)
        self._stored: dict[int, int] = {}
        for layer in self._graph.operators:
            for tensor in layer.inputs:
                self._readers[tensor].append(layer)
            if self.kind(layer) == Kind.DEQUANTIZE:
                self._stored[layer.outputs[0]] = layer.inputs[0]

    def kind(self, layer: Any) -> int:
        code = self._model.operatorCodes[layer.opcodeIndex]
        return int(max(code.builtinCode, code.deprecatedBuiltinCode))

    def narrow(self, convolution: Any) -> None:
        """Drop the channels of a convolution that the layers after it weigh with zero."""
        passing, readers = [convolution], self._readers[convolution.outputs[0]]
        while len(readers) == 1 and self.kind(readers[0]) in (Kind.DEPTHWISE_CONV_2D, Kind.MEAN):
            passing += readers
            readers = self._readers[readers[0].outputs[0]]
        if {self.kind(layer) for layer in readers} not in ({Kind.CONV_2D}, {Kind.FULLY_CONNECTED}):
            return
        weights = [self._weights(layer.inputs[1]) for layer in readers]
        kept = (
            np.concatenate([abs(w).reshape(-1, w.shape[-1]) for w in weights]).max(0) > _ZERO_WEIGHT
        )
        if kept.all():
            return
        for layer in readers:
            self._keep(layer.inputs[1], kept, -1)
        for layer in passing:
            self._reshape(layer.outputs[0], kept, -1)
            if self.kind(layer) != Kind.MEAN:
                self._keep(layer.inputs[1], kept, 0 if layer is convolution else -1)
                self._keep(layer.inputs[2], kept, 0)

    def _weights(self, tensor: int) -> np.ndarray:
        stored = self._graph.tensors[self._stored[tensor]]
        return np.frombuffer(self._model.buffers[stored.buffer].data, "<f2").reshape(stored.shape)

    def _keep(self, tensor: int, kept: np.ndarray, axis: int) -> None:
        buffer = self._model.buffers[self._graph.tensors[self._stored[tensor]].buffer]
        buffer.data = self._weights(tensor).compress(kept, axis).ravel().view(np.uint8)
        self._reshape(tensor, kept, axis)
        self._reshape(self._stored[tensor], kept, axis)

    def _reshape(self, tensor: int, kept: np.ndarray, axis: int) -> None:
        described = self._graph.tensors[tensor]
        described.shape, described.shapeSignature = np.array(described.shape), None
        described.shape[axis] = kept.sum()


def run(
    name: str,
    picture: Picture,
    region: Region,
    *,
    signed: bool = False,
    smooth: bool = True,
    outputs: tuple[int, ...] | None = None,
) -> list[np.ndarray]:
    """Run the model `name` on a region of a picture, and return all or the given `outputs`.

    The model gets pixels from 0 to 1, or if `signed`, from -1 to 1.
    """
    networks = vars(_loaded)
    if name not in networks:
        networks[name] = _Interpreter(name, outputs)
    network = networks[name]
    return network(picture.rgb(region, network.side, smooth=smooth), signed)


class _Interpreter:
    """This is one loaded model, to be called with (side, side, 3) RGB pixels."""

    def __init__(self, name: str, outputs: tuple[int, ...] | None) -> None:
        from ai_edge_litert.interpreter import Interpreter

        path = MODELS / f"{name}.tflite"
        if not path.is_file():
            raise SignlookupError(
                f"the tracking model {path} is missing: installing signlookup with pip fetches it"
            )
        model = path.read_bytes()
        with _no_native_log():
            self._interpreter = Interpreter(
                model_content=_prune(model, outputs) if outputs else model, num_threads=1
            )
            self._interpreter.allocate_tensors()
        source = self._interpreter.get_input_details()[0]
        self.side = int(source["shape"][1])
        self._input = self._interpreter.tensor(source["index"])
        self._outputs = [output["index"] for output in self._interpreter.get_output_details()]

    def __call__(self, pixels: np.ndarray, signed: bool) -> list[np.ndarray]:
        np.multiply(pixels, np.float32((2 if signed else 1) / 255), out=self._input()[0])
        if signed:
            np.subtract(self._input(), 1, out=self._input())
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index)[0] for index in self._outputs]


@contextmanager
def _no_native_log() -> Iterator[None]:
    """Silence standard error, where LiteRT announces its CPU delegate with no switch to stop it."""
    with _log_lock, Path(os.devnull).open("wb") as nowhere:
        saved = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)
