// Draws each figure when it nears the window, and all that are left before printing.
const [PAPER_WIDTH, PAPER_HEIGHT] = [680, 900]; // pixels; within both A4 and Letter

const undrawn = new Set(document.querySelectorAll(".plot"));

function fitToPaper(plot) {
  const { width, height } = plot._fullLayout;
  const share = plot.closest(".half") && width < 600 ? 0.5 : 1;
  plot.style.setProperty("--width", `${width}px`);
  plot.style.setProperty("--zoom", Math.min(1, (share * PAPER_WIDTH) / width, PAPER_HEIGHT / height));
}

// It awaits nothing, since a browser does not wait before it prints.
function draw(plot) {
  if (!undrawn.delete(plot)) return;
  Plotly.newPlot(plot, JSON.parse(plot.nextElementSibling.textContent));
  plot.on("plotly_afterplot", () => fitToPaper(plot));
  fitToPaper(plot);
}

const watcher = new IntersectionObserver(
  (entries) => entries.forEach(({ target, isIntersecting }) => isIntersecting && setTimeout(draw, 0, target.firstChild)),
  { rootMargin: "400px 0px" },
);
for (const plot of undrawn) watcher.observe(plot.parentNode);
addEventListener("beforeprint", () => {
  for (const fold of document.querySelectorAll(".fold")) fold.open = true;
  for (const plot of undrawn) if (!plot.closest("details:not([open])")) draw(plot);
});

// The summary's tables scroll without their sentences, and report.css stacks them on a phone.
for (const table of document.querySelectorAll(".summary table")) {
  const box = Object.assign(document.createElement("div"), { className: "scrolls" });
  table.replaceWith(box);
  box.append(table);
  table.classList.add("stacked");
  table.style.setProperty("--columns", table.rows[0].cells.length - 1);
}

// A table or a figure that is wider than its box says so, since a scroll bar may not show.
for (const box of document.querySelectorAll(".scrolls")) {
  const hidden = box.querySelector("table") ? "more columns" : "the rest of the figure";
  const sign = Object.assign(document.createElement("p"), { className: "sideways", textContent: `Scroll sideways for ${hidden} →`, hidden: true });
  box.before(sign);
  new ResizeObserver(() => {
    sign.hidden = box.scrollWidth <= box.clientWidth + 1;
    box.tabIndex = sign.hidden ? -1 : 0; // so that the arrow keys can scroll it
  }).observe(box);
}

for (const code of document.querySelectorAll("pre")) {
  const button = Object.assign(document.createElement("button"), { textContent: "Copy" });
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(code);
    document.execCommand("copy");
  });
  code.after(button);
}
