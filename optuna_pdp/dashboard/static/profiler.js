// "Try a setting": slices of every result through one setting, which the reader moves.
import { Card } from "./card.js";
import { ticksOf } from "./cell.js";
import { allChosen, choose, chosenUnder, isChosen, preview, remember } from "./choices.js";
import { Column } from "./column.js";
import { $, element, showValue } from "./dom.js";

const [NARROWEST, WIDEST, GAP, LABELS] = [84, 260, 8, 256]; // pixels
const PHONE = 600; // Below this width the columns wrap, and each cell names its result.

const withoutMoves = () => Object.fromEntries(Object.keys(chosenUnder("set.")).map((name) => [name, null]));
const hasMoves = () => Object.keys(withoutMoves()).length > 0;

// Without a number, the recommendation.
export const loadTrial = (number) => choose({ ...withoutMoves(), start: number?.toString(), pin: null, retune: null });

const refuse = (sentence) => ($("profiler-refusal").textContent = sentence);

function resultOf({ name, aim, expected, interval, observed, gains, warning, ticks }) {
  const line = (className, textContent) => element("div", { className, textContent });
  const words = [line("name", name), line("hint", aim), line("expected", expected), line("interval", interval), line("observed", observed), ...gains.map((gain) => line("gain", gain))];
  return element("div", { className: "result" }, element("div", {}, ...words, line("warning", warning)), ticksOf(ticks, "bottom"));
}

function legendOf({ rows, columns, leeway }) {
  const causes = new Set(columns.flatMap(({ excluded }) => excluded.map(([cause]) => cause)));
  const caps = rows.flatMap(({ caps }) => caps.filter(([share]) => share >= 0 && share <= 1).map(([, label]) => label));
  const entries = [
    ["here", "This setting"],
    rows.some(({ has_band }) => has_band) && ["band", "95% interval of the expected result"],
    columns.some((column) => column.leeway.length) && ["leeway", leeway],
    rows.some(({ limits }) => limits.length) && ["limit", "Limit"],
    caps.length && ["cap", caps.join("; ")],
    causes.size && ["excluded", [...causes].join("; ")],
  ];
  return entries.filter(Boolean).map(([kind, text]) => element("span", {}, element("i", { className: kind }), text));
}

export class ProfilerCard extends Card {
  #columns = new Map();
  #results = element("div", { className: "results" });
  #wanted; // changes that wait until the move before them is shown
  #isMoving = false;
  #onShown;

  constructor(view) {
    super(view);
    $("profile").append(this.#results);
    $("profiler-actions").append(this.copy);
    $("profiler-actions").after(this.reading);
    $("to-best").addEventListener("click", () => choose({ ...this.#anchor, retune: "1" }));
    $("to-recommendation").addEventListener("click", () => loadTrial());
    $("to-nearest").addEventListener("click", () => loadTrial(this.answer.profile.nearest));
    $("start").addEventListener("change", ({ target: field }) => {
      if (field.checkValidity()) return loadTrial(field.value === "" ? undefined : field.valueAsNumber);
      field.value = field.dataset.shown;
      refuse("A trial number is a whole number from 0 up.");
    });
    // Both come before the change that a field reports as it is left.
    for (const type of ["pointerdown", "keydown"]) this.node.addEventListener(type, () => refuse(""), true);
  }

  // All that a link needs to show this very setting, whatever is recommended or best later.
  get #link() {
    const { start, values } = this.answer.profile;
    const moves = Object.entries(values).map(([name, text]) => [`set.${name}`, text]);
    return { start: start?.toString(), ...Object.fromEntries(moves) };
  }

  // The first change writes it. The link keeps up by itself from then on.
  get #anchor() {
    return hasMoves() || isChosen("start") ? {} : this.#link;
  }

  // A drag is quicker than the server, so of the moves that wait only the last is shown.
  async #move(name, text) {
    this.#wanted = { ...(this.#wanted ?? this.#anchor), [`set.${name}`]: text };
    if (this.#isMoving) return;
    this.#isMoving = true;
    await null; // A typed value ends at once, and is then asked for only once.
    while (this.#wanted) await Promise.race([preview(this.#takeWanted()), new Promise((shown) => (this.#onShown = shown))]);
    this.#isMoving = false;
  }

  #takeWanted() {
    const changes = this.#wanted ?? {};
    this.#wanted = undefined;
    return changes;
  }

  // A pin changes nothing that the server sends, until Best of the rest is pressed.
  choicesChanged() {
    for (const column of this.#columns.values()) column.showPin(allChosen("pin"));
  }

  async render(answer) {
    await super.render(answer);
    const { profile } = answer;
    $("profiler-body").hidden = !profile;
    if (!profile) return;
    if (isChosen("retune")) remember({ ...withoutMoves(), ...this.#link, retune: null });
    else if (hasMoves()) remember(this.#link);
    this.#showWords(profile);
    this.#showGrid(profile);
    this.choicesChanged();
    setTimeout(this.#onShown ?? (() => {}));
  }

  #showWords(profile) {
    const { findings, warnings, nearest } = profile;
    $("findings").textContent = findings.join(" ");
    $("cautions").textContent = warnings.join(" ");
    showValue($("start"), profile.is_tried ? `${nearest}` : "");
    $("to-recommendation").ariaDisabled = profile.is_recommended;
    $("to-nearest").ariaDisabled = profile.is_tried;
    $("profiler-legend").replaceChildren(...legendOf(profile));
  }

  #showGrid({ rows, columns, n_parameters: count }) {
    // By all that a setting can have, so that none changes its width when another comes or goes.
    const room = $("profile").clientWidth;
    const isWrapped = $("profile").classList.toggle("wrapped", room < PHONE);
    const width = Math.floor(isWrapped ? room / 2 - GAP : Math.min(WIDEST, Math.max(NARROWEST, (room - LABELS) / count - GAP)));
    $("profile").style.cssText = `--rows: ${rows.length}; --height: ${rows.length > 2 ? 124 : 150}px; --width: ${width}px; --gap: ${GAP}px; --labels: ${LABELS}px`;
    this.#results.replaceChildren(element("div"), element("div"), ...rows.map(resultOf));

    const onPin = (name, isPinned) => choose({ pin: [...allChosen("pin").filter((other) => other !== name), ...(isPinned ? [name] : [])] });
    const handlers = { onPin, onMove: (name, text) => this.#move(name, text), onEnd: () => choose(this.#takeWanted()), onRefusal: refuse };
    const before = this.#columns;
    const keyOf = ({ title, allowed }) => JSON.stringify([title, Boolean(allowed)]);
    this.#columns = new Map(columns.map((column) => [keyOf(column), before.get(keyOf(column)) ?? new Column(column, handlers)]));
    for (const [key, { node }] of before) if (!this.#columns.has(key)) node.remove();
    let last = this.#results;
    [...this.#columns.values()].forEach((column, index) => {
      column.show(columns[index], rows, index, width, !this.#wanted, isWrapped);
      if (last.nextSibling !== column.node) last.after(column.node);
      last = column.node;
    });
  }
}
