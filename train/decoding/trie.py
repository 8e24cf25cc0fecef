"""A trie with a probability on each edge, stored as flat arrays that load without parsing."""

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np

ROOT = 0
NO_NODE = -1
COSTS_PER_NAT = 3  # resolution of the stored probabilities: at most 18% of error on an edge
_PROBABILITIES = [math.exp(-cost / COSTS_PER_NAT) for cost in range(256)]


class Trie:
    """Nodes are numbered in breadth-first order, so the children of a node are consecutive.

    Args:
        arrays: The result of `encode_trie`.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._symbols = arrays["code_points"].take(arrays["symbols"]).tobytes().decode("utf-16-le")
        self._costs = arrays["costs"].tobytes()
        self._child_offsets = np.cumsum(np.insert(arrays["child_counts"], 0, 1), dtype=np.int32).data

    def find_child(self, node: int, symbol: str) -> tuple[int, float]:
        """Return the child of `node` for `symbol` and its edge's probability, or `(NO_NODE, 0)`."""
        if node == NO_NODE:
            return NO_NODE, 0.0
        child = self._symbols.find(symbol, self._child_offsets[node], self._child_offsets[node + 1])
        return child, 0.0 if child == NO_NODE else _PROBABILITIES[self._costs[child]]

    def sum_children(self, node: int) -> float:
        """Return the total probability of the edges below `node`, which is 1 up to quantization."""
        costs = self._costs[self._child_offsets[node] : self._child_offsets[node + 1]]
        return sum(map(_PROBABILITIES.__getitem__, costs))


def encode_trie(edge_probabilities: Mapping[str, float]) -> dict[str, np.ndarray]:
    """Encode a trie as arrays.

    Args:
        edge_probabilities: For each path from the root, the probability in (0, 1] of its last edge. Every
            non-empty prefix of a path must be a key too. Symbols must be in the Basic Multilingual Plane.
    """
    paths = ["", *sorted(edge_probabilities, key=lambda path: (len(path), path))]
    child_counts = Counter(path[:-1] for path in edge_probabilities)
    code_points, symbols = np.unique([ord(path[-1:] or "\0") for path in paths], return_inverse=True)
    costs = -COSTS_PER_NAT * np.log([edge_probabilities.get(path, 1) for path in paths])
    index_type = np.min_scalar_type(len(code_points))
    return {
        "code_points": code_points.astype("<u2"),
        "symbols": symbols.astype(index_type),
        "costs": costs.round().clip(0, 255).astype(np.uint8),
        "child_counts": np.array([child_counts[path] for path in paths], index_type),
    }
