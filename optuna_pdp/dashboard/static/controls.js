// The choices live in the address. The controls only show them and change them.
const $ = (id) => document.getElementById(id);
const GROUPS = { objective: "Objectives", constraint: "Constraints", attribute: "User attributes", trial: "How trials ran" };
const DEFAULTS = { target: "objective:0", surrogate: "auto", band: "auto", average: "trials", kind: "surface" };

let choices = new URLSearchParams(location.hash.slice(1));
let study, model, onChange;

const chosen = (name) => choices.get(name) ?? DEFAULTS[name];

export function choose(changes) {
  for (const [name, value] of Object.entries(changes)) {
    choices.delete(name);
    for (const one of [value ?? []].flat()) if (one !== DEFAULTS[name]) choices.append(name, one);
  }
  history.replaceState(null, "", `#${choices}`);
  if (parent !== window) parent.postMessage({ choices: `${choices}` }, location.origin);
  onChange();
}

// What applies of the choices. A band that this surrogate lacks is remembered but not asked for.
export function current() {
  const bands = study.surrogates[chosen("surrogate")]?.bands ?? [];
  const known = (name) => model?.params.includes(name);
  const pair = [choices.get("x"), choices.get("y")];
  const band = chosen("band");
  return {
    target: chosen("target"),
    surrogate: chosen("surrogate"),
    band: band === "none" || bands.includes(band) ? band : (bands[0] ?? "none"),
    average: chosen("average") === "best" && model?.why_no_best ? "trials" : chosen("average"),
    ice: choices.get("ice") === "1" ? "1" : "0",
    param: choices.getAll("param").filter(known),
    pair: pair.every(known) ? pair : undefined,
    kind: chosen("kind"),
    matrix: choices.get("matrix") === "1",
  };
}

// Rebuilding an unchanged control would close its open list and drop the keyboard's focus.
function rebuild(node, content, build) {
  const signature = JSON.stringify(content);
  if (node.dataset.signature !== signature) node.replaceChildren(...build());
  node.dataset.signature = signature;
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
      const group = Object.assign(document.createElement("optgroup"), { label });
      group.append(...study.targets.filter(([key]) => key.startsWith(kind)).map(option));
      return group.children.length ? [group] : [];
    }),
  );
  if ($("target").value !== value) $("target").value = value;
}

function showParams(shown) {
  const names = [...(model?.params ?? [])].sort();
  rebuild($("params"), names, () =>
    names.map((name) => {
      const label = Object.assign(document.createElement("label"), { className: "tick" });
      label.append(Object.assign(document.createElement("input"), { type: "checkbox", value: name }), name);
      return label;
    }),
  );
  for (const box of $("params").querySelectorAll("input")) {
    box.checked = shown.length === 0 || shown.includes(box.value);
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

export function showControls(newStudy, newModel) {
  [study, model] = [newStudy, newModel];
  const now = current();
  const { label, bands, ard } = study.surrogates[now.surrogate] ?? { label: now.surrogate, bands: [] };
  const isSlice = /^\d+$/.test(now.average);
  showTargets(now.target);
  fill("surrogate", Object.entries(study.surrogates).map(([key, kind]) => [key, kind.label]), now.surrogate);
  const offered = Object.keys(study.bands).map((band) => [band, band, !bands.includes(band) && `not for ${label}`]);
  fill("band", [...offered, ["none", "none"]], now.band);
  $("band").disabled = bands.length === 0;
  const best = ["best", "the best tenth", model?.why_no_best];
  const averages = [["trials", "all trials"], best, ["space", "the whole space"], ["trial", "one trial"]];
  fill("average", averages, isSlice ? "trial" : now.average);
  $("trial-field").hidden = !isSlice;
  if (isSlice && document.activeElement !== $("trial")) $("trial").value = now.average;
  $("ice").checked = now.ice === "1";
  $("show-matrix").checked = now.matrix;
  $("kind").value = now.kind;
  showParams(now.param);
  $("reasons").textContent = [
    bands.length === 0 && `${label} has no variance, so no band.`,
    !ard && `${label} has no ARD importance of its own, so that of the default is shown.`,
    model?.why_no_best && `There is no best tenth: ${model.why_no_best}.`,
  ].filter(Boolean).join(" ");
  $("controls").hidden = false;
}

function choosePair(x, y) {
  const apart = model.apart[model.params.indexOf(x)];
  const partners = model.params.filter((name, index) => name !== x && !apart.includes(index));
  choose({ x, y: partners.includes(y) ? y : partners[0] });
}

export function listen(callback) {
  onChange = callback;
  const on = (id, handle) => $(id).addEventListener("change", () => handle($(id)));
  for (const id of ["target", "surrogate", "band", "kind"]) on(id, ({ value }) => choose({ [id]: value }));
  on("average", ({ value }) => choose({ average: value === "trial" ? `${model?.trial ?? 0}` : value }));
  on("trial", ({ value }) => /^\d+$/.test(value) && choose({ average: value }));
  on("ice", ({ checked }) => choose({ ice: checked ? "1" : null }));
  on("show-matrix", ({ checked }) => choose({ matrix: checked ? "1" : null }));
  for (const id of ["x", "y"]) on(id, () => choosePair($("x").value, $("y").value));
  on("params", (boxes) => {
    const ticked = new Set([...boxes.querySelectorAll(":checked")].map((box) => box.value));
    choose({ param: ticked.size < model.params.length ? model.params.filter((n) => ticked.has(n)) : null });
  });
  $("controls").addEventListener("submit", (event) => event.preventDefault());
  const replace = (text) => {
    choices = new URLSearchParams(text);
    choose({});
  };
  $("reset").addEventListener("click", () => replace(""));
  addEventListener("hashchange", () => replace(location.hash.slice(1)));
}
