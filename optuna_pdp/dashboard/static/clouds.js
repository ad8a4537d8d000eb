// Plotly styles each point by itself, which takes half the time of a drawing. So a cloud of equal
// dots is drawn as one shape: strokes of no length, which page.css gives round ends. Its trace
// stays, for the legend and the pointer.
const FEWEST_DOTS = 30;

const isCloud = ({ mode, marker, x, error_y }) =>
  mode === "markers" && x.length >= FEWEST_DOTS && !error_y && !marker.symbol && !marker.line;

function shapeOf({ x, y, xaxis, yaxis, marker }) {
  const path = x.map((at, index) => (at === null || y[index] === null ? "" : `M${at},${y[index]}Z`)).join("");
  const line = { color: marker.color, width: marker.size };
  return { type: "path", path, xref: xaxis, yref: yaxis, layer: "between", line, opacity: marker.opacity ?? 1 };
}

// Plotly replaces the shapes of this layer, but forgets to remove those that have no successor.
export function removeOldClouds(plot) {
  const count = plot.layout.shapes?.length ?? 0;
  for (const shape of plot.querySelectorAll(".shapelayer [data-index]")) if (shape.dataset.index >= count) shape.remove();
}

export function withClouds({ data, layout }) {
  // The shapes lie below every trace, so a contour would hide them.
  const clouds = data.every(({ type }) => type === "scatter") ? data.filter(isCloud) : [];
  return {
    data: data.map((trace) => (clouds.includes(trace) ? { ...trace, marker: { ...trace.marker, maxdisplayed: 1 } } : trace)),
    layout: { ...layout, shapes: clouds.filter(({ visible }) => visible !== "legendonly").map(shapeOf) },
  };
}
