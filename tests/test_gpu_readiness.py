"""What a GPU needs of our code, as far as it shows without one. The meta device refuses to read a value back."""

import pytest
import torch
from safetensors.torch import load_file
from torch.utils._python_dispatch import TorchDispatchMode

import marinedet
from marinedet.card import ModelCard
from marinedet.models.layers import fold
from marinedet.models.network import Targets, to_network_input
from marinedet.models.zoo import ARCHITECTURES, build


class HostCopies(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        result = operation(*arguments, **(keywords or {}))
        from_host = any(isinstance(x, torch.Tensor) and x.is_cpu and x.ndim for x in arguments)
        self.count += from_host and isinstance(result, torch.Tensor) and result.is_meta
        return result


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_inference_neither_reads_back_nor_copies_in_so_a_cuda_graph_can_record_it(architecture):
    network = fold(build(ModelCard(architecture, ("a", "b")))).to("meta")
    with HostCopies() as copies:
        scores, _ = network(to_network_input(torch.zeros(2, 64, 96, 3, dtype=torch.uint8, device="meta")))
    assert (copies.count, scores.shape[0], scores.shape[2]) == (0, 2, 2)


def test_gddets_loss_never_waits_for_the_device(monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: torch.enable_grad())  # meta has no autocast
    network = build(ModelCard("gddet", ("a", "b"))).to("meta")
    targets = Targets(torch.zeros(2, 3, 4), torch.zeros(2, 3, dtype=torch.long), [3, 1]).to(torch.device("meta"))
    assert len(network.losses(network.features(torch.zeros(2, 3, 64, 64, device="meta")), targets)) == 4


def test_a_compiled_run_saves_the_same_weights(quick):
    options, graphs = quick | {"model": "gddet", "epochs": 1, "without": "mcb"}, []
    with torch.compiler.set_stance("default", force_backend=lambda graph, inputs: graphs.append(graph) or graph):
        compiled = load_file(marinedet.train(**options, compile=True).last)
    torch.testing.assert_close(compiled, load_file(marinedet.train(**options).last))
    assert len(graphs) == 2
