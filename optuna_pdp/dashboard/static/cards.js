// One card for each view: its figure or table, a sentence in their place, and its numbers.
import { rememberZooms, zoomOf } from "./choices.js";

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

const plotlyLoaded = new Promise((resolve) => {
  if (window.Plotly) resolve();
  document.getElementById("plotly").addEventListener("load", resolve);
});

function template() {
  const dark = document.documentElement.dataset.theme === "dark";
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

function copyButton(label, text) {
  const button = element("button", { textContent: label });
  // `navigator.clipboard` is missing on a plain http page.
  button.addEventListener("click", () => {
    const area = element("textarea", { value: text });
    button.after(area);
    area.select();
    document.execCommand("copy");
    area.remove();
    button.focus();
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = label), 2000);
  });
  return button;
}

const axesOf = (layout) => Object.entries(layout).filter(([name, axis]) => /^[xy]axis/.test(name) && axis.uirevision);

export class Card {
  hiddenGroups = new Set(); // switched off in the legend

  constructor(view) {
    this.view = view;
    this.node = document.getElementById(view);
    this.message = element("p", { className: "message" });
    this.plot = element("div", { className: "plot" });
    this.text = element("div", { className: "text" });
    this.button = element("button", { className: "download", textContent: "Download CSV", hidden: true });
    this.button.setAttribute("aria-label", `Download CSV of the ${view}`);
    this.button.addEventListener("click", () => this.download());
    // A 3D scene would swallow the wheel, even with its zoom off.
    this.plot.addEventListener("wheel", (event) => event.stopPropagation(), { capture: true, passive: true });
    this.node.append(this.message, this.plot, this.text, this.button);
  }

  get width() {
    const isWide = this.node.classList.contains("wide");
    return Math.max(320, (isWide ? this.node.parentNode : this.node).clientWidth);
  }

  set busy(value) {
    this.node.setAttribute("aria-busy", value);
    this.button.disabled = value;
  }

  // `subject` names the file of its numbers. The camera stays as it is while that is the same.
  async show(answer, subject, signal) {
    if (answer.figure) await plotlyLoaded;
    signal.throwIfAborted();
    [this.answer, this.subject] = [answer, subject];
    const { figure, table, html, csv, message, hidden } = answer;
    this.node.hidden = Boolean(hidden);
    this.message.replaceChildren(message ?? table?.explanation ?? "");
    if (table?.warning) this.message.append(" ", element("span", { className: "warning", textContent: table.warning }));
    this.text.innerHTML = html ?? ""; // The server has escaped the users' text in it.
    for (const code of this.text.querySelectorAll("pre")) code.after(copyButton("Copy the search space", code.textContent));
    if (table) this.showTable(table);
    this.button.hidden = !csv;
    this.plot.hidden = !figure;
    await this.draw();
  }

  showTable({ rows, code }) {
    const table = this.text.appendChild(element("table"));
    rows.forEach((cells, index) => {
      table.insertRow().append(...cells.map((textContent) => element(index ? "td" : "th", { textContent })));
    });
    if (code) this.text.append(copyButton("Copy as code", code));
  }

  get zooms() {
    const axes = axesOf(this.answer?.figure?.layout ?? {});
    return JSON.stringify(axes.map(([, axis]) => zoomOf(this.view, axis.uirevision)));
  }

  forgetTheView() {
    this.hiddenGroups.clear();
    this.drawnSubject = this.drawnZooms = undefined;
  }

  async draw() {
    if (!this.answer?.figure) return;
    // Plotly writes into what it is given.
    const { data, layout } = structuredClone(this.answer.figure);
    const isFirst = !this.plot.data;
    // Plotly itself records a turn of the camera only if the mouse is released over the scene.
    const camera = this.drawnSubject === this.subject && this.plot._fullLayout?.scene?._scene?.getCamera();
    if (camera && layout.scene) layout.scene.camera = camera;
    // Plotly would keep a zoom by the axis's place, whatever is drawn there now.
    for (const [, axis] of axesOf(layout)) {
      const range = zoomOf(this.view, axis.uirevision);
      Object.assign(axis, range && { range }, { autorange: !(range ?? axis.range) });
      delete axis.uirevision;
    }
    for (const trace of data) if (this.hiddenGroups.has(trace.legendgroup)) trace.visible = "legendonly";
    [this.drawnSubject, this.drawnZooms] = [this.subject, this.zooms];
    this.plot.style.height = `${layout.height}px`;
    this.config ??= {
      responsive: false,
      doubleClick: false,
      modeBarButtonsToRemove: ["resetScale2d", "autoScale2d", "select2d", "lasso2d"],
      modeBarButtonsToAdd: [{ name: "Undo the zoom", icon: Plotly.Icons.autoscale, click: () => this.unzoom() }],
    };
    await Plotly.react(this.plot, data, { ...layout, template: template(), width: this.width }, this.config);
    if (isFirst) this.listen();
  }

  unzoom() {
    rememberZooms(this.view);
    this.draw();
  }

  listen() {
    this.plot.on("plotly_click", ({ points }) => this.onClick?.(points[0]));
    this.plot.on("plotly_doubleclick", () => setTimeout(() => this.unzoom()));
    this.plot.on("plotly_restyle", () => {
      this.hiddenGroups = new Set(this.plot.data.filter((t) => t.visible === "legendonly").map((t) => t.legendgroup));
    });
    this.plot.on("plotly_relayout", (changes) => {
      const moved = axesOf(this.answer.figure.layout).filter(([name]) => Object.keys(changes).some((key) => key.startsWith(`${name}.`)));
      const rangeOf = (name) => !changes[`${name}.autorange`] && this.plot._fullLayout[name].range;
      if (moved.length) rememberZooms(this.view, new Map(moved.map(([name, axis]) => [axis.uirevision, rangeOf(name)])));
      this.drawnZooms = this.zooms;
    });
  }

  download() {
    // The byte order mark makes spreadsheets read UTF-8.
    const href = URL.createObjectURL(new Blob(["\ufeff", this.answer.csv], { type: "text/csv" }));
    const name = this.subject.replace(/[^\p{L}\p{N}_-]+/gu, "_").slice(0, 150);
    // From inside the frame, Firefox would refuse it under the dashboard's content security policy.
    Object.assign((frameElement?.ownerDocument ?? document).createElement("a"), { href, download: `${name}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
}
