// One cell of the profiler. Places are shares of its width and height, so it fits any size. Plotly
// would need several times as long for a move.
import { element } from "./dom.js";

const percent = (share) => `${100 * share}%`;

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

const path = (kind, parts) => shape("path", { class: kind, d: parts.join("") });

// The indices of the values, in runs without a gap.
function runsOf(values) {
  const runs = [];
  values.forEach((value, index) => {
    if (value === null) return;
    if (runs.at(-1)?.at(-1) !== index - 1) runs.push([]);
    runs.at(-1).push(index);
  });
  return runs;
}

function slice({ grid, allowed }, [mean, lower, upper]) {
  const through = (run, values) => run.map((index) => `${grid[index]},${1 - values[index]}`).join("L");
  if (allowed) {
    const band = runsOf(lower).map((run) => `M${through(run, upper)}L${through(run.toReversed(), lower)}Z`);
    return [path("band", band), path("curve", runsOf(mean).map((run) => `M${through(run, mean)}h0`))];
  }
  // Nothing lies between two choices. One that is off the scale shows at the edge.
  const bars = runsOf(lower).flat().map((index) => `M${grid[index]},${1 - lower[index]}V${1 - upper[index]}`);
  const dots = runsOf(mean).flat().map((index) => `M${grid[index]},${1 - Math.min(1, Math.max(0, mean[index]))}h0`);
  return [path("whisker", bars), path("dots", dots)];
}

function stretch(className, from, to) {
  const node = element("div", { className });
  Object.assign(node.style, { left: percent(from), width: percent(to - from) });
  return node;
}

// Stretches that overlap are hatched once.
function merged(excluded) {
  const stretches = [];
  for (const [, from, to] of excluded.toSorted((a, b) => a[1] - b[1])) {
    const last = stretches.at(-1);
    if (last?.[1] >= from) last[1] = Math.max(last[1], to);
    else stretches.push([from, to]);
  }
  return stretches;
}

export function cellOf(column, row, triple) {
  const level = (share) => `M0,${1 - share}H1`;
  const picture = shape("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" });
  picture.append(
    path("grid", row.ticks.map(([share]) => level(share))),
    path("limit", row.limits.map(level)),
    path("cap", row.caps.map(([share]) => level(share))),
    ...slice(column, triple),
    path("hair", [`M${column.at},0V1`]),
    path("here", row.at === null ? [] : [`M${column.at},${1 - row.at}h0`]),
  );
  const hatched = merged(column.excluded).map((ends) => stretch("excluded", ...ends));
  const fine = column.leeway.map((ends) => stretch("leeway", ...ends));
  return element("div", { className: row.warning ? "cell untrusted" : "cell" }, ...hatched, ...fine, picture);
}

// `side` is "left" for the ticks below a column, and "bottom" for those beside a row.
export function ticksOf(ticks, side) {
  const labels = ticks.map(([share, textContent]) => {
    const label = element("span", { textContent });
    label.style[side] = percent(share);
    // Near an end a label slides inwards, so that it stays clear of the next column.
    if (side === "left") label.style.translate = percent(share < 0.15 ? -share / 0.3 : share > 0.85 ? (1 - share) / 0.3 - 1 : -0.5);
    return label;
  });
  return element("div", { className: `scale ${side}` }, ...labels);
}
