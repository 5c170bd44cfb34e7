"""The search over mined splits, on seeded random circuits and on input at its limits."""

import random

import pytest

from polyrl import read_target
from polyrl.algebra.rings import Z
from polyrl.circuits.cost import CODE
from polyrl.circuits.netlist import to_circuit
from polyrl.common.budget import Budget
from polyrl.search.datasets.examples import draw_random_circuit
from polyrl.search.factoring.mining import SplitMiner
from polyrl.search.factoring.planner import Planner
from polyrl.search.factoring.split_search import SplitSearch
from polyrl.search.incumbent import Incumbent


def search_splits(target, work=0.1):
    "Return the last plan of the walk on `target`, and the best circuit."
    incumbent = Incumbent(target, CODE, ignore_rounding=True)
    planner = Planner(incumbent, Budget(work), random.Random(0))
    search = SplitSearch(planner, planner.expanded_problem.decomposition)
    search.improve_splits(planner.budget)
    return search.current, to_circuit(incumbent.history[-1], target, CODE)


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("template", ["{}", "({})/6 + 1/5", "2^70*({}) + 3^50"])
def test_mined_plans_compute_the_target(template, seed):
    rng = random.Random(seed)
    variable_count = rng.choice([1, 2, 4, 7, 14])
    circuits = [draw_random_circuit(16, rng, variable_count, "Z", "code", 8) for _ in range(1 + seed % 3)]
    texts = [template.format(circuit.expand().format_polynomials()[0]) for circuit in circuits]
    target = read_target(read_target(texts).format_polynomials())
    candidate, circuit = search_splits(target, work=0.2)
    assert candidate is not None
    assert circuit.computes(target)


@pytest.mark.parametrize("scale", ["1", "1/3"])
def test_sum_of_overlapping_products_is_recovered(scale):
    typed = f"{scale}*((a*b + 2*c - d + 1)*(a*c - 3*b*d + b - 2) + (a + d - 4)*(b*c + 5*a + d))"
    _, circuit = search_splits(read_target(read_target(typed).format_polynomials()), work=0.3)
    assert circuit.size <= 22


def test_explosive_division_is_skipped():
    x, *others = Z.get_context(16).gens()
    f = x**30 + sum(y**2 for y in others) + 1
    assert SplitMiner(16, Budget()).rank_divisions(f, [x + sum(others)])[0].length < 1000
