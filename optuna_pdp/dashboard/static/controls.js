// The controls show the choices and change them.
import { showBounds } from "./bounds.js";
import { allChosen, choose, chosen, chosenUnder, isChosen, reset, zoomsOfParameters } from "./choices.js";
import { $, element, rebuild, showValue } from "./dom.js";
import { readTrial, showTrial, useRowNames } from "./trials.js";

const GROUPS = { objective: "Objectives", constraint: "Constraints", attribute: "User attributes", trial: "How trials ran" };
const EXPERT = ["tolerance", "noise", "surrogate", "band", "outliers", "pruned", "changes", "step", "log", "nuisance"];
const SIZES = ["tolerance", "noise"]; // each is a number, or the name of a user attribute
const COMPARED = ["baseline", "other"];

let study, model;
let distinctBands; // those that make a difference to the curves that are shown

// What applies of the choices. A band that this surrogate lacks is remembered but not asked for.
export function current() {
  const bands = study.surrogates[chosen("surrogate")]?.bands ?? [];
  const known = (name) => model?.params.includes(name);
  const [band, pair] = [chosen("band"), [chosen("x"), chosen("y")]];
  const isConstrained = study.targets.some(([key]) => key.startsWith("constraint:"));
  const needsBest = ["best", "retuned"].includes(chosen("average"));
  return {
    ...Object.fromEntries(["target", "surrogate", "outliers", "pruned", "changes", "log", "ice", "start", "retune", "step", ...SIZES, ...COMPARED].map((name) => [name, chosen(name)])),
    ...chosenUnder("set.", "min.", "max.", "tol."),
    nuisance: allChosen("nuisance"),
    pin: isChosen("retune") ? allChosen("pin") : [],
    band: band === "none" || bands.includes(band) ? band : (bands[0] ?? "none"),
    average: needsBest && model?.why_no_best ? "trials" : chosen("average"),
    param: allChosen("param").filter(known),
    pair: pair.every(known) ? pair : undefined,
    kind: chosen("kind") ?? (isConstrained ? "contour" : "surface"),
    matrix: chosen("matrix") === "1",
  };
}

function option([value, label, reason]) {
  const node = new Option(reason ? `${label} (${reason})` : label, value);
  return Object.assign(node, { disabled: Boolean(reason) });
}

function fill(id, options, value) {
  rebuild($(id), options, () => options.map(option));
  if ($(id).value !== value) $(id).value = value;
}

function showTargets(value) {
  rebuild($("target"), study.targets, () =>
    Object.entries(GROUPS).flatMap(([kind, label]) => {
      const group = element("optgroup", { label });
      group.append(...study.targets.filter(([key]) => key.startsWith(kind)).map(option));
      return group.children.length ? [group] : [];
    }),
  );
  if ($("target").value !== value) $("target").value = value;
}

function showTicks(id, names, isTicked) {
  rebuild($(id), names, () =>
    names.map((name) => {
      const label = element("label", { className: "tick" });
      const box = element("input", { type: "checkbox", value: name });
      if (id === "nuisance") box.ariaLabel = `${name} is a nuisance`;
      label.append(box, name);
      return label;
    }),
  );
  const boxes = [...$(id).querySelectorAll("input")];
  for (const box of boxes) box.checked = isTicked(box.value);
  return boxes;
}

function showParams(shown) {
  const names = [...(model?.params ?? [])].sort();
  for (const box of showTicks("params", names, (name) => shown.length === 0 || shown.includes(name))) {
    box.disabled = box.checked && (shown.length || names.length) === 1;
    box.parentNode.title = box.disabled ? "At least one parameter is shown." : "";
  }
}

export function showPair([x, y] = []) {
  const names = model?.params ?? [];
  const apart = model?.apart[names.indexOf(x)] ?? [];
  const lonely = (index) => model.apart[index].length === names.length - 1;
  fill("x", names.map((name, i) => [name, name, lonely(i) && "occurs with no other"]), x);
  const why = (name, i) => (name === x ? "on the x axis" : apart.includes(i) && "never occurs with x");
  fill("y", names.map((name, i) => [name, name, why(name, i)]), y);
  $("x").disabled = $("y").disabled = names.length < 2;
}

export function showBands(distinct) {
  distinctBands = distinct;
  const { surrogate, band: shown } = current();
  const { label, bands } = study.surrogates[surrogate] ?? { bands: [] };
  const areAlike = distinct?.length === 1;
  const why = (band) => {
    if (!bands.includes(band)) return `not for ${label}`;
    return areAlike && band !== (shown === "none" ? bands[0] : shown) && "the same at a single setting";
  };
  fill("band", [...Object.keys(study.bands).map((band) => [band, band, why(band)]), ["none", "none"]], shown);
  $("band").disabled = bands.length === 0 || distinct?.length === 0;
  $("why-no-band").textContent = bands.length ? "" : `${label} gives no uncertainty, so there is no band.`;
}

