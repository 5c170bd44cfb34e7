"""Leaks, biases and misleading metrics in learning to build circuits. nbs/sources.ipynb gives the origin of each."""

import random

import numpy as np
import pytest
import torch

import polyrl
from polyrl.benchmarks.families import make_resultant
from polyrl.circuits.cost import CODE
from polyrl.games.gate import GateGame, encode_action
from polyrl.games.split import SplitGame
from polyrl.learn.algorithms.ppo import compute_clipped_loss, mix_policies
from polyrl.learn.evaluation import build_horner_circuit, draw_held_out_examples, make_players, score_players
from polyrl.learn.play_config import PlayConfig
from polyrl.learn.practice import make_target_sampler
from polyrl.planning.protocol import make_shaped_reward, play
from polyrl.search import exact
from polyrl.search.annealing import annealer
from polyrl.search.datasets.examples import Example, label_target
from polyrl.search.datasets.sampler import compute_renaming_hash
from polyrl.search.exact import shortest_circuits


@pytest.mark.parametrize("game", [GateGame(), SplitGame()])
def test_observation_does_not_leak_the_generating_circuit(game):
    targets = [Example(circuit, True).target for circuit in shortest_circuits("x^3 + x^2", model="chain")]
    assert len(targets) == 4
    observations = game.observe(game.start(targets))
    assert len({observation.tobytes() for observation in observations}) == 1


def test_target_is_labelled_with_its_minimum_size():
    redundant = polyrl.solve("((x + y)*(x + y) + x*x) + (x*x + y*y)", model="chain", effort=0).circuit
    assert label_target(redundant).size < redundant.size

    draw_example = make_target_sampler(PlayConfig(), "chain")
    rng = random.Random(0)
    for _ in range(5):
        example = draw_example(5, rng, "test")
        assert next(shortest_circuits(example.target, model="chain")).size == 5


def test_evaluation_separates_success_rate_from_optimality():
    agent = polyrl.pretrained("gate-f5")
    control = polyrl.pretrained("gate-f5", trained=False)
    rows = score_players(make_players(agent, control, 0), draw_held_out_examples(agent, [5], 20))
    scores = {row["player"]: row for row in rows}
    assert scores["Horner"]["solved"] > 0.7
    assert scores["Horner"]["at_size"] < 0.5
    assert scores["agent"]["at_size"] > scores["untrained"]["at_size"] + 0.5
    assert "rule of thumb" in scores  # the stored name of the heuristic baseline
    assert build_horner_circuit(polyrl.read_target("x^2 + 2*x + 1"), CODE).size == 3


def test_test_and_excluded_targets_are_disjoint_from_training_up_to_renaming(tmp_path):
    def draw_hashes(split, **settings):
        draw_example = make_target_sampler(PlayConfig(**settings), "chain")
        rng = random.Random(0)
        return {compute_renaming_hash(draw_example(3, rng, split).target) for _ in range(100)}

    training_hashes = draw_hashes("train")
    assert training_hashes.isdisjoint(draw_hashes("test"))

    exclusion_path = tmp_path / "excluded.txt"
    exclusion_path.write_text("\n".join(training_hashes))
    assert training_hashes.isdisjoint(draw_hashes("train", exclude=exclusion_path))


def test_importance_weights_make_the_gradient_unbiased_under_search_actions():
    logits = torch.tensor([0.3, -1.0, 0.5], requires_grad=True)
    advantages = torch.tensor([1.0, 3, -2])
    policy = logits.softmax(0)
    search_policy = np.array([0, 1, 0], np.float32)
    behaviour_policy, importance_weights = map(torch.tensor, mix_policies(policy.detach().numpy(), search_policy, 0.35))

    def compute_gradient(loss):
        return torch.autograd.grad(loss, logits, retain_graph=True)[0]

    def compute_ppo_gradient(weights):
        "The expected gradient of the PPO loss under the behaviour policy. The loss is a mean over the actions."
        mean_loss = compute_clipped_loss(policy / policy.detach(), advantages, behaviour_policy * weights, 0.2)
        return compute_gradient(len(logits) * mean_loss)

    expected = compute_gradient(-policy @ advantages)
    assert torch.allclose(compute_ppo_gradient(importance_weights), expected, atol=1e-6)
    assert not torch.allclose(compute_ppo_gradient(1), expected, atol=0.1)


def test_potential_shaping_does_not_reward_a_redundant_gate():
    game = GateGame(reward=make_shaped_reward(GateGame(), lambda states: 1.0 * states["count"]))

    def compute_return(*gates):
        actions = (np.array([encode_action(*gate)]) for gate in gates)
        _, returns, *_ = play(game, game.start(["x*y + x"]), lambda _: next(actions))
        return returns[0]

    shortest_return = compute_return((0, 0, 2), (1, 1, 3))
    redundant_return = compute_return((0, 0, 2), (0, 0, 1), (1, 1, 3))
    assert shortest_return - redundant_return == pytest.approx(0.05, abs=1e-5)  # the cost of one gate


def test_polynomials_are_never_truncated_at_a_degree():
    game = GateGame("F5")
    states = game.step(game.start(["x^3 + x"]), [encode_action(1, 1, 1)])[0]
    assert not game.legal(states)[0, encode_action(2, 1, 2)]
    assert polyrl.pretrained("gate-z").solve("x^64 + 1").expand().format_polynomials() == ["x^64 + 1"]


@pytest.mark.parametrize(("ring", "expected_size"), [("F3", 3), ("Z", 5)])
def test_factorisation_uses_the_ring_of_the_target(ring, expected_size):
    assert polyrl.pretrained("split").solve("x^3 + y^3", ring=ring).size == expected_size


def test_translator_returns_none_without_a_verified_circuit():
    control = polyrl.pretrained("translator", trained=False)
    assert control.solve("x^3*y + 3*x^2*y + 3*x*y + y + z") is None


class KernelCalledError(Exception):
    "Raised in place of a search kernel."


def raise_kernel_called(*arguments):
    raise KernelCalledError


@pytest.mark.parametrize("agent_name", ["gate-z", "gate-f5", "split", "translator"])
def test_agent_never_calls_the_search_kernels(agent_name, monkeypatch):
    agent = polyrl.pretrained(agent_name)
    monkeypatch.setattr(annealer, "_run_metropolis", raise_kernel_called)
    monkeypatch.setattr(exact, "advance_search", raise_kernel_called)
    with pytest.raises(KernelCalledError):  # the patches take effect
        next(shortest_circuits("x^3 + x", model="chain"))
    with pytest.raises(KernelCalledError):
        polyrl.solve(make_resultant(3, 3), ring="Q")

    circuits = [agent.solve(text, search=8) for text in ("a^2*b + a*b + b + c", "q^2*p + q*p + p + b")]
    assert [circuit.size for circuit in circuits] == [5, 5]


@pytest.mark.parametrize("ring", ["Z", "Q", "F7"])
def test_split_agent_guides_deterministically_outside_its_training_distribution(ring):
    target = polyrl.read_target(
        [*make_resultant(4, 4).format_polynomials(), "2*a0^2 + 4*a0*b1 + 2*b1^2 + 6"], ring=ring
    )
    first = polyrl.solve(target, guide=polyrl.pretrained("split"), effort=0.5)
    second = polyrl.solve(target, guide=polyrl.pretrained("split"), effort=0.5)
    assert first.circuit == second.circuit
    assert first.size < 400
