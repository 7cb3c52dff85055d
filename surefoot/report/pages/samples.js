// The timeline's samples. Nothing here invents one: each is the log's value at the log's time.

const SILENCE = 0.2; // s between full samples beyond which the log has a gap
const MOST_POINTS = 3000; // of one curve in one plot
// s. Thinned samples that lie further apart than this can miss a step, and are drawn as a band.
const FAITHFUL_SPACING = 0.3;
const GAIT_CYCLE = 0.7; // s, the longest
let unpacked;

async function unpack() {
  const text = atob(TIMELINE.packed);
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  unpacked = new Uint8Array(await new Response(stream).arrayBuffer());
}

function arrayAt([offset, length, size]) {
  const bytes = new Uint8Array(length * size);
  for (let plane = 0; plane < size; plane++) {
    for (let n = 0; n < length; n++) bytes[n * size + plane] = unpacked[offset + plane * length + n];
  }
  return new (size === 8 ? Float64Array : Float32Array)(bytes.buffer);
}

// Times below are on the page's axis.
const inDetail = ({ detail, origin }, from, to = from) =>
  detail.some(([start, end]) => start <= from + origin + 1e-6 && to + origin - 1e-6 <= end);

function decoded(recording, part) {
  const [time, value] = part?.map((place) => Array.from(arrayAt(place))) ?? [[], []];
  return { time: time.map((at) => at - recording.origin), value: value.map((each) => (Number.isFinite(each) ? each : NaN)) };
}

// { time, value, silence }: all samples where the page has them, and the thinned ones elsewhere.
// Its `thin` has the thinned ones alone.
function samplesOf(recording, name) {
  const series = recording.series[name];
  if (!series || series.time) return series;
  const [thin, full] = [series.thinned, series.full].map((part) => decoded(recording, part));
  const [time, value] = [[], []];
  const add = (part, n) => (time.push(part.time[n]), value.push(part.value[n]));
  let next = 0;
  thin.time.forEach((at, n) => {
    while (full.time[next] <= at) add(full, next++);
    if (!series.full || !inDetail(recording, at)) add(thin, n);
  });
  while (next < full.time.length) add(full, next++);
  return Object.assign(series, { time, value, thin });
}

// The index of the first time after `at`.
function after(times, at) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] <= at) low = middle + 1;
    else high = middle;
  }
  return low;
}

const silenceAt = (recording, series, from, to = from) => (inDetail(recording, from, to) ? SILENCE : series.silence);

// The sample nearest to `at`, or null in a gap.
function sampleAt(recording, name, at) {
  const series = samplesOf(recording, name);
  if (!series) return null;
  const { time, value } = series;
  let n = after(time, at);
  if (n === time.length || (n && at - time[n - 1] <= time[n] - at)) n--;
  return Math.abs(time[n] - at) <= silenceAt(recording, series, at) / 2 ? { time: time[n], value: value[n] } : null;
}

// For a signal that is stored as its changes.
function heldAt(recording, name, at) {
  const series = samplesOf(recording, name);
  return series && at <= series.time.at(-1) + 1e-6 ? series.value[after(series.time, at + 1e-6) - 1] : undefined;
}

// The indices of the lowest and the highest sample in each `width` seconds, and null for a gap.
function extremesOf({ time, value }, from, to, width, silence) {
  const [first, end] = [Math.max(after(time, from - width) - 1, 0), Math.min(after(time, to + width) + 1, time.length)];
  const gapBefore = (n) => time[n] - time[n - 1] > silence;
  const extremes = [];
  for (let n = first; n < end; ) {
    if (n > first && gapBefore(n)) extremes.push(null);
    let [low, high] = [n, n];
    const until = width && width * (Math.floor(time[n] / width) + 1);
    for (n++; width && n < end && time[n] < until && !gapBefore(n); n++) {
      if (value[n] < value[low] || Number.isNaN(value[low])) low = n;
      if (value[n] > value[high] || Number.isNaN(value[high])) high = n;
    }
    extremes.push(Number.isNaN(value[low]) ? null : [low, high]);
  }
  return extremes;
}

// The seconds that each step of a signal's band covers, or 0 if a line is true in all `thinned` recordings.
function bandStep(thinned, name) {
  const silence = Math.max(...thinned.map((recording) => recording.series[name]?.silence ?? 0));
  return silence - SILENCE > FAITHFUL_SPACING ? Math.max(silence, GAIT_CYCLE) : 0;
}

// What to plot from `from` to `to`: a `line`, and maybe a `band` that it outlines.
// A view with any thinned part is thinned throughout, so that a steady signal looks steady.
function pointsOf(recording, name, from, to, thinned) {
  const series = samplesOf(recording, name);
  const samples = thinned.includes(recording) && series.thinned ? series.thin : series;
  const silence = samples === series ? SILENCE : series.silence;
  const points = (indices) => ({ x: indices.map((n) => samples.time[n] ?? NaN), y: indices.map((n) => samples.value[n] ?? NaN) });
  const [column, step] = [(4 * (to - from)) / MOST_POINTS, bandStep(thinned, name)];
  if (!step) {
    const crowded = after(samples.time, to) - after(samples.time, from) > MOST_POINTS;
    const extremes = extremesOf(samples, from, to, crowded ? column : 0, silence);
    return { line: points(extremes.flatMap((pair) => pair && [...new Set(pair)].sort((a, b) => a - b))) };
  }
  const runs = [[]];
  for (const pair of extremesOf(samples, from, to, Math.max(column, step), silence)) {
    if (pair) runs.at(-1).push(pair);
    else runs.push([]);
  }
  const edges = runs.map((run) => [run.map(([, high]) => high), run.map(([low]) => low)]);
  // A constant is drawn once, or its dashes would run together.
  const lower = (run) => run.map(([low, high]) => (low === high ? null : low));
  return {
    line: points(runs.flatMap((run, n) => [...edges[n][0], null, ...lower(run), null])),
    band: points(edges.flatMap(([highs, lows]) => [...highs, ...lows.toReversed(), null])),
  };
}

// Bars at the height `row`, from each rise of a 0-or-1 signal to its fall.
function barsOf(recording, name, from, to, row) {
  const { time, value } = samplesOf(recording, name);
  const [x, y] = [[], []];
  for (let n = Math.max(after(time, from) - 1, 0); n < time.length - 1 && time[n] <= to; n++) {
    if (value[n] !== 1) continue;
    if (time[n] - x.at(-2) < (to - from) / MOST_POINTS) x[x.length - 2] = time[n + 1];
    else x.push(time[n], time[n + 1], NaN), y.push(row, row, NaN);
  }
  return { x, y };
}
