"""Arithmetic that ties one parameter to others. The text is parsed, and never run as code."""

import ast
from collections.abc import Callable, Mapping

import numpy as np

from spinfer.errors import InputError

MAX_LENGTH = 200
_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_FUNCTIONS: dict[str, np.ufunc] = {"sqrt": np.sqrt, "exp": np.exp, "abs": np.abs, "sin": np.sin, "cos": np.cos}
_ALLOWED = f"Use numbers, parameters, + - * / ^, brackets and {', '.join(_FUNCTIONS)}."

Lookup = Callable[[str], np.ndarray | float]


class Expression:
    def __init__(self, text: str) -> None:
        self.text = text
        if len(text) > MAX_LENGTH:
            raise InputError(f"An expression may have at most {MAX_LENGTH} characters.")
        names: dict[str, None] = {}

        def note(name: str) -> float:
            names[name] = None
            return 1.0

        try:
            self._tree = ast.parse(text.strip().replace("^", "**").replace("−", "-"), mode="eval").body
            with np.errstate(all="ignore"):
                _evaluate(self._tree, note)
        except SyntaxError, ValueError, KeyError, OverflowError:
            raise InputError(f'"{text}" is not an expression. {_ALLOWED}') from None
        self.names = tuple(names)

    def __call__(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.asarray(_evaluate(self._tree, values.__getitem__))


def _evaluate(node: ast.expr, lookup: Lookup) -> np.ndarray | float:
    match node:
        case ast.Constant(value=int(number) | float(number)):
            return float(number)
        case ast.Name(id=name):
            return lookup(name)
        case ast.UnaryOp(op=operator, operand=operand):
            return _OPERATORS[type(operator)](_evaluate(operand, lookup))
        case ast.BinOp(left=left, op=binary, right=right):
            return _OPERATORS[type(binary)](_evaluate(left, lookup), _evaluate(right, lookup))
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]):
            return _FUNCTIONS[name](_evaluate(argument, lookup))
    raise ValueError
