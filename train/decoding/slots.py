"""Grouping the posteriors of CTC steps by the characters of the best path, as a confusion network."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from train.decoding.lattice import BLANK, StepPosteriors


class Slot(NamedTuple):
    """One character or space of a line."""

    center: float  # of its spike, in steps
    posteriors: list[tuple[int, float]]  # classes and their posteriors, in descending order


class _Run(NamedTuple):
    """The consecutive steps of one character of a path."""

    class_index: int
    start: int
    stop: int


def list_certain_slots(path: Sequence[int], offset: int) -> list[Slot]:
    """Return the slots of the only possible `path`, whose first step is step `offset` of its line."""
    return [Slot(offset + (start + stop - 1) / 2, [(index, 1.0)]) for index, start, stop in _find_runs(path)]


def collect_slots(
    path: Sequence[int], steps: Sequence[StepPosteriors], offset: int, space: int
) -> list[Slot]:
    """Return a slot for each character of `path`, unless that is more probably absent.

    Competing alignments shift a character by up to one step. So a posterior goes to a character of its own
    class at the same or an adjacent step, or else competes with the nearest character there.

    Args:
        path: A class for each step.
        steps: The posteriors of the same steps.
        offset: The index in the line of the first step.
        space: The class of the space, which does not count as an alternative to a character.
    """
    runs = list(_find_runs(path))
    run_indices = [-1] * (len(path) + 1)  # the extra entry is the neighbor of both ends
    for run_index, (_, start, stop) in enumerate(runs):
        run_indices[start:stop] = [run_index] * (stop - start)
    onsets = [{run.class_index: 0.0} for run in runs]
    masses = [0.0] * len(runs)
    moments = [0.0] * len(runs)
    for step, posteriors in enumerate(steps):
        neighbors = [neighbor for neighbor in (step, step - 1, step + 1) if run_indices[neighbor] >= 0]
        for class_index, (onset, occupancy) in posteriors.items():
            for neighbor in neighbors:
                if path[neighbor] == class_index:
                    run_index = run_indices[neighbor]
                    onsets[run_index][class_index] += onset
                    masses[run_index] += occupancy
                    moments[run_index] += occupancy * step
                    break
            else:
                if neighbors and class_index != space:
                    by_class = onsets[run_indices[neighbors[0]]]
                    by_class[class_index] = by_class.get(class_index, 0.0) + onset
    slots = [
        Slot(offset + (moment / mass if mass else run.start), _rank_posteriors(run.class_index, by_class))
        for run, by_class, mass, moment in zip(runs, onsets, masses, moments, strict=True)
    ]
    return [slot for slot in slots if slot.posteriors[0][0] != BLANK]


def _find_runs(path: Sequence[int]) -> Iterator[_Run]:
    start = 0
    for class_index, run in groupby(path):
        stop = start + len(list(run))
        if class_index != BLANK:
            yield _Run(class_index, start, stop)
        start = stop


def _rank_posteriors(path_class: int, onsets: dict[int, float]) -> list[tuple[int, float]]:
    """Complete `onsets` to a distribution, in which the blank stands for no character, and sort it."""
    own = min(onsets.pop(path_class), 1.0)
    competing = sum(onsets.values())
    if competing > 1 - own:  # the excess belongs to characters inserted beside this one
        onsets = {index: onset * (1 - own) / competing for index, onset in onsets.items()}
    else:
        onsets[BLANK] = 1 - own - competing
    return sorted([(path_class, own), *onsets.items()], key=itemgetter(1), reverse=True)
