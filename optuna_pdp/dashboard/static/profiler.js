// "Try a setting": slices of every result through one setting, which the reader moves.
import { Card } from "./card.js";
import { ticksOf } from "./cell.js";
import { choose, chosen, chosenUnder, isChosen, preview } from "./choices.js";
import { Column } from "./column.js";
import { $, copyButton, element, rebuild, showValue } from "./dom.js";

const [NARROWEST, WIDEST, GAP, LABELS] = [84, 260, 8, 256]; // pixels

const withoutMoves = () => Object.fromEntries(Object.keys(chosenUnder("set.")).map((name) => [name, null]));

// Without a number, the recommendation.
export const loadTrial = (number, others) => choose({ ...withoutMoves(), start: number?.toString(), ...others });

const refuse = (sentence) => ($("profiler-refusal").textContent = sentence);

// A field for one of the reader's demands. Changing it finds the best design that meets them all.
function demandField(key, label, objection) {
  const field = element("input", { type: "text", inputMode: "decimal", autocomplete: "off", name: key });
  field.ariaLabel = label;
  field.addEventListener("change", () => {
    const text = field.value.trim();
    const problem = text && (Number.isFinite(+text) ? objection(+text) : "Type a number, such as 2.5, or nothing.");
    if (!problem) return loadTrial(undefined, { [key]: text ? `${+text}` : null });
    field.value = field.dataset.shown;
    refuse(`${label}: ${problem}`);
  });
  return field;
}

function boundFields([index, name]) {
  const [low, high] = [`min.${index}`, `max.${index}`];
  const lowest = demandField(low, `${name} at least`, (value) => value > +chosen(high) && `Type no more than ${chosen(high)}.`);
  const highest = demandField(high, `${name} at most`, (value) => value < +chosen(low) && `Type no less than ${chosen(low)}.`);
  return element("span", { className: "bound" }, element("b", { textContent: name }), "at least", lowest, "at most", highest);
}

function toleranceField(name) {
  const field = demandField(`tol.${name}`, `Tolerance of ${name}`, (value) => value < 0 && "Type a half-width of 0 or more.");
  return element("span", { className: "bound" }, element("b", { textContent: name }), "±", field);
}

function resultOf({ name, aim, expected, interval, observed, gain, warning, ticks }) {
  const line = (className, textContent) => element("div", { className, textContent });
  const words = [line("name", name), line("hint", aim), line("expected", expected), line("interval", interval), line("observed", observed), line("gain", gain)];
  return element("div", { className: "result" }, element("div", {}, ...words, line("warning", warning)), ticksOf(ticks, "bottom"));
}

function legendOf({ rows, columns, target }) {
  const causes = new Set(columns.flatMap(({ excluded }) => excluded.map(([cause]) => cause)));
  const entries = [
    ["here", "This setting"],
    rows.some(({ has_band }) => has_band) && ["band", "95% band of the mean"],
    columns.some(({ leeway }) => leeway.length) && ["leeway", `Leeway: ${target} is hardly worse, and nothing is put at risk`],
    rows.some(({ limits }) => limits.length) && ["limit", "Limit"],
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
    $("profiler-actions").append(copyButton("Copy as Python", () => this.answer.profile.code));
    $("to-recommendation").addEventListener("click", () => loadTrial());
    $("to-nearest").addEventListener("click", () => loadTrial(this.answer.profile.nearest));
    $("start").addEventListener("change", ({ target: field }) => {
      if (field.checkValidity()) return loadTrial(field.value === "" ? undefined : field.valueAsNumber);
      field.value = field.dataset.shown;
      refuse("A trial number is a whole number from 0 up.");
    });
    for (const type of ["pointerdown", "click"]) this.node.addEventListener(type, () => refuse(""), true);
  }

  // The first move writes the setting into the link, since the recommendation may change.
  get #anchor() {
    const { start, values } = this.answer.profile;
    if (start !== null) return { start: `${start}` };
    const lacking = Object.entries(values).filter(([name]) => !isChosen(`set.${name}`));
    return { start: null, ...Object.fromEntries(lacking.map(([name, text]) => [`set.${name}`, text])) };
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

  async render(answer) {
    await super.render(answer);
    const { profile } = answer;
    $("profiler-body").hidden = !profile;
    if (!profile) return;
    this.#showWords(profile);
    this.#showGrid(profile);
    for (const field of this.node.querySelectorAll("input[name]")) showValue(field, chosen(field.name) ?? "");
    setTimeout(this.#onShown ?? (() => {}));
  }

  #showWords(profile) {
    const { findings, warnings, nearest, boundable, tolerable } = profile;
    $("findings").textContent = findings.join(" ");
    $("cautions").textContent = warnings.join(" ");
    showValue($("start"), profile.is_tried ? `${nearest}` : "");
    $("to-recommendation").ariaDisabled = profile.is_recommended;
    $("to-nearest").ariaDisabled = profile.is_tried;
    $("bounds").hidden = boundable.length === 0;
    const lead = `Find the best ${profile.target} with`;
    rebuild($("bounds"), [lead, boundable], () => [element("span", { textContent: lead }), ...boundable.map(boundFields)]);
    $("tolerances").hidden = tolerable.length === 0;
    rebuild($("widths"), tolerable, () => [element("span", { textContent: "It must meet every limit when made within" }), ...tolerable.map(toleranceField)]);
    const nGiven = tolerable.filter((name) => isChosen(`tol.${name}`)).length;
    $("n-tolerances").textContent = nGiven ? ` (${nGiven} given)` : "";
    $("profiler-legend").replaceChildren(...legendOf(profile));
  }

  #showGrid({ rows, columns, n_parameters: count }) {
    // By all that a setting can have, so that none changes its width when another comes or goes.
    const width = Math.floor(Math.min(WIDEST, Math.max(NARROWEST, ($("profile").clientWidth - LABELS) / count - GAP)));
    $("profile").style.cssText = `--rows: ${rows.length}; --height: ${rows.length > 2 ? 124 : 150}px; --width: ${width}px; --gap: ${GAP}px; --labels: ${LABELS}px`;
    this.#results.replaceChildren(element("div"), ...rows.map(resultOf));

    const handlers = { onMove: (name, text) => this.#move(name, text), onEnd: () => choose(this.#takeWanted()), onRefusal: refuse };
    const before = this.#columns;
    const keyOf = ({ title, allowed }) => JSON.stringify([title, Boolean(allowed)]);
    this.#columns = new Map(columns.map((column) => [keyOf(column), before.get(keyOf(column)) ?? new Column(column, handlers)]));
    for (const [key, { node }] of before) if (!this.#columns.has(key)) node.remove();
    let last = this.#results;
    [...this.#columns.values()].forEach((column, index) => {
      column.show(columns[index], rows, index, width, !this.#wanted);
      if (last.nextSibling !== column.node) last.after(column.node);
      last = column.node;
    });
  }
}
