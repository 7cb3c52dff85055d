// The timeline's samples. Nothing here invents one: each is the log's value at the log's time.

const SILENCE = 0.2; // s between full samples beyond which the log has a gap
const MOST_POINTS = 3000; // of one curve in one plot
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

// { time, value, silence }: all samples where the page has them, and the thinned ones elsewhere.
function samplesOf(recording, name) {
  const series = recording.series[name];
  if (!series || series.time) return series;
  const [[thinTime, thinValue], [fullTime, fullValue]] = [series.thinned, series.full].map(
    (part) => part?.map(arrayAt) ?? [[], []],
  );
  const [time, value] = [[], []];
  const add = (at, reading) => {
    time.push(at - recording.origin);
    value.push(Number.isFinite(reading) ? reading : NaN);
  };
  let full = 0;
  thinTime.forEach((at, n) => {
    for (; full < fullTime.length && fullTime[full] <= at; full++) add(fullTime[full], fullValue[full]);
    if (!series.full || !inDetail(recording, at - recording.origin)) add(at, thinValue[n]);
  });
  for (; full < fullTime.length; full++) add(fullTime[full], fullValue[full]);
  return Object.assign(series, { time, value });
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

// What to plot from `from` to `to`. Of too many samples, each column of pixels keeps its extremes.
function pointsOf(recording, name, from, to) {
  const series = samplesOf(recording, name);
  const { time, value } = series;
  const [first, end] = [Math.max(after(time, from) - 1, 0), Math.min(after(time, to) + 1, time.length)];
  const step = end - first > MOST_POINTS ? Math.ceil((4 * (end - first)) / MOST_POINTS) : 1;
  const [x, y] = [[], []];
  const add = (n) => (x.push(time[n]), y.push(value[n]));
  const gapBefore = (n) => time[n] - time[n - 1] > SILENCE && time[n] - time[n - 1] > silenceAt(recording, series, time[n - 1], time[n]);
  for (let n = first; n < end; ) {
    if (n > first && gapBefore(n)) x.push(NaN), y.push(NaN);
    let [low, high] = [n, n];
    for (const last = Math.min(n++ + step, end); n < last && !gapBefore(n); n++) {
      if (value[n] < value[low] || Number.isNaN(value[low])) low = n;
      if (value[n] > value[high] || Number.isNaN(value[high])) high = n;
    }
    add(Math.min(low, high));
    if (low !== high) add(Math.max(low, high));
  }
  return { x, y };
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
