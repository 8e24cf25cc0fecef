"""Running a graph on many inputs, in batches of equal shapes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import batched

from train.backends import Arrays


def run_in_batches[Item](
    items: Sequence[Item],
    get_key: Callable[[Item], Hashable],
    run_batch: Callable[[list[Item]], Arrays],
    batch_size: int,
) -> list[Arrays]:
    """Return each item's row of the outputs of `run_batch`, in the order of `items`.

    Args:
        items: The inputs.
        get_key: Items with equal keys can share a batch.
        run_batch: Returns arrays that have one row for each of its items.
        batch_size: The maximum number of items in a batch.
    """
    indices_by_key = defaultdict(list)
    for index, item in enumerate(items):
        indices_by_key[get_key(item)].append(index)
    results = {}
    for indices in indices_by_key.values():
        for batch_indices in batched(indices, batch_size):
            outputs = run_batch([items[index] for index in batch_indices])
            for row, index in enumerate(batch_indices):
                results[index] = {name: value[row] for name, value in outputs.items()}
    return [results[index] for index in range(len(items))]
