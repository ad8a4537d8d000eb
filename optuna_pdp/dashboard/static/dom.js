// Small helpers for the document.
export const $ = (id) => document.getElementById(id);

export const element = (tag, properties, ...children) => {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
};

const FOCUSABLE = "a[href], button, input, select, summary";
const contents = new WeakMap();

// Builds a node's children only if `content` has changed, since that closes open lists and drops
// a selection. The keyboard's focus and what is unfolded stay at the same places.
export function rebuild(node, content, build) {
  const signature = JSON.stringify(content);
  if (contents.get(node) === signature) return;
  contents.set(node, signature);
  const all = (selector) => [...node.querySelectorAll(selector)];
  const [focused, unfolded] = [all(FOCUSABLE).indexOf(document.activeElement), all("details").map(({ open }) => open)];
  node.replaceChildren(...build());
  all("details").forEach((details, index) => (details.open = unfolded[index] ?? details.open));
  all(FOCUSABLE)[focused]?.focus({ preventScroll: true });
}

// A field that is being typed in is left alone, unless its choice has changed.
export function showValue(field, value) {
  if (document.activeElement !== field || field.dataset.shown !== value) field.value = value;
  field.dataset.shown = value;
}

export function save(parts, subject, extension) {
  const href = URL.createObjectURL(new Blob(parts, { type: { csv: "text/csv", png: "image/png" }[extension] }));
  const name = subject.replace(/[^\p{L}\p{N}_-]+/gu, "_").slice(0, 150);
  // From inside the frame, Firefox would refuse it under the dashboard's content security policy.
  Object.assign((frameElement?.ownerDocument ?? document).createElement("a"), { href, download: `${name}.${extension}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// `text` is a function, which may have to wait for what was just typed.
export function copyButton(label, text) {
  const button = element("button", { className: "copy", textContent: label, hidden: true });
  // `navigator.clipboard` is missing on a plain http page.
  button.addEventListener("click", async () => {
    const [value, focused] = [await text(), document.activeElement];
    const area = element("textarea", { value, className: "unseen" });
    document.body.append(area);
    area.select();
    // A browser allows it only for a few seconds after the click.
    button.textContent = value && document.execCommand("copy") ? "Copied" : "Not copied: click again";
    area.remove();
    focused.focus({ preventScroll: true });
    if (button.textContent === "Copied") setTimeout(() => (button.textContent = label), 2000);
  });
  return button;
}
