"""Weights files: safetensors, with the model card in the header."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from marinedet.card import METADATA_KEY, ModelCard
from marinedet.errors import MarinedetError
from marinedet.files import write_atomically
from marinedet.models.network import Network
from marinedet.models.zoo import ARCHITECTURES, build
from marinedet.names import shared_classes


def save_tensors(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str]) -> None:
    write_atomically(path, save({key: value.detach().cpu().contiguous() for key, value in tensors.items()}, metadata))


def save_weights(path: Path, network: Network, card: ModelCard) -> None:
    save_tensors(path, network.state_dict(), {METADATA_KEY: card.to_json()})


def filled(card: ModelCard, state: dict[str, Tensor], origin: Path) -> Network:
    """The card's network holding `state`, which must fit it exactly."""
    network = build(card)
    wanted = {key: tensor.shape for key, tensor in network.state_dict().items()}
    misfits = [
        key
        for key in sorted(wanted.keys() | state.keys())
        if not key.endswith("num_batches_tracked") and (key not in state or state[key].shape != wanted.get(key))
    ]
    if misfits:
        raise MarinedetError(
            f"{origin} does not fit {card.architecture}: {len(misfits)} tensors differ, such as {misfits[0]}. "
            f"The architectures that can be loaded are {', '.join(ARCHITECTURES)}."
        )
    network.load_state_dict(state)
    return network.eval()


def load_network(path: Path, card: ModelCard) -> Network:
    """`card` is the file's own, or a copy with other settings."""
    return filled(card, load_file(path), path)


@torch.no_grad()
def transfer(source: Network, source_card: ModelCard, card: ModelCard) -> Network:
    """A network for `card`'s classes that starts from `source`, keeping the rows of classes with the same name."""
    network = build(card)
    state, fresh = source.state_dict(), network.state_dict()
    shared = shared_classes(card.names, source_card.names)
    for key in network.class_tensors():
        fresh[key][list(shared)] = state[key][list(shared.values())]
        state[key] = fresh[key]
    network.load_state_dict(state)
    return network
