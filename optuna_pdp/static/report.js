const [PAPER_WIDTH, PAPER_HEIGHT] = [680, 900]; // pixels; within both A4 and Letter

function show(figure) {
  const plot = document.currentScript.previousElementSibling;
  const fitToPaper = () => {
    const { width, height } = plot._fullLayout;
    plot.style.setProperty("--width", `${width}px`);
    plot.style.setProperty("--zoom", Math.min(1, (plot.closest(".half") && width < 600 ? 0.5 : 1) * PAPER_WIDTH / width, PAPER_HEIGHT / height));
  };
  // Its neighbour in the row decides how wide it is.
  addEventListener("DOMContentLoaded", async () => {
    await Plotly.newPlot(plot, figure);
    plot.on("plotly_afterplot", fitToPaper);
    fitToPaper();
  });
}

addEventListener("DOMContentLoaded", () => {
  for (const code of document.querySelectorAll("pre")) {
    const button = Object.assign(document.createElement("button"), { textContent: "Copy" });
    button.addEventListener("click", () => {
      getSelection().selectAllChildren(code);
      document.execCommand("copy");
    });
    code.after(button);
  }
});
