"""Where the marks, hatches, bars and surfaces of a figure stand, in Plotly and matplotlib alike.

Along a parameter, a *position* is the value of a number, or 0, 1, 2, ... for the choices. Up the
target's axis, a *fraction* is 0 at the lowest value shown and 1 at the highest; the axis has a
margin beyond both.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from optuna_pdp._utils.arrays import Floats, Ints
from optuna_pdp._views.appearance import GREY, STARRED, STEP_STYLES, UNSUPPORTED_NAME
from optuna_pdp._views.records import (
    ChoiceAxis,
    ComparisonRecord,
    Curve,
    CurvesRecord,
    ImportanceRecord,
    InteractionsRecord,
    ParameterAxis,
    Region,
    Surface,
    TargetAxis,
    TrialMarks,
)

# Fractions of the target's axis. A *rug* is a row of marks for trials without a value.
AXIS_TOP = 1.06  # leaves room for the marks of trials that are off the scale
AXIS_BOTTOM = -0.06  # likewise, where there is neither a rug nor a strip of grades
_RUG_LEVELS = {"pruned": -0.075, "failed": -0.115}  # apart, so that neither hides the other
_RUG_LEVEL_IN_3D = -0.05  # just above the floor of the scene
_BELOW_A_RUG = 0.03  # keeps its marks clear of the axis
_HALF_STRIP = 0.03  # half of the room for the strip of grades under retuned curves

# On x and y. The multiples of these steps, modulo 1, cover the room at a choice evenly.
_JITTER_STRIDES = (0.7549, 0.5698)
_JITTER_WIDTH = 0.5  # in choices; keeps the trials of neighbouring choices apart
_STUDIES_SPACING = 0.7  # in choices, shared among overlaid studies; likewise

_N_FINE_CELLS = 120  # along a number's axis, so that a region's outline is finer than the grid
_INFEASIBLE_PATTERNS = "/\\|+"
_HATCH_COLOUR = "#444444"
_FAILING_HATCH_COLOUR = "#c62828"

DETAILED_SHARE = 0.6  # of the colours; the rest must still tell bad values from very bad ones
_N_TAIL_KNOTS = 8  # straight pieces that stand for the logarithm over those bad values
_MOST_DOTS = 24  # along an axis in 3D, so that they do not cover a fine surface
_MOST_TERRACES = 100  # along an axis; each doubles the points of a surface in 3D
_HALF_TERRACE = 0.48  # of a step; under a half, so that neighbours do not touch

_BAR_GROUP = 0.87  # of a row; the rest separates one parameter's bars from the next one's
_BAR_THICKNESS = 0.76  # of a bar's room; the rest separates it from the next bar
_LEAST_TOP_SHARE = 0.1  # of an axis or a colour scale, so that tiny shares look tiny
STEP_THICKNESS = 0.5  # of a comparison's bars, in rows


# Panels of curves


def balanced_row_length(n_cells: int, most: int) -> int:
    """Return the shortest row length that needs no more rows than `most` cells a row would."""
    n_rows = math.ceil(n_cells / most)
    return math.ceil(n_cells / n_rows)


def floor_under(curves: Iterable[Curve]) -> float:
    """Return the fraction at which the target's axis starts, to leave room for the curves' rugs."""
    floors = [
        _RUG_LEVELS[marks.status] - _BELOW_A_RUG
        for curve in curves
        for marks in curve.marks
        if marks.values is None
    ]
    return min(floors, default=AXIS_BOTTOM)


def floor_of(record: CurvesRecord) -> float:
    """Return the fraction at which the target's axis starts, below any rugs and strip of grades."""
    floor = floor_under(record.curves)
    return floor - 2 * _HALF_STRIP if record.grades else floor


def strip_level(target_axis: TargetAxis, floor: float) -> float:
    """Return the target's value at which the strip of grades runs, just above the `floor`."""
    return target_axis.value_at(floor + _HALF_STRIP)


def ends_of(axis: ParameterAxis) -> tuple[float, float]:
    """Return the positions between which a level line crosses a panel."""
    return (-0.5, len(axis.labels) - 0.5) if isinstance(axis, ChoiceAxis) else axis.extent


def supported_mean(curve: Curve) -> Floats:
    """Return a curve's values, with NaN where the trials do not support them."""
    return np.where(curve.is_supported, curve.mean, np.nan)


def dodge(positions: Floats, series: int, n_series: int) -> Floats:
    """Move positions at choices into the part of each choice's room that one study has."""
    choices = np.round(positions)
    offset = _STUDIES_SPACING * (series - (n_series - 1) / 2)
    return choices + (positions - choices + offset) / n_series


# Marks of trials


