"""The adapt verb: GD-Det's pre-training and joint training, each one run of the training loop."""

import json
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from marinedet.data.load import dataset_reference
from marinedet.errors import MarinedetError
from marinedet.files import fingerprint, write_atomically
from marinedet.models.weights import load_network
from marinedet.models.zoo import ARCHITECTURES
from marinedet.options.training import AdaptOptions
from marinedet.progress import log
from marinedet.training.adaptation import Adaptation, JointLoader
from marinedet.training.domains import Domains
from marinedet.training.launch import launch
from marinedet.training.loader import Loader
from marinedet.training.loop import Stage, fit
from marinedet.training.objective import Supervised
from marinedet.training.origin import Origin, reference
from marinedet.training.runs import resumable, start_run
from marinedet.training.team import Team
from marinedet.training.train import TrainResult
from marinedet.training.validation import Validator

SOURCE_SHARE = 0.6  # of a timed run that pre-trains


@dataclass(frozen=True)
class AdaptResult(TrainResult):
    target: str
    comparison: dict[str, dict[str, dict[str, float]]]  # before or after -> source or target -> mAP, mAP50 and mAP75


def _settled(given: dict[str, Any], team: Team) -> tuple[AdaptOptions, Domains, Origin]:
    options = AdaptOptions(**given)
    if options.target is None and not options.weather:
        raise MarinedetError("Give target=, the images to adapt to, or weather=fog to make them from the source's.")
    least = 4 * team.size  # alignment needs two images of each domain on each device
    if "batch" in given and (options.batch % (2 * team.size) or options.batch < least):
        raise MarinedetError(
            f"batch must be a multiple of {2 * team.size}, and at least {least}: half of it is the target's."
        )
    domains, origin = Domains.load(options), Origin.of(options.model, options)
    if options.patience and not domains.target.val:
        raise MarinedetError("patience= needs labelled val images of the target, to show whether adapting still helps.")
    if options.freeze and not domains.labelled:
        raise MarinedetError("A target with no labels is learned by the backbone alone, so it cannot be frozen.")
    both = replace(domains.source, train=[*domains.source.train, *domains.target.train])
    options = origin.settle(options, given, both, team)
    options = replace(
        options,
        batch=max(least, options.batch + -options.batch % (2 * team.size)),
        model=reference(options.model),
        source=dataset_reference(options.source),
        target=options.target and dataset_reference(options.target),
    )
    return options, domains, origin


def _adapt(given: dict[str, Any], folder: Path | None, team: Team) -> AdaptResult:
    began = time.monotonic()
    options, domains, origin = _settled(given, team)
    source, target = domains.source, domains.target
    network, card = origin.start(source, options)
    if origin.card and "source" not in given and origin.card.provenance.get("data") != source.dataset.title:
        log.warning(
            "With no source=, the demo's synthetic scenes stand in for what %s learned from, and it may forget real "
            "ones. Give labelled photos as source=, or if the target has labels, use marinedet train.",
            origin.name,
        )
    for data in (source, target) if options.target and domains.labelled else (source,):
        data.warn_of_misfits(options)

    folder = folder or team.from_leader(lambda: start_run("adapt", options))
    with resumable("adapt", folder):
        if options.model in ARCHITECTURES:
            hours = options.time and options.time * SOURCE_SHARE
            first = replace(
                options, time=hours, epochs=options.source_epochs or options.epochs, val_period=options.val_period or 1
            )
            objective = Supervised(network, first, origin.card is not None)
            loader, validator = Loader(source.train, first, team), Validator.under((), source.val)
            title = f"Pre-training {card.architecture}"
            stage = Stage(title, folder / "source", objective, card, loader, validator, first, source.fingerprint())
            network = TrainResult.of(stage, fit(stage, team, began)).best_network(card, team)
            options = replace(options, time=options.time and options.time * (1 - SOURCE_SHARE), lr0=options.lr0 / 2)
            began = time.monotonic()

        validator, joint = domains.validator(list(options.weather)), JointLoader(domains, options, team)
        comparison = {"before": validator.scores(network, card, team.device)} if team.leads else {}
        # Few target images make short epochs, and validating after each would take longer than training.
        scored = sum(len(trial.records) for trial in validator.trials.values())
        period = options.val_period or -(-2 * scored // (joint.steps_per_epoch * options.batch))
        card = card.noting(adapted_to=target.dataset.title, weather=options.weather)
        log.info("The target is %d images of %s.", len(target.train), target.dataset.title)
        stage = Stage(
            f"Adapting {card.architecture}",
            folder,
            Adaptation(network, options, domains.labelled),
            card,
            joint,
            validator,
            replace(options, val_period=period),
            fingerprint(source.fingerprint(), target.fingerprint()),
        )
        result = TrainResult.of(stage, fit(stage, team, began))
        if team.leads:
            comparison["after"] = validator.scores(load_network(result.best, card), card, team.device)
            write_atomically(folder / "comparison.json", json.dumps(comparison, indent=1).encode())
    return AdaptResult(result.folder, result.data, result.history, target.dataset.title, comparison)


def adapt(**options: Any) -> AdaptResult:
    """Adapt a detector to a new domain from a few of its images. Takes the options of `marinedet adapt`."""
    return launch("adapt", AdaptOptions, _adapt, options)
