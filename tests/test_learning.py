"""Each algorithm solves a tiny case, and fails to when one of its losses is negated."""

import pytest

import polyrl
from polyrl.learn.algorithms import ppo, sac, supervised, translation
from polyrl.learn.practice import Problem
from polyrl.search.datasets.examples import label_target, save_examples
from polyrl.search.datasets.sampler import Sampler

GATE_TARGETS = ["x^2 + 2*x*y + y^2", "x^2 + y", "x*y + x"]  # two gates each
SPLIT_PROBLEMS = [
    Problem("x^2 + 2*x*y + y^2 + 1", 3),
    Problem("x*y + x + y + z + 1", 4),
    Problem("x^3 + 3*x^2 + 3*x", 4),
]
TINY_SETTINGS = {
    "ring": "Z",
    "max_gates": 2,
    "curriculum": False,
    "width": 32,
    "graph_rounds": 0,
    "episodes": 16,
    "batch": 32,
    "learning_rate": 0.01,
    "cooldown": 0,
    "test_targets": 12,
    "evaluate_every": 99,
}
SAC_WITHOUT_SEARCH = {"steps": 8, "prefill": 0, "mcts_weight": 0, "updates": 8}
SAC_WITH_SEARCH = {"steps": 6, "prefill": 8, "mcts_weight": 2, "mcts_share": 1, "updates": 6}
LOSS_CASES = [
    ("supervised-gate", {"exact_size": 2, "steps": 8}, supervised.compute_optimal_action_loss),
    ("supervised-split", {"epochs": 2, "steps": 6}, supervised.compute_optimal_action_loss),
    ("supervised-split", {"epochs": 2, "steps": 6, "objective": "values"}, supervised.compute_distillation_loss),
    ("ppo-gate", {"steps": 14}, ppo.compute_clipped_loss),
    ("ppo-split", {"steps": 8}, ppo.compute_clipped_loss),
    ("sac-gate", SAC_WITHOUT_SEARCH, sac.compute_actor_loss),
    ("sac-gate", SAC_WITHOUT_SEARCH, sac.compute_critic_loss),
    ("sac-split", SAC_WITH_SEARCH, sac.compute_search_loss),
    ("translator", {"steps": 10, "depth": 1, "epochs": 8}, translation.compute_next_gate_loss),
]


def train_and_score(preset, overrides, output_directory):
    "Train `preset` on three problems, and return the fraction of them that it finally solves optimally."
    problems = SPLIT_PROBLEMS if "split" in preset else [label_target(text, model="chain") for text in GATE_TARGETS]

    def draw_problem(size, rng, side):
        return rng.choice(problems)

    run = polyrl.train(preset, output_directory, draw=draw_problem, progress=False, **TINY_SETTINGS | overrides)
    return run.curve("test_at_size")[-1]


@pytest.mark.parametrize(
    "preset, overrides, loss_function", LOSS_CASES, ids=[f"{preset} {loss.__name__}" for preset, _, loss in LOSS_CASES]
)
def test_tiny_case_is_solved_unless_loss_is_negated(preset, overrides, loss_function, tmp_path, monkeypatch):
    assert train_and_score(preset, overrides, tmp_path / "original") == 1

    qualified_name = f"{loss_function.__module__}.{loss_function.__name__}"
    monkeypatch.setattr(qualified_name, lambda *arguments: -loss_function(*arguments))
    assert train_and_score(preset, overrides, tmp_path / "negated") < 1


@pytest.mark.parametrize("mode", ["random", "pool", "mixed", "dataset"])
def test_sac_trains_in_each_sampler_mode(mode, tmp_path):
    settings = {"smallest": 3, "largest": 3, "graph_rounds": 0, "prefill": 8, "updates": 2, "test_targets": 4}
    if mode == "dataset":
        sampler = Sampler(ring="F5", side="all")
        settings["dataset"] = tmp_path / "targets.jsonl"
        save_examples([sampler.draw(3) for _ in range(60)], settings["dataset"])
    run = polyrl.train("sac-gate", tmp_path / "run", steps=1, targets=mode, progress=False, **settings)
    assert run.curve("size") == [3]
    assert run.curve("critic_loss")[0] > 0
