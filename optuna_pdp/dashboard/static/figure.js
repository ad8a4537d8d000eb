// One Plotly figure: its theme, its zooms, and redrawing no more than has changed.
import { rememberZooms, zoomOf } from "./choices.js";
import { removeOldClouds, withClouds } from "./clouds.js";
import { $, element, save } from "./dom.js";

export const plotlyLoaded = new Promise((resolve) => {
  if (window.Plotly) resolve();
  $("plotly").addEventListener("load", resolve);
});

const isDark = () => document.documentElement.dataset.theme === "dark";

function template() {
  const dark = isDark();
  const axis = { gridcolor: dark ? "#3c3c3c" : "#fff" };
  const plot = dark ? "#2a2a2a" : "#e9eef6";
  const wall = { ...axis, showbackground: true, backgroundcolor: plot };
  return {
    layout: {
      paper_bgcolor: dark ? "#1e1e1e" : "#fff",
      plot_bgcolor: plot,
      font: { color: dark ? "#e6e6e6" : "#212121", family: "Roboto, Helvetica, Arial, sans-serif" },
      xaxis: axis,
      yaxis: axis,
      scene: { xaxis: wall, yaxis: wall, zaxis: wall },
    },
  };
}

const axesOf = (layout) => Object.entries(layout).filter(([name, axis]) => /^[xy]axis/.test(name) && axis.uirevision);

// What a trace holds for each of its points.
const POINTWISE = new Set(["x", "y", "text", "array", "arrayminus"]);
const withoutPoints = (key, value) => (POINTWISE.has(key) && Array.isArray(value) ? value.length > 0 : value);

// To compare with the next drawing. Plotly writes into what it is given.
const fingerprint = (data, layout) => ({
  frame: JSON.stringify(layout) + JSON.stringify(data, withoutPoints),
  traces: data.map((trace) => JSON.stringify(trace)),
});

// Plotly can redraw single traces only if they are lines or points, and it empties a panel in
// which it is given none.
function canRedrawAlone(data, changed) {
  const panels = (traces) => new Set(traces.map(({ xaxis }) => xaxis)).size;
  return data.every(({ type }) => type === "scatter") && panels(changed.map((index) => data[index])) === panels(data);
}

