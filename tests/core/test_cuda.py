"""Every track on a GPU. These run only where one is present."""

import pytest
import torch

import graphward

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize(
    ("command", "options", "metric"),
    [
        *[("train", {"arch": arch}, "accuracy") for arch in ("gcn", "sage", "gat", "gin", "mlp")],
        ("train", {"privacy": "lapgraph", "epsilon": 8}, "accuracy"),
        *[("extract", {"attack": name}, "fidelity") for name in ("kernel", "cega", "realistic")],
        *[("invert", {"attack": name}, "auc") for name in ("graphmi", "linkteller", "weights")],
        *[("protect", {"defense": name}, "accuracy") for name in ("keyed", "backdoor-wm")],
    ],
)
def test_a_gpu_gives_the_cpus_result_and_its_peak_memory(command, options, metric):
    on_cpu, on_gpu = (
        getattr(graphward, command)("demo", seed=0, device=device, **options)
        for device in ("cpu", "cuda")
    )
    assert on_gpu.metrics[metric] == pytest.approx(on_cpu.metrics[metric], abs=0.03)
    assert "peak_gpu_mb" in on_gpu.cost and on_gpu.environment["gpu"]
