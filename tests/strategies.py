"Hypothesis strategies for random circuits."

from fractions import Fraction

from hypothesis import strategies as st

from polyrl import Circuit
from polyrl.algebra.rings import Ring
from polyrl.circuits.cost import get_cost_model

RINGS = ["Z", "Q", "F2", "F3", "F5", "F101", "F2147483659", f"F{2**127 - 1}"]
MAX_DEGREE = 8

INTEGERS = st.integers(-9, 9) | st.sampled_from([2**31, 2**64 + 1, -(10**30)])
FRACTIONS = st.builds(Fraction, INTEGERS, st.integers(1, 6))


@st.composite
def draw_circuit(draw, ring, model, max_gates=9):
    "A circuit over `ring` in `model`, in up to three variables. Each gate reads one of the two nodes before it."
    cost_model = get_cost_model(model)
    variables = ("x", "y", "z")[: draw(st.integers(1, 3))]
    constants = [1]
    if cost_model.has_free_constants:
        constants += draw(st.lists(FRACTIONS if ring == "Q" else INTEGERS, max_size=2))
    nodes = [("var", name) for name in variables] + [("const", value) for value in constants]
    # A product counts at least 1, which also bounds the growth of constants.
    degree_bounds = [1] * len(variables) + [0] * len(constants)

    for _ in range(draw(st.integers(1, max_gates))):
        last = len(nodes) - 1
        left = last - draw(st.integers(0, 1))
        right = draw(st.integers(0, last))
        opcode = draw(st.sampled_from(sorted(cost_model.gates)))
        product_degree = degree_bounds[left] + degree_bounds[right]
        if product_degree > MAX_DEGREE:
            opcode = "+"
        nodes.append((opcode, left, right))
        if opcode == "*":
            degree_bounds.append(max(product_degree, 1))
        else:
            degree_bounds.append(max(degree_bounds[left], degree_bounds[right]))

    last = len(nodes) - 1
    outputs = (last, *draw(st.lists(st.integers(0, last), max_size=2)))
    names = tuple(f"f{i}" for i in range(len(outputs)))
    return Circuit(Ring(ring), model, variables, names, tuple(nodes), outputs)
