// Plots that hold their own data.

const FIGURE_CONFIG = { displayModeBar: false, showTips: false, doubleClick: "autosize" };
const figurePlots = [...document.querySelectorAll("[data-figure]")];
const zooms = new Map(); // zoom group -> x range, or null for all of it

function figureAs(figure, dark) {
  const { data, layout } = JSON.parse(JSON.stringify(figure), (_, value) => shade(value, dark));
  const range = zooms.get(figure.zoom_group);
  if (range) layout.xaxis = { ...layout.xaxis, range: [...range] };
  return { data, layout: { template: template(dark), ...layout } };
}

function drawFigure(plot) {
  const figure = FIGURES[plot.dataset.figure];
  const { data, layout } = figureAs(figure, isDark());
  const first = !plot.layout;
  const kept = { width: plot.clientWidth, height: plot.clientHeight, legend: { ...layout.legend, uirevision: 1 } };
  Plotly.react(plot, data, { ...layout, ...kept }, FIGURE_CONFIG);
  if (!first || !figure.zoom_group) return;
  plot.on("plotly_relayout", () => {
    const { autorange, range } = plot.layout.xaxis;
    zooms.set(figure.zoom_group, autorange ? null : range);
    repaint(figurePlots.filter((other) => other !== plot && FIGURES[other.dataset.figure].zoom_group === figure.zoom_group));
  });
}

for (const plot of figurePlots) {
  const figure = FIGURES[plot.dataset.figure];
  whenSeen(plot, () => drawFigure(plot));
  // Plotly would take a swipe for a zoom, and the page would not scroll.
  plot.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
  plot.parentElement.querySelector(".save").onclick = () => saveSvg(figure.title, figureAs(figure, false), figure.caption);
}
