"""GD-Det: a small one-stage detector of re-parameterised blocks, with a gather-and-distribute neck."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from marinedet.models.gddet.backbone import CHANNELS, RepBackbone
from marinedet.models.gddet.head import Head
from marinedet.models.gddet.loss import dense_losses
from marinedet.models.gddet.neck import WIDTHS, GatherDistribute, Laterals
from marinedet.models.network import Network, Targets


class Guide(nn.Module):
    """A light head that reads the backbone directly, and so hands it a gradient that skips the neck."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.head = Head(CHANNELS[1:], classes, decoupled=False)

    def forward(self, maps: list[Tensor], targets: Targets) -> Tensor:
        first, *others = dense_losses(self.head(maps[1:]), targets).values()
        return sum(others, first)


class GDDet(Network):
    def __init__(self, classes: int, without: Sequence[str] = ()) -> None:
        """`without` names the parts that Table 4's reduced models leave out: mcb, neck and decoupled."""
        super().__init__()
        self.classes, self.width = classes, WIDTHS[-1]
        self.backbone = RepBackbone(multi_concat="mcb" not in without)
        self.encoder = Laterals() if "neck" in without else GatherDistribute()
        self.head = Head(WIDTHS, classes, decoupled="decoupled" not in without)

    def detect(self, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
        dense = self.head(levels)
        return dense.classes.sigmoid() * dense.objectness.sigmoid(), dense.boxes

    def losses(self, levels: list[Tensor], targets: Targets, **settings: Any) -> dict[str, Tensor]:
        return dense_losses(self.head(levels), targets)

    def new_guide(self) -> nn.Module:
        return Guide(self.classes)

    def class_tensors(self) -> list[str]:
        return [key for key in self.state_dict() if ".class_output." in key]
