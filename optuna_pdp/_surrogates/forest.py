"""A random forest, and its exact mean over rows.

A point (v, x_C) lands in a leaf when v passes the leaf's splits on the set columns and x_C passes
all the others. So the mean at v is Σ_leaves value · [v passes] · (share of the rows that pass).
Sets of rows are bit strings, sent down all trees together, a level at a time.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestRegressor

from optuna_pdp._surrogates.base import Average, Columns, Surrogate, TrainingData
from optuna_pdp._utils.arrays import Bools, Floats, Ints, blocks, group_means

MAX_ROWS_PER_TREE = 1000
_SET_SIZE = 1024  # rows in one bit string


class Forest(Surrogate):
    def __init__(self, problem: TrainingData) -> None:
        # Ordering choices by their mean target lets one split separate the good from the bad.
        self._ranks = {
            int(column): _ranks_by_mean(problem.x[:, column], problem.y, problem.n_choices[column])
            for column in np.flatnonzero(problem.n_choices)
        }
        self._forest = RandomForestRegressor(
            n_estimators=100,
            max_depth=10,
            min_samples_leaf=2,
            max_samples=MAX_ROWS_PER_TREE if len(problem.y) > MAX_ROWS_PER_TREE else None,
            random_state=problem.seed,
            n_jobs=2 if len(problem.y) > MAX_ROWS_PER_TREE else None,  # threads; the same trees
        )
        # Splits that tie are settled by rounding error, which must not depend on the units.
        self._forest.fit(self.ordered(problem.x), np.round(problem.y * 2**20) / 2**20)
        self.nodes = _Nodes([estimator.tree_ for estimator in self._forest.estimators_])

    def ordered(self, x: Floats) -> NDArray[np.float32]:
        """Inputs as the trees see them: choices by rank, in single precision."""
        ordered = x.astype(np.float32)
        for column, ranks in self._ranks.items():
            ordered[:, column] = ranks[x[:, column].astype(int)]
        return ordered

    def predict(self, x: Floats) -> Floats:
        ordered = np.ascontiguousarray(self.ordered(x))
        trees = self._forest.estimators_
        predictions = (tree.predict(ordered, check_input=False) for tree in trees)
        return sum(predictions, np.zeros(len(x))) / len(trees)

    def over(self, rows: Floats) -> Average:
        return _LeafAverage(self, rows)

    def ignores(self, column: int) -> bool:
        return column not in self.nodes.feature


class _LeafAverage(Average):
    def __init__(self, forest: Forest, rows: Floats) -> None:
        super().__init__(forest, rows)
        self._forest = forest

    def mean(self, columns: Columns, points: Floats) -> Floats:
        nodes = self._forest.nodes
        is_set = np.isin(np.arange(self.rows.shape[1]), columns)
        counts = np.zeros(len(nodes.value))
        for part in blocks(len(self.rows), 1, _SET_SIZE):
            for leaves, sets in nodes.reach(self._forest.ordered(self.rows[part]), ~is_set):
                counts[leaves] += _count_bits(sets)
        weights = nodes.value * counts / (len(self.rows) * len(nodes.roots))

        means = np.zeros(len(points))
        for part in blocks(len(points), 1, _SET_SIZE):
            x = np.zeros((len(points[part]), len(is_set)))
            x[:, list(columns)] = points[part]
            for leaves, sets in nodes.reach(self._forest.ordered(x), is_set):
                for some in blocks(len(leaves), len(x), 1 << 17):
                    passes = np.unpackbits(sets[some].view(np.uint8), axis=1, count=len(x))
                    means[part] += weights[leaves[some]] @ passes
        return means


class _Nodes:
    """The nodes of all trees in one set of arrays."""

    def __init__(self, trees: list) -> None:
        sizes = [tree.node_count for tree in trees]
        self.roots = np.cumsum([0, *sizes[:-1]])
        offsets = np.repeat(self.roots, sizes)
        self.feature = np.concatenate([tree.feature for tree in trees])  # negative in a leaf
        self.threshold = np.concatenate([tree.threshold for tree in trees])
        self.value = np.concatenate([tree.value.ravel() for tree in trees])
        self.left = np.concatenate([tree.children_left for tree in trees]) + offsets
        self.right = np.concatenate([tree.children_right for tree in trees]) + offsets

    def reach(
        self, x: NDArray[np.float32], obeyed: Bools
    ) -> Iterator[tuple[Ints, NDArray[np.uint64]]]:
        """Leaves, with the rows that reach each if splits on other columns let all rows by."""
        # Splits are many, but the sets of rows that they send left or right are few.
        sides = [_pack(np.ones((1, len(x)), dtype=bool))]
        to_left, to_right = np.zeros((2, len(self.value)), dtype=np.intp)
        for column in np.flatnonzero(obeyed):
            splits = np.flatnonzero(self.feature == column)
            if len(splits):
                values = np.unique(x[:, column]).astype(float)
                below = _pack(x[:, column] <= np.append(-np.inf, values)[:, None])
                places = np.searchsorted(values, self.threshold[splits], "right")
                to_left[splits] = sum(map(len, sides)) + places
                to_right[splits] = to_left[splits] + len(below)
                sides += [below, ~below]

        table = np.vstack(sides)
        level, sets = self.roots, np.tile(table[0], (len(self.roots), 1))
        while len(level):
            is_leaf = self.feature[level] < 0
            yield level[is_leaf], sets[is_leaf]
            level, sets = level[~is_leaf], sets[~is_leaf]
            passing = table.take([to_left[level], to_right[level]], axis=0)
            passing &= sets
            sets = passing.reshape(-1, table.shape[1])
            level = np.concatenate([self.left[level], self.right[level]])


def _pack(members: Bools) -> NDArray[np.uint64]:
    padded = np.pad(members, ((0, 0), (0, -members.shape[1] % 64)))
    return np.packbits(padded, axis=1).view(np.uint64)


def _count_bits(sets: NDArray[np.uint64]) -> Ints:
    if hasattr(np, "bitwise_count"):  # from NumPy 2 on
        return np.bitwise_count(sets).sum(axis=1, dtype=np.intp)
    return np.unpackbits(sets.view(np.uint8), axis=1).sum(axis=1, dtype=np.intp)


def _ranks_by_mean(codes: Floats, y: Floats, n_choices: int) -> Ints:
    means = group_means(codes.astype(int), y, n_choices)
    return np.argsort(np.argsort(np.round(means, 9), kind="stable"))