export class Figure {
  node = element("div", { className: "plot" });
  #zoomed = element("button", { className: "zoomed", textContent: "Zoomed in. Show all", hidden: true });
  frame = element("div", { className: "figure" }, this.#zoomed, this.node);
  onClick; // of a point
  onMove; // after a zoom, or a grip on the 3D scene
  #hiddenGroups = new Set(); // switched off in the legend
  #queue = Promise.resolve();
  #view;
  #source;
  #subject;
  #drawn;
  #config;

  // Its zooms are kept in the link under the name `view`.
  constructor(view) {
    this.#view = view;
    this.#zoomed.addEventListener("click", () => this.#unzoom());
    // A 3D scene would swallow the wheel, even with its zoom off.
    this.node.addEventListener("wheel", (event) => event.stopPropagation(), { capture: true, passive: true });
    this.node.addEventListener("pointerdown", () => this.#source?.layout.scene && this.onMove?.(), true);
  }

  // The camera stays as it is while `subject` is the same.
  show(source, subject) {
    [this.#source, this.#subject] = [source, subject];
    this.frame.hidden = !source;
    return this.draw();
  }

  forgetTheView() {
    this.#hiddenGroups.clear();
    this.#drawn = undefined;
  }

  // Brings it in step with its source, the link's zooms and the theme. Drawings never overlap.
  draw() {
    const next = () => this.#source && this.#draw();
    return (this.#queue = this.#queue.then(next, next));
  }

  get #zooms() {
    return axesOf(this.#source.layout).map(([, axis]) => zoomOf(this.#view, axis.uirevision));
  }

  // Plotly itself records a turn of the camera only if the mouse is released over the scene.
  get #camera() {
    return this.node._fullLayout?.scene?._scene?.getCamera();
  }

  // A copy of the source with the theme, the zooms and the legend's switches.
  #asChosen() {
    const [{ data, layout }, zooms] = [structuredClone(this.#source), this.#zooms];
    // Plotly would keep a zoom by the axis's place, whatever is drawn there now.
    axesOf(layout).forEach(([, axis], index) => {
      const range = zooms[index] ?? axis.range;
      Object.assign(axis, range && { range }, { autorange: !range });
      delete axis.uirevision;
    });
    for (const trace of data) if (this.#hiddenGroups.has(trace.legendgroup)) trace.visible = "legendonly";
    for (const { error_x } of data) if (error_x && isDark()) error_x.color = "#d0d0d0";
    return { data, layout: { ...layout, template: template() } };
  }

  async #draw() {
    const [source, subject, before] = [this.#source, this.#subject, this.#drawn];
    const look = JSON.stringify([this.#zooms, [...this.#hiddenGroups], document.documentElement.dataset.theme]);
    this.#zoomed.hidden = !this.#zooms.some(Boolean);
    if (before?.source === source && before.look === look) return;

    const { data, layout } = withClouds(this.#asChosen());
    const { frame, traces } = (this.#drawn = { ...fingerprint(data, layout), source, subject, look });
    if (frame === before?.frame) {
      const changed = [...data.keys()].filter((index) => traces[index] !== before.traces[index]);
      if (changed.length === 0) return;
      if (canRedrawAlone(data, changed)) return this.#redraw(data, changed);
    }
    const camera = before?.subject === subject && this.#camera;
    if (camera && layout.scene) layout.scene.camera = camera;
    await this.#drawAll(data, layout);
  }

  #redraw(data, traces) {
    const atOnce = { mode: "immediate", transition: { duration: 0 }, frame: { duration: 0, redraw: false } };
    return Plotly.animate(this.node, { data: traces.map((index) => data[index]), traces }, atOnce);
  }

  async #drawAll(data, layout) {
    const isFirst = !this.#config;
    this.#config ??= {
      responsive: false,
      doubleClick: false,
      modeBarButtonsToRemove: ["toImage", "resetScale2d", "autoScale2d", "select2d", "lasso2d"],
      modeBarButtonsToAdd: [{ name: "Download as PNG", icon: Plotly.Icons.camera, click: () => this.#download() }],
    };
    this.node.style.minHeight = `${layout.height}px`;
    await Plotly.react(this.node, data, layout, this.#config);
    removeOldClouds(this.node);
    if (isFirst) this.#listen();
  }

  // Plotly's own button would lose the clouds, since it knows nothing of page.css.
  async #download() {
    const figure = this.#asChosen();
    if (figure.layout.scene) figure.layout.scene.camera = this.#camera;
    const { width, height } = figure.layout;
    const [, base64] = (await Plotly.toImage(figure, { width, height, scale: 2 })).split(",");
    save([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))], this.#subject, "png");
  }

  #unzoom() {
    rememberZooms(this.#view);
    this.draw();
  }

  #listen() {
    const plot = this.node;
    // Plotly follows the pointer only every 50 ms, and would report a click on a point that it has
    // passed. Once it has forgotten that point, it looks again at the click itself.
    plot.addEventListener("pointerdown", () => this.onClick && Plotly.Fx.unhover(plot), true);
    plot.on("plotly_click", ({ points }) => this.onClick?.(points[0]));
    plot.on("plotly_doubleclick", () => setTimeout(() => this.#unzoom()));
    plot.on("plotly_restyle", () => {
      this.#hiddenGroups = new Set(plot.data.filter((t) => t.visible === "legendonly").map((t) => t.legendgroup));
      setTimeout(() => this.draw());
    });
    plot.on("plotly_relayout", (changes) => {
      const moved = axesOf(this.#source.layout).filter(([name]) => Object.keys(changes).some((key) => key.startsWith(`${name}.`)));
      if (moved.length === 0) return;
      const rangeOf = (name) => !changes[`${name}.autorange`] && plot._fullLayout[name].range;
      rememberZooms(this.#view, new Map(moved.map(([name, axis]) => [axis.uirevision, rangeOf(name)])));
      this.onMove?.();
      // What is shown is what the link would show: in the matrix, a parameter's row follows its column.
      setTimeout(() => this.draw());
    });
  }
}
