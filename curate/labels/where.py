"""Conditions such as `jerk_level >= 2 and idle_start < 1`. They are parsed and interpreted, never executed."""

import ast
import operator
import re
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from curate.errors import CurateError, did_you_mean

MAX_LENGTH = 2000

_COMPARISONS = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_ARITHMETIC = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide}
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|[0-9.][\w.]*|(?:curate\.)?([A-Za-z_]\w*)|&&?|\|\|?|(?<![<>=!])=(?!=)""")
_SPELLINGS = {"&&": " and ", "&": " and ", "||": " or ", "|": " or ", "=": "==", "true": "1", "false": "0"}
_SPELLINGS |= {word: word for word in ("and", "or", "not", "in")}
_UNKNOWN = 0.5  # truth is 0, 1, or this where a score is undefined: then neither a condition nor its opposite holds


def matches(condition: str, columns: Mapping[str, np.ndarray]) -> np.ndarray:
    def spell(token: re.Match[str]) -> str:
        # The prefix lets a label be called return or pass.
        return _SPELLINGS.get(token[0].lower()) or (f"_{token[1]}" if token[1] else token[0])

    try:
        if len(condition) > MAX_LENGTH:
            raise ValueError(f"it is over {MAX_LENGTH} characters")
        tree = ast.parse(_TOKEN.sub(spell, " ".join(condition.splitlines())).strip(), mode="eval")
        with np.errstate(all="ignore"):
            truth = _Interpreter(columns).truth(tree.body)
    except (SyntaxError, ValueError, TypeError, RecursionError, OverflowError, MemoryError) as error:
        cause = error if type(error) is ValueError else "it is not a comparison of labels and numbers"
        raise CurateError(
            f'Cannot read --where {condition[:80]!r}: {cause}. Write it like "jerk_level >= 2 and idle_start < 1".'
        ) from error
    return np.broadcast_to(truth == 1, len(next(iter(columns.values()))))


class _Interpreter:
    def __init__(self, columns: Mapping[str, np.ndarray]) -> None:
        self.columns = columns

    def truth(self, node: ast.expr) -> np.ndarray:
        match node:
            case ast.BoolOp(op, parts):
                return reduce(np.minimum if isinstance(op, ast.And) else np.maximum, map(self.truth, parts))
            case ast.UnaryOp(ast.Not(), part):
                return 1 - self.truth(part)
            case ast.Compare(first, ops, rest):
                return reduce(np.minimum, map(self.compare, [first, *rest], ops, rest))
            case ast.Name(name) if set(np.nan_to_num(self.value(node)).tolist()) <= {0, 1} and "_level" not in name:
                return self.compare(node, ast.NotEq(), ast.Constant(0))
        raise ValueError("a number stands where a comparison should")

    def compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> np.ndarray:
        if isinstance(op, ast.In | ast.NotIn):
            if isinstance(right, ast.List | ast.Tuple | ast.Set):
                found: np.ndarray = reduce(
                    np.maximum, (self.compare(left, ast.Eq(), item) for item in right.elts), np.zeros(())
                )
            else:
                found = (np.strings.find(self.value(right), self.value(left)) >= 0) * 1.0
            return found if isinstance(op, ast.In) else 1 - found
        first, second = self.value(left), self.value(right)
        texts = [np.asarray(side).dtype.kind in "UT" for side in (first, second)]
        if type(op) not in _COMPARISONS or texts[0] != texts[1]:
            raise TypeError
        holds = _COMPARISONS[type(op)](first, second)
        return np.where(False if texts[0] else np.isnan(first) | np.isnan(second), _UNKNOWN, holds)

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(str(text)):
                return text
            case ast.Constant(int(number) | float(number)):
                return float(number)  # compared in the column's own precision
            case ast.UnaryOp(ast.USub(), part):
                return -self.value(part)
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return _ARITHMETIC[type(op)](self.value(left), self.value(right), dtype=float)
            case ast.Name(name) if name[1:] in self.columns:
                return self.columns[name[1:]]
            case ast.Name(name):
                raise CurateError(
                    f"--where uses {name[1:]}, which is not stored, or varies by frame."
                    f"{did_you_mean(name[1:], self.columns)} Score it first, or use one of {', '.join(self.columns)}."
                )
        raise TypeError
