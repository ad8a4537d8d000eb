// Keeps the cards in step with the choices and with the study.
import { Card } from "./cards.js";
import { choose, current, listen, showControls, showPair } from "./controls.js";
import { Refusal, ask } from "./server.js";

const POLL_MILLISECONDS = 3000;

const $ = (id) => document.getElementById(id);
const cards = Object.fromEntries([...document.querySelectorAll("main > section[id]")].map(({ id }) => [id, new Card(id)]));
let study, model, modelKey;
let firstPair; // the surface shown unasked stays, even if new trials change the ranking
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

async function updateModel(signal) {
  const { target, surrogate } = current();
  const key = JSON.stringify([study.revision, target, surrogate]);
  if (key !== modelKey) {
    const answer = await request("model", { target, surrogate }, signal);
    if (answer.message) throw new Refusal(answer.message, 400);
    [model, modelKey] = [answer, key];
  }
  showControls(study, model);
  showProblem(null);
  $("fit").textContent = model.fit;
  $("fit").className = model.trusted ? "" : "warning";
  $("notes").replaceChildren(...model.notes.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
}

async function updateCard(card, signal) {
  const now = current();
  const kept = firstPair?.target === now.target && firstPair.pair.every((name) => model.params.includes(name));
  const [x, y] = now.pair ?? (kept && now.average === firstPair.average ? firstPair.pair : []);
  const all = { ...now, x, y };
  const values = Object.fromEntries(["target", "surrogate", ...study.views[card.view]].map((name) => [name, all[name]]));
  const keyOf = () => JSON.stringify([study.revision, card.width, values]);
  if (card.key !== keyOf()) {
    card.key = undefined;
    card.busy = true;
    const answer = await request(card.view, { ...values, width: card.width }, signal).catch((error) => {
      if (error.mayPass === false) return { message: error.message };
      throw error;
    });
    if (card.view === "surface") {
      [values.x, values.y] = answer.pair ?? [x, y];
      if (answer.pair && !now.pair) firstPair = { ...now, pair: answer.pair };
      showPair([values.x, values.y]);
    }
    await card.show(answer, JSON.stringify([now.target, values.x, values.y, values.kind, values.param]), signal);
    signal.throwIfAborted();
    card.key = keyOf();
  }
  card.busy = false;
}

async function update() {
  if (!study) return;
  running?.abort();
  const { signal } = (running = new AbortController());
  mustRetry = false;
  showControls(study, model);
  showStatus("Working…", true);
  for (const card of Object.values(cards)) card.busy = true;
  try {
    await updateModel(signal);
    cards.matrix.node.hidden = !current().matrix;
    for (const view in study.views) if (cards[view]?.node.hidden === false) await updateCard(cards[view], signal);
    showStatus(`${study.name}: up to date`, false);
  } catch (error) {
    if (!signal.aborted) fail(error);
  } finally {
    if (!signal.aborted) running = undefined;
  }
}

async function follow() {
  try {
    if (!study || !(document.hidden || running)) {
      const latest = await ask(null, "");
      if (!running && (mustRetry || latest.revision !== study?.revision)) {
        study = latest;
        await update();
      }
    }
  } catch (error) {
    fail(error);
  } finally {
    setTimeout(follow, POLL_MILLISECONDS);
  }
}

cards.interactions.onClick = ({ x, y, z }) => {
  const { names } = cards.interactions.answer;
  if (x === y || !Number.isFinite(z)) return;
  choose({ x: names[x], y: names[y] });
  cards.surface.node.scrollIntoView({ block: "center" });
};

// Inside the dashboard, its script keeps this attribute in step with its own theme.
const root = document.documentElement;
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

listen(update);
follow();
