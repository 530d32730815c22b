"""Layers that the model families share."""

import copy
from itertools import pairwise
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

AnyModule = TypeVar("AnyModule", bound=nn.Module)


class ConvNorm(nn.Module):
    """Convolution, BatchNorm and an optional activation."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1, act: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, groups=groups, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.act = act or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        if self.conv.groups > 1 and x.is_cpu:  # a strided depthwise backward pass is 50 times slower in bfloat16 here
            with torch.autocast("cpu", enabled=False):
                return self.act(self.norm(self.conv(x.float()).to(x.dtype)))
        return self.act(self.norm(self.conv(x)))

    def fused_conv(self) -> nn.Conv2d:
        return fuse_conv_bn_eval(self.conv, self.norm)

    def folded(self) -> nn.Module:
        return nn.Sequential(self.fused_conv(), self.act)


class RepVGG(nn.Module):
    """Parallel 3x3 and 1x1 branches, which fold exactly into one 3x3."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.wide = ConvNorm(channels, channels, 3)
        self.point = ConvNorm(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(self.wide(x) + self.point(x))

    def folded(self) -> nn.Module:
        conv, point = self.wide.fused_conv(), self.point.fused_conv()
        assert conv.bias is not None and point.bias is not None
        conv.weight += F.pad(point.weight, [1, 1, 1, 1])
        conv.bias += point.bias
        return nn.Sequential(conv, nn.SiLU())


class MLP(nn.Module):
    def __init__(self, widths: list[int], act: nn.Module) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(inputs, outputs) for inputs, outputs in pairwise(widths))
        self.act = act

    def forward(self, x: Tensor) -> Tensor:
        for index, layer in enumerate(self.layers):
            x = layer(self.act(x) if index else x)
        return x


class Attend(nn.Module):
    """Scaled dot-product attention on (B, heads, N, C). A module of its own, so that FLOP counting can see it."""

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor | None = None) -> Tensor:
        if queries.is_cpu:  # the fused kernel's backward pass is slower in bfloat16 here
            with torch.autocast("cpu", enabled=False):
                return F.scaled_dot_product_attention(queries.float(), keys.float(), values.float(), visible)
        return F.scaled_dot_product_attention(queries, keys, values, visible)


class SelfAttention(nn.Module):
    """Multi-head self-attention in which position reaches the queries and keys, but not the values."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.head_width = heads, width // heads
        self.query_key = nn.Linear(width, 2 * width)
        self.value = nn.Linear(width, width)
        self.attend = Attend()
        self.output = nn.Linear(width, width)
        bound = (6 / (4 * width)) ** 0.5  # Xavier's, for the three projections taken as one matrix
        for layer in (self.query_key, self.value):
            nn.init.uniform_(layer.weight, -bound, bound)
        for layer in (self.query_key, self.value, self.output):
            nn.init.zeros_(layer.bias)

    def forward(self, x: Tensor, position: Tensor, visible: Tensor | None = None) -> Tensor:
        """x, position: (B, N, C). visible: (N, N), true where a row may attend to a column."""
        parts = (*self.query_key(x + position).chunk(2, dim=-1), self.value(x))
        heads = [part.reshape(x.shape[0], -1, self.heads, self.head_width).transpose(1, 2) for part in parts]
        return self.output(self.attend(*heads, visible).transpose(1, 2).flatten(2))


@torch.no_grad()
def fold(network: AnyModule) -> AnyModule:
    """A copy for inference, with every BatchNorm and parallel branch merged into its convolution."""

    def fold_children(module: nn.Module) -> None:
        for name, child in module.named_children():
            if isinstance(child, ConvNorm | RepVGG):
                setattr(module, name, child.folded())
            else:
                fold_children(child)

    result = copy.deepcopy(network).eval().requires_grad_(False)
    fold_children(result)
    return result
