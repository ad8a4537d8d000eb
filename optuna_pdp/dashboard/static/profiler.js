// "Try a setting": slices of every result through one setting, which the reader moves.
import { Card } from "./card.js";
import { ticksOf } from "./cell.js";
import { allChosen, choose, chosenUnder, isChosen, preview, remember } from "./choices.js";
import { Column } from "./column.js";
import { $, element } from "./dom.js";
import { readTrial, showTrial } from "./trials.js";

const [NARROWEST, WIDEST, GAP, LABELS] = [84, 260, 8, 256]; // pixels
const PHONE = 600; // Below this width the columns wrap, and each cell names its result.

const withoutMoves = () => Object.fromEntries(Object.keys(chosenUnder("set.")).map((name) => [name, null]));
const hasMoves = () => Object.keys(withoutMoves()).length > 0;
const isAnchored = () => hasMoves() || isChosen("start");

// Otherwise only the server knows the setting: it is the recommendation, or the best of the rest.
const linkHoldsTheSetting = () => isAnchored() && !isChosen("retune");

const loadTrial = (number) => choose({ ...withoutMoves(), start: number?.toString(), retune: null });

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
  #actions = []; // what the reader has done, while the first of them waits for an answer

  constructor(view) {
    super(view);
    $("profile").append(this.#results);
    $("profiler-actions").append(this.copy);
    $("profiler-actions").after(this.reading);
    $("to-best").addEventListener("click", () => this.#inTurn(() => choose({ ...this.#anchor, retune: "1" }), linkHoldsTheSetting));
    $("to-recommendation").addEventListener("click", () => this.load());
    $("to-nearest").addEventListener("click", () => this.#inTurn(() => loadTrial(this.answer.profile?.nearest), () => false));
    $("start").addEventListener("change", ({ target: field }) => {
      const { number, refusal } = readTrial(field);
      if (!refusal) return this.load(number);
      field.value = field.dataset.shown;
      refuse(refusal);
    });
    // Both come before the change that a field reports as it is left.
    for (const type of ["pointerdown", "keydown"]) this.node.addEventListener(type, () => refuse(""), true);
  }

  // Without a number, the recommendation.
  load(number) {
    this.#inTurn(() => loadTrial(number), () => true);
  }

  // An action builds on the setting that those before it lead to, however slow the server is. So
  // it waits until that is shown, unless `mayGoAhead()`.
  async #inTurn(act, mayGoAhead) {
    this.#actions.push({ act, mayGoAhead });
    if (this.#actions.length > 1) return;
    const actions = this.#actions;
    while (actions.length) {
      if (this.isStale && !actions[0].mayGoAhead()) await super.upToDate();
      else actions.shift().act();
    }
  }

  async upToDate() {
    do await super.upToDate();
    while (this.#actions.length || this.isStale);
  }

  reset() {
    this.#actions.splice(0);
    this.#actions = [];
  }

  // All that a link needs to show this very setting, whatever is recommended or best later.
  get #link() {
    const { start, values } = this.answer.profile;
    const moves = Object.entries(values).map(([name, text]) => [`set.${name}`, text]);
    return { start: start?.toString(), ...Object.fromEntries(moves) };
  }

  // The first change writes it. The link keeps up by itself from then on.
  get #anchor() {
    return isAnchored() || !this.answer.profile ? {} : this.#link;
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
    if (this.#actions.length) return;
    const pins = allChosen("pin");
    for (const column of this.#columns.values()) column.showPin(pins);
    // A pin outlasts a load, which gives it another value.
    const pinned = this.answer?.profile?.columns.filter(({ name }) => pins.includes(name)) ?? [];
    $("pinned").textContent = pinned.length ? `Pinned: ${pinned.map(({ name, value }) => `${name} = ${value}`).join(", ")}.` : "";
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
    showTrial($("start"), profile.is_tried ? `${nearest}` : undefined);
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

    const pin = (name, isPinned) => choose({ pin: [...allChosen("pin").filter((other) => other !== name), ...(isPinned ? [name] : [])] });
    const handlers = {
      onPin: (name, isPinned) => this.#inTurn(() => pin(name, isPinned), () => !isChosen("retune")),
      onMove: (name, text) => this.#inTurn(() => this.#move(name, text), () => this.#wanted || linkHoldsTheSetting()),
      onEnd: () => this.#inTurn(() => choose(this.#takeWanted()), () => true),
      onRefusal: refuse,
    };
    const isLatest = !this.#wanted && !this.#actions.length;
    const before = this.#columns;
    const keyOf = ({ title, allowed }) => JSON.stringify([title, Boolean(allowed)]);
    this.#columns = new Map(columns.map((column) => [keyOf(column), before.get(keyOf(column)) ?? new Column(column, handlers)]));
    for (const [key, { node }] of before) if (!this.#columns.has(key)) node.remove();
    let last = this.#results;
    [...this.#columns.values()].forEach((column, index) => {
      column.show(columns[index], rows, index, width, isLatest, isWrapped);
      if (last.nextSibling !== column.node) last.after(column.node);
      last = column.node;
    });
  }
}
