"""GD-Det's joint training (Eq. 1): half of each batch from the source domain, and half from the target."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from marinedet.models.alignment import alignment_loss
from marinedet.models.network import Network, to_network_input
from marinedet.options.training import AdaptOptions
from marinedet.training.augment import Chances
from marinedet.training.domains import Domains
from marinedet.training.loader import Batch, Loader, collate
from marinedet.training.objective import Supervised
from marinedet.training.team import Team
from marinedet.weather.mix import WeatherMix

MIN_STEPS = 10  # in an epoch, however few the target images
ALIGNED_LEVELS = 3  # strides 8, 16 and 32


class JointLoader:
    """Batches whose first half is source images. An epoch is a pass over the target's."""

    def __init__(self, domains: Domains, options: AdaptOptions, team: Team) -> None:
        half, self._team = replace(options, batch=options.batch // 2), team
        mix = WeatherMix(options.weather, options.clear_share) if options.weather else None
        source = Loader(domains.source.train, half, team)
        target = Loader(domains.target.train, replace(half, seed=half.seed + 2**32), team, mix)
        self.canvas = source.canvas = target.canvas = np.maximum(source.canvas, target.canvas)
        self.images, self.steps_per_epoch = source.images + target.images, max(MIN_STEPS, target.steps_per_epoch)
        self._source, self._target = source, target

    def batch(self, step: int, chances: Chances) -> Batch:
        chances = replace(chances, multi_scale=0)  # both halves must be of one size
        return collate([*self._source.samples(step, chances), *self._target.samples(step, chances)], step, self._team)


class Adaptation(Supervised):
    """L_source + lambda (L_target + L_MMD). Both halves share one pass, and so BatchNorm's statistics."""

    def __init__(self, network: Network, options: AdaptOptions, labelled: bool) -> None:
        super().__init__(network, options, trained=True)
        self.options, self.labelled = options, labelled

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        options, half = self.options, len(batch.targets.counts) // 2
        source, target = slice(half), slice(half, None)
        maps = self.network.backbone(to_network_input(batch.views[0]))
        levels = self.network.encoder(maps)

        def detection(part: slice) -> Tensor:
            terms = self.network.losses([x[part] for x in levels], batch.targets[part], denoising=self.denoising)
            return torch.stack(list(terms.values())).sum()

        losses = {"source": detection(source)}
        losses |= self.guide_loss([x[source] for x in maps], batch.targets[source], batch.step)
        if self.labelled:
            losses["target"] = options.target_weight * detection(target)
        if options.mmd_weight:
            losses["mmd"] = options.target_weight * options.mmd_weight * alignment_loss(maps[-ALIGNED_LEVELS:], half)
        return losses
