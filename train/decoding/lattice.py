"""CTC prefix beam search with hypothesis recombination, and posteriors from its lattice."""

from collections.abc import Sequence
from operator import itemgetter

from train.decoding.priors import Arcs, Prior, State

BLANK = 0
BEAM_WIDTH = 32
BEAM_THRESHOLD = 1e-3  # relative to the best hypothesis of a step
MIN_POSTERIOR = 1e-4  # the backward pass drops nodes below this

Candidate = tuple[float, int, str]  # score, class and character
# For each class at one step: the posterior that a character starts there, and that one starts or continues.
StepPosteriors = dict[int, tuple[float, float]]

# A node merges the prefixes that agree in the prior's state, in their last class, and in whether a blank
# followed it. It is a list because this is the innermost loop, where a class instance is slower to create.
Node = list
FORWARD, STATE, LAST_CLASS, ENDS_IN_BLANK, INCOMING, POSTERIOR = range(6)
_get_weight = itemgetter(0)  # of a node, or of an incoming arc


def build_lattice(
    steps: Sequence[Sequence[Candidate]], prior: Prior, initial_state: State
) -> list[list[Node]]:
    """Run the forward pass.

    Args:
        steps: For each step, at least one candidate, in descending order of score.
        prior: The weighted automaton that scores the text.
        initial_state: Its state before the first step.

    Returns:
        The nodes of each step, most probable first, and then a layer with the one final node.
    """
    get_arcs = prior.get_arcs
    beam: list[Node] = [[1.0, initial_state, BLANK, True, [], 0.0]]
    layers = []
    for candidates in steps:
        nodes: dict[tuple[State, int, bool], Node] = {}
        scale = 1 / beam[0][FORWARD]
        threshold = 0.0
        for source in beam:
            forward, state, last_class, ends_in_blank, _, _ = source
            forward *= scale
            for score, class_index, character in candidates:
                mass = forward * score
                if mass < threshold:
                    break
                is_blank = class_index == BLANK
                if is_blank or (class_index == last_class and not ends_in_blank):
                    arcs: Arcs = ((state, 1.0),)
                    class_index = last_class
                else:
                    arcs = get_arcs(state, character)
                for next_state, weight in arcs:
                    weight *= mass
                    if weight < threshold:
                        continue
                    if weight * BEAM_THRESHOLD > threshold:
                        threshold = weight * BEAM_THRESHOLD
                    key = next_state, class_index, is_blank
                    if node := nodes.get(key):
                        node[FORWARD] += weight
                        node[INCOMING].append((weight, source))
                    else:
                        nodes[key] = [weight, next_state, class_index, is_blank, [(weight, source)], 0.0]
        beam = sorted(nodes.values(), key=_get_weight, reverse=True)[:BEAM_WIDTH]
        layers.append(beam)
    incoming = [(node[FORWARD] * prior.get_final_weight(node[STATE]), node) for node in beam]
    return [*layers, [[sum(map(_get_weight, incoming)), None, BLANK, True, incoming, 1.0]]]


def compute_posteriors(layers: Sequence[Sequence[Node]]) -> list[StepPosteriors]:
    """Run the backward pass, once, on the result of `build_lattice`. Return each step's posteriors."""
    steps = []
    for layer in reversed(layers):
        nodes = [node for node in layer if node[POSTERIOR] >= MIN_POSTERIOR]
        total = sum([node[POSTERIOR] for node in nodes])
        posteriors: StepPosteriors = {}
        for forward, _, class_index, ends_in_blank, incoming, posterior in nodes:
            posterior /= total
            onset = 0.0
            for weight, source in incoming:
                arc_posterior = posterior * weight / forward
                source[POSTERIOR] += arc_posterior
                if source[ENDS_IN_BLANK] or source[LAST_CLASS] != class_index:
                    onset += arc_posterior
            if not ends_in_blank:
                other_onset, other_occupancy = posteriors.get(class_index, (0.0, 0.0))
                posteriors[class_index] = onset + other_onset, posterior + other_occupancy
        steps.append(posteriors)
    return steps[:0:-1]


def trace_best_path(layers: Sequence[Sequence[Node]]) -> list[int]:
    """Return a class for each step, following each node's most probable predecessor from the final node."""
    (node,) = layers[-1]
    path = []
    for _ in layers[1:]:
        _, node = max(node[INCOMING], key=_get_weight)
        path.append(BLANK if node[ENDS_IN_BLANK] else node[LAST_CLASS])
    return path[::-1]
