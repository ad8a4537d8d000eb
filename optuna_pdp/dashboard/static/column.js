// One parameter of the profiler: its field, and its cells, which together are a slider. Its nodes
// outlast a move, so that they keep the pointer and the keyboard's focus.
import { cellOf, ticksOf } from "./cell.js";
import { element, rebuild, showValue } from "./dom.js";

const STRIDES = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity };
const LETTER = 6.5; // pixels, in a tick's label
const MOST_LABELS = 12;

function numberTicks(ticks, width) {
  const room = (ticks) => ticks.slice(1).every(([share, text], index) => {
    const [before, other] = ticks[index];
    return (share - before) * width > LETTER * (0.65 * (text.length + other.length) + 1);
  });
  const fewer = [ticks, ticks.filter((_, index) => index % 2 === 0), [ticks[0], ticks.at(-1)]];
  return ticksOf(fewer.find((some) => some.length > 1 && room(some)) ?? fewer.at(-1), "left");
}

// Of very many choices only the field tells, and the hint under the pointer.
function choiceTicks(ticks, width) {
  const labels = ticks.length > MOST_LABELS ? [] : ticks.map(([, textContent]) => element("span", { textContent }));
  const fit = ticks.every(([, text]) => LETTER * text.length * ticks.length <= width);
  return element("div", { className: fit ? "choices" : "choices turned" }, ...labels);
}

// A long name breaks after a separator, and not within a word.
const breakable = (name) => name.split(/(?<=[_./])/).flatMap((part) => [part, element("wbr")]);

export class Column {
  #column;
  #aim; // the stop that is asked for while a drag or a key lasts
  #lastAim; // so that quick presses add up before their answers are there

  // `onMove(name, text)` is called along the way, `onEnd()` after it; `onPin(name, isPinned)`; `onRefusal(sentence)`.
  constructor(column, { onMove, onEnd, onPin, onRefusal }) {
    const { name, title, allowed } = (this.#column = column);
    this.field = allowed ? element("input", { type: "text", inputMode: "decimal", autocomplete: "off" }) : element("select");
    this.field.ariaLabel = `Value of ${title}`;
    this.slider = element("div", { className: "slices", tabIndex: 0 });
    this.slider.setAttribute("role", "slider");
    this.slider.ariaLabel = `Slices along ${title}`;
    this.pin = element("input", { type: "checkbox" });
    this.pin.ariaLabel = `Pin ${title}`;
    this.pin.addEventListener("change", () => onPin(name, this.pin.checked));
    const heading = element("label", { className: "heading" }, element("span", {}, ...breakable(title)), this.field);
    this.node = element("div", { className: "column" }, heading, element("label", { className: "pin" }, this.pin, "Pin"), this.slider);
    this.node.dataset.name = name;

    const aimAt = (index) => {
      if (index !== this.#aim) onMove(name, this.#column.stops[(this.#aim = index)][1]);
    };
    const end = () => {
      if (this.#aim !== undefined) onEnd();
      this.#aim = undefined;
    };
    this.#listenToPointer(aimAt, end);
    this.#listenToKeys(aimAt, end);
    this.field.addEventListener("change", () => {
      const [text, [low, high] = []] = [this.field.value, this.#column.allowed ?? undefined];
      if (allowed && !(text.trim() && +text >= low && +text <= high)) {
        this.field.value = this.#column.value;
        return onRefusal(`${title} takes a number from ${low} to ${high}.`);
      }
      delete this.field.dataset.shown; // The answer may round it to the value that it had.
      onMove(name, allowed ? `${+text}` : text);
      onEnd();
    });
  }

  #shareOf({ clientX }) {
    const { left, width } = this.slider.getBoundingClientRect();
    return (clientX - left) / width;
  }

  #stopNear(share) {
    const gaps = this.#column.stops.map(([at]) => Math.abs(at - share));
    return gaps.indexOf(Math.min(...gaps));
  }

  #listenToPointer(aimAt, end) {
    const { slider } = this;
    slider.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      slider.setPointerCapture(event.pointerId);
      // A finger may only mean to scroll.
      if (event.pointerType !== "touch") aimAt(this.#stopNear(this.#shareOf(event)));
    });
    slider.addEventListener("pointermove", (event) => {
      const { stops, excluded } = this.#column;
      const index = this.#stopNear(this.#shareOf(event));
      if (slider.hasPointerCapture(event.pointerId)) return aimAt(index);
      const [at, text] = stops[index];
      slider.title = [text, ...excluded.filter(([, from, to]) => from <= at && at <= to).map(([cause]) => cause)].join("\n");
    });
    slider.addEventListener("pointerup", (event) => {
      if (slider.hasPointerCapture(event.pointerId)) aimAt(this.#stopNear(this.#shareOf(event)));
    });
    slider.addEventListener("lostpointercapture", end);
  }

  #listenToKeys(aimAt, end) {
    this.slider.addEventListener("keydown", (event) => {
      const stride = STRIDES[event.key];
      if (!stride || event.altKey || event.metaKey) return;
      event.preventDefault();
      const { stops, at } = this.#column;
      const from = this.#aim ?? this.#lastAim;
      const passed = stride > 0 ? stops.findLastIndex(([share]) => share <= at) : stops.findIndex(([share]) => share >= at);
      const next = (from ?? (passed < 0 && stride < 0 ? stops.length : passed)) + stride;
      aimAt((this.#lastAim = Math.min(stops.length - 1, Math.max(0, next))));
    });
    for (const type of ["keyup", "blur"]) this.slider.addEventListener(type, end);
  }

  showPin(names) {
    this.pin.checked = names.includes(this.#column.name);
  }

  // `isLatest` is false while a later move is still to be shown.
  show(column, rows, index, width, isLatest, isWrapped) {
    const { value, stops, ticks, allowed } = (this.#column = column);
    if (isLatest) this.#lastAim = undefined;
    if (!allowed) rebuild(this.field, stops, () => stops.map(([, text]) => new Option(text, text)));
    if (isLatest) showValue(this.field, value);
    Object.assign(this.slider, { ariaValueText: value, ariaValueNow: Math.round(100 * column.at) });
    const cells = rows.map((row) => cellOf(column, row, row.slices[index]));
    if (isWrapped) rows.forEach(({ name, ticks }, at) => cells[at].append(element("small", { textContent: name }), ticksOf(ticks, "bottom")));
    this.slider.replaceChildren(...cells, (allowed ? numberTicks : choiceTicks)(ticks, width));
  }
}
