const AXIS = { gridcolor: "#edf0f3", zerolinecolor: "#cfd5dd", automargin: true, title: { standoff: 6 } };
const TEMPLATE = {
  layout: {
    colorway: COLOURS,
    font: { family: getComputedStyle(document.body).fontFamily, size: 11.5, color: "#5b6675" },
    margin: { l: 48, r: 8, t: 26, b: 36 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", bgcolor: "transparent", traceorder: "normal" },
    hoverlabel: { namelength: -1 },
    xaxis: AXIS,
    yaxis: AXIS,
  },
};
const CONFIG = {
  responsive: true,
  displaylogo: false,
  showTips: false,
  modeBarButtons: [["toImage", "autoScale2d"]],
};
const plots = [...document.querySelectorAll(".plot")];
const zooms = new Map(); // zoom group -> x range

const figureOf = (plot) => FIGURES[plot.dataset.figure];

function followZoom(plot) {
  const range = zooms.get(figureOf(plot).zoom_group);
  if (range && plot.layout && String(range) !== String(plot.layout.xaxis.range)) {
    Plotly.relayout(plot, { "xaxis.range": [...range] });
  }
}

function draw(plot) {
  if (plot.layout) return;
  const { data, layout, zoom_group } = figureOf(plot);
  Plotly.newPlot(plot, data, { template: TEMPLATE, ...layout }, CONFIG);
  if (!zoom_group) return;
  followZoom(plot);
  plot.on("plotly_relayout", () => {
    zooms.set(zoom_group, [...plot.layout.xaxis.range]);
    plots.forEach(followZoom);
  });
}

// Drawing a plot only as it nears the screen lets a long page open at once.
const watcher = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && draw(entry.target)),
  { rootMargin: "600px" },
);
plots.forEach((plot) => watcher.observe(plot));
addEventListener("beforeprint", () => plots.forEach(draw));