class MarkLevels(NamedTuple):
    """Where some trials are drawn on the target's axis."""

    values: Floats
    sides: Floats  # 1 or -1 where the symbol must show that a trial is off the top or the bottom

    def by_side(self) -> Iterator[tuple[int, Ints]]:
        """Yield each side that has trials, with their indices: 0, then 1, then -1."""
        for side in (0, 1, -1):
            indices = np.flatnonzero(self.sides == side)
            if len(indices):
                yield side, indices


def mark_positions(marks: TrialMarks, axes: Sequence[ParameterAxis]) -> list[Floats]:
    """Return where the trials are drawn along each of a panel's one or two parameters.

    At a choice they are spread out by trial number, so that a trial keeps its place as others come.
    """
    drawn = []
    for axis, positions, stride in zip(axes, marks.positions.T, _JITTER_STRIDES, strict=False):
        if isinstance(axis, ChoiceAxis):
            spread = marks.trial_numbers * stride % 1
            positions = positions + np.round(_JITTER_WIDTH * spread - _JITTER_WIDTH / 2, 3)
        drawn.append(positions)
    return drawn


def mark_levels(marks: TrialMarks, target_axis: TargetAxis, *, in_3d: bool = False) -> MarkLevels:
    """Return the values to draw: in a rug for trials without one, and at the edge if far off."""
    n_trials = len(marks.positions)
    if marks.values is None:
        rug = _RUG_LEVEL_IN_3D if in_3d else _RUG_LEVELS[marks.status]
        return MarkLevels(np.full(n_trials, target_axis.value_at(rug)), np.zeros(n_trials))
    values, sides = target_axis.clamp(marks.values)
    if marks.status in STARRED:  # A star stays a star.
        sides = np.zeros(n_trials)
    return MarkLevels(values, sides)


# Hatching over the regions that are infeasible, or where runs fail


class Hatch(NamedTuple):
    """A pattern, as the character that both back ends know it by, and the colour of its lines."""

    pattern: str
    colour: str


class Hatches:
    """Gives each cause one pattern, in every panel of a figure."""

    def __init__(self) -> None:
        self._patterns: dict[str, str] = {}  # of the constraints so far, by their labels

    def of(self, region: Region) -> Hatch:
        """Return dots for a guess, crosses for failures, and lines for each constraint or doubt."""
        if region.kind == "guess":
            return Hatch(".", GREY)  # paler than the points of trials
        if region.kind == "failing":
            return Hatch("x", _FAILING_HATCH_COLOUR)
        if region.kind == "unsure":
            return Hatch("-", _HATCH_COLOUR)
        next_pattern = _INFEASIBLE_PATTERNS[len(self._patterns) % len(_INFEASIBLE_PATTERNS)]
        return Hatch(self._patterns.setdefault(region.label, next_pattern), _HATCH_COLOUR)


class _FineCells(NamedTuple):
    """The cells into which an axis is cut to trace a region's outline."""

    weights: Floats  # (cells, grid points): interpolates from the grid to the cells
    starts: Floats
    ends: Floats


def patterned_regions(surface: Surface) -> Iterator[Region]:
    """Yield the regions of a flat surface: where it is a guess, and then what is ruled out.

    What is ruled out gets no dots, since two patterns would hide each other.
    """
    is_dotted = surface.is_guess & (surface.exclusions == "")
    if is_dotted.any():
        margin = np.where(np.isnan(surface.mean), np.nan, np.where(is_dotted, 1.0, -1.0))
        yield Region(UNSUPPORTED_NAME, margin, "guess")
    yield from surface.regions


def region_stretches(curve: Curve, region: Region) -> tuple[Floats, Floats]:
    """Return where each stretch of a region along a curve starts, and where it ends."""
    cells = _fine_cells(curve.axis, curve.positions, in_cells=False)
    is_inside = cells.weights @ np.nan_to_num(region.margin) > 0
    # The changes alternate: into the region, and out of it.
    changes = np.flatnonzero(np.diff(np.pad(is_inside, 1)))
    return cells.starts[changes[::2]], cells.ends[changes[1::2] - 1]


def region_rectangles(surface: Surface, region: Region) -> tuple[Floats, Floats]:
    """Return the x and y of flat `rectangles` that together cover a region of a surface."""
    x_cells = _fine_cells(surface.axes[0], surface.positions[0], surface.is_in_cells)
    y_cells = _fine_cells(surface.axes[1], surface.positions[1], surface.is_in_cells)
    is_inside = x_cells.weights @ np.nan_to_num(region.margin) @ y_cells.weights.T > 0
    can_occur = x_cells.weights @ np.isnan(region.margin) @ y_cells.weights.T < 0.5

    # In each line of cells along x, the changes alternate: into the region, and out of it.
    lines = np.pad((is_inside & can_occur).T, ((0, 0), (1, 1)))
    y_changes, x_changes = np.nonzero(np.diff(lines, axis=1))
    return rectangles(
        left=x_cells.starts[x_changes[::2]],
        right=x_cells.ends[x_changes[1::2] - 1],
        bottom=y_cells.starts[y_changes[::2]],
        top=y_cells.ends[y_changes[::2]],
    )


