"""The one training loop. It owns precision, accumulation, EMA, the schedule, DDP, resuming and saving."""

import time
from collections.abc import Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from marinedet.card import ModelCard
from marinedet.errors import MarinedetError
from marinedet.models.network import Network
from marinedet.models.weights import save_weights
from marinedet.options.training import LoopOptions
from marinedet.process import keep_freed_memory, stop_requests
from marinedet.progress import log, tracked
from marinedet.threads import map_ahead, usable_cores
from marinedet.training import report
from marinedet.training.augment import Chances
from marinedet.training.ema import MovingAverage
from marinedet.training.loader import Batch, Batches
from marinedet.training.optimiser import Optimiser
from marinedet.training.schedule import Schedule
from marinedet.training.state import STATE_FILE, State, read_state, save_state, split_tensors
from marinedet.training.team import Team
from marinedet.training.validation import Validator

MAX_SKIPS_IN_A_ROW = 20
SAVE_SECONDS = 600  # within a long epoch
CLOSING_SHARE = 0.04  # of a timed run, for validating and saving


@dataclass(frozen=True)
class Stage:
    """One run of the loop, with a folder of its own."""

    title: str
    folder: Path
    objective: nn.Module
    card: ModelCard
    loader: Batches
    validator: Validator
    options: LoopOptions
    data: str  # a fingerprint, which a resumed run must match
    needs_mosaic: bool = False  # keeps mosaics at their full chance, however short the run


