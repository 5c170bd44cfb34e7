"Property tests. Random circuits are expanded and solved, and SymPy checks the results independently of our expansion."

import contextlib
import random
from fractions import Fraction

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import RINGS, draw_circuit

import polyrl
from polyrl.algebra.rings import Ring
from polyrl.circuits.circuit import get_operands
from polyrl.circuits.operations import format_operation


def get_expressions(circuit):
    "The SymPy expression of each output of `circuit`, as a list even if there is one."
    expressions = circuit.to_sympy()
    return expressions if isinstance(expressions, list) else [expressions]


def assert_same_polynomials(actual_circuit, expected_circuit):
    modulus = expected_circuit.ring.modulus
    for actual, expected in zip(get_expressions(actual_circuit), get_expressions(expected_circuit), strict=True):
        difference = sympy.Poly(sympy.expand(actual - expected), *sympy.symbols("x y z"))
        residues = [coefficient % modulus if modulus else coefficient for coefficient in difference.coeffs()]
        assert set(residues) == {0}


def evaluate_exactly(circuit, point):
    "The result that a generated function must return at `point`: a number, or a list for multiple outputs."
    values = circuit.run(dict(zip(circuit.variables, point, strict=True)))
    if modulus := circuit.ring.modulus:
        values = [value % modulus for value in values]
    return values if len(values) > 1 else values[0]


@pytest.mark.parametrize("model", ["code", "chain"])
@pytest.mark.parametrize("ring", RINGS)
@settings(max_examples=25)
@given(data=st.data())
def test_solve_preserves_the_polynomials(ring, model, data):
    source = data.draw(draw_circuit(ring, model))
    solution = polyrl.solve(source.expand().format_polynomials(), source.variables, ring, model, effort=0.2)
    assert_same_polynomials(solution.circuit, source)
    assert solution.lower_bound <= min(source.size, solution.size)

    restored = polyrl.Circuit.from_json(solution.circuit.to_json())  # which also rejects nodes outside the model
    assert restored == solution.circuit

    variable_count = len(source.variables)
    point = data.draw(st.lists(st.integers(-50, 50), min_size=variable_count, max_size=variable_count))
    expected = evaluate_exactly(source, point)
    scope = {}
    exec(restored.to_code("python", dtype="exact"), scope)
    assert scope["f"](*point) == expected
    assert restored.compile()(*point) == expected


@given(draw_circuit("Q", "code"))
def test_solution_has_no_more_gates_than_the_typed_operators(source):
    texts = []
    operator_counts = []
    for node in source.nodes:
        if operands := get_operands(node):
            text = format_operation(node[0], *(texts[operand] for operand in operands))
            operator_count = 1 + sum(operator_counts[operand] for operand in operands)
        else:
            text = node[1]
            operator_count = 0
        texts.append(f"({text})")
        operator_counts.append(operator_count)

    solution = polyrl.solve([texts[output] for output in source.outputs], source.variables, "Q", effort=0)
    assert solution.size <= sum(operator_counts[output] for output in source.outputs)
    assert solution.circuit.computes(source.expand())


TEXT_FRAGMENTS = [
    *"xy12e+-*/^()[]{},;=_. \n\\²½",
    *["**", "x_1", r"\frac", "Rational", "Matrix", "f(x)", "1e400", "0", ":=", "#"],
    *["³", "(*", "*)", "->", "Poly(", ", domain='ZZ')", "Subscript[", "\\\\", "\r", "٣", "\x00", "\ud800", "9" * 4400],
    *"$&~:`'⁻d",
    *["//", "pow(", "Matrix(2,", "f(x) =", "0x", "_dp", "\n0\n", "--", "matrix}", r"\end"],
]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(TEXT_FRAGMENTS), max_size=10).map("".join) | st.text(max_size=8))
def test_any_text_is_parsed_or_raises_input_error(text):
    with contextlib.suppress(polyrl.InputError):
        target = polyrl.read_target(text)
        assert len(target.polys) == len(set(target.names)) > 0


def test_long_running_sum_expands_to_its_value():
    "Lazy expansion keeps the summands of a long sum apart, so their signs must survive subtraction and negation."
    rng = random.Random(0)
    nodes = [("var", "x"), ("var", "y")]
    power = 0
    total = 1
    for _ in range(600):
        update = rng.choice([("+", total, power), ("-", total, power), ("-", power, total), ("neg", total)])
        nodes += [("*", power, 0), update]
        power = len(nodes) - 2
        total = len(nodes) - 1
    circuit = polyrl.Circuit(Ring("Z"), "code", ("x", "y"), ("f", "g"), tuple(nodes), (total, total - 200))
    assert [poly(3, 5) for poly in circuit.expand().polys] == circuit.run({"x": 3, "y": 5})


def test_numbers_are_valid_targets():
    function = polyrl.solve(["x", 7, Fraction(1, 3), 0.25]).circuit.compile()
    assert function(2) == [2, 7, Fraction(1, 3), Fraction(1, 4)]