export function showControls(newStudy, newModel) {
  [study, model] = [newStudy, newModel];
  const now = current();
  const isSlice = /^\d+$/.test(now.average);
  showTargets(now.target);
  showBounds(new Map(study.targets).get(now.target), model);
  for (const [view, occasion] of Object.entries(study.occasions)) $(view).querySelector("summary .hint").textContent = occasion;
  fill("surrogate", Object.entries(study.surrogates).map(([key, kind]) => [key, kind.label]), now.surrogate);
  showBands(distinctBands);
  const best = ["best", "the best tenth", model?.why_no_best];
  const retuned = ["retuned", "none: retune the rest", model?.why_no_best];
  const averages = [["trials", "all trials"], best, ["space", "the whole space"], ["trial", "one trial"], retuned];
  fill("average", averages, isSlice ? "trial" : now.average);
  $("trial-field").hidden = !isSlice;
  $("trial").max = study.last_trial;
  useRowNames(model?.row_names);
  showTrial($("trial"), isSlice ? now.average : undefined);
  for (const id of COMPARED) showTrial($(id), now[id]);
  for (const id of ["step", ...SIZES]) showValue($(id), now[id] ?? "");
  for (const id of ["ice", "log"]) $(id).checked = now[id] === "1";
  for (const id of ["kind", "outliers", "pruned", "changes"]) $(id).value = now[id];
  $("ice").disabled = isSlice && !$("ice").checked; // A slice is one trial's own curve.
  showTicks("nuisance", study.params, (name) => now.nuisance.includes(name));
  const nChanged = EXPERT.filter(isChosen).length;
  $("changed").textContent = nChanged ? ` (${nChanged} changed)` : "";
  $("show-matrix").checked = now.matrix;
  showParams(now.param);
  $("why-no-best").textContent = model?.why_no_best ? `“The best tenth” is not available: ${model.why_no_best}.` : "";
  $("controls").hidden = false;
}

function choosePair(x, y) {
  const apart = model.apart[model.params.indexOf(x)];
  const partners = model.params.filter((name, index) => name !== x && !apart.includes(index));
  choose({ unasked: null, x, y: partners.includes(y) ? y : partners[0] });
}

// A field never keeps a value other than that of the figures.
function refuse(field, sentence) {
  field.form.querySelector(".refused").textContent = sentence;
  field.value = field.dataset.shown;
}

function chooseTrial(field, name, others) {
  const { number, refusal } = readTrial(field);
  if (refusal) refuse(field, refusal);
  else choose({ [name]: number, ...others });
}

function chooseStep(field) {
  if (!field.checkValidity()) refuse(field, "A step is a whole number from 0 up.");
  else choose({ step: field.value === "" ? null : `${field.valueAsNumber}`, zoom: null });
}

// Only the server can tell whether the trials have an attribute of that name.
function chooseSize(field) {
  const text = field.value.trim();
  if (+text < 0) refuse(field, `${field.labels[0].textContent}: Type a number from 0 up, or the name of a user attribute.`);
  else choose({ [field.id]: text || null });
}

export function listen(onReset) {
  const on = (id, handle) => $(id).addEventListener("change", () => handle($(id)));
  const ticked = (boxes) => [...boxes.querySelectorAll(":checked")].map((box) => box.value);
  addEventListener("change", () => document.querySelectorAll(".refused").forEach((line) => line.replaceChildren()), true);
  const level = () => ({ zoom: zoomsOfParameters() });
  for (const id of ["surrogate", "band", "kind"]) on(id, ({ value }) => choose({ [id]: value }));
  for (const id of ["outliers", "pruned", "changes"]) on(id, ({ value }) => choose({ [id]: value, ...level() }));
  // A pair that nobody asked for was the most important for the target and the rows of its time.
  const pair = () => isChosen("unasked") && { x: null, y: null, unasked: null };
  on("target", ({ value }) => choose({ target: value, zoom: null, log: null, step: null, tolerance: null, noise: null, ...pair() }));
  on("average", ({ value }) => choose({ average: value === "trial" ? `${model?.trial ?? 0}` : value, ...pair(), ...level() }));
  on("trial", (field) => chooseTrial(field, "average", level()));
  for (const id of COMPARED) on(id, (field) => chooseTrial(field, id));
  on("step", chooseStep);
  for (const id of SIZES) on(id, chooseSize);
  // A browser reports no change where letters are typed into an empty field.
  for (const id of ["start", "step", ...COMPARED]) {
    $(id).addEventListener("blur", ({ target }) => target.validity.badInput && target.dispatchEvent(new Event("change")));
  }
  for (const [id, name] of [["ice", "ice"], ["log", "log"], ["show-matrix", "matrix"]]) {
    on(id, ({ checked }) => choose({ [name]: checked ? "1" : null }));
  }
  for (const id of ["x", "y"]) on(id, () => choosePair($("x").value, $("y").value));
  on("params", (boxes) => {
    const names = ticked(boxes);
    choose({ param: names.length < model.params.length ? model.params.filter((n) => names.includes(n)) : null });
  });
  on("nuisance", (boxes) => choose({ nuisance: ticked(boxes), ...level() }));
  addEventListener("submit", (event) => event.preventDefault());
  $("reset").addEventListener("click", () => {
    onReset();
    reset();
  });
}
