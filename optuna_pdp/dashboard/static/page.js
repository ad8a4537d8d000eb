// Keeps the cards in step with the choices and with the study.
import { cards } from "./cards.js";
import { watchChoices } from "./choices.js";
import { current, listen, showControls } from "./controls.js";
import { $, element } from "./dom.js";
import { Refusal, ask } from "./server.js";

const POLL_MILLISECONDS = 3000;

const root = document.documentElement;
let study, model, modelKey, modelRevision, modelSettings;
let running; // aborts the update under way, so that a slow answer never replaces a newer one
let askingAhead; // aborts what the cards ask for while the page is at rest
let mustRetry = false;

function toQuery(values) {
  const pairs = Object.entries(values).flatMap(([key, value]) => [value ?? []].flat().map((one) => [key, one]));
  return new URLSearchParams(pairs);
}

function showStatus(text, busy) {
  $("status").textContent = text;
  $("progress").hidden = !busy;
}

// During an outage the results stay, and with them the reader's place.
function showProblem(refusal) {
  $("problem").textContent = refusal?.message ?? "";
  $("problem").hidden = !refusal;
  $("problem").classList.toggle("floating", Boolean(refusal?.isOutage) && !$("results").hidden);
  if (!refusal?.isOutage) $("results").hidden = Boolean(refusal);
}

function fail(error) {
  if (error.name === "AbortError") return;
  if (!(error instanceof Refusal)) throw error;
  mustRetry = error.mayPass;
  showProblem(error);
  showStatus("", false);
}

const request = (view, values, signal) =>
  ask(view, toQuery({ ...values, seen: study.finished }), signal, (stage) => showStatus(`${stage}…`, true));

// A name that ends in a dot stands for all that start with it.
function pick(values, names) {
  const meant = (name) => (name.endsWith(".") ? Object.keys(values).filter((key) => key.startsWith(name)) : name);
  return Object.fromEntries(names.flatMap(meant).map((name) => [name, values[name]]));
}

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
    const hasNewTrials = model && modelRevision !== study.revision;
    [model, modelRevision] = [answer, study.revision];
    if (hasNewTrials) for (const card of Object.values(cards)) card.studyChanged(model);
    [modelKey, modelSettings] = answer.unchecked ? [] : [key, JSON.stringify(values)];
  }
  showControls(study, model);
  showProblem(null);
  $("fit").textContent = model.fit;
  $("fit").className = model.trusted ? "" : "warning";
  $("notes").replaceChildren(...model.notes.map((textContent) => element("li", { textContent })));
}

const valuesOf = (card) => ({ ...pick(card.choices, [...study.fit_keys, ...study.views[card.view]]), width: card.width });
const keyOf = (card, width = card.width) => JSON.stringify({ ...valuesOf(card), width });

async function updateCard(card, signal, early) {
  if (!card.isWanted) {
    card.asked = undefined;
    await card.show({}, [], signal);
  } else if (card.asked !== keyOf(card) || card.revision !== study.revision) {
    const values = valuesOf(card);
    const answer = await request(card.view, { ...values, early }, signal).catch((error) => {
      if (error.mayPass === false) return { message: error.message };
      throw error;
    });
    const target = card.view === "failures" ? [] : [new Map(study.targets).get(values.target)];
    card.asked = undefined;
    await card.show(answer, [study.name, ...target], signal);
    signal.throwIfAborted();
    // Showing it may have added to the choices; but it has the width that was asked for.
    [card.asked, card.revision] = [keyOf(card, values.width), answer.unchecked ? undefined : study.revision];
  } else {
    await card.figure.draw();
    signal.throwIfAborted();
  }
  card.isStale = false;
  await new Promise((resolve) => setTimeout(resolve)); // Let the browser paint.
  signal.throwIfAborted();
}

// In the server's order, but first the one in use, and those that the reader is looking at.
function cardsInTurn() {
  const all = Object.keys(study.views).flatMap((view) => cards[view] ?? []);
  return new Set([...all.filter((card) => card.isInUse), ...all.filter((card) => card.isInSight), ...all]);
}

async function askAhead() {
  const { signal } = (askingAhead = new AbortController());
  for (const card of Object.values(cards)) {
    const askQuietly = (changes) => ask(card.view, toQuery({ ...valuesOf(card), ...changes, seen: study.finished }), signal);
    await card.atRest(askQuietly).catch(() => {}); // Whoever needs it later will hear of the problem.
  }
}

async function update({ isRefresh } = {}) {
  if (!study) return;
  running?.abort();
  askingAhead?.abort();
  const { signal } = (running = new AbortController());
  mustRetry = false;
  showControls(study, model);
  for (const card of Object.values(cards)) card.choicesChanged();
  showStatus("Working…", true);
  // New trials alone leave a card as it is until its successor is there.
  const stale = Object.values(cards).filter((card) => card.isWanted && card.asked !== keyOf(card));
  for (const card of stale) card.isStale = true;
  try {
    if (modelSettings !== JSON.stringify(pick(current(), study.fit_keys))) {
      await updateModel(signal, "1");
      await updateCard(cards.curves, signal, "1");
    }
    await updateModel(signal);
    for (const card of cardsInTurn()) await updateCard(card, signal);
    showRest();
    if (!isRefresh) askAhead();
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
        await update({ isRefresh: Boolean(model) });
      }
    }
    if (study && !running && $("problem").hidden) showRest();
  } catch (error) {
    fail(error);
  } finally {
    setTimeout(follow, POLL_MILLISECONDS);
  }
}

// The bars stay at the top, the second below the first, and nothing is scrolled to behind them.
const bars = new ResizeObserver(() => {
  for (const id of ["controls", "view"]) root.style.setProperty(`--${id}`, `${$(id).offsetHeight}px`);
});
for (const id of ["controls", "view"]) bars.observe($(id));

// Buttons and not links, since the address's fragment holds the choices.
for (const heading of document.querySelectorAll("h2")) {
  const button = element("button", { type: "button", textContent: heading.textContent });
  heading.tabIndex = -1;
  button.addEventListener("click", () => {
    heading.focus({ preventScroll: true });
    heading.scrollIntoView();
  });
  $("questions").append(button);
}

// Inside the dashboard, its script keeps this attribute in step with its own theme.
const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
root.dataset.theme ??= new URLSearchParams(location.search).get("theme") ?? (prefersDark ? "dark" : "light");
let theme = root.dataset.theme;
new MutationObserver(() => {
  if (theme === root.dataset.theme) return;
  theme = root.dataset.theme;
  for (const card of Object.values(cards)) card.figure.draw();
}).observe(root, { attributeFilter: ["data-theme"] });

let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(() => update(), 200);
});

watchChoices(update);
listen(() => Object.values(cards).forEach((card) => card.reset()));
follow();
