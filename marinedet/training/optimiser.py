"""From a loss to new weights: precision, clipping, and the optimisers."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from marinedet.models.network import Network
from marinedet.options.training import LoopOptions
from marinedet.training.muon import Muon


def half_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that this device computes quickly, if any. bfloat16 is preferred, as it cannot overflow."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else None


class Optimiser:
    def __init__(self, objective: nn.Module, options: LoopOptions, device: torch.device) -> None:
        self._clip, self._device = options.clip, device
        self._half = half_precision(device) if options.amp else None
        self.scaler = torch.amp.GradScaler(device.type, init_scale=1024.0, enabled=self._half == torch.float16)
        self._parameters = {
            name.removeprefix("network."): tensor
            for name, tensor in objective.named_parameters()
            if tensor.requires_grad
        }

        network = objective.network
        assert isinstance(network, Network)
        class_tensors = set(network.class_tensors())
        sorted_out: dict[tuple[bool, float, float], list[Tensor]] = defaultdict(list)
        for name, tensor in self._parameters.items():
            # Muon is for the hidden matrices: not for first layers, depthwise filters, class rows or vectors.
            hidden = tensor.ndim > 1 and min(tensor.shape[:2]) >= 8 and name not in class_tensors
            peak = options.lr0 * (options.backbone_lr if name.startswith("backbone.") else 1)
            sorted_out[hidden and options.optimizer == "muon", peak, options.weight_decay * (tensor.ndim > 1)].append(
                tensor
            )
        groups: dict[bool, list[dict[str, Any]]] = defaultdict(list)
        for (muon, peak, decay), tensors in sorted_out.items():
            groups[muon].append({"params": tensors, "lr": peak, "peak": peak, "weight_decay": decay})
        self._parts: list[torch.optim.Optimizer] = [
            torch.optim.SGD(groups[False], momentum=options.momentum, foreach=True)
            if options.optimizer == "sgd"
            else torch.optim.AdamW(groups[False], fused=True)
        ]
        if groups[True]:
            self._parts.append(Muon(groups[True], torch.bfloat16 if self._half == torch.bfloat16 else torch.float32))

    def autocast(self) -> torch.autocast:
        return torch.autocast(self._device.type, self._half, enabled=self._half is not None)

    def update(self, rate: float) -> bool:
        """Apply and clear the gradients. If any is not finite, nothing changes and the result is False."""
        for part in self._parts:
            self.scaler.unscale_(part)
        finite = bool(torch.nn.utils.clip_grad_norm_(self._parameters.values(), self._clip).isfinite())
        for part in self._parts:
            for group in part.param_groups:
                group["lr"] = group["peak"] * rate
            if finite:
                part.step()
            part.zero_grad()
        self.scaler.update()
        return finite

    def tensors(self) -> dict[str, Tensor]:
        """The optimisers' state, keyed by parameter name and then by kind."""
        return {
            f"{name}/{kind}": value
            for part in self._parts
            for name, parameter in self._parameters.items()
            for kind, value in part.state.get(parameter, {}).items()
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        owners = {tensor: part for part in self._parts for group in part.param_groups for tensor in group["params"]}
        for key, value in tensors.items():
            name, kind = key.split("/")
            parameter = self._parameters[name]
            # Fused kernels need the state laid out in memory as its parameter is.
            blank = torch.empty((), device=self._device) if kind == "step" else torch.empty_like(parameter)
            owners[parameter].state[parameter][kind] = blank.copy_(value)
