// The cards that have a behaviour of their own, and one card for each section of the page.
import { Card } from "./card.js";
import { choose, isChosen, remember } from "./choices.js";
import { current, showBands, showPair } from "./controls.js";
import { $, element } from "./dom.js";
import { ProfilerCard } from "./profiler.js";

// A browser would break "3.7e-05" or "(30–56)" at the dash.
function keepNumbersWhole(cell) {
  const parts = cell.textContent.split(/([\d.]+e?[-–]\d+)/);
  if (parts.length === 1 || cell.children.length) return;
  cell.replaceChildren(...parts.map((part, index) => (index % 2 ? element("span", { className: "number" }, part) : part)));
}

// Its table starts with the most important rows, so that the curves are on the first screen.
class SummaryCard extends Card {
  static MOST_ROWS = 8;
  #more = element("button", { className: "more", hidden: true });
  #isWhole = false;

  constructor(view) {
    super(view);
    this.text.after(this.#more);
    this.#more.addEventListener("click", () => {
      this.#isWhole = !this.#isWhole;
      this.#fold();
      this.showOverflow();
    });
  }

  async render(answer) {
    await super.render(answer);
    for (const table of this.text.querySelectorAll("table")) table.style.setProperty("--cells", table.rows[0].cells.length - 1);
    this.text.querySelectorAll("td").forEach(keepNumbersWhole);
    this.#fold();
  }

  #fold() {
    const rest = [...this.text.querySelectorAll("tr")].slice(1 + SummaryCard.MOST_ROWS);
    const canFold = rest.length > 1 && this.text.querySelector("th").textContent !== ""; // Trade-offs stay whole.
    for (const row of rest) row.hidden = canFold && !this.#isWhole;
    this.#more.hidden = !canFold;
    this.#more.ariaExpanded = this.#isWhole;
    this.#more.textContent = `${this.#isWhole ? "Hide" : "Show"} ${rest.length} more parameters`;
  }
}

class CurvesCard extends Card {
  #prepared; // the answer whose other bands the server has ready

  render(answer) {
    showBands(answer.bands);
    return super.render(answer);
  }

  // Some bands take longer to compute than to draw, so the server has them ready.
  async atRest(ask) {
    const { answer, choices } = this;
    if (answer === this.#prepared || !(answer.bands?.length > 1)) return;
    for (const band of answer.bands) if (band !== choices.band) await ask({ band });
    this.#prepared = answer;
  }
}

// A pair that nobody asked for joins the link, so that the link shows the same surface. It gives
// way to new trials, until somebody zooms or turns it.
class SurfaceCard extends Card {
  constructor(view) {
    super(view);
    this.figure.onMove = () => remember({ unasked: null });
  }

  get choices() {
    const now = current();
    return { ...now, x: now.pair?.[0], y: now.pair?.[1] };
  }

  studyChanged({ params }) {
    const isLeading = (name) => params.slice(0, 2).includes(name);
    if (isChosen("unasked") && !current().pair?.every(isLeading)) remember({ x: null, y: null, unasked: null });
  }

  render(answer) {
    if (answer.pair && !current().pair) remember({ x: answer.pair[0], y: answer.pair[1], unasked: "1" });
    showPair(answer.pair ?? current().pair);
    return super.render(answer);
  }
}

class MatrixCard extends Card {
  get isWanted() {
    return current().matrix;
  }
}

class InteractionsCard extends Card {
  constructor(view) {
    super(view);
    this.figure.onClick = ({ x, y, z }) => {
      if (x === y || !Number.isFinite(z)) return;
      choose({ x: this.answer.names[x], y: this.answer.names[y], unasked: null });
      $("surface").scrollIntoView();
    };
  }
}

class FrontCard extends Card {
  constructor(view) {
    super(view);
    this.figure.onClick = ({ customdata }) => {
      if (customdata === undefined) return; // an untried setting for another objective
      cards.profiler.load(customdata);
      $("profiler").scrollIntoView({ block: "nearest" });
    };
  }
}

// It is computed only once somebody unfolds it.
class FoldedCard extends Card {
  constructor(view) {
    super(view);
    this.fold = this.node.querySelector("details");
    this.fold.firstChild.addEventListener("click", (event) => {
      event.preventDefault();
      choose({ [view]: (this.fold.open = !this.fold.open) ? "1" : null });
    });
  }

  get isWanted() {
    return isChosen(this.view);
  }

  render(answer) {
    this.fold.open = this.isWanted;
    return super.render(answer);
  }
}

const KINDS = {
  summary: SummaryCard,
  space: FoldedCard,
  clarifying: FoldedCard,
  profiler: ProfilerCard,
  front: FrontCard,
  curves: CurvesCard,
  surface: SurfaceCard,
  matrix: MatrixCard,
  interactions: InteractionsCard,
};

// By the name of their view, which is their section's id.
export const cards = Object.fromEntries(
  [...document.querySelectorAll("main > section section[id]")].map(({ id }) => [id, new (KINDS[id] ?? Card)(id)]),
);
