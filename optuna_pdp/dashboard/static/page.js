// Keeps the cards in step with the choices and with the study.
import { Card } from "./cards.js";
import { choose, remember, watchChoices } from "./choices.js";
import { current, listen, showControls, showPair } from "./controls.js";
import { Refusal, ask } from "./server.js";

const POLL_MILLISECONDS = 3000;

const $ = (id) => document.getElementById(id);
const cards = Object.fromEntries([...document.querySelectorAll("main > section[id]")].map(({ id }) => [id, new Card(id)]));
const root = document.documentElement;
let study, model, modelKey, modelSettings;
let running; // aborts the update under way, so that a slow answer never replaces a newer one
let mustRetry = false;

function toQuery(values) {
  const pairs = Object.entries(values).flatMap(([key, value]) => [value ?? []].flat().map((one) => [key, one]));
  return new URLSearchParams(pairs);
}

function showStatus(text, busy) {
  $("status").textContent = text;
  $("progress").hidden = !busy;
}

function showProblem(text) {
  $("problem").textContent = text ?? "";
  $("problem").hidden = !text;
  $("results").hidden = Boolean(text);
}

function fail(error) {
  if (error.name === "AbortError") return;
  if (!(error instanceof Refusal)) throw error;
  mustRetry = error.mayPass;
  showProblem(error.message);
  showStatus("", false);
}

const request = (view, values, signal) =>
  ask(view, toQuery({ ...values, seen: study.finished }), signal, (stage) => showStatus(`${stage}…`, true));

const pick = (values, names) => Object.fromEntries(names.map((name) => [name, values[name]]));

function showRest() {
  showStatus(`${study.name}: ${root.dataset.live === "off" ? "drawn; Live Update is off" : "up to date"}`, false);
}

// An early answer does not wait for the cross-validation.
async function updateModel(signal, early) {
  const values = pick(current(), study.fit_keys);
  const key = JSON.stringify([study.revision, values]);
  if (key !== modelKey) {
    const answer = await request("model", { ...values, early }, signal);
    if (answer.message) throw new Refusal(answer.message, 400);
    model = answer;
    [modelKey, modelSettings] = answer.unchecked ? [] : [key, JSON.stringify(values)];
  }
  showControls(study, model);
  showProblem(null);
  $("fit").textContent = model.fit;
  $("fit").className = model.trusted ? "hint" : "warning";
  // The summary has the notes, once it is there.
  const notes = model.unchecked ? model.notes : [];
  $("notes").replaceChildren(...notes.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
}

function valuesOf(card) {
  const now = current();
  const [x, y] = now.pair ?? [];
  return pick({ ...now, x, y }, [...study.fit_keys, ...study.views[card.view]]);
}

const keyOf = (card) => JSON.stringify([study.revision, card.width, valuesOf(card)]);

async function updateCard(card, signal, early) {
  if (card.key !== keyOf(card)) {
    card.key = undefined;
    const values = valuesOf(card);
    const answer = await request(card.view, { ...values, width: card.width, early }, signal).catch((error) => {
      if (error.mayPass === false) return { message: error.message };
      throw error;
    });
    // The surface shown unasked joins the link, and stays even if the ranking changes.
    if (answer.pair && values.x === undefined) remember({ x: answer.pair[0], y: answer.pair[1], unasked: "1" });
    if (card.view === "surface") showPair(answer.pair ?? [values.x, values.y]);
    const target = card.view === "failures" ? [] : [new Map(study.targets).get(values.target)];
    await card.show(answer, [study.name, ...target, card.view, ...(answer.pair ?? [])].join("-"), signal);
    signal.throwIfAborted();
    if (!answer.unchecked) card.key = keyOf(card);
  } else if (card.drawnZooms !== card.zooms) {
    await card.draw();
  }
  card.busy = false;
  await new Promise((resolve) => setTimeout(resolve)); // Let the browser paint.
  signal.throwIfAborted();
}

async function update() {
  if (!study) return;
  running?.abort();
  const { signal } = (running = new AbortController());
  mustRetry = false;
  showControls(study, model);
  showStatus("Working…", true);
  for (const card of Object.values(cards)) card.busy = card.key !== keyOf(card);
  try {
    // New trials alone leave the checked curves on screen until the new ones are checked too.
    if (modelSettings !== JSON.stringify(pick(current(), study.fit_keys))) {
      await updateModel(signal, "1");
      await updateCard(cards.curves, signal, "1");
    }
    await updateModel(signal);
    cards.matrix.node.hidden = !current().matrix;
    for (const view in study.views) {
      if (cards[view] && (view !== "matrix" || current().matrix)) await updateCard(cards[view], signal);
    }
    showRest();
  } catch (error) {
    if (!signal.aborted) fail(error);
  } finally {
    if (!signal.aborted) running = undefined;
  }
}

async function follow() {
  try {
    // Inside the dashboard, its script keeps this attribute in step with its Live Update switch.
    const isPaused = root.dataset.live === "off" && !mustRetry;
    if (!study || !(document.hidden || running || isPaused)) {
      const latest = await ask(null, "", undefined, (stage) => study || showStatus(`${stage}…`, true));
      if (!running && (mustRetry || latest.revision !== study?.revision)) {
        study = latest;
        await update();
      }
    }
    if (study && !running && $("problem").hidden) showRest();
  } catch (error) {
    fail(error);
  } finally {
    setTimeout(follow, POLL_MILLISECONDS);
  }
}

cards.interactions.onClick = ({ x, y, z }) => {
  const { names } = cards.interactions.answer;
  if (x === y || !Number.isFinite(z)) return;
  choose({ x: names[x], y: names[y], unasked: null });
  cards.surface.node.scrollIntoView({ block: "center" });
};

// Inside the dashboard, its script keeps this attribute in step with its own theme.
const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
root.dataset.theme ??= new URLSearchParams(location.search).get("theme") ?? (prefersDark ? "dark" : "light");
let theme = root.dataset.theme;
new MutationObserver(() => {
  if (theme === root.dataset.theme) return;
  theme = root.dataset.theme;
  for (const card of Object.values(cards)) if (!card.node.hidden) card.draw();
}).observe(root, { attributeFilter: ["data-theme"] });

let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(update, 200);
});

watchChoices(update);
listen(() => Object.values(cards).forEach((card) => card.forgetTheView()));
follow();
