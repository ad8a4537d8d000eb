// One card for each view: its figure or table, a sentence in their place, and its numbers.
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

export class Card {
  constructor(view) {
    this.view = view;
    this.node = document.getElementById(view);
    this.message = element("p", { className: "message" });
    this.plot = element("div", { className: "plot" });
    this.table = element("table");
    this.button = element("button", { className: "download", textContent: "Download CSV", hidden: true });
    this.button.setAttribute("aria-label", `Download CSV of the ${view}`);
    this.button.addEventListener("click", () => this.download());
    this.node.append(this.message, this.plot, this.table, this.button);
  }

  get width() {
    return Math.max(320, this.node.clientWidth);
  }

  set busy(value) {
    this.node.setAttribute("aria-busy", value);
  }

  // Zoom and camera stay as the user left them while `identity` is the same.
  async show(answer, identity, signal) {
    await plotlyLoaded;
    signal.throwIfAborted();
    [this.answer, this.identity] = [answer, identity];
    const { figure, table, csv, message } = answer;
    this.message.replaceChildren(message ?? table?.explanation ?? "");
    if (table?.warning) this.message.append(" ", element("span", { className: "warning", textContent: table.warning }));
    this.table.replaceChildren();
    table?.rows.forEach((cells, index) => {
      this.table.insertRow().append(...cells.map((textContent) => element(index ? "td" : "th", { textContent })));
    });
    this.button.hidden = !csv;
    this.plot.hidden = !figure;
    await this.draw();
  }

  async draw() {
    if (!this.answer?.figure) return;
    // Plotly writes into what it is given.
    const { data, layout } = structuredClone(this.answer.figure);
    const isFirst = !this.plot.data;
    // Plotly itself records a turn of the camera only if the mouse is released over the scene.
    const camera = this.drawn === this.identity && this.plot._fullLayout?.scene?._scene?.getCamera();
    if (camera && layout.scene) layout.scene.camera = camera;
    this.drawn = this.identity;
    this.plot.style.height = `${layout.height}px`;
    const look = { template: template(), uirevision: this.identity, width: this.width };
    await Plotly.react(this.plot, data, { ...layout, ...look }, { responsive: false });
    if (isFirst) this.plot.on("plotly_click", ({ points }) => this.onClick?.(points[0]));
  }

  download() {
    // The byte order mark makes spreadsheets read UTF-8.
    const href = URL.createObjectURL(new Blob(["\ufeff", this.answer.csv], { type: "text/csv" }));
    element("a", { href, download: `partial-dependence-${this.view}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
}
