// One card for each view: its figure or table, a sentence in their place, and its numbers.
import { current } from "./controls.js";
import { $, copyButton, element, rebuild, save } from "./dom.js";
import { Figure, plotlyLoaded } from "./figure.js";

function tableOf(rows) {
  const table = element("table");
  rows.forEach((cells, index) => {
    table.insertRow().append(...cells.map((textContent) => element(index ? "td" : "th", { textContent })));
  });
  return table;
}

function textOf(html, rows, code) {
  if (html) return [...element("div", { innerHTML: html }).childNodes]; // The server has escaped the users' text in it.
  if (rows?.length) return [tableOf(rows)];
  return code ? [element("pre", { textContent: code })] : [];
}

// A card with a behaviour of its own overrides `isWanted`, `choices`, `choicesChanged`,
// `studyChanged`, `render`, `atRest`, `upToDate` or `reset`.
export class Card {
  asked; // the choices and the width of what is shown
  revision; // and the state of the study
  #overflow = element("p", { className: "overflow", textContent: "Scroll sideways for more columns →" });
  #update; // is resolved once it shows the choices again

  constructor(view) {
    this.view = view;
    this.node = $(view);
    this.figure = new Figure(view);
    this.reading = element("p", { className: "reading" });
    this.message = element("p", { className: "message" });
    this.text = element("div", { className: "text" });
    this.remarks = element("p", { className: "remarks hint" });
    this.button = element("button", { className: "download", textContent: "Download CSV", hidden: true });
    this.button.setAttribute("aria-label", `Download CSV of the ${view}`);
    // The byte order mark makes spreadsheets read UTF-8.
    this.button.addEventListener("click", () => save(["\ufeff", this.answer.csv], this.subject, "csv"));
    this.copy = copyButton("Copy as Python", async () => {
      await this.upToDate();
      return this.answer.code;
    });
    const footer = element("footer", {}, this.remarks, this.copy, this.button);
    (this.node.querySelector(":scope > details") ?? this.node).append(this.message, this.figure.frame, this.reading, this.text, footer);
  }

  // Whether it is asked for at all.
  get isWanted() {
    return true;
  }

  // The server is sent those of them that this view follows.
  get choices() {
    return current();
  }

  // At once, and also where this view follows none of those that changed.
  choicesChanged() {}

  // New trials have been modelled, and this card is about to be asked for again.
  studyChanged(model) {}

  // Every card is up to date. `ask` requests this view with some choices changed.
  async atRest(ask) {}

  // Is resolved once it shows all that the reader has asked for.
  async upToDate() {
    while (this.#update) await this.#update.promise;
  }

  // Reset was pressed, so it drops what the link does not hold.
  reset() {
    this.figure.forgetTheView();
  }

  get width() {
    const isWide = this.node.classList.contains("wide");
    return Math.max(320, (isWide ? this.node.parentNode : this.node).clientWidth);
  }

  get isInSight() {
    const { top, bottom } = this.node.getBoundingClientRect();
    return bottom > $("controls").offsetHeight && top < innerHeight;
  }

  get isInUse() {
    return this.node.contains(document.activeElement);
  }

  // It shows other choices than the controls do.
  get isStale() {
    return Boolean(this.#update);
  }

  set isStale(value) {
    this.node.setAttribute("aria-busy", value);
    this.button.disabled = value;
    if (!value) this.#update?.resolve();
    this.#update = value ? (this.#update ?? Promise.withResolvers()) : undefined;
  }

  // `subject` lists what it shows, and names its files.
  async show(answer, subject, signal) {
    if (answer.figure) await plotlyLoaded;
    signal.throwIfAborted();
    [this.answer, this.subject] = [answer, [...subject, this.view, ...(answer.pair ?? [])].join("-")];
    this.node.hidden = Boolean(answer.hidden);
    await this.render(answer);
    this.showOverflow();
  }

  // Many browsers show a scroll bar only while it moves.
  showOverflow() {
    const scrollers = [...this.node.querySelectorAll(".text, .text section, #matrix .plot, #profile")];
    const tooWide = scrollers.find((node) => node.scrollWidth > node.clientWidth + 1);
    if (tooWide) (tooWide.querySelector("table") ?? tooWide).before(this.#overflow);
    else this.#overflow.remove();
  }

  async render({ figure, reading, remarks, table, code, html, csv, message }) {
    const [sentence, warning] = [message ?? table?.explanation ?? "", table?.warning];
    const warnings = warning ? [" ", element("span", { className: "warning", textContent: warning })] : [];
    rebuild(this.message, [sentence, warning], () => [sentence, ...warnings]);
    rebuild(this.text, [html, table, code], () => textOf(html, table?.rows, table && code));
    this.reading.textContent = reading ? [reading, this.node.dataset.hint].join(" ") : "";
    this.copy.hidden = !code;
    this.remarks.textContent = remarks ?? "";
    this.button.hidden = !csv;
    await this.figure.show(figure, this.subject);
  }
}
