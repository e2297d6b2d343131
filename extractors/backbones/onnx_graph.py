"""Builds a graph for ONNX Runtime in memory, and runs it on the calling thread."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnxruntime
from onnx import GraphProto, TensorProto, helper, numpy_helper

_OPSETS = {"": 17, "com.microsoft": 1}
_IR_VERSION = 8


class Graph:
    """One float32 input, which is called "input", and operators in the order in which they are added."""

    def __init__(self) -> None:
        opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
        self._model = helper.make_model(GraphProto(name="graph"), ir_version=_IR_VERSION, opset_imports=opsets)

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Returns the result's name. An array among the inputs becomes a constant."""
        domain, _, operator = operator.rpartition(".")
        name = f"{operator}{len(self._model.graph.node)}"
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._model.graph.node.append(helper.make_node(operator, names, [name], domain=domain, **attributes))
        return name

    def compile(self, input_shape: Sequence[int], output: str) -> Callable[[np.ndarray], np.ndarray]:
        """A function from the input to `output`, which many threads may call at once. The graph is used up."""
        self._model.graph.input.append(helper.make_tensor_value_info("input", TensorProto.FLOAT, input_shape))
        self._model.graph.output.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, None))
        model = self._model.SerializeToString()
        del self._model
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return lambda values: session.run(None, {"input": values})[0]

    def _constant(self, array: np.ndarray) -> str:
        name = f"constant{len(self._model.graph.initializer)}"
        self._model.graph.initializer.append(numpy_helper.from_array(array, name))
        return name
