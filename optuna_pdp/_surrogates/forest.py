"""A random forest, and its exact partial dependence.

A point (v, x_C) lands in a leaf when v passes the leaf's splits on the set columns and x_C passes
all the others. So a tree's mean at v is

    Σ_leaves value · [v passes] · (fraction of the background rows that pass).

Sets of rows are bit strings, sent down all trees together, a level at a time.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestRegressor

from optuna_pdp._surrogates.base import Average, Columns, Surrogate, TrainingData
from optuna_pdp._utils.arrays import Bools, Floats, Ints, blocks, group_means

BitSets = NDArray[np.uint64]  # each row is a set, with one bit for each possible member
TreeInputs = NDArray[np.float32]

MAX_ROWS_PER_TREE = 1000  # keeps a fit of 10,000 trials within two seconds
_ROWS_PER_SET = 1024  # bounds the length of a bit string, and the number of distinct ones
_BITS_AT_ONCE = 1 << 17  # keeps unpacked sets, which a product turns into floats, to 1 MB


class Forest(Surrogate):
    """scikit-learn's random forest, with each column's choices ordered by their mean target."""

    def __init__(self, data: TrainingData) -> None:
        # That order lets one split separate the good choices from the bad.
        self._choice_ranks = {
            int(column): _rank_choices(data.x[:, column], data.y, data.n_choices[column])
            for column in np.flatnonzero(data.categorical)
        }
        is_large = len(data.y) > MAX_ROWS_PER_TREE
        self._forest = RandomForestRegressor(
            n_estimators=100,
            max_depth=10,
            min_samples_leaf=2,
            max_samples=MAX_ROWS_PER_TREE if is_large else None,
            random_state=data.seed,
            n_jobs=2 if is_large else None,  # threads; the trees are the same
        )
        # Splits that tie are settled by rounding error, which must not depend on the units.
        rounded = np.round(data.y * 2**20) / 2**20
        self._forest.fit(self.tree_inputs(data.x), rounded)
        self.nodes = _Nodes([estimator.tree_ for estimator in self._forest.estimators_])

    def tree_inputs(self, x: Floats) -> TreeInputs:
        """Return the inputs as the trees see them: choices by rank, in single precision."""
        inputs = x.astype(np.float32)
        for column, ranks in self._choice_ranks.items():
            inputs[:, column] = ranks[x[:, column].astype(int)]
        return inputs

    def predict(self, x: Floats) -> Floats:
        inputs = np.ascontiguousarray(self.tree_inputs(x))
        trees = self._forest.estimators_
        total = np.zeros(len(x))
        for tree in trees:
            total += tree.predict(inputs, check_input=False)
        return total / len(trees)

    def average_over(self, background: Floats) -> Average:
        return _LeafAverage(self, background)

    def ignores(self, column: int) -> bool:
        return column not in self.nodes.feature


class _LeafAverage(Average):
    """Computes the partial dependence by counting the background rows that reach each leaf."""

    def __init__(self, forest: Forest, background: Floats) -> None:
        super().__init__(forest, background)
        self._forest = forest

    def mean(self, columns: Columns, points: Floats) -> Floats:
        forest = self._forest
        is_set = np.isin(np.arange(self.background.shape[1]), columns)
        weights = self._leaf_weights(is_set)
        means = np.zeros(len(points))
        for part in blocks(len(points), 1, _ROWS_PER_SET):
            x = np.zeros((len(points[part]), len(is_set)))
            x[:, list(columns)] = points[part]
            for leaves, sets in forest.nodes.descend(forest.tree_inputs(x), is_set):
                for batch in blocks(len(leaves), len(x), _BITS_AT_ONCE):
                    passes = np.unpackbits(sets[batch].view(np.uint8), axis=1, count=len(x))
                    means[part] += weights[leaves[batch]] @ passes
        return means

    def _leaf_weights(self, is_set: Bools) -> Floats:
        """Return, by node, what a leaf adds to the mean at a point that passes its splits."""
        nodes = self._forest.nodes
        counts = np.zeros(len(nodes.value))
        for part in blocks(len(self.background), 1, _ROWS_PER_SET):
            inputs = self._forest.tree_inputs(self.background[part])
            for leaves, sets in nodes.descend(inputs, ~is_set):
                counts[leaves] += _count_members(sets)
        return nodes.value * counts / (len(self.background) * len(nodes.roots))


class _Sides(NamedTuple):
    """The rows that each split sends left and right. Splits are many, but such sets are few."""

    sets: BitSets  # the first holds all rows
    left: Ints  # by node, an index into `sets`
    right: Ints


class _Nodes:
    """The nodes of all trees in one set of arrays."""

    def __init__(self, trees: list) -> None:
        sizes = [tree.node_count for tree in trees]
        self.roots = np.cumsum([0, *sizes[:-1]])
        root_by_node = np.repeat(self.roots, sizes)
        self.feature = np.concatenate([tree.feature for tree in trees])  # negative in a leaf
        self.threshold = np.concatenate([tree.threshold for tree in trees])
        self.value = np.concatenate([tree.value.ravel() for tree in trees])
        self.left = np.concatenate([tree.children_left for tree in trees]) + root_by_node
        self.right = np.concatenate([tree.children_right for tree in trees]) + root_by_node

    def descend(self, x: TreeInputs, is_obeyed: Bools) -> Iterator[tuple[Ints, BitSets]]:
        """Yield the leaves of each level, with the set of the rows of `x` that reach each.

        Only splits on the columns `is_obeyed` count. Any other sends all rows both ways.
        """
        sides = self._sides(x, is_obeyed)
        level = self.roots
        sets = np.tile(sides.sets[0], (len(level), 1))
        while len(level):
            is_leaf = self.feature[level] < 0
            yield level[is_leaf], sets[is_leaf]
            splits = level[~is_leaf]
            sets = sets[~is_leaf]
            passing = sides.sets.take([sides.left[splits], sides.right[splits]], axis=0)
            passing &= sets
            sets = passing.reshape(-1, sides.sets.shape[1])
            level = np.concatenate([self.left[splits], self.right[splits]])

    def _sides(self, x: TreeInputs, is_obeyed: Bools) -> _Sides:
        """Work out which rows of `x` each split lets through on either side."""
        all_rows = _pack(np.ones((1, len(x)), dtype=bool))
        sets = [all_rows]
        n_sets = 1
        left = np.zeros(len(self.value), dtype=np.intp)
        right = np.zeros(len(self.value), dtype=np.intp)
        for column in np.flatnonzero(is_obeyed):
            splits = np.flatnonzero(self.feature == column)
            if not len(splits):
                continue
            # Set k holds the rows that have one of the column's k smallest values.
            values = np.unique(x[:, column]).astype(float)
            below = _pack(x[:, column] <= np.append(-np.inf, values)[:, None])
            n_values_below = np.searchsorted(values, self.threshold[splits], "right")
            left[splits] = n_sets + n_values_below
            right[splits] = left[splits] + len(below)
            sets += [below, ~below]
            n_sets += 2 * len(below)
        return _Sides(np.vstack(sets), left, right)


def _pack(is_member: Bools) -> BitSets:
    """Turn each row of a mask into a bit string, padded to whole words."""
    n_padding = -is_member.shape[1] % 64
    padded = np.pad(is_member, ((0, 0), (0, n_padding)))
    return np.packbits(padded, axis=1).view(np.uint64)


def _count_members(sets: BitSets) -> Ints:
    if hasattr(np, "bitwise_count"):  # from NumPy 2 on
        return np.bitwise_count(sets).sum(axis=1, dtype=np.intp)
    return np.unpackbits(sets.view(np.uint8), axis=1).sum(axis=1, dtype=np.intp)


def _rank_choices(codes: Floats, y: Floats, n_choices: int) -> Ints:
    """Return each choice's rank by its mean target, from 0 for the lowest."""
    means = group_means(codes.astype(int), y, n_choices)
    order = np.argsort(np.round(means, 9), kind="stable")
    return np.argsort(order)
