"""Builds a graph for ONNX Runtime in memory, and runs it on the calling thread."""

from collections.abc import Callable, Sequence

import numpy as np

_ELEMENT_TYPES = {"float32": 1, "int8": 3, "int64": 7}
_OPSETS = {"": 17, "com.microsoft": 1}
_IR_VERSION = 8


class Graph:
    """One float32 input, which is called "input", and operators in the order in which they are added.

    It writes the few protobuf messages itself, since importing the onnx package takes longer than 30 frames do.
    """

    def __init__(self) -> None:
        self._nodes: list[bytes] = []
        self._constants: list[bytes] = []

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: float | list[int]) -> str:
        """Returns the result's name. An array among the inputs becomes a constant."""
        domain, _, operator = operator.rpartition(".")
        name = f"{operator}{len(self._nodes)}"
        node = [(1, each if isinstance(each, str) else self._constant(each)) for each in inputs]
        settings = [(5, _attribute(key, value)) for key, value in attributes.items()]
        self._nodes.append(_message(*node, (2, name), (4, operator), (7, domain), *settings))
        return name

    def compile(self, input_shape: Sequence[int], output: str) -> Callable[[np.ndarray], np.ndarray]:
        """A function from the input to `output`, which many threads may call at once."""
        import onnxruntime

        shape = _message(*((1, _message((1, side))) for side in input_shape))
        graph = _message(
            *((1, node) for node in self._nodes),
            (2, "graph"),
            *((5, constant) for constant in self._constants),
            (11, _message((1, "input"), (2, _message((1, _message((1, 1), (2, shape))))))),
            (12, _message((1, output), (2, _message((1, _message((1, 1))))))),
        )
        opsets = ((8, _message((1, domain), (2, version))) for domain, version in _OPSETS.items())
        model = _message((1, _IR_VERSION), (7, graph), *opsets)
        del graph, self._constants[:]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return lambda values: session.run(None, {"input": values})[0]

    def _constant(self, array: np.ndarray) -> str:
        name, sides = f"constant{len(self._constants)}", ((1, side) for side in array.shape)
        self._constants.append(_message(*sides, (2, _ELEMENT_TYPES[array.dtype.name]), (8, name), (9, array.tobytes())))
        return name


def _attribute(name: str, value: float | list[int]) -> bytes:
    if isinstance(value, list):
        return _message((1, name), (20, 7), *((8, each) for each in value))
    if isinstance(value, int):
        return _message((1, name), (20, 2), (3, value))
    return _message((1, name), (20, 1), (2, value))


def _message(*fields: tuple[int, float | str | bytes]) -> bytes:
    """A protobuf message from its fields' numbers, as onnx.proto gives them, and their values."""
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [_varint(number << 3), _varint(value % 2**64)]
        elif isinstance(value, float):
            parts += [_varint(number << 3 | 5), np.array(value, "<f4").tobytes()]
        else:
            content = value.encode() if isinstance(value, str) else value
            parts += [_varint(number << 3 | 2), _varint(len(content)), content]
    return b"".join(parts)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
