"""The executor for batches of torch tensors, on any device. Each image follows its own plan."""

from degradations.batch.executor import apply_plans, make_pairs
from degradations.batch.packing import PackedPlans, pack_plans

__all__ = ["PackedPlans", "apply_plans", "make_pairs", "pack_plans"]
