// Time charts. They show `view`, scale to what is in it, and read their values at `cursor`.

const MARGIN = { l: 50, r: 14, t: 6, b: 22 };
const SPARSE = 60; // samples across a plot, under which each gets a dot
const NEAR_LIMIT = 0.6; // share of a limit from which it is kept in sight
const { recordings } = TIMELINE;
const STOPS = recordings.flatMap(({ stops, origin }) => stops.map((at) => at - origin));
let { view, cursor } = TIMELINE;

const chartCards = [...document.querySelectorAll("[data-chart]")];
const chartOf = (card) => CHARTS[card.dataset.chart];
const shownIn = (recording) => [Math.max(view[0], -recording.origin), Math.min(view[1], recording.end - recording.origin)];
const isThinned = (recording) => {
  const [from, to] = shownIn(recording);
  return from < to && !inDetail(recording, from, to);
};

// When a recording's last stop has taken effect.
const restOf = ({ stops, walks, origin }) => (stops.length ? Math.max(...stops, ...walks.flat()) + 0.1 - origin : Infinity);

function yRange(chart) {
  // A view that ends on a stop is scaled to what led to it, which the tumble would flatten.
  const ending = STOPS.find((at) => at <= view[1] && view[1] - at < 0.05 * (view[1] - view[0])) ?? view[1];
  let [low, high] = [Infinity, -Infinity];
  for (const curve of CHARTS.filter((other) => other.scale === chart.scale).flatMap((other) => other.curves)) {
    if (curve.hidden) continue;
    const recording = recordings[curve.recording];
    const { time, value } = samplesOf(recording, curve.series);
    // Nor may one trial's tumble flatten the others.
    const until = recordings.length > 1 && restOf(recording) > view[0] ? Math.min(ending, restOf(recording)) : ending;
    // A band's corners may lie just outside the view.
    const reach = bandStep(recordings.filter(isThinned), curve.series) + 1e-6;
    for (let n = after(time, view[0] - reach); time[n] <= until + (until < view[1] ? 1e-6 : reach); n++) {
      if (value[n] < low) low = value[n];
      if (value[n] > high) high = value[n];
    }
  }
  if (low > high) return [0, 1];
  for (const limit of chart.limits) {
    if (Math.max(low / limit, high / limit) > NEAR_LIMIT) [low, high] = [Math.min(low, limit), Math.max(high, limit)];
  }
  const margin = 0.06 * (high - low) || 0.1 * Math.abs(high) || 1;
  return [low - margin, high + margin];
}

function marksOf(chart, dark) {
  const upright = { yref: "paper", y0: 0, y1: 1 };
  const dotted = { color: shade(COLOURS[7], dark), width: 1, dash: "dot" };
  const marks = chart.limits.map((y) => ({ type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line: dotted }));
  const own = new Set(chart.curves.map((curve) => recordings[curve.recording]));
  for (const { origin, walks, catches, stops } of own) {
    const band = (fillcolor) => ([start, end]) =>
      ({ ...upright, type: "rect", x0: start - origin, x1: end - origin, fillcolor, line: { width: 0 }, layer: "below" });
    const seen = ([start, end]) => start - origin < view[1] && end - origin > view[0];
    if (own.size === 1) marks.push(...walks.filter(seen).map(band("rgba(60, 140, 210, 0.07)")));
    marks.push(...catches.filter(seen).map(band("rgba(230, 159, 0, 0.2)")));
    const line = { color: dark ? "#ff8b7e" : "#b42318", width: 1.5 };
    marks.push(...stops.map((at) => ({ ...upright, type: "line", x0: at - origin, x1: at - origin, line })));
  }
  return marks;
}

function chartAs(chart, dark) {
  const thinned = recordings.filter(isThinned);
  const data = chart.curves.flatMap((curve, row) => {
    if (curve.hidden) return [];
    const recording = recordings[curve.recording];
    const { line: points, band } = chart.bars
      ? { line: barsOf(recording, curve.series, ...view, row) }
      : pointsOf(recording, curve.series, ...view, thinned);
    const dots = !chart.bars && !band && points.x.length < SPARSE;
    // Between thinned samples the signal did not follow the line.
    const width = dots && isThinned(recording) ? 0.3 : curve.width;
    const line = { color: shade(curve.colour, dark), width, dash: curve.dash, simplify: false };
    const drawn = { ...points, name: escaped(curve.name), mode: dots ? "lines+markers" : "lines", marker: { size: 3.5 }, line };
    return band ? [{ ...band, mode: "none", fill: "toself", fillcolor: `${line.color}30`, showlegend: false }, drawn] : drawn;
  });
  const names = chart.curves.map((curve) => escaped(curve.name));
  const rows = { tickvals: names.map((_, row) => row), ticktext: names, range: [names.length - 0.4, -0.6], zeroline: false };
  const layout = {
    template: template(dark),
    margin: MARGIN,
    showlegend: false,
    shapes: marksOf(chart, dark),
    xaxis: { range: [...view], ticksuffix: " s", automargin: false, zeroline: false },
    yaxis: { ...(chart.bars ? rows : { range: yRange(chart), nticks: 6 }), automargin: false },
  };
  return { data, layout };
}

