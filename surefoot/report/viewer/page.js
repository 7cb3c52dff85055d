// Runs before viser's own script. It does what must work with no word from the server.
const OLD_AFTER = 1250; // ms. The server sends a pulse every 250.
const CLOCK_DRIFT = 1e-3; // the most by which two computers' clocks are taken to run apart
const element = (id) => document.getElementById(id);

const dark = matchMedia("(prefers-color-scheme: dark)");
const query = new URLSearchParams(location.search);
if (query.has("darkMode") || query.has("lightMode")) history.replaceState(null, "", "./"); // an old bookmark
window.__VISER_EMBED_CONFIG__ = { darkMode: dark.matches };
dark.addEventListener("change", () => location.reload());

// A pulse holds the server's clock. The quickest one so far ties that clock to ours, so that data
// which trickles in late counts as old too.
let sent = null, offset = Infinity, checked = 0, title = "Surefoot";

function checkAge() {
  const now = performance.now(), pulse = element("pulse")?.dataset;
  offset += CLOCK_DRIFT * (now - checked);
  checked = now;
  if (pulse) {
    if (+pulse.sent < sent) offset = Infinity; // its computer has restarted
    sent = +pulse.sent;
    offset = Math.min(offset, now - sent);
    title = pulse.title;
  }
  // A hidden tab draws nothing, so it takes no pulse either.
  const age = sent === null || document.hidden ? 0 : now - sent - offset, isOld = age > OLD_AFTER;
  document.body.classList.toggle("stalled", isOld);
  if (isOld) {
    element("stalled").textContent =
      `The link has stalled. What you see is ${Math.floor(age / 1000)} s old.`;
  }
  const wanted = isOld ? `Old data: ${title}` : title;
  if (document.title !== wanted) document.title = wanted;
}

let line = null;

async function seek(time) {
  if (!line || line.socket.readyState > WebSocket.OPEN) {
    const socket = new WebSocket(new URL("seek", location.href).href.replace("http", "ws"));
    line = { socket, open: new Promise((resolve) => (socket.onopen = resolve)) };
  }
  const { socket, open } = line;
  await open;
  socket.send(time);
}

// The timeline's inputs follow the time that is shown, but never while the user is at them.
let isSliding = false;

function followTime() {
  const time = element("time")?.textContent, slider = element("slider"), typed = element("typed");
  if (!time || !slider) return;
  if (!isSliding) slider.value = time;
  if (document.activeElement !== typed) typed.value = time;
}

addEventListener("pointerdown", (event) => (isSliding = event.target.id === "slider"));
for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => (isSliding = false));
addEventListener("focusin", ({ target }) => target.id === "typed" && target.select());
addEventListener("keydown", ({ target, key }) => target.id === "typed" && key === "Enter" && target.blur());
addEventListener("input", ({ target }) => {
  if (target.closest("#timeline")) seek(target.value.replace(",", "."));
});
addEventListener("click", ({ target }) => {
  const mark = target.closest?.("[data-time]");
  if (mark) seek(mark.dataset.time);
});
setInterval(() => (checkAge(), followTime()), 50);
