// The fields that take a trial. A link holds its number, but a table's rows have names of their
// own, such as "row 36". A field then shows and takes those, as the summary gives them.
import { $, showValue } from "./dom.js";

const ROW_LABELS = { start: "Load row", trial: "Row", baseline: "Baseline row", other: "Compared row" };

let source;
let names = new Map(); // by trial number
let numbers = new Map(); // by what may be typed
let prefix = ""; // the "row " of "row 36", if all names are so; it need not be typed

const withoutZeros = (id) => id.replace(/^0+(?=\d+$)/, "");

export function useRowNames(rowNames = []) {
  if (rowNames === source || rowNames.length === 0) return;
  [source, names, numbers] = [rowNames, new Map(rowNames), new Map()];
  const prefixes = new Set(rowNames.map(([, name]) => name.match(/^(.* )\d+$/)?.[1] ?? ""));
  [prefix] = prefixes.size === 1 ? prefixes : [""];
  // Where two spellings meet, as 3 and 0003 do, the later and more exact one holds.
  const spellings = [(name) => withoutZeros(name.slice(prefix.length)), (name) => name.slice(prefix.length), (name) => name];
  for (const spell of spellings) for (const [number, name] of names) numbers.set(spell(name), number);
  for (const [id, label] of Object.entries(ROW_LABELS)) {
    if ($(id).type !== "text") $(id).type = "text";
    $(id).labels[0].textContent = label;
  }
}

// Trials that were added to a table's study have no name, so "trial 34" is understood too.
function numberOf(text) {
  const number = numbers.get(text) ?? text.match(/^trial (\d{1,9})$/i)?.[1];
  return number === undefined ? undefined : `${+number}`;
}

// `number` is a text, as in a link, or missing.
export function showTrial(field, number) {
  if (!number || !names.size) return showValue(field, number ?? "");
  showValue(field, names.get(+number)?.slice(prefix.length) ?? `trial ${number}`);
}

// Returns `{ number }` as a link holds it, with null for an empty field; or else `{ refusal }`.
export function readTrial(field) {
  const text = field.value.trim();
  const number = text === "" ? null : names.size ? numberOf(text) : `${field.valueAsNumber}`;
  if (number !== undefined && field.checkValidity()) return { number };
  if (!names.size) return { refusal: `A trial number is a whole number from 0 ${field.required ? `to ${field.max}` : "up"}.` };
  const [example] = names.values();
  const problem = text ? `The table has no row “${text}”. ` : "";
  return { refusal: `${problem}Type a row as the summary names it, such as ${example}.` };
}