function drawChart(card) {
  const [chart, plot] = [chartOf(card), card.querySelector(".plot")];
  const { data, layout } = chartAs(chart, isDark());
  Plotly.react(plot, data, { ...layout, width: plot.clientWidth, height: plot.clientHeight }, { staticPlot: true });
  card.querySelectorAll(".legend i").forEach((swatch, n) => (swatch.style.color = shade(chart.curves[n].colour)));
  card.classList.toggle("thinned", !chart.bars && chart.curves.some((curve) => isThinned(recordings[curve.recording])));
  readChart(card);
}

// Where `at` lies across a chart, as a CSS length, and the reverse.
const across = (at) =>
  `calc(${MARGIN.l}px + (100% - ${MARGIN.l + MARGIN.r}px) * ${(at - view[0]) / (view[1] - view[0])})`;
function timeUnder(event) {
  const { left, width } = event.currentTarget.getBoundingClientRect();
  const share = (event.clientX - left - MARGIN.l) / (width - MARGIN.l - MARGIN.r);
  return view[0] + Math.min(Math.max(share, 0), 1) * (view[1] - view[0]);
}

function reading(chart, curve) {
  const recording = recordings[curve.recording];
  if (chart.bars) return ["up", "down"][heldAt(recording, curve.series, cursor)] ?? "–";
  const sample = sampleAt(recording, curve.series, cursor);
  if (!sample || Number.isNaN(sample.value)) return "–";
  const value = Math.abs(sample.value) < 0.01 ? sample.value.toFixed(4) : sample.value.toPrecision(4);
  // Thinned lines keep different instants, so each says its own.
  return inDetail(recording, cursor) ? `${+value}` : `${+value} at ${sample.time.toFixed(3)} s`;
}

function readChart(card) {
  const chart = chartOf(card);
  card.querySelector(".cursor").style.left = across(cursor);
  card.querySelectorAll("output").forEach((output, n) => (output.value = reading(chart, chart.curves[n])));
}

// Pointing moves the cursor and dragging zooms. A swipe up or down is left to the browser.
function followPointer(surface) {
  const selection = surface.querySelector(".selection");
  let press = null;
  const dragged = (event) => press && Math.abs(event.clientX - press.x) > 8;
  const release = () => ([press, selection.hidden] = [null, true]);
  surface.onpointerdown = (event) => {
    if (event.button) return;
    press = { x: event.clientX, time: timeUnder(event) };
    surface.setPointerCapture(event.pointerId);
    moveCursor(press.time);
  };
  surface.onpointermove = (event) => {
    moveCursor(timeUnder(event));
    selection.hidden = !dragged(event);
    if (selection.hidden) return;
    selection.style.left = across(Math.min(press.time, cursor));
    selection.style.right = `calc(100% - ${across(Math.max(press.time, cursor))})`;
  };
  surface.onpointerup = (event) => {
    if (dragged(event)) show(...[press.time, timeUnder(event)].sort((a, b) => a - b));
    release();
  };
  surface.onpointercancel = release;
  surface.ondblclick = () => show(...WHOLE);
}

function setUpChart(card) {
  const chart = chartOf(card);
  whenSeen(card, () => drawChart(card));
  followPointer(card.querySelector(".surface"));
  card.querySelectorAll(".legend button").forEach((button, n) => {
    button.onclick = () => {
      button.ariaPressed = !(chart.curves[n].hidden = !chart.curves[n].hidden);
      repaint(chartCards.filter((other) => chartOf(other).scale === chart.scale));
    };
  });
  card.querySelector(".save").onclick = () => {
    const { data, layout } = chartAs(chart, false);
    layout.xaxis.title = { text: TIMELINE.axis };
    layout.xaxis.ticksuffix = "";
    layout.yaxis.title = { text: chart.unit };
    saveSvg(chart.title, { data, layout: { ...layout, showlegend: !chart.bars } });
  };
}
