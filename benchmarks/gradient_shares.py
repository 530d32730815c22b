"""How strongly each of W-MTD's losses pulls on the student's backbone and encoder, at the paper's weights.

python benchmarks/gradient_shares.py DATASET TEACHER STUDENT
"""

import sys

import numpy as np
import torch

from marinedet.backends.loading import StoredModel
from marinedet.options.training import DistillOptions
from marinedet.training.augment import Chances
from marinedet.training.data import TrainingData
from marinedet.training.distillation import Distillation, Teacher
from marinedet.training.loader import Loader
from marinedet.training.team import Team
from marinedet.weather.mix import WeatherMix

BATCHES = 4

if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    teacher, student, team = StoredModel(sys.argv[2]), StoredModel(sys.argv[3]), Team(torch.device("cpu"))
    options = DistillOptions(imgsz=student.card.imgsz, denoising=10, feature_weight=0.01, ddf_weight=1)
    mix = WeatherMix(options.weather, options.clear_share)
    loader = Loader(TrainingData.load(sys.argv[1], options).train, options, team, mix, clear_view=True)
    frozen = Teacher(teacher.network, range(len(student.card.names)), team.device)
    objective = Distillation(student.network, frozen, options, trained=True).train()
    shared = [*student.network.backbone.parameters(), *student.network.encoder.parameters()]
    rows = []
    for step in range(BATCHES):
        losses = objective(loader.batch(step, Chances(mosaic=0.25, scale=options.scale, fliplr=options.fliplr)))
        parts = {"feature": losses.pop("feature"), "ddf": losses.pop("ddf"), "label": sum(losses.values())}
        gradients = [torch.autograd.grad(loss, shared, retain_graph=True) for loss in parts.values()]
        rows.append(
            [
                [loss.item(), torch.nn.utils.get_total_norm(g).item()]
                for loss, g in zip(parts.values(), gradients, strict=True)
            ]
        )
    for name, (loss, norm) in zip(parts, np.mean(rows, axis=0), strict=True):
        print(f"{name}: loss {loss:.4f}, gradient norm {norm:.4f}")
