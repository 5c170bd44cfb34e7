"""The structure detectors, Horner's scheme and the rounding guard."""

import random

import numpy as np
import pytest
import sympy

from polyrl import read_target, solve
from polyrl.algebra.formulas import expand_formula
from polyrl.benchmarks import families, structured
from polyrl.circuits.cost import CODE
from polyrl.circuits.netlist import to_circuit
from polyrl.common.budget import Budget
from polyrl.experiments.generated_code import compute_relative_errors
from polyrl.experiments.peers import build_expanded_circuit
from polyrl.search.decomposition import Decomposition
from polyrl.search.factoring.horner import HornerScheme
from polyrl.search.structure.registry import run_detectors

LARGE_FIELD = f"F{2**127 - 1}"
MAX_RESULTANT_SIZE = 80  # of two quartics, as a determinant


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "make_definition, max_size",
    [
        pytest.param(lambda: families.make_resultant(4, 4), MAX_RESULTANT_SIZE, id="resultant"),
        pytest.param(lambda: structured.make_in_sphere_determinant(3), 80, id="in-sphere test"),
        pytest.param(lambda: structured.make_gram_determinant(3, 5), 75, id="Gram determinant"),
        pytest.param(lambda: structured.make_composition([2, 2, 2, 2], None, 5), 45, id="composition"),
        pytest.param(lambda: structured.make_separable_sum(2, 3, 3, 5), 115, id="separation"),
        pytest.param(
            lambda: structured.substitute_linear_forms(structured.make_disjoint_sum(4, 4), 8, 5), 70, id="direct sum"
        ),
    ],
)
def test_structure_is_found_under_any_order_of_variables(make_definition, max_size, seed):
    target = structured.obfuscate_definition(make_definition(), seed)
    assert solve(target, seed=seed).size <= max_size


@pytest.mark.parametrize("ring", ["Q", "F1000003"])
def test_a_determinant_is_found_in_other_rings(ring):
    texts = structured.obfuscate_definition(families.make_resultant(4, 4)).format_polynomials()
    assert solve(texts, ring=ring).size <= MAX_RESULTANT_SIZE


def test_a_determinant_among_other_outputs_keeps_its_index():
    (resultant,) = families.make_resultant(4, 4).format_polynomials()
    target = structured.obfuscate_definition(read_target(["a0 + 1", "0", f"-3*({resultant})", "a0*b1 - a1*b0"]))
    solution = solve(target)
    assert solution.size <= MAX_RESULTANT_SIZE + 5
    assert solution.circuit.expand().polys == target.polys


def test_structure_does_not_depend_on_threads_or_on_earlier_calls():
    target = structured.obfuscate_definition(
        structured.substitute_linear_forms(structured.make_sum_of_products(2, 3, 5, 1, 3), 5, 3)
    )
    assert solve(target, seed=3).circuit == solve(target, seed=3, jobs=2).circuit


def find_decompositions(target, rng, budget):
    return list(run_detectors(Decomposition(target.ring, target.polys), rng, budget))


def expand_decomposition(decomposition, target):
    "Expand the outputs of `decomposition` symbolically, in the variables of `target`."
    values = list(target.ring.get_context(len(target.variables)).gens())
    for definition in decomposition.definitions:
        padding = [values[0]] * (decomposition.n_variables - len(values))  # a definition reads only earlier variables
        values.append(definition.compose(*values, *padding))
    outputs = [f.compose(*values) for f in decomposition.polys]
    for assembly in decomposition.assemblies:
        outputs = [f.compose(*outputs) for f in expand_formula(assembly, target.ring, len(outputs))]
    return outputs


