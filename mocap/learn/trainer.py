"""Training on Lightning. A step's randomness follows from the seed and its number, so a resumed run is the same run."""

import itertools
import logging
import math
import os
import socket
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy

from mocap.errors import InputError
from mocap.learn import runs
from mocap.learn.figures import draw_curves
from mocap.learn.hardware import Hardware, channels_last, graphed_loss
from mocap.learn.plan import Plan
from mocap.learn.runs import RunRecord, Validation
from mocap.learn.weights import load_state, save_state, save_weights
from mocap.util.progress import Progress, unreported

_CHECKS = 10  # Validations in a run; chosen.
_SAVE_EVERY_S = 10.0  # Between checkpoints; chosen.


class Task(Protocol):
    """It is pickled for each process of several, so it loads its data only in `set_up`."""

    network: Any
    error_name: str

    def set_up(self, device: torch.device) -> None: ...

    def batch(self, processes: int) -> tuple[torch.Tensor, ...]:
        """One process's share of a random batch, always of one shape, for the network's method `loss`."""

    def validate(self) -> tuple[float, Any]:
        """The error, and notes to keep with the weights if it is the least so far."""


class _TrainingModule(LightningModule):
    def __init__(self, task: Task, plan: Plan, hardware: Hardware, folder: Path, record: RunRecord) -> None:
        super().__init__()
        self.network, self._task = task.network, task
        self._plan, self._hardware = plan, hardware
        self._folder, self._record = folder, record
        self._step, self._elapsed_s = 0, 0.0
        self._losses: list[torch.Tensor] = []
        self.report: runs.Report | None = None
        self.progress: Progress = unreported

    def configure_optimizers(self) -> torch.optim.Optimizer:
        plan, optim = self._plan, torch.optim
        kind: Any = {"adam": optim.Adam, "adamw": optim.AdamW, "sgd": optim.SGD}[plan.optimiser]
        momentum = plan.betas[0] if kind is optim.SGD else plan.betas
        # A fused optimiser is handed float16's gradients still scaled, which clipping would mistake.
        fused = not self._hardware.plain and self._hardware.precision != "16-mixed"
        weights = self.network.parameters()
        self._optimiser = kind(weights, plan.rate, momentum, weight_decay=plan.weight_decay, fused=fused)
        if (self._folder / runs.RESUME).exists():
            notes = load_state(self.network, self._optimiser, self._folder / runs.RESUME)
            self._step, self._elapsed_s = notes["step"], notes["elapsed_s"]
        return self._optimiser

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self._plan.clip_norm:  # Lightning's own clipping refuses fused optimisers.
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), self._plan.clip_norm)

    def on_train_start(self) -> None:
        self._task.set_up(self.device)
        self._loss = self.network.loss
        if self._hardware.graphs and self._plan.subdivisions == 1:  # A graph writes over its last gradients.
            with self.trainer.precision_plugin.train_step_context():
                self._loss = graphed_loss(self.network, self._task.batch(1))
        self._saved_s = self._last_s = time.perf_counter()

    def on_train_batch_start(self, batch: Any, index: int) -> None:
        if index % self._plan.subdivisions:
            return
        seed = int(np.random.SeedSequence([self._plan.seed, self._step, self.global_rank]).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        self._done = self._plan.done(self._step, self._elapsed_s)
        for group in self._optimiser.param_groups:
            group["lr"] = self._plan.rate_at(self._done)

    def training_step(self, batch: Any) -> torch.Tensor:
        loss = self._loss(*self._task.batch(self._hardware.processes))
        self._losses.append(loss.detach().clone())
        return loss

    def on_train_batch_end(self, outputs: Any, batch: Any, index: int) -> None:
        if (index + 1) % self._plan.subdivisions:
            return
        now_s = time.perf_counter()
        self._step += 1
        self._elapsed_s += now_s - self._last_s
        if self._plan.minutes:  # All processes must follow one clock.
            self._elapsed_s = self.trainer.strategy.broadcast(self._elapsed_s)
        done = self._plan.done(self._step, self._elapsed_s)
        self.trainer.should_stop = done == 1
        if not self.trainer.is_global_zero:
            self._last_s = now_s
            self._losses.clear()
            return
        self.progress(int(1000 * done), 1000)
        if int(done * _CHECKS + 1e-9) > int(self._done * _CHECKS + 1e-9):
            self._validate(done)
        if now_s > self._saved_s + _SAVE_EVERY_S and done < 1:
            notes = {"step": self._step, "elapsed_s": self._elapsed_s}
            save_state(self.network, self._optimiser, self._folder / runs.RESUME, notes)
            self._saved_s = now_s
        self._last_s = time.perf_counter()

    def _validate(self, done: float) -> None:
        self.network.eval()
        with torch.no_grad():
            error, notes = self._task.validate()
        self.network.train()
        loss, record = torch.stack(self._losses).mean().item(), self._record
        finite = (each if math.isfinite(each) else None for each in (loss, error))
        check = Validation(self._step, round(self._elapsed_s, 2), done, self._optimiser.param_groups[0]["lr"], *finite)
        self._losses.clear()
        if check.error is not None and (not record.best or check.error <= (record.best.error or 0)):
            save_weights(self.network, self._folder / runs.WEIGHTS, notes)
        record.history, record.finished = [*record.history, check], done == 1
        runs.write_record(self._folder, record)
        if self.report:
            self.report(check)


class _LoopbackDDP(DDPStrategy):
    """The rendezvous is a file, since PyTorch's usual TCP store listens on every interface."""

    def __init__(self, rendezvous: Path) -> None:
        super().__init__(start_method="spawn", cluster_environment=LightningEnvironment())
        self._rendezvous = rendezvous

    def setup_distributed(self) -> None:
        loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
        os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
        _silence_lightning()
        self.set_world_ranks()
        backend, uri = self._get_process_group_backend(), self._rendezvous.as_uri()
        torch.distributed.init_process_group(backend, uri, world_size=self.world_size, rank=self.global_rank)
        super().setup_distributed()


def _silence_lightning() -> None:
    """Lightning's advice is for those who write trainers."""
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")


def fit(
    task: Task,
    plan: Plan,
    hardware: Hardware,
    folder: Path,
    kind: str,
    report: runs.Report | None = None,
    progress: Progress = unreported,
) -> RunRecord:
    """Trains or resumes a claimed run. Several processes need a picklable `report`, and tell no `progress`."""
    if not (record := runs.read_record(folder, kind)).finished:
        if not hardware.plain:
            channels_last(task.network, hardware.kind)
        module = _TrainingModule(task, plan, hardware, folder, record)
        module.report = report
        module.progress = progress if hardware.processes == 1 else unreported
        with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
            _silence_lightning()
            alone: Any = {"plugins": [LightningEnvironment()]}  # Within a cluster's job too, it is on its own.
            Trainer(
                accelerator=hardware.kind,
                devices=hardware.processes,
                precision=hardware.precision,
                max_epochs=1,
                accumulate_grad_batches=plan.subdivisions,
                default_root_dir=scratch,
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
                **({"strategy": _LoopbackDDP(Path(scratch, "meeting"))} if hardware.processes > 1 else alone),
            ).fit(module, _EndlessLoader())
        record = runs.read_record(folder, kind)
    if not record.finished:
        raise InputError(f"{folder}: training was stopped. Run the same command again to go on.")
    (folder / runs.RESUME).unlink(missing_ok=True)
    if not record.best:
        raise InputError(f"{folder}: training diverged. Check the data, or try another --seed.")
    draw_curves(record.history, task.error_name, folder / runs.CURVES)
    return record


class _EndlessLoader:
    """In place of a loader: tasks draw their batches on the device."""

    def __iter__(self) -> Any:
        return itertools.count()
