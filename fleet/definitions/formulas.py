"""The arithmetic of derived quantities, evaluated on whole columns and never by `eval`."""

import ast
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from simpleeval import SimpleEval

from fleet.validation.limits import MAX_FORMULA_LENGTH, MAX_MAGNITUDE

CONSTANTS = {"pi": np.pi}
FUNCTIONS = {
    "abs": np.abs,
    "sqrt": np.sqrt,
    "log": np.log,
    "exp": np.exp,
    "min": np.minimum,
    "max": np.maximum,
}
OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}


@lru_cache(maxsize=1024)
def parse(formula: str) -> ast.expr:
    """Raises ValueError for anything but arithmetic."""
    if len(formula) > MAX_FORMULA_LENGTH:
        raise ValueError(f"a formula may be {MAX_FORMULA_LENGTH} characters long at most")
    try:
        tree = ast.parse(formula.strip(), mode="eval").body
    except SyntaxError as error:
        raise ValueError(f"cannot read the formula at character {error.offset or 1}") from None
    _check(tree)
    return tree


def inputs(formula: str) -> list[str]:
    """The quantities that a formula reads."""
    names = (node.id for node in ast.walk(parse(formula)) if isinstance(node, ast.Name))
    return [name for name in dict.fromkeys(names) if name not in CONSTANTS | FUNCTIONS]


def evaluate(formula: str, columns: Mapping[str, ArrayLike]) -> NDArray[np.float64]:
    """The formula's value, missing (NaN) wherever it is undefined, as after a division by zero."""
    evaluator = SimpleEval(OPERATORS, FUNCTIONS, {**columns, **CONSTANTS})
    with np.errstate(all="ignore"):
        result = evaluator.eval(formula, previously_parsed=parse(formula))
    return np.where(np.abs(result) <= MAX_MAGNITUDE, result, np.nan)


def _check(node: ast.expr) -> None:
    match node:
        case ast.Name(name) if name not in FUNCTIONS:
            pass
        case ast.Constant(int() | float() as number) if abs(number) <= MAX_MAGNITUDE:
            node.value = float(number)  # Integers would overflow in silence.
        case ast.UnaryOp(operator, operand) if type(operator) in OPERATORS:
            _check(operand)
        case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
            _check(left)
            _check(right)
        case ast.Call(ast.Name(name), arguments, []) if (
            name in FUNCTIONS and len(arguments) == FUNCTIONS[name].nin
        ):
            for argument in arguments:
                _check(argument)
        case _:
            raise ValueError(
                f"`{ast.unparse(node)}` is not allowed; use numbers, channels, + - * / **, "
                "abs(x), sqrt(x), log(x), exp(x), min(x, y) and max(x, y)"
            )