PLANTED_STRUCTURES = {
    "essential variables": lambda: structured.make_in_sphere_determinant(2),
    "determinant": lambda: families.make_resultant(3, 3),
    "approximate root": lambda: structured.make_composition([1, 1, 1], None, 3, 4),
    "separation": lambda: structured.make_separable_sum(2, 2, 3, 5),
    "composition": lambda: structured.make_composition([2, 2, 2], None, 5),
    "direct sum": lambda: structured.substitute_linear_forms(structured.make_disjoint_sum(3, 3), 6, 5),
    "reduced coordinates": lambda: structured.apply_shears(families.make_symmetric(3, 5).to_sympy()[0], 8, 17),
    "singularity": lambda: structured.make_division_polynomial(5),
    "invariants": lambda: structured.make_gram_determinant(2, 4),
    "sum of products": lambda: structured.substitute_linear_forms(structured.make_disjoint_sum(4, 4), 5, 3),
}


@pytest.mark.parametrize("seed, ring", list(enumerate(["Z", "Q", "F1000003", LARGE_FIELD])))
@pytest.mark.parametrize("structure", PLANTED_STRUCTURES)
def test_planted_structure_is_decomposed_exactly(structure, seed, ring):
    "The target also has an unused variable, and an output that is zero or a constant."
    rng = random.Random(seed)
    planted = structured.obfuscate_definition(PLANTED_STRUCTURES[structure](), seed)
    outputs = list(planted.format_polynomials())
    outputs.insert(rng.randint(0, len(outputs)), rng.choice(["0", "5"]))
    target = read_target(outputs, ["unused", *planted.variables], ring)

    decompositions = find_decompositions(target, rng, Budget(1))
    assert decompositions
    if structure in ("determinant", "sum of products"):
        assert any(decomposition.assemblies for decomposition in decompositions)
    for decomposition in decompositions:
        assert expand_decomposition(decomposition, target) == list(target.polys)


def draw_edge_case_target(rng):
    "Draw composed polynomials in any ring, with huge coefficients, constants, repeated outputs and unused variables."
    variables = sympy.symbols(f"x:{rng.randint(1, 5)}")
    inner_polys = [
        structured.draw_sparse_polynomial(rng, variables, rng.randint(1, 2), 3) + rng.choice([0, 1, 2**62, 10**40])
        for _ in range(rng.randint(1, 3))
    ]
    outputs = [structured.draw_sparse_polynomial(rng, inner_polys, 3, 3) for _ in range(rng.randint(1, 3))]
    outputs += rng.sample([0, 5, variables[0], outputs[0]], rng.randint(0, 1))
    ring = rng.choice(["Z", "Z", "Q", "F2", "F7", LARGE_FIELD])
    return read_target(outputs, [*variables, "unused"], ring)


def test_decompositions_of_edge_cases_are_exact():
    "Not every one of these targets has a structure to find, so the test counts those that do."
    decomposed_count = 0
    for seed in range(40):
        rng = random.Random(seed)
        target = draw_edge_case_target(rng)
        decompositions = find_decompositions(target, rng, Budget(0.1))
        for decomposition in decompositions:
            assert expand_decomposition(decomposition, target) == list(target.polys), f"seed {seed}"
        if decompositions:
            decomposed_count += 1
    assert decomposed_count >= 10


@pytest.mark.parametrize("seed", range(40))
def test_a_horner_scheme_is_exact_in_any_order(seed):
    rng = random.Random(seed)
    target = draw_edge_case_target(rng)
    n_variables = len(target.variables)
    order = rng.sample(range(n_variables), n_variables)
    netlist = HornerScheme(target.polys, target.ring, Budget()).build_netlist(order)
    assert to_circuit(netlist, target, CODE).computes(target)


def test_the_default_keeps_the_digits_that_a_shorter_circuit_would_lose():
    target = structured.obfuscate_definition(read_target("(x + 9000*y + 3*z + 9000*w)^6 - (9000*y + 9000*w)^6"))
    points = np.random.default_rng(0).uniform(-1, 1, (200, 4))

    def measure_error(circuit):
        return np.median(compute_relative_errors(circuit, target, points))

    guarded = solve(target, effort=3).circuit
    unguarded = solve(target, effort=3, ignore_rounding=True).circuit
    assert measure_error(guarded) < 10 * measure_error(build_expanded_circuit(target)) < measure_error(unguarded)