def rectangles(left: Floats, right: Floats, bottom: Floats, top: Floats) -> tuple[Floats, Floats]:
    """Return the x and y of closed rectangles: for each its four corners, the first again, NaN."""
    gap = np.full(len(left), np.nan)
    x = np.ravel([left, right, right, left, left, gap], order="F")
    y = np.ravel([bottom, bottom, top, top, bottom, gap], order="F")
    return x, y


def _fine_cells(axis: ParameterAxis, positions: Floats, in_cells: bool) -> _FineCells:
    """Cut an axis into cells. `in_cells` says that its grid points are drawn as cells too."""
    n_points = len(positions)
    if isinstance(axis, ChoiceAxis):
        # Between two choices stands a cell that is never inside, in case one there is untried.
        weights = np.zeros((2 * n_points, n_points))
        weights[::2] = np.eye(n_points)
        return _FineCells(weights, (positions - 0.5).repeat(2), (positions + 0.5).repeat(2))

    # First in steps of the grid, where linear interpolation gives each point a triangular weight.
    grid_steps = np.arange(n_points)
    edge_steps = np.linspace(0, n_points - 1, _N_FINE_CELLS + 1)
    middles = (edge_steps[1:] + edge_steps[:-1]) / 2
    weights = np.maximum(1 - np.abs(middles[:, None] - grid_steps), 0.0)

    edges = np.interp(edge_steps, grid_steps, np.log(positions) if axis.log else positions)
    if in_cells and n_points > 1:  # The outer cells reach half a step beyond the grid.
        outwards = edges[[0, -1]] - edges[[1, -2]]
        edges[[0, -1]] += outwards * _N_FINE_CELLS / (n_points - 1) / 2
    if axis.log:
        edges = np.exp(edges)
    return _FineCells(weights, edges[:-1], edges[1:])


# Surfaces


class SurfaceGrid:
    """A surface's values on a grid that has every choice, so that an untried one stays blank.

    Attributes:
        positions: The grid along x, and along y.
        values: The target's values, by x and then y, with NaN for a blank.
        transformed: What colours follow: the values, or on a log scale their logarithms.
    """

    def __init__(self, surface: Surface, target_axis: TargetAxis) -> None:
        self.surface = surface
        self.positions: list[Floats] = []
        indices = []
        for axis, computed in zip(surface.axes, surface.positions, strict=True):
            positions = every_choice(axis) if isinstance(axis, ChoiceAxis) else computed
            self.positions.append(positions)
            indices.append(np.searchsorted(positions, computed))
        self._computed_cells = np.ix_(*indices)
        self.values = self.spread(surface.mean, blank=np.nan)
        self.transformed = target_axis.transform(self.values)

    def spread(self, cells: np.ndarray, blank: object) -> np.ndarray:
        """Move an array from the surface's own grid to this one, and fill the rest with `blank`."""
        shape = [len(positions) for positions in self.positions]
        spread = np.full(shape, blank, dtype=cells.dtype)
        spread[self._computed_cells] = cells
        return spread

    def lower_side(self) -> tuple[int, int]:
        """Return the signs of x and y from where the surface does not hide itself."""
        relief = np.nan_to_num(self.values - np.nanmean(self.values))
        x_sign = 1 if relief[0].sum() > relief[-1].sum() else -1
        y_sign = 1 if relief[:, 0].sum() > relief[:, -1].sum() else -1
        return x_sign, y_sign

    def terraced(self) -> tuple[list[Ints], list[Floats]]:
        """Return the mesh for 3D: along x and y, its indices into this grid, and its positions.

        A slope would show values between two choices, or between the steps of a surface with gaps.
        There each value gets a level terrace: its index twice, once at each edge.
        """
        mesh_indices = []
        mesh_positions = []
        for axis, positions in zip(self.surface.axes, self.positions, strict=True):
            indices = np.arange(len(positions))
            is_stepped = isinstance(axis, ChoiceAxis) or (self.surface.has_gaps and axis.discrete)
            if is_stepped and len(positions) <= _MOST_TERRACES:
                indices = indices.repeat(2)
                positions = _terrace_edges(positions)
            mesh_indices.append(indices)
            mesh_positions.append(positions)
        return mesh_indices, mesh_positions


