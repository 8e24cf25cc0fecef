"""One optimizer step of a stage. It synchronizes with the device only where a loss does (CTC, `guided`)."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from train.common.devices import uses_bfloat16
from train.config import StageConfig
from train.data.batches import DeviceBatch
from train.engine.distributed import DistributedContext
from train.engine.optimizer import Optimizer
from train.stages.stage import LossTerms, Objective, TrainingStage


class _ObjectiveModule(nn.Module):
    """An objective as a module, because DDP requires one wrapper per backward pass."""

    def __init__(self, stage: TrainingStage, objective: Objective, use_compile: bool) -> None:
        super().__init__()
        self.stage = stage
        self.compute_losses = objective.compute_losses
        if use_compile:
            self.compute_losses = torch.compile(objective.compute_losses, dynamic=False)

    def forward(self, batch: DeviceBatch, curriculum: Tensor, outputs: Any) -> tuple[LossTerms, Any]:
        return self.compute_losses(batch, curriculum, outputs)


class TrainStep:
    """Optimizes a stage's objectives in order, each with its own optimizer.

    Args:
        stage: It is moved to the device.
        config: The optimizer settings.
        distributed: The device; with several ranks, each objective is wrapped in DDP.
        use_compile: Whether to apply `torch.compile` to the losses.
    """

    def __init__(
        self, stage: TrainingStage, config: StageConfig, distributed: DistributedContext, use_compile: bool
    ) -> None:
        self.device = distributed.device
        self.stage = stage.to_device(self.device)
        self.parameters = list(stage.parameters())
        self.optimizers = [Optimizer(objective.modules, config) for objective in stage.get_objectives()]
        self.objective_modules: list[nn.Module] = []
        for objective, optimizer in zip(stage.get_objectives(), self.optimizers, strict=True):
            self._set_trainable_parameters(optimizer)
            module = _ObjectiveModule(stage, objective, use_compile)
            is_distributed = distributed.world_size > 1
            self.objective_modules.append(DistributedDataParallel(module) if is_distributed else module)
        self.use_bfloat16 = uses_bfloat16(self.device)
        self.running_statistics = [
            buffer for buffer in stage.buffers() if buffer.is_floating_point() and buffer.ndim == 1
        ]
        self.consecutive_skip_count = torch.zeros((), device=self.device)

    def step(
        self, batches: Sequence[DeviceBatch], learning_rate_factor: float, curriculum: float
    ) -> LossTerms:
        """Take one optimizer step. If a loss or gradient is not finite, the step changes no state.

        Args:
            batches: The micro-batches whose gradients are averaged.
            learning_rate_factor: The schedule's multiplier, in [0, 1].
            curriculum: From 0 to 1, as `Progress.get_curriculum` returns it.

        Returns:
            The detached loss terms of the last micro-batch.
        """
        previous_statistics = self._concatenate_statistics()
        losses = self.accumulate_gradients(batches, curriculum)
        is_finite = torch.stack([optimizer.clip_gradients() for optimizer in self.optimizers]).all()
        for optimizer in self.optimizers:
            optimizer.step(learning_rate_factor, is_finite)
        self._restore_statistics_unless(is_finite, previous_statistics)
        self.consecutive_skip_count = (self.consecutive_skip_count + 1) * ~is_finite
        return losses

    def accumulate_gradients(self, batches: Sequence[DeviceBatch], curriculum: float) -> LossTerms:
        """Add the mean gradient over `batches` to each objective's parameters. Arguments are as in `step`."""
        losses: LossTerms = {}
        # A Python number would be compiled in as a constant.
        curriculum_tensor = torch.full((), float(curriculum), device=self.device)
        for index, batch in enumerate(batches):
            outputs = None
            for module, optimizer in zip(self.objective_modules, self.optimizers, strict=True):
                self._set_trainable_parameters(optimizer)
                with _sync_gradients(module, enabled=index == len(batches) - 1):
                    with torch.autocast(self.device.type, torch.bfloat16, self.use_bfloat16):
                        terms, outputs = module(batch, curriculum_tensor, outputs)
                    loss = torch.stack(list(terms.values())).sum()
                    # 0 × loss turns a non-finite loss into NaN gradients, which DDP shares with every rank.
                    (loss * (1 / len(batches) + 0 * loss.detach())).backward()
                losses |= {name: term.detach() for name, term in terms.items()}
        return losses

    def _set_trainable_parameters(self, optimizer: Optimizer) -> None:
        """Freeze all parameters except those of `optimizer`."""
        for parameter in self.parameters:
            parameter.requires_grad_(False)
        for parameter in optimizer.parameters:
            parameter.requires_grad_(True)

    def _restore_statistics_unless(self, is_finite: Tensor, previous_statistics: Tensor) -> None:
        """Undo the forward pass's update of BatchNorm's running statistics, if the step was skipped."""
        if self.running_statistics:
            values = torch.where(is_finite, self._concatenate_statistics(), previous_statistics)
            sizes = [len(buffer) for buffer in self.running_statistics]
            torch._foreach_copy_(self.running_statistics, values.split(sizes))

    def _concatenate_statistics(self) -> Tensor:
        return torch.cat([torch.empty(0, device=self.device), *self.running_statistics])

    def state_dict(self) -> dict[str, Any]:
        """Return the state of the networks and optimizers, for a checkpoint."""
        return {
            "networks": self.stage.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of `state_dict`."""
        self.stage.load_state_dict(state["networks"])
        for optimizer, optimizer_state in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(optimizer_state)


def _sync_gradients(module: nn.Module, enabled: bool) -> AbstractContextManager[object]:
    """Return a context in which DDP all-reduces gradients only if `enabled`."""
    return module.no_sync() if isinstance(module, DistributedDataParallel) and not enabled else nullcontext()