class Loop:
    def __init__(self, stage: Stage, team: Team, began: float) -> None:
        options = stage.options
        self.stage, self.team, self.options = stage, team, options
        self.schedule = Schedule(options, stage.loader.steps_per_epoch, options.time and options.time * 3600)
        self.accumulate = max(1, round((options.nbs or options.batch) / options.batch))
        self.state = State(stage.data)

        self.objective = stage.objective.to(team.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        if team.size > 1 and team.device.type == "cuda":
            self.objective = nn.SyncBatchNorm.convert_sync_batchnorm(self.objective)
        self.network: Network = self.objective.network
        if options.freeze:
            self.network.backbone.eval().requires_grad_(False)
        self.optimiser = Optimiser(self.objective, options, team.device)
        self.average = MovingAverage(self.network)
        if options.compile:  # only these have shapes that do not depend on the objects
            self.network.backbone.compile()
            self.network.encoder.compile()
        self.state.elapsed = self.state.setup_seconds = team.from_leader(lambda: time.monotonic() - began)
        self._restore()
        self.shared = DistributedDataParallel(self.objective) if team.size > 1 else None
        self._began = time.monotonic() - self.state.elapsed
        self._saved_at = self.state.elapsed
        self._skips_in_a_row = 0

    def _restore(self) -> None:
        folder = self.stage.folder
        saved = self.team.from_leader(lambda: read_state(folder))
        if saved is None:
            return
        if saved.data != self.state.data:
            raise MarinedetError(
                f"The dataset or teacher has changed since {folder} began, so it cannot be continued. "
                f"Start a new run from its weights, with model={folder / 'weights/last.safetensors'}."
            )
        self.state = saved
        if not saved.finished:
            tensors = split_tensors(self.team.from_leader((folder / STATE_FILE).read_bytes))
            self.objective.load_state_dict(tensors["objective"])
            self.average.network.load_state_dict(tensors["average"])
            self.optimiser.restore(tensors.get("optimiser", {}))
            if saved.scaler:  # only float16 has one, and the device may have changed
                self.optimiser.scaler.load_state_dict(saved.scaler)
            log.info("Resuming %s in epoch %d.", folder, self._epoch() + 1)

    def _epoch(self) -> int:
        return self.state.step // self.schedule.steps_per_epoch

    def _progress(self, step: int) -> float:
        state = self.state
        return self.schedule.progress(
            step, state.elapsed - state.setup_seconds, state.setup_seconds + state.closing_seconds
        )

    def _requests(self) -> Iterator[tuple[int, Chances]]:
        for step in count(self.state.step):
            progress = self._progress(step)
            chances = Chances.at(progress, self.schedule.strength(step, progress), self.options)
            if self.stage.needs_mosaic and self.options.augment is None:
                chances = replace(chances, mosaic=Chances.at(progress, 1, self.options).mosaic)
            yield step, chances

    def learn(self, batch: Batch) -> None:
        state = self.state
        torch.manual_seed(hash((self.options.seed, state.step, self.team.rank)) % 2**32)
        state.step += 1
        updating = state.step % self.accumulate == 0 or state.step % self.schedule.steps_per_epoch == 0
        with self.shared.no_sync() if self.shared and not updating else nullcontext():
            with self.optimiser.autocast():
                losses: dict[str, Tensor] = (self.shared or self.objective)(batch.to(self.team.device))
            terms = torch.stack(list(losses.values()))
            self.optimiser.scaler.scale(terms.sum() / self.accumulate).backward()
        if updating:
            self._update()
        if terms.isfinite().all():
            state.loss_count += 1
            for name, value in zip(losses, terms.tolist(), strict=True):
                state.loss_sums[name] = state.loss_sums.get(name, 0.0) + value

    def _update(self) -> None:
        state = self.state
        if self.optimiser.update(self.schedule.rate(self._progress(state.step))):
            self.average.update(state.updates)
            state.updates += 1
            self._skips_in_a_row = 0
            return
        self.average.repair_live()
        state.skipped += 1
        self._skips_in_a_row += 1
        if self._skips_in_a_row >= MAX_SKIPS_IN_A_ROW:
            raise MarinedetError(
                f"Training diverged: {MAX_SKIPS_IN_A_ROW} steps in a row were not finite. The last checkpoint is "
                f"intact. Try a lower lr0 than {self.options.lr0:g}, or amp=False."
            )

    def _save(self) -> None:
        state = self.state
        self._saved_at = state.elapsed = time.monotonic() - self._began
        state.scaler = self.optimiser.scaler.state_dict()
        save_weights(self.stage.folder / "weights/last.safetensors", self.average.network, self.stage.card)
        report.write_history(self.stage.folder, state.history)
        tensors = {
            "objective": self.objective.state_dict(),
            "average": self.average.network.state_dict(),
            "optimiser": self.optimiser.tensors(),
        }
        save_state(self.stage.folder, state, {} if state.finished else tensors)  # last, as it vouches for the rest

    def _close_epoch(self) -> None:
        """Record, validate and save."""
        state, stage, options = self.state, self.stage, self.options
        epoch = -(-state.step // self.schedule.steps_per_epoch)
        row = {
            "epoch": epoch,
            "seconds": state.elapsed,
            "lr": options.lr0 * self.schedule.rate(self._progress(state.step)),
        }
        row |= {f"loss_{name}": total / state.loss_count for name, total in state.loss_sums.items()}
        state.history.append(row)
        state.loss_sums, state.loss_count = {}, 0
        # A timed run with short epochs would otherwise spend much of its budget here.
        affordable = not options.time or state.closing_seconds <= CLOSING_SHARE * (state.elapsed - state.closed_at)
        if not (affordable or state.finished):
            return
        if epoch % options.val_period and not state.finished:
            self._save()
            return

        scores = stage.validator(self.average.network, stage.card, self.team.device)
        row |= scores
        if scores["fitness"] >= state.best:
            state.best_epoch = epoch if scores["fitness"] > state.best else state.best_epoch
            state.best = scores["fitness"]
            card = stage.card.noting(epoch=epoch, val=scores)
            save_weights(stage.folder / "weights/best.safetensors", self.average.network, card)
        log.info("%s", report.epoch_line(row))
        if options.patience and epoch - state.best_epoch >= options.patience:
            log.info("Stopping early: no better score since epoch %d.", state.best_epoch)
            state.finished = True
        began, state.elapsed = state.elapsed, time.monotonic() - self._began
        state.finished |= self._progress(state.step) >= 1  # rather than one more step, and a second validation
        self._save()
        state.closed_at = time.monotonic() - self._began
        state.closing_seconds = state.closed_at - began

    def _between_steps(self, stopping: bool) -> tuple[float, float, bool, bool]:
        """The leader's decisions, which every process then follows."""
        state = self.state
        state.elapsed = time.monotonic() - self._began
        state.finished = self._progress(state.step) >= 1
        epoch_ended = state.step % self.schedule.steps_per_epoch == 0
        if epoch_ended or state.finished:
            self._close_epoch()
        settled = epoch_ended or state.step % self.accumulate == 0  # no gradients are waiting
        stopping = stopping and settled and not state.finished
        if stopping or (settled and state.elapsed - self._saved_at > SAVE_SECONDS):
            self._save()
        return state.elapsed, state.closing_seconds, state.finished, stopping

    def run(self) -> State:
        state, stage, workers = self.state, self.stage, self.options.workers
        if workers is None:
            workers = 0 if self.team.device.type == "cpu" else min(8, usable_cores())
        keep_freed_memory()
        batches = map_ahead(lambda request: stage.loader.batch(*request), self._requests(), workers)
        pictured = not (self.options.plots and self.team.leads)
        with stop_requests() as requested, tracked(stage.title) as job, closing(batches):
            while not state.finished:
                batch = next(batches)
                self.learn(batch)
                progress = self._progress(state.step)
                if not pictured and progress >= self.options.strong_span[0] + 0.02:
                    report.draw_batch(stage.folder, batch, stage.card.names)
                    pictured = True
                loss = sum(state.loss_sums.values()) / max(state.loss_count, 1)
                job.report(progress, f"epoch {self._epoch() + 1}, loss {loss:.2f}")
                decided = self.team.from_leader(partial(self._between_steps, self.team.any(requested.is_set())))
                state.elapsed, state.closing_seconds, state.finished, stopping = decided
                if stopping:
                    raise KeyboardInterrupt
        if state.skipped:
            log.warning("%d steps were skipped because their gradients were not finite.", state.skipped)
        if self.options.plots and self.team.leads:
            report.draw_curves(stage.folder, state.history)
        if self.team.any(requested.is_set()):  # it came as the stage ended, and must keep the next from starting
            raise KeyboardInterrupt
        return state


def fit(stage: Stage, team: Team, began: float) -> State:
    """Run a stage, or what is left of it. Its budget runs from `began`, a reading of `time.monotonic`."""
    loop = Loop(stage, team, began)
    if loop.state.finished:
        return loop.state
    log.info(
        "%s on %s: %d %s at %dx%d, batch %d, on %s. Saving to %s.",
        stage.title,
        stage.card.provenance["data"],
        stage.loader.images,
        "tiles" if stage.options.tile else "images",
        *stage.loader.canvas,
        stage.options.batch,
        team.device if team.size == 1 else f"{team.size} processes",
        stage.folder,
    )
    try:
        return loop.run()
    except torch.OutOfMemoryError as error:
        raise MarinedetError(
            f"{team.device} ran out of memory at batch={stage.options.batch}. Lower batch or imgsz; "
            f"nbs={stage.options.batch} keeps the size of each update."
        ) from error
