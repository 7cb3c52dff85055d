// The robot at the cursor, from its right and from behind, and its path from above.

const TRUNK = [0.21, 0.075, 0.055]; // m, half sizes as drawn
const HEAD = [0.26, 0, 0];
const count = (length) => Array.from({ length }, (_, n) => n);
const polyline = (points, style) => `<polyline points="${points.join(" ")}" fill="none" stroke-linejoin="round" stroke-linecap="round" ${style}/>`;

// { time, values } of signals that were sampled together, or null if any is missing.
function frameAt(recording, name, length, at) {
  const samples = count(length).map((n) => sampleAt(recording, `${name}.${n}`, at));
  const whole = samples.every((sample) => sample && !Number.isNaN(sample.value));
  return whole ? { time: samples[0].time, values: samples.map((sample) => sample.value) } : null;
}

// The hip, the thigh joint, the knee and the foot's centre in the base frame.
function legPoints(leg, [hip, thigh, calf]) {
  const [x, y, z] = TIMELINE.body.hips[leg];
  const [offset, upper, lower] = TIMELINE.body.lengths;
  const side = Math.sign(y) * offset;
  const point = (ahead, down) =>
    [x + ahead, y + side * Math.cos(hip) + down * Math.sin(hip), z + side * Math.sin(hip) - down * Math.cos(hip)];
  const knee = [-upper * Math.sin(thigh), upper * Math.cos(thigh)];
  return [[x, y, z], point(0, 0), point(...knee), point(knee[0] - lower * Math.sin(thigh + calf), knee[1] + lower * Math.cos(thigh + calf))];
}

function levelled([x, y, z], [roll, pitch]) {
  [y, z] = [y * Math.cos(roll) - z * Math.sin(roll), y * Math.sin(roll) + z * Math.cos(roll)];
  return [x * Math.cos(pitch) + z * Math.sin(pitch), y, z * Math.cos(pitch) - x * Math.sin(pitch)];
}

// The trunk's faces, the head and the legs: each has points, and draws itself from their images.
function partsOf(q, stance) {
  const corner = (n) => TRUNK.map((half, axis) => (n >> axis & 1 ? half : -half));
  const faces = [[0, 1, 3, 2], [0, 1, 5, 4], [2, 3, 7, 6], [0, 2, 6, 4], [1, 3, 7, 5], [4, 5, 7, 6]];
  const shell = (back) => `style="fill: var(${back ? "--muted" : "--line"}); stroke: var(--muted)" stroke-width="0.005"`;
  const circle = ([x, y], radius, style) => `<circle cx="${x}" cy="${y}" r="${radius}" ${style}/>`;
  const legs = count(4).map((leg) => ({
    points: legPoints(leg, q.slice(3 * leg)),
    draw(points) {
      const colour = shade(COLOURS[leg]);
      const foot = `stroke="${colour}" stroke-width="0.008" style="fill: ${stance[leg] ? colour : "var(--card)"}"`;
      return polyline(points, `stroke="${colour}" stroke-width="0.02"`) + circle(points[3], TIMELINE.body.foot, foot);
    },
  }));
  return [
    ...faces.map((face, n) => ({ points: face.map(corner), draw: (points) => `<polygon points="${points.join(" ")}" ${shell(n === 5)}/>` })),
    { points: [HEAD], draw: ([centre]) => circle(centre, 0.055, shell(false)) },
    ...legs,
  ];
}

