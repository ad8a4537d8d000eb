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

for (const code of document.querySelectorAll("pre")) {
  const button = Object.assign(document.createElement("button"), { textContent: "Copy" });
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(code);
    document.execCommand("copy");
  });
  code.after(button);
}
