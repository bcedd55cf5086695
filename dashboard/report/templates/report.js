// Draw each figure when it is about to be scrolled into view, in the page's colour scheme.
const plotTemplate = JSON.parse(document.getElementById("plot-template").textContent);
const figuresByElement = new Map();
const drawnElements = new Set();
const PRINT_WIDTH_PIXELS = 680;

function buildTemplate(textColor) {
  const template = structuredClone(plotTemplate);
  const { layout } = template;
  layout.paper_bgcolor = layout.plot_bgcolor = "rgba(0, 0, 0, 0)";
  layout.font.color = textColor;
  for (const axis of [layout.xaxis, layout.yaxis]) {
    axis.linecolor = axis.tickcolor = textColor;
  }
  return template;
}

function drawFigure(element, { isPrinted = false } = {}) {
  const { data, layout } = figuresByElement.get(element);
  const textColor = isPrinted ? "#000" : getComputedStyle(document.body).color;
  const size = isPrinted ? { width: PRINT_WIDTH_PIXELS } : { autosize: true };
  drawnElements.add(element);
  Plotly.react(element, data, { ...layout, ...size, template: buildTemplate(textColor) }, {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
    toImageButtonOptions: { format: "svg", filename: element.dataset.title.replace(/\W+/g, "-") },
  });
}

const observer = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    observer.unobserve(target);
    drawFigure(target);
  }
}, { rootMargin: "800px" });

for (const element of document.querySelectorAll(".plot")) {
  figuresByElement.set(element, JSON.parse(element.firstElementChild.textContent));
  observer.observe(element);
}

function redrawFigures() {
  drawnElements.forEach((element) => drawFigure(element));
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawFigures);
addEventListener("afterprint", redrawFigures);
addEventListener("beforeprint", () => {
  figuresByElement.forEach((_, element) => drawFigure(element, { isPrinted: true }));
});
