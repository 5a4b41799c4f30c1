"""Least squares on differences between nodes, for many cases at once.

The nodes are taken out one by one, and each leaves its neighbours joined by the evidence that passed through
it. A node's level is then a weighted mean of those neighbours' levels, plus an error of its own that is
independent of all others. Levels and their exact variances follow from that.
"""

import heapq
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
Indices = NDArray[np.intp]


class Node(NamedTuple):
    rank: int  # in the order of taking out
    neighbours: list[int]  # all of a higher rank
    shares: Numbers  # [neighbour, case]; they add up to 1, or to 0 for the last node of a chain
    variance: Numbers  # of its own error


class Network:
    def __init__(self, count: int, ends: Indices, weights: Numbers) -> None:
        """`weights` is [edge, case]: one over the variance, or 0 where the edge says nothing of the case."""
        self.shape = count, weights.shape[1]
        self.nodes: dict[int, Node] = {}  # in order of rank
        links: list[dict[int, Numbers]] = [{} for _ in range(count)]
        for (first, second), weight in zip(ends.tolist(), weights, strict=True):
            links[first][second] = links[second][first] = weight
        for node in _cheapest_first(links):
            neighbours = list(links[node])
            around = np.array([links[other].pop(node) for other in neighbours])
            around = around.reshape(len(neighbours), self.shape[1])
            total = around.sum(axis=0)
            variance = np.divide(1, total, out=np.zeros_like(total), where=total > 0)
            shares = around * variance
            for (i, first), (j, second) in itertools.combinations(enumerate(neighbours), 2):
                joined = links[first].get(second, 0) + around[i] * shares[j]
                links[first][second] = links[second][first] = joined
            self.nodes[node] = Node(len(self.nodes), neighbours, shares, variance)

    def chains(self) -> NDArray[np.int32]:
        """[node, case]: a number that is equal for nodes that edges join."""
        found, cases = np.empty(self.shape, np.int32), np.arange(self.shape[1])
        for node, (_, neighbours, shares, variance) in reversed(self.nodes.items()):
            nearest = found[np.take(neighbours, shares.argmax(axis=0)), cases] if neighbours else node
            found[node] = np.where(variance > 0, nearest, node)
        return found

    def solve(self, loads: Numbers) -> Numbers:
        """The levels for this right-hand side of the normal equations, with each chain's last node at 0."""
        found = loads.copy()
        for node, (_, neighbours, shares, _) in self.nodes.items():
            found[neighbours] += shares * found[node]
        for node, (_, neighbours, shares, variance) in reversed(self.nodes.items()):
            found[node] = variance * found[node] + (shares * found[neighbours]).sum(axis=0)
        return found

    def variances(self) -> Numbers:
        """[node, case]: of each level, against its chain's last node."""
        covariance: dict[tuple[int, int], Numbers] = {}
        found = np.empty(self.shape)
        for node, (_, neighbours, shares, variance) in reversed(self.nodes.items()):
            found[node] = variance
            for share, other in zip(shares, neighbours, strict=True):
                shared = (shares * [covariance[other, third] for third in neighbours]).sum(axis=0)
                covariance[node, other] = covariance[other, node] = shared
                found[node] += share * shared
            covariance[node, node] = found[node]
        return found

    def variance_between(self, first: int, second: int, cases: slice = slice(None)) -> Numbers:
        """Of the difference of two levels in one chain. site/static/between.js takes the same walk."""
        total = np.zeros(self.shape[1])[cases]
        parts = {first: total - 1, second: total + 1} if first != second else {}
        while parts:
            node = min(parts, key=lambda node: self.nodes[node].rank)
            part, (_, neighbours, shares, variance) = parts.pop(node), self.nodes[node]
            total += part * part * variance[cases]
            for other, share in zip(neighbours, shares, strict=True):
                parts[other] = parts.get(other, 0) + part * share[cases]
        return total


def _cheapest_first(links: list[dict[int, Numbers]]) -> Iterator[int]:
    """Few neighbours keep the graph sparse, and taking every other node of a line keeps walks short."""
    depths, left = [0] * len(links), set(range(len(links)))

    def cost(node: int) -> tuple[int, int, int]:
        return max(len(links[node]), 2), depths[node], node

    queue = sorted(map(cost, left))
    while queue:
        *_, node = entry = heapq.heappop(queue)
        if node in left and entry == cost(node):
            left.remove(node)
            yield node
            for other in links[node]:
                depths[other] = max(depths[other], depths[node] + 1)
                heapq.heappush(queue, cost(other))
