// The controls of the one time axis and the one cursor.

const [TICK, SHORTEST_VIEW] = [0.002, 0.02]; // s
const PLAY_SPEED = 0.25;
const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const WHOLE = [
  Math.min(...recordings.map(({ origin }) => -origin)),
  Math.max(SHORTEST_VIEW, ...recordings.map(({ origin, end }) => end - origin)),
];
let pathImage;

function show(from, to) {
  const width = clamp(to - from, SHORTEST_VIEW, WHOLE[1] - WHOLE[0]);
  from = clamp(from, WHOLE[0], WHOLE[1] - width);
  view = [from, from + width];
  cursor = clamp(cursor, ...view);
  drawControls();
  repaint(chartCards);
}

function moveCursor(at) {
  cursor = clamp(at, ...view);
  byId("now").value = `${cursor.toFixed(3)} s`;
  byId("scrub").value = cursor;
  document.querySelectorAll(".pose").forEach((svg, n) => drawPose(svg, recordings[n]));
  drawPlaces(byId("path"), pathImage);
  chartCards.filter((card) => !stale.has(card)).forEach(readChart);
}

function drawControls() {
  [byId("from").value, byId("to").value] = view.map((at) => +at.toFixed(3));
  [byId("scrub").min, byId("scrub").max] = [Math.floor(view[0] * 500) / 500, view[1]];
  pathImage = drawPaths(byId("path"));
  drawOverview();
  offerDetail();
  moveCursor(cursor);
}

function drawOverview() {
  const x = (at) => (1000 * (at - WHOLE[0])) / (WHOLE[1] - WHOLE[0]);
  const box = ([from, to], y, height, style) =>
    `<rect x="${x(from)}" width="${Math.max(x(to) - x(from), 4)}" y="${y}" height="${height}" style="${style}"/>`;
  const height = 6 / recordings.length;
  const rows = recordings.flatMap(({ walks, catches, stops, origin, colour }, n) => {
    const row = (fill) => (span) => box(span.map((at) => at - origin), 2 + n * height, height, `fill: ${fill}`);
    return [...walks.map(row(`${shade(colour)}55`)), ...catches.map(row(COLOURS[4])), ...stops.map((at) => row("var(--alarm)")([at, at]))];
  });
  byId("overview").innerHTML = rows.join("") + box(view, 0, 10, "fill: none; stroke: var(--ink); vector-effect: non-scaling-stroke");
}

// Where the page holds only some of the samples, it gives the command for a page that holds all.
function offerDetail() {
  const thinned = recordings.filter(isThinned);
  const note = byId("detail");
  const byLog = recordings.length > 1 ? ", on each log's own clock" : "";
  note.textContent = thinned.length
    ? `Only the highest and lowest samples are shown. For all around the middle of this view${byLog}:`
    : "Every sample is here.";
  for (const recording of thinned) {
    const [from, to] = shownIn(recording);
    const code = document.createElement("code");
    code.className = "command";
    code.textContent = `${recording.command} --at ${((from + to) / 2 + recording.origin).toFixed(1)}`;
    offerCopy(code);
    note.append(code);
  }
}

function zoom(factor) {
  show(...view.map((at) => cursor + factor * (at - cursor)));
}

function centre(at) {
  const half = (view[1] - view[0]) / 2;
  cursor = at;
  show(at - half, at + half);
}

// Each press goes to the next stop.
function showStop() {
  const stop = STOPS.toSorted((a, b) => a - b).find((at) => at > view[1]) ?? Math.min(...STOPS);
  cursor = stop - TICK;
  show(stop - 3, stop + 0.1);
}

function togglePlay() {
  const button = byId("play");
  button.textContent = button.textContent === "Play" ? "Pause" : "Play";
  let before;
  const advance = (now) => {
    if (button.textContent === "Play") return;
    const next = cursor + (PLAY_SPEED * (now - (before ?? now))) / 1000;
    before = now;
    moveCursor(next > view[1] ? view[0] : next);
    requestAnimationFrame(advance);
  };
  requestAnimationFrame(advance);
}

function setUpControls() {
  const clicks = {
    whole: () => show(...WHOLE),
    stop: showStop,
    "zoom-in": () => zoom(0.5),
    "zoom-out": () => zoom(2),
    earlier: () => centre(view[0]),
    later: () => centre(view[1]),
    play: togglePlay,
    overview(event) {
      const { left, width } = byId("overview").getBoundingClientRect();
      centre(WHOLE[0] + ((event.clientX - left) / width) * (WHOLE[1] - WHOLE[0]));
    },
  };
  Object.entries(clicks).forEach(([id, act]) => byId(id)?.addEventListener("click", act));
  byId("scrub").oninput = (event) => moveCursor(event.target.valueAsNumber);
  // An end that is typed past the other takes the other along.
  const typed = (act) => (event) => (event.target.value === "" ? drawControls() : act(event.target.valueAsNumber, view[1] - view[0]));
  byId("from").onchange = typed((at, width) => show(at, at < view[1] ? view[1] : Math.min(at + width, WHOLE[1])));
  byId("to").onchange = typed((at, width) => show(at > view[0] ? view[0] : at - width, Math.min(at, WHOLE[1])));
}

// On a tablet the panel lies over the top of the page, and a jump to a section must clear it.
function measurePanel() {
  root.style.setProperty("--panel-height", `${document.querySelector("aside").offsetHeight}px`);
}

unpack().then(() => {
  chartCards.forEach(setUpChart);
  setUpControls();
  refits.push(drawControls);
  show(...view);
  measurePanel();
  new ResizeObserver(measurePanel).observe(document.querySelector("aside"));
  byId(location.hash.slice(1))?.scrollIntoView();
  root.classList.add("ready");
});
