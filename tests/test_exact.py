"Exact search must be complete, or its lower bounds would be false. The oracle is brute force on real polynomials."

import random
from collections import defaultdict
from itertools import combinations_with_replacement

import pytest

from polyrl import read_target, solve
from polyrl.algebra.rings import Ring
from polyrl.algebra.target import Target
from polyrl.circuits.cost import CHAIN, CODE
from polyrl.circuits.operations import get_operation
from polyrl.common.budget import Budget
from polyrl.search import exact
from polyrl.search.datasets.examples import draw_random_circuit

MAX_SAMPLED_TARGETS = 300


def get_key(poly, model):
    "A string that identifies `poly`, up to sign if `model` has free negation."
    return min(str(poly), str(-poly)) if model.has_negation else str(poly)


def generate_gates(nodes, model):
    "Yield the result of each gate of `model` on each pair of `nodes`."
    operations = [get_operation(opcode) for opcode in model.gates]
    for left, right in combinations_with_replacement(nodes, 2):
        for operation in operations:
            yield operation.apply(left, right)


def find_shortest_gate_sets(ring, model, variable_count, max_gates):
    "Each polynomial within `max_gates` gates, paired with the sets of gate keys of all its shortest circuits."
    context = ring.get_context(variable_count)
    constants = range(1, ring.modulus) if model.has_free_constants else [1]
    inputs = [*context.gens(), *map(context.constant, constants)]
    free_keys = {get_key(poly, model) for poly in [*inputs, context.constant(0)]}

    polys = {}  # by key
    shortest_gate_sets = {}  # by key
    frontier = {frozenset(): []}  # each set of gate keys of the current size, with its polynomials
    for _ in range(max_gates):
        successors = {}
        new_gate_sets = defaultdict(set)
        for gate_set, gates in frontier.items():
            for poly in generate_gates(inputs + gates, model):
                key = get_key(poly, model)
                if key in free_keys or key in gate_set:
                    continue
                successors[gate_set | {key}] = [*gates, poly]
                if key not in shortest_gate_sets:
                    polys[key] = poly
                    new_gate_sets[key].add(gate_set | {key})
        frontier = successors
        shortest_gate_sets |= new_gate_sets
    return [(polys[key], gate_sets) for key, gate_sets in shortest_gate_sets.items()]


def get_parameter_id(value):
    return getattr(value, "name", None)


@pytest.mark.parametrize(
    ("ring_name", "model", "variable_count", "max_gates"),
    [
        ("Z", CHAIN, 1, 5),
        ("Z", CHAIN, 2, 4),
        ("F2", CHAIN, 1, 5),
        ("F5", CHAIN, 1, 5),
        ("F191", CHAIN, 1, 5),  # a small field in each lane, so lanes are often zero
        (f"F{2**61 - 1}", CHAIN, 1, 4),  # no table of divisors
        ("F2", CODE, 2, 4),
        ("F3", CODE, 1, 5),
        ("F3", CODE, 2, 4),
        ("F7", CODE, 1, 4),
    ],
    ids=get_parameter_id,
)
def test_search_finds_every_shortest_gate_set(ring_name, model, variable_count, max_gates):
    ring = Ring(ring_name)
    cases = find_shortest_gate_sets(ring, model, variable_count, max_gates)
    cases = [(poly, gate_sets) for poly, gate_sets in cases if min(poly.degrees()) > 0]
    assert len(cases) > 50
    for poly, expected_gate_sets in random.Random(0).sample(cases, min(len(cases), MAX_SAMPLED_TARGETS)):
        expected_size = len(next(iter(expected_gate_sets)))
        search = exact.IterativeDeepening(Target(ring, ("x", "y")[:variable_count], ("f",), (poly,)), model)
        gate_sets = set()
        while search.size <= expected_size:
            if gates := search.step(Budget()):
                gate_sets.add(frozenset(get_key(gate, model) for gate in gates))
        assert gate_sets == expected_gate_sets, poly


@pytest.mark.parametrize(
    ("ring_name", "model", "gate_count"),
    [("Z", CHAIN, 7), ("F5", CHAIN, 7), ("F3", CODE, 6), ("F5", CODE, 6)],
    ids=get_parameter_id,
)
def test_lower_bound_never_exceeds_a_known_circuit(ring_name, model, gate_count):
    rng = random.Random(1)
    for _ in range(40):
        circuit = draw_random_circuit(gate_count, rng, 2, ring_name, model.name, max_degree=64)
        search = exact.IterativeDeepening(circuit.expand(), model)
        gates = None
        while gates is None:
            gates = search.step(Budget())
            assert search.size <= circuit.size, circuit


def test_search_restarts_after_a_fingerprint_collision(monkeypatch):
    target = read_target("x^4 + x^3 + x + y + 1", ring="F5")
    expected_size = next(exact.IterativeDeepening(target, CHAIN).generate_circuits()).size
    compute_fingerprint = exact.compute_fingerprint

    def compute_colliding_fingerprint(poly, modulus, seed):
        "At the first point, y has the fingerprint of x + 1."
        x, _ = poly.context().gens()
        return compute_fingerprint(poly.compose(x, x + 1) if seed == 0 else poly, modulus, seed)

    monkeypatch.setattr(exact, "compute_fingerprint", compute_colliding_fingerprint)
    search = exact.IterativeDeepening(target, CHAIN)
    assert next(search.generate_circuits()).size == expected_size
    assert search.seed > 0


def test_bounds_from_small_primes_apply_over_z_and_not_over_q():
    power = solve("x^127")
    assert power.size == 10
    assert power.lower_bound >= 8

    text = "x^3*y + x*y^2 + x^2 + 1"
    assert solve(text, ring="Q").lower_bound == 4
    assert solve(text, ring="Z").lower_bound > 4
