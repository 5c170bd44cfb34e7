"""By default a circuit is about as accurate as the formula that was typed. The oracle is rational arithmetic."""

import math
import random
import re
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from click.testing import CliRunner

from polyrl import Circuit, solve, solve_many
from polyrl.cli import main

MAX_ERROR_RATIO = 100  # to the error of the typed formula
AT_LEAST_ONE = "6*q - 15*q**2 + 20*q**3 - 15*q**4 + 6*q**5 - q**6"  # 1 - (1 - q)^6
PAIRWISE_FORCES = " + ".join(f"2e-20*m{i}*m{j}" for i, j in combinations(range(26), 2))
NUMBER_PATTERN = re.compile(r"(?<![\w.])(?<!\*\*)\d+\.?\d*(?:e[-+]?\d+)?")  # any literal but an exponent


def evaluate_as_typed(text, arguments, number_type):
    "Evaluate `text` in Python on `arguments`, with each number in it converted to `number_type`."
    source = NUMBER_PATTERN.sub(lambda match: f"number_type('{match[0]}')", text)
    return eval(source, {"number_type": number_type} | arguments)


def to_fraction(value):
    return Fraction(float(value))


def assert_accurate(text, circuit, point, dtype):
    "Assert that `circuit`, at `point` in `dtype`, has at most MAX_ERROR_RATIO times the error of `text`."
    arguments = dict(zip(circuit.variables, np.array(point, dtype), strict=True))
    exact_arguments = {name: to_fraction(value) for name, value in arguments.items()}
    expected = evaluate_as_typed(text, exact_arguments, Fraction)
    typed_error = abs(to_fraction(evaluate_as_typed(text, arguments, dtype)) - expected)
    rounding_error = abs(expected) * to_fraction(np.finfo(dtype).eps)
    allowed_error = MAX_ERROR_RATIO * max(typed_error, rounding_error)

    actual = float(circuit.compile()(**arguments))
    assert math.isfinite(actual)
    assert abs(Fraction(actual) - expected) <= allowed_error, (text, point, actual, float(expected))


@pytest.mark.parametrize(
    ("text", "point", "dtype"),
    [
        (AT_LEAST_ONE, [3e-18], np.float64),
        (AT_LEAST_ONE, [2e-9], np.float32),
        ("x**2 + 2*x + y**2 + 2*y + 2*x*y", [1e-15, 3e-15], np.float64),
        ("x*y*z + x*y + x*z + y*z + x + y + z", [1e-12, 2e-13, 3e-12], np.float64),
        ("x*y + x + y", [1e-20, 1e-20], np.float64),
        ("(t - 999)*(t - 1000)*(t - 1001)", [1000.00001], np.float64),
        ("(t - 999)*(t - 1000)*(t - 1001)", [1001.001], np.float32),
        ("(x + 1)*(x - 1)", [1 + 2e-9], np.float64),
        ("(t - 86400000)**2 + (t - 86400002)**2", [86400001.25], np.float64),
        ("(u - v)*(u**2 + u*v + v**2)", [2.00000001, 2], np.float64),
        ("(a - e)*(d - g) - (b - g)*(c - e)", [1e8 + 0.1, 1e8 + 0.7, 1e8 - 0.3, 1e8 + 0.9, 1e8, 1e8], np.float64),
        ("(a - b)*c + (d - e)*c", [1e9 + 0.25, 1e9, 3, 1e-3 + 1e-9, 1e-3], np.float64),
        ("(x*y - 1)**2*(x*y + 1)", [3, 0.333333333], np.float64),
        ("1e-12*a*b + 1e-12*a*c", [1e25, 3e22, 4e21], np.float32),
        ("1e-12*a*b + 1e-12*c*d", [1e25, 3e22, 4e21, 1e24], np.float32),
        ("1e20*a*b + 1e20*c*d", [1e-25, 3e-22, 4e-21, 1e-24], np.float32),
        ("a*b*1e30", [1e20, 1e-25], np.float32),
        (PAIRWISE_FORCES, [3e24] * 26, np.float32),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_default_circuit_is_as_accurate_as_the_typed_formula(text, point, dtype):
    assert_accurate(text, solve(text).circuit, point, dtype)


@pytest.mark.parametrize("seed", range(20))
def test_random_products_of_differences_are_accurate_near_their_zeros(seed):
    rng = random.Random(seed)
    center = rng.choice([1, 7, 5000])

    def draw_difference():
        left, right = rng.sample(["x", "y", str(center), str(center + 1)], 2)
        return left if left.isdigit() and right.isdigit() else f"({left} - {right})"

    def draw_product():
        return "*".join(draw_difference() for _ in range(rng.randint(2, 3)))

    text = " + ".join(draw_product() for _ in range(rng.randint(1, 2)))
    circuit = solve(text, "x, y", effort=0.5).circuit
    for offsets in ((0, 0), (0, 1), (1, 0), (1, 1)):
        point = [center + offset + rng.uniform(1e-8, 9e-8) for offset in offsets]
        assert_accurate(text, circuit, point, np.float64)


def test_formula_without_a_shorter_circuit_keeps_its_evaluation_order():
    assert str(solve("3*z*y*x + w + v").circuit) == "t1 = 3 * z\nt2 = y * t1\nt3 = x * t2\nt4 = w + t3\nf = v + t4"


def test_rejected_circuit_is_reported():
    unguarded = solve(AT_LEAST_ONE, ignore_rounding=True)
    assert unguarded.rejected_size is None
    assert solve("x*y + x*z").rejected_size is None

    (batch_solution,) = solve_many([AT_LEAST_ONE], jobs=1)
    for guarded in (solve(AT_LEAST_ONE), batch_solution):
        assert guarded.rejected_size == unguarded.size < guarded.size
        assert not guarded.optimal
        assert f"a circuit of {unguarded.size} was rejected" in repr(guarded)
        assert "ignore_rounding" in repr(guarded)


@pytest.mark.parametrize(("dtype", "expected_size"), [("float64", 3), ("int64", 2), ("exact", 2)])
def test_cli_ignores_rounding_for_exact_types(dtype, expected_size, tmp_path):
    input_path = tmp_path / "g.txt"
    input_path.write_text("(x + 1)*(x - 1)")
    for command in (["solve", "--file", str(input_path)], ["batch", str(input_path), "--out", str(tmp_path / "out")]):
        result = CliRunner().invoke(main, [*command, "--to", "python", "--dtype", dtype])
        assert f"{expected_size} gates" in result.output


@pytest.mark.parametrize(
    "text", ["x - x", "0*(x + y)", "7", "10^400*x^2 + 10^400*x", "x^5000 + x^4999", "(x - x)^2 + y"]
)
def test_guard_adds_no_more_than_one_gate_to_degenerate_formulas(text):
    guarded = solve(text, effort=0.2).circuit
    unguarded = solve(text, effort=0.2, ignore_rounding=True).circuit
    assert Circuit.from_json(guarded.to_json()).size <= unguarded.size + 1