function drawPose(svg, recording) {
  const [q, attitude] = [frameAt(recording, "pose.q", 12, cursor), frameAt(recording, "pose.attitude", 2, cursor)];
  const name = recording.name && `${recording.name}: `;
  if (!q || !attitude) {
    svg.innerHTML = "";
    svg.nextElementSibling.textContent = `${name}No valid state at the cursor`;
    return;
  }
  const stance = count(4).map((leg) => heldAt(recording, `stance.${leg}`, q.time));
  const parts = partsOf(q.values, stance);
  const angles = attitude.values.map((degrees) => (degrees * Math.PI) / 180);
  for (const part of parts) part.points = part.points.map((point) => levelled(point, angles));
  const floor = Math.min(...parts.flatMap((part) => part.points.map((point) => point[2]))) - TIMELINE.body.foot;
  const seen = (image, axis) => {
    const distance = ({ points }) => points.reduce((sum, point) => sum + point[axis], 0) / points.length;
    return parts.toSorted((a, b) => distance(b) - distance(a)).map((part) => part.draw(part.points.map(image))).join("");
  };
  svg.innerHTML =
    polyline([[-0.58, 0], [1.13, 0]], 'style="stroke: var(--line)" stroke-width="0.008"') +
    seen(([x, , z]) => [x, floor - z], 1) +
    seen(([, y, z]) => [0.74 - y, floor - z], 0);
  svg.nextElementSibling.textContent =
    `${name}At ${(+q.time.toFixed(3)).toFixed(3)} s, from the right and from behind`;
}

// Draws the paths, with the part in view in colour. Returns the map from metres to the picture.
function drawPaths(svg) {
  const paths = recordings.flatMap((recording) =>
    ["true_path", "path"].flatMap((name) => {
      const [x, y] = count(2).map((axis) => samplesOf(recording, `pose.${name}.${axis}`));
      if (!x || !y) return [];
      const step = Math.ceil(x.time.length / MOST_POINTS);
      const last = restOf(recording); // no estimate follows a tumble
      const points = x.time
        .map((at, n) => [x.value[n], y.value[n], at])
        .filter(([a, b, at], n) => n % step === 0 && at <= last && !Number.isNaN(a + b));
      return { recording, points, truth: name !== "path" };
    }),
  );
  const [[left, right], [bottom, top]] = count(2).map((axis) =>
    paths.flatMap((path) => path.points).reduce(([low, high], point) => [Math.min(low, point[axis]), Math.max(high, point[axis])], [-0.3, 0.3]),
  );
  const scale = Math.min(270 / (right - left), 155 / (top - bottom)); // pixels a metre
  const image = ([x, y]) => [150 + scale * (x - (left + right) / 2), 92 - scale * (y - (top + bottom) / 2)];
  const metres = [5, 2, 1].map((n) => n * 10 ** Math.floor(Math.log10(100 / scale))).find((length) => length * scale <= 100);
  const lines = paths.map(({ recording, points, truth }) => {
    const colour = `stroke="${shade(recording.colour)}"`;
    if (truth) return polyline(points.map(image), `${colour} stroke-dasharray="3 4"`);
    const inView = points.filter(([, , at]) => at >= view[0] && at <= view[1]);
    return polyline(points.map(image), `${colour} stroke-width="2" opacity="0.3"`) + polyline(inView.map(image), `${colour} stroke-width="2.5"`);
  });
  svg.innerHTML =
    lines.join("") +
    polyline([[8, 188], [8, 192], [8 + metres * scale, 192], [8 + metres * scale, 188]], 'style="stroke: var(--muted)"') +
    `<text x="${14 + metres * scale}" y="194" font-size="12" style="fill: var(--muted)">${+metres.toPrecision(1)} m</text><g></g>`;
  document.getElementById("truth").hidden = !paths.some((path) => path.truth);
  return image;
}

function drawPlaces(svg, image) {
  const arrows = recordings.map((recording) => {
    const place = frameAt(recording, "pose.path", 3, cursor)?.values;
    const turn = place && `translate(${image(place)}) rotate(${(-place[2] * 180) / Math.PI})`;
    return place ? `<path d="M9 0-6 6-3 0-6-6z" transform="${turn}" fill="${shade(recording.colour)}" style="stroke: var(--ink)"/>` : "";
  });
  svg.lastElementChild.innerHTML = arrows.join("");
}
