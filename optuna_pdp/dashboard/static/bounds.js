// What the reader requires of a setting: bounds on other objectives, and tolerances of parameters.
// The summary, Try a setting, the comparison and what to run next all follow them.
import { choose, chosen, isChosen } from "./choices.js";
import { $, element, rebuild, showValue } from "./dom.js";

function field(key, label, objection) {
  const node = element("input", { type: "text", inputMode: "decimal", autocomplete: "off", name: key });
  node.ariaLabel = label;
  node.addEventListener("change", () => {
    const text = node.value.trim();
    const problem = text && (Number.isFinite(+text) ? objection(+text) : "Type a number, such as 2.5, or nothing.");
    if (!problem) return choose({ [key]: text ? `${+text}` : null });
    node.value = node.dataset.shown;
    node.form.querySelector(".refused").textContent = `${label}: ${problem}`;
  });
  return node;
}

function boundFields([index, name]) {
  const [low, high] = [`min.${index}`, `max.${index}`];
  const lowest = field(low, `${name} at least`, (value) => value > +chosen(high) && `Type no more than ${chosen(high)}.`);
  const highest = field(high, `${name} at most`, (value) => value < +chosen(low) && `Type no less than ${chosen(low)}.`);
  const ends = [element("span", {}, "at least ", lowest), element("span", {}, "at most ", highest)];
  return element("span", { className: "bound" }, element("b", { textContent: name }), ...ends);
}

function toleranceField(name) {
  const width = field(`tol.${name}`, `Tolerance of ${name}`, (value) => value < 0 && "Type a tolerance of 0 or more.");
  return element("span", { className: "bound" }, element("b", { textContent: name }), "±", width);
}

function showRow(id, lead, items, build) {
  $(id).hidden = items.length === 0;
  rebuild($(id), [lead, items], () => [element("span", { textContent: lead }), ...items.map(build)]);
}

export function showBounds(target, { boundable = [], tolerable = [], least_chance: chance } = {}) {
  $("limits").hidden = boundable.length + tolerable.length === 0;
  showRow("bounds", `Find the best ${target} with`, boundable, boundFields);
  showRow("widths", `It needs a ${chance} chance of meeting every limit, with values that are off by up to:`, tolerable, toleranceField);
  for (const input of $("limits").querySelectorAll("input")) showValue(input, chosen(input.name) ?? "");
  // They are named while folded too, since the advice holds only under them.
  const given = [
    ...boundable.flatMap(([index, name]) => [[`min.${index}`, `${name} ≥`], [`max.${index}`, `${name} ≤`]]),
    ...tolerable.map((name) => [`tol.${name}`, `${name} ±`]),
  ].filter(([key]) => isChosen(key));
  $("unbounded").hidden = given.length === 0;
  $("limits-given").textContent = given.map(([key, words], index) => `${index ? "," : ":"} ${words} ${chosen(key)}`).join("");
}
