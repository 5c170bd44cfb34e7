"""The choice of attention backend and dtype, on simulated GPUs and, if there is one, on a real GPU."""

import math
import sys
from types import ModuleType

import pytest
import torch

from polyrl import train
from polyrl.arc.solving import solve_task
from polyrl.arc.tasks import load_named_tasks
from polyrl.learn.learners import get_compute_dtype
from polyrl.learn.play_config import PlayConfig
from polyrl.learn.presets import PRESETS
from polyrl.nets import attention
from polyrl.nets.block import Attention
from polyrl.training import LEARNERS, make_config

requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
CAPABILITIES = {"T4": (7, 5), "A40": (8, 6), "RTX 5090": (12, 0)}
MIRROR_TASK = "67a3c6ac"


def simulate_gpu(monkeypatch, capability):
    "Send CPU tensors to a dispatcher that refuses what xformers refuses at `capability`."

    def dispatch_attention(q, k, v, attn_bias):
        if q.dtype == torch.bfloat16 and (q.shape[-1] % 8 or capability < (8, 0)):
            raise NotImplementedError("no forward operator")
        if attn_bias is not None and q.requires_grad and capability >= (12, 0):
            raise NotImplementedError("no backward operator")
        assert attn_bias is None or not any(stride % 8 for stride in attn_bias.stride()[:3])
        return attention.compute_torch_attention(q, k, v, attn_bias)

    monkeypatch.setattr(attention, "load_xformers", lambda: dispatch_attention)
    monkeypatch.setattr(attention, "is_xformers_candidate", lambda q: True)
    monkeypatch.setattr(attention, "_refused_signatures", set())


def get_head_sizes(preset):
    config = make_config(preset)
    arguments = (config.make_game(),) if isinstance(config, PlayConfig) else ()
    net = LEARNERS[config.algorithm].make_net(config, *arguments)
    return {layer.query.in_features // layer.heads for layer in net.modules() if isinstance(layer, Attention)}


@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_selects_expected_backend_on_each_gpu(preset, monkeypatch):
    (head_size,) = get_head_sizes(preset)
    expected_backends = {  # without a bias, and with one
        "T4": ("xformers", "xformers"),
        "A40": ("xformers", "xformers") if head_size % 8 == 0 else ("torch", "torch"),
        "RTX 5090": ("xformers", "torch") if head_size % 8 == 0 else ("torch", "torch"),
    }
    assert (head_size == 4) == (preset == "arc-cells")
    for gpu_name, capability in CAPABILITIES.items():
        simulate_gpu(monkeypatch, capability)
        dtype = torch.bfloat16 if capability >= (8, 0) else torch.float32
        q, k, v = torch.randn(3, 2, 13, 2, head_size, dtype=dtype, requires_grad=True)
        biases = None, attention.make_causal_bias(13).to(dtype)
        for bias, expected in zip(biases, expected_backends[gpu_name], strict=True):
            used_backends = set()
            output = attention.compute_attention(q, k, v, bias, used_backends)
            assert used_backends == {expected}, gpu_name
            torch.testing.assert_close(output, attention.compute_torch_attention(q, k, v, bias))


@pytest.mark.parametrize("error", [ImportError, OSError, RuntimeError])
def test_attention_falls_back_to_torch_if_xformers_does_not_load(error, monkeypatch):
    def raise_error(name):
        raise error(name)

    broken_module = ModuleType("xformers.ops")
    broken_module.__getattr__ = raise_error
    monkeypatch.setitem(sys.modules, "xformers.ops", broken_module)
    monkeypatch.setattr(attention, "load_xformers", attention.load_xformers.__wrapped__)
    monkeypatch.setattr(attention, "is_xformers_candidate", lambda q: True)
    monkeypatch.setattr(attention, "_refused_signatures", set())
    used_backends = set()
    attention.compute_attention(*torch.randn(3, 1, 4, 2, 8), None, used_backends)
    assert used_backends == {"torch"}


@pytest.mark.parametrize("has_bf16, expected", [(False, torch.float32), (True, torch.bfloat16)])
def test_emulated_bf16_is_not_used(has_bf16, expected, monkeypatch):
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation or has_bf16
    )
    assert get_compute_dtype(torch.device("cuda")) == expected
    assert get_compute_dtype(torch.device("cpu")) == torch.float32


@pytest.mark.parametrize("gpu_name, expected", [("A40", "xformers"), ("RTX 5090", "torch, xformers")])
def test_run_records_its_backends(gpu_name, expected, monkeypatch, tmp_path):
    settings = {"steps": 1, "playouts": 1, "device": "cpu", "progress": False}
    with monkeypatch.context() as patch:
        simulate_gpu(patch, CAPABILITIES[gpu_name])
        metadata = train("arc-cells", tmp_path, **settings).metadata
    assert (metadata["attention"], metadata["dtype"]) == (expected, "float32")
    assert train("arc-cells", tmp_path, **settings).metadata == metadata  # a finished run takes no step


def test_arc_is_solved_when_xformers_refuses_to_train(monkeypatch):
    simulate_gpu(monkeypatch, CAPABILITIES["RTX 5090"])
    first_attempt, _ = solve_task(MIRROR_TASK, steps=60).attempts[0]
    assert first_attempt.tolist() == load_named_tasks()[MIRROR_TASK]["test"][0]["output"]


@requires_gpu
@pytest.mark.parametrize("dtype, tolerance", [(torch.float32, 1e-3), (torch.bfloat16, 3e-2)])
def test_xformers_agrees_with_torch(dtype, tolerance):
    try:
        disagreement = attention.measure_backend_disagreement(dtype)
    except NotImplementedError as error:
        pytest.skip(f"xformers is not used here: {error}")
    assert disagreement < tolerance


@requires_gpu
@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_trains_on_the_gpu(preset, tmp_path):
    if isinstance(make_config(preset), PlayConfig):
        settings = {"episodes": 8, "test_targets": 4, "smallest": 3, "largest": 5}
    else:
        settings = {"playouts": 1}
    run = train(preset, tmp_path, steps=2, start_from="", progress=False, **settings)
    assert run.metadata["hardware"] == torch.cuda.get_device_name()
    assert [math.isfinite(loss) for loss in run.curve("loss")] == [True, True]