def guess_dots(surface: Surface) -> tuple[list[Floats], Floats]:
    """Return the x and y, and the target's values, of the dots on the guessed part in 3D."""
    is_dotted = surface.is_guess
    for axis, size in enumerate(surface.mean.shape):
        is_kept = np.arange(size) % math.ceil(size / _MOST_DOTS) == 0
        is_dotted = is_dotted & np.expand_dims(is_kept, 1 - axis)
    x_indices, y_indices = np.nonzero(is_dotted)
    x_positions, y_positions = surface.positions
    return [x_positions[x_indices], y_positions[y_indices]], surface.mean[is_dotted]


def colour_places(target_axis: TargetAxis, fractions: Floats) -> Floats:
    """Return where colours stand on the colour bar. Both are fractions, from its low end up.

    They are even, unless the axis has a detailed range. That gets most of them, and beyond it they
    follow the logarithm of the distance from the best value. So no two values share a colour.
    """
    if target_axis.detailed_range is None:
        return fractions
    detailed_length = np.ptp(target_axis.detailed_range) / np.ptp(target_axis.colour_range())
    # Both count from the good end.
    knot_fractions = [0, *np.linspace(DETAILED_SHARE, 1, _N_TAIL_KNOTS)]
    knot_places = [0, *np.geomspace(detailed_length, 1, _N_TAIL_KNOTS)]
    if target_axis.direction == "maximize":
        return 1 - np.interp(1 - fractions, knot_fractions, knot_places)
    return np.interp(fractions, knot_fractions, knot_places)


def every_choice(axis: ChoiceAxis) -> Floats:
    """Return the positions of all choices, whether or not they were tried."""
    return np.arange(len(axis.labels), dtype=float)


def _terrace_edges(positions: Floats) -> Floats:
    """Return the left and the right edge of a terrace around each position, in turn."""
    half_width = _HALF_TERRACE * np.diff(positions).min()
    if positions[0] > 0:  # It must stay positive, for a log axis.
        half_width = min(half_width, _HALF_TERRACE * positions[0])
    return np.add.outer(positions, [-half_width, half_width]).ravel()


# Bars and the heat map


def importance_bars(record: ImportanceRecord) -> tuple[dict[str, Floats], float]:
    """Return the middles of each kind's bars, in rows from the top, and the bars' thickness."""
    n_kinds = len(record.shares)
    pitch = _BAR_GROUP / n_kinds
    offsets = pitch * (np.arange(n_kinds) - (n_kinds - 1) / 2)
    rows = np.arange(len(record.names))
    middles = {kind: rows + offset for kind, offset in zip(record.shares, offsets, strict=True)}
    return middles, _BAR_THICKNESS * pitch


def number_places(triples: Floats) -> Floats:
    """Return where the number of each bar starts: after its interval, or else at its end."""
    shares, _, uppers = triples
    return np.fmax(shares, uppers)


def importance_axis_end(record: ImportanceRecord, number_room: float) -> float:
    """Return the share at which the axis ends, beyond every bar's number.

    `number_room` is the room for that number, as a fraction of the longest bar with its interval.
    """
    places = number_places(np.hstack(list(record.shares.values())))
    return (1 + number_room) * max(_LEAST_TOP_SHARE, float(places.max()))


def top_interaction_share(record: InteractionsRecord) -> float:
    """Return the share that gets the darkest colour. An additive function's map stays pale."""
    return max(_LEAST_TOP_SHARE, float(np.nan_to_num(record.shares).max()))


class StepBars(NamedTuple):
    """The steps of one kind in a comparison. The interval is that of a step's end."""

    kind: str
    rows: list[int]  # from the top
    start: Floats
    end: Floats
    lower: Floats
    upper: Floats


def step_bars(record: ComparisonRecord) -> Iterator[StepBars]:
    """Yield the steps of each kind that the comparison has, in the order of the legend."""
    for kind in STEP_STYLES:
        rows = [row for row, step in enumerate(record.steps) if step.kind == kind]
        if rows:
            steps = [record.steps[row] for row in rows]
            numbers = np.array([(step.start, step.end, step.lower, step.upper) for step in steps])
            yield StepBars(kind, rows, *numbers.T)


def step_connectors(record: ComparisonRecord) -> tuple[Floats, Floats]:
    """Return the x and y of a line from each step's end down to the next row, with NaN between."""
    x = []
    y = []
    for row, step in enumerate(record.steps[:-1]):
        x += [step.end, step.end, np.nan]
        y += [row, row + 1, np.nan]
    return np.array(x), np.array(y)
