"""Constant folding for an exported program.

Whatever the program derives from its parameters alone is computed once, and stored in their place.
Examples are MoNet's blended kernels, and weights with a batch norm folded into them.
"""

import math
from typing import Any

import numpy as np
import paddle

from ..paddle_internals import in_static_mode

_PARAMETER = "builtin.parameter"
# Operators without side effects. Any other one is left to the engine.
_CONSTANTS = "full", "full_int_array", "assign_value_"
_ARITHMETIC = "add", "subtract", "multiply", "divide", "scale", "matmul", "sum"
_ELEMENTWISE = "cast", "exp", "sqrt", "square"
_REARRANGING = "reshape", "flatten", "unsqueeze", "transpose", "concat", "slice", "unstack"
_PURE = {f"pd_op.{name}" for name in _CONSTANTS + _ARITHMETIC + _ELEMENTWISE + _REARRANGING}
_PURE |= {"builtin.combine", "builtin.split"}
_LONGEST_SHAPE = 8  # A shorter constant may be a shape, which paddle2onnx must find in the program.


def fold_constants(prefix: str) -> None:
    """Rewrite the files of `paddle.jit.save`."""
    scope = paddle.static.Scope()
    with in_static_mode(), paddle.static.scope_guard(scope):
        executor = paddle.static.Executor(paddle.CPUPlace())
        program, _, outputs = paddle.static.load_inference_model(prefix, executor)
        constant_ops, weights = _derived_weights(program)
        if not weights:
            return
        arrays = _evaluate(program, constant_ops, weights, executor)
        with paddle.static.program_guard(program, paddle.static.Program()):
            for number, (weight, array) in enumerate(zip(weights, arrays, strict=True)):
                name = f"folded_{number}"
                stored = paddle.static.create_parameter(
                    list(array.shape),
                    weight.dtype,
                    name,
                    default_initializer=paddle.nn.initializer.Constant(),
                )
                scope.var(name).get_tensor().set(array, paddle.CPUPlace())
                weight.replace_all_uses_with(stored)
        inputs = [op.result(0) for op in program.global_block().ops if op.name() == "pd_op.data"]
        # Saving drops whatever the outputs no longer need.
        paddle.static.save_inference_model(prefix, inputs, outputs, executor, program=program)


def _derived_weights(program: paddle.static.Program) -> tuple[set[int], list[Any]]:
    """The ids of the operators that depend on no input, and the derived weights to store.

    Those weights are the results that come from stored data and that other operators use.
    """
    constant_ops: set[int] = set()
    weight_ops: set[int] = set()
    operators = program.global_block().ops
    for op in operators:
        sources = {
            each.get_defining_op().id() for each in op.operands_source() if each.initialized()
        }
        is_constant = op.name() in _PURE and sources <= constant_ops
        if op.name() == _PARAMETER or is_constant:
            constant_ops.add(op.id())
        if _holds_data(op) or (is_constant and sources & weight_ops):
            weight_ops.add(op.id())
    weights = []
    for op in operators:
        if op.id() not in weight_ops or op.name() == _PARAMETER:
            continue
        for result in op.results():
            if result.is_dense_tensor_type() and _is_used_outside(result, constant_ops):
                weights.append(result)
    return constant_ops, weights


def _is_used_outside(value: Any, op_ids: set[int]) -> bool:
    return any(user.id() not in op_ids for user in value.all_used_ops())


def _holds_data(op: Any) -> bool:
    """Whether it is a parameter, or a large constant that each run would build again."""
    if op.name() == "pd_op.assign_value_":
        return math.prod(op.result(0).shape) > _LONGEST_SHAPE
    return bool(op.name() == _PARAMETER)


def _evaluate(
    program: paddle.static.Program,
    constant_ops: set[int],
    weights: list[Any],
    executor: paddle.static.Executor,
) -> list[np.ndarray]:
    """Run a copy of the program that has only the constant operators."""
    mapping = paddle.pir.IrMapping()
    copy = program.clone(mapping)
    block = copy.global_block()
    pairs = list(zip(program.global_block().ops, block.ops, strict=True))
    for original, copied in reversed(pairs):
        if original.id() not in constant_ops:
            block.remove_op(copied)
    return executor.run(copy, fetch_list=[mapping.look_up(weight) for weight in weights])
