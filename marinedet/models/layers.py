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
    """Parallel 3x3, 1x1 and (optionally) identity branches, each normalised, which fold exactly into one 3x3."""

    def __init__(self, inputs: int, outputs: int, act: nn.Module, stride: int = 1, identity: bool = False) -> None:
        super().__init__()
        self.wide = ConvNorm(inputs, outputs, 3, stride)
        # Over an image's three channels, a strided 1x1 crashes in the CPU's backward pass, so there we slice first.
        self.skip = stride if inputs == 3 else 1
        self.point = ConvNorm(inputs, outputs, 1, stride // self.skip)
        # A larger epsilon bounds the folded weight of a nearly dead channel, which would ruin INT8.
        self.identity = nn.BatchNorm2d(outputs, eps=1e-2) if identity else None
        self.act = act

    def forward(self, x: Tensor) -> Tensor:
        total = self.wide(x).add_(self.point(x if self.skip == 1 else x[..., :: self.skip, :: self.skip]))
        return self.act(total if self.identity is None else total.add_(self.identity(x)))

    def folded(self) -> nn.Module:
        conv, points = self.wide.fused_conv(), [self.point.fused_conv()]
        if self.identity is not None:
            same = copy.deepcopy(self.point.conv)
            nn.init.dirac_(same.weight)
            points.append(fuse_conv_bn_eval(same, self.identity))
        for point in points:
            assert conv.bias is not None and point.bias is not None
            conv.weight += F.pad(point.weight, [1, 1, 1, 1])
            conv.bias += point.bias
        return nn.Sequential(conv, self.act)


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


def cell_indices(feature_map: Tensor) -> tuple[Tensor, Tensor]:
    """Row and column of each cell of a (B, C, H, W) map, in reading order: two of (H * W,)."""
    rows, columns = (torch.arange(side, device=feature_map.device).float() for side in feature_map.shape[2:])
    rows, columns = torch.meshgrid(rows, columns, indexing="ij")
    return rows.flatten(), columns.flatten()


class GlobalAttention(nn.Module):
    """One post-norm transformer layer over a feature map, with sine positions that follow its size."""

    frequencies: Tensor

    def __init__(self, width: int, heads: int, hidden: int, act: nn.Module) -> None:
        super().__init__()
        self.attention = SelfAttention(width, heads)
        self.attention_norm = nn.LayerNorm(width)
        self.feed = MLP([width, hidden, width], act)
        self.feed_norm = nn.LayerNorm(width)
        self.register_buffer("frequencies", 10000 ** -(torch.arange(width // 4) / (width // 4)), persistent=False)

    def forward(self, feature_map: Tensor) -> Tensor:
        rows, columns = (index[:, None] * self.frequencies for index in cell_indices(feature_map))
        position = torch.cat([rows.sin(), rows.cos(), columns.sin(), columns.cos()], dim=1)
        x = feature_map.flatten(2).transpose(1, 2)
        x = self.attention_norm(x + self.attention(x, position))
        x = self.feed_norm(x + self.feed(x))
        return x.transpose(1, 2).reshape(feature_map.shape).to(feature_map.dtype)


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
