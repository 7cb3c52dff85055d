// What every plot shares: its look in light, dark and print, when it is drawn, and saving it.

// Each of COLOURS, light enough for a dark page.
const ON_DARK = ["#56b4e9", "#ff8a4c", "#2fc79b", "#e79cc6", "#f0b73c", "#9a8cff", "#e3e8ef", "#8b96a5"];
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;
const isPrinting = () => root.classList.contains("printing");
const isDark = () => prefersDark.matches && !isPrinting();
const shade = (colour, dark = isDark()) => (dark && ON_DARK[COLOURS.indexOf(colour)]) || colour;
const escaped = (text) => text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt()};`);
const fileName = (title, kind) => `${title.replace(/[^\p{L}\p{N}]+/gu, "_").slice(0, 80)}.${kind}`;

function template(dark) {
  const axis = {
    gridcolor: dark ? "#27303c" : "#edf0f3",
    zerolinecolor: dark ? "#414c5b" : "#cfd5dd",
    automargin: true,
    title: { standoff: 6 },
  };
  const layout = {
    colorway: COLOURS.map((colour) => shade(colour, dark)),
    font: { family: getComputedStyle(document.body).fontFamily, size: 11.5, color: dark ? "#9ba7b6" : "#5b6675" },
    paper_bgcolor: dark ? "#1a212b" : "#fff",
    plot_bgcolor: dark ? "#1a212b" : "#fff",
    margin: { l: 48, r: 8, t: 26, b: 36 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", bgcolor: "transparent", traceorder: "normal" },
    hoverlabel: { namelength: -1 },
    xaxis: axis,
    yaxis: axis,
  };
  return { layout, data: { bar: [{ error_y: { color: layout.font.color } }] } };
}

function download(address, name) {
  Object.assign(document.createElement("a"), { href: address, download: name }).click();
}

// Saves a figure in light colours, with its title, its caption and its legend inside the picture.
async function saveSvg(title, { data, layout }, caption = "") {
  const [width, height] = [900, 420];
  const text = `${escaped(title)}<br><span style="font-size: 11.5px">${escaped(caption)}</span>`;
  const heading = { text, x: 0.01, y: 0.94, yanchor: "top", font: { size: 15, color: "#1b2430" } };
  const titled = { ...layout, width, height, title: heading, template: template(false), margin: { l: 60, r: 16, t: 96, b: 48 } };
  download(await Plotly.toImage({ data, layout: titled }, { format: "svg", width, height }), fileName(title, "svg"));
}

// A plot is drawn only while it is near the screen, so that a long page opens and zooms at once.
const painters = new Map(); // element -> function
const [near, stale] = [new Set(), new Set()];
const refits = []; // functions that follow the page's width and colours
const watcher = new IntersectionObserver(
  (entries) => {
    entries.forEach(({ target, isIntersecting }) => near[isIntersecting ? "add" : "delete"](target));
    paint();
  },
  { rootMargin: "250px" },
);

function whenSeen(element, painter) {
  painters.set(element, painter);
  stale.add(element);
  watcher.observe(element);
}

function paint() {
  for (const element of stale) {
    if (near.has(element) || isPrinting()) {
      stale.delete(element);
      painters.get(element)();
    }
  }
}

function repaint(elements) {
  for (const element of elements) stale.add(element);
  paint();
}

function refit() {
  refits.forEach((follow) => follow());
  repaint(painters.keys());
}

let folded = []; // listings that are open only on paper
function setPrinting(printing) {
  if (printing === isPrinting()) return;
  root.classList.toggle("printing", printing);
  if (printing) folded = [...document.querySelectorAll("details:not([open])")];
  folded.forEach((details) => (details.open = printing));
  refit();
}

let fittedWidth = root.clientWidth;
addEventListener("resize", () => {
  if (!isPrinting() && fittedWidth !== (fittedWidth = root.clientWidth)) refit();
});
prefersDark.addEventListener("change", refit);
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
matchMedia("print").addEventListener("change", (query) => setPrinting(query.matches));
