"""The device and rank of this process, alone or under `torchrun`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import distributed

from train.common.devices import choose_device


class DistributedContext(NamedTuple):
    """A single process is rank 0 with a world size of 1."""

    device: torch.device
    rank: int = 0
    world_size: int = 1

    @property
    def is_main(self) -> bool:
        """Whether this is rank 0, which validates, logs and writes files."""
        return self.rank == 0

    def reduce_max(self, *values: float) -> list[float]:
        """Return each of `values`' maximum over the ranks. It runs on the host, without a GPU sync."""
        tensor = torch.tensor(values, dtype=torch.float64)
        if self.world_size > 1:
            distributed.all_reduce(tensor, distributed.ReduceOp.MAX)
        return tensor.tolist()

    def broadcast(self, value: Any) -> Any:
        """Return rank 0's picklable `value` on every rank, so that ranks need no shared file system."""
        objects = [value]
        if self.world_size > 1:
            distributed.broadcast_object_list(objects, device=torch.device("cpu"))
        return objects[0]


@contextmanager
def init_distributed(device_name: str | None) -> Iterator[DistributedContext]:
    """Select this process's device and, under `torchrun`, join the process group.

    Args:
        device_name: As for `choose_device`. Under `torchrun`, LOCAL_RANK selects the GPU.

    Raises:
        InputError: `device_name` is invalid or unavailable.
    """
    device = choose_device(device_name)
    world_size = int(os.environ.get("WORLD_SIZE", 1))
    if device.type == "cuda":
        index = int(os.environ["LOCAL_RANK"]) if world_size > 1 else device.index or 0
        device = torch.device("cuda", index)
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    if world_size == 1:
        yield DistributedContext(device)
        return
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield DistributedContext(device, distributed.get_rank(), world_size)
    finally:
        distributed.destroy_process_group()
