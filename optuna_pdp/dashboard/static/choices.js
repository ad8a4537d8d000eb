// The choices live in the address, so a link holds them and Back undoes one.
const DEFAULTS = { target: "objective:0", surrogate: "auto", band: "auto", average: "trials", outliers: "auto", pruned: "auto", changes: "auto" };
const isFramed = parent !== window;

// Links up to 0.3.0 may zoom into a card of retuned curves. Average over shows those now, unless
// the link asks something else of the curves.
function read(text) {
  const found = new URLSearchParams(text);
  const zooms = found.getAll("zoom");
  const isRetuned = (zoom) => zoom.startsWith("retuned ");
  const isTaken = (found.get("average") ?? "retuned") !== "retuned" || zooms.some((zoom) => /^(curves|matrix|surface) /.test(zoom));
  if (isTaken || !zooms.some(isRetuned)) return found;
  found.set("average", "retuned");
  found.delete("zoom");
  for (const zoom of zooms) found.append("zoom", zoom.replace(/^retuned /, "curves "));
  return found;
}

let choices = read(location.hash.slice(1));
let inAddress = `${choices}`;
let onChange;

export const chosen = (name) => choices.get(name) ?? DEFAULTS[name];
export const allChosen = (name) => choices.getAll(name);
export const isChosen = (name) => choices.has(name);

// The choices whose names start with one of these prefixes.
export const chosenUnder = (...prefixes) =>
  Object.fromEntries([...choices].filter(([name]) => prefixes.some((prefix) => name.startsWith(prefix))).sort());

function apply(changes) {
  for (const [name, value] of Object.entries(changes)) {
    choices.delete(name);
    for (const one of [value ?? []].flat()) if (one !== DEFAULTS[name]) choices.append(name, one);
  }
}

function store(changes, isStep) {
  apply(changes);
  isStep &&= inAddress !== `${choices}`;
  inAddress = `${choices}`;
  history[isStep && !isFramed ? "pushState" : "replaceState"](null, "", `#${choices}`);
  if (isFramed) parent.postMessage({ choices: `${choices}`, isStep }, location.origin);
}

export function choose(changes) {
  store(changes, true);
  return onChange();
}

// For the middle of a drag, which `choose` ends as one step. Browsers limit changes of the address.
export function preview(changes) {
  apply(changes);
  return onChange();
}

// For what is already shown: it joins the link, but is no step to go back to.
// In the middle of a drag it waits for the drag's own step.
export const remember = (changes) => (inAddress === `${choices}` ? store(changes, false) : apply(changes));

export const reset = () => choose(Object.fromEntries([...choices.keys()].map((name) => [name, null])));

// A zoom belongs to what an axis shows, wherever its panel moves.
function allZooms() {
  return allChosen("zoom").flatMap((text) => {
    const [, view, low, high, key] = text.match(/^(\w+) (\S+) (\S+) (.*)$/s) ?? [];
    return Number.isFinite(high - low) ? [{ view, key, range: [+low, +high], text }] : [];
  });
}

export const zoomOf = (view, key) => allZooms().find((zoom) => zoom.view === view && zoom.key === key)?.range;

// The zooms that outlast a change of what the curves average, which moves them up or down.
export const zoomsOfParameters = () => allZooms().filter(({ key }) => !/^target (log|linear)$/.test(key)).map(({ text }) => text);

// Without `ranges`, the view's zooms are dropped.
export function rememberZooms(view, ranges) {
  const kept = allZooms().filter((zoom) => zoom.view !== view || (ranges && !ranges.has(zoom.key)));
  const added = [...(ranges ?? [])].filter(([, range]) => range).map(([key, range]) => `${view} ${range.join(" ")} ${key}`);
  remember({ zoom: [...kept.map(({ text }) => text), ...added] });
}

export function watchChoices(callback) {
  onChange = callback;
  const adopt = (text) => {
    choices = read(text);
    store({}, false);
    onChange();
  };
  addEventListener("hashchange", () => adopt(location.hash.slice(1)));
  addEventListener("message", ({ source, origin, data }) => {
    if (isFramed && source === parent && origin === location.origin) adopt(data.choices);
  });
}
