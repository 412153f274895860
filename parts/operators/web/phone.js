// The phone page: shows the car's status, and sends it what the driver does.

import { $, all, element, fill, write } from "./dom.js";
import { Feeds } from "./feeds.js";
import { Link } from "./link.js";
import { Stick } from "./stick.js";

const HEARTBEAT_MS = 25;
const NOTICE_MS = 2500;
const CONFIRM_MS = 3000;
const HOT_CELSIUS = 80;
const LOW_DISK_BYTES = 5e8;
const MEANING = { user: "you drive", local_angle: "the pilot steers", local: "the pilot drives" };
const HINT = { user: "Drag to drive", local_angle: "Drag up for throttle", local: "Drag to take over" };
const STOP_PENDING = "STOP has not reached the car yet, and is sent as soon as it answers";
const POWER = { good: "Good", sagged: "Sagged", low: "Too low" };

const stick = new Stick($("stick"));
const feeds = new Feeds($("feeds"));
let status = null;
let noticeTimer = null;
let stopPending = false; // from STOP until a status shows the car stopped, however many sockets that takes

const link = new Link("link", {
  onStatus: show,
  onPicture: (feed, picture) => status && feeds.draw(status.feeds[feed], picture, feed === 0),
  onLost: showOffline,
});
setInterval(() => link.send("sticks", stick.read()), HEARTBEAT_MS);

// What the driver does.

// A browser makes no click for a second finger while the first is on the stick.
function onTap(button, action) {
  let pressedBy = null;
  button.addEventListener("pointerdown", (event) => (pressedBy = event.pointerId));
  button.addEventListener("pointerup", (event) => {
    const released = document.elementFromPoint(event.clientX, event.clientY);
    if (event.pointerId === pressedBy && button.contains(released) && !button.disabled) action();
    pressedBy = null;
  });
  button.addEventListener("click", (event) => event.detail === 0 && action()); // from a keyboard or a screen reader
}

function stop() {
  stopPending = true;
  link.send("stop");
  stick.release();
  if (!status) write("detail", STOP_PENDING);
}
$("stop").addEventListener("pointerdown", stop);
$("stop").addEventListener("click", stop);
for (const name of ["keydown", "keyup"]) {
  addEventListener(name, (event) => {
    if (event.code === "Space" || (event.key === "Enter" && event.repeat)) event.preventDefault(); // or it presses ARM
    if (event.code === "Space" && name === "keydown") stop();
  });
}

onTap($("arm"), () => {
  link.send("arm", stick.read());
  navigator.wakeLock?.request().catch(() => {});
});
onTap($("record"), () => link.send("record"));
onTap($("erase"), () => link.send("erase"));
for (const button of all("[data-mode]")) onTap(button, () => link.send("mode", { mode: button.dataset.mode }));
for (const button of all("[data-steps]")) {
  const steps = Number(button.dataset.steps);
  onTap(button, () => link.send(button.parentElement.dataset.nudge, { steps, name: $("gain-name").value }));
}
onTap($("save-gains"), () => link.send("save_gains"));
$("pilot").addEventListener("change", () => {
  link.send("pilot", { name: $("pilot").value });
  $("pilot").blur();
});
onTap($("view"), () => $("view").classList.toggle("split"));
onTap($("more"), () => {
  $("more").setAttribute("aria-expanded", $("sheet").hidden);
  $("sheet").hidden = !$("sheet").hidden;
});
onTap($("power-off"), () => {
  const ask = (asking) => {
    $("power-off").classList.toggle("asking", asking);
    write("power-off", asking ? "Tap again to shut down" : "Shut down the car");
  };
  const confirmed = $("power-off").classList.contains("asking");
  ask(!confirmed);
  if (confirmed) link.send("power_off");
  else setTimeout(() => ask(false), CONFIRM_MS);
});

// What the car says. Its words are only ever shown as text.

function showState(state, title, detail) {
  document.body.dataset.state = state;
  write("state", title);
  write("detail", detail);
}

function showOffline() {
  const detail = status?.armed_here ? "the car stops when it loses this phone" : "is the car on, and this its latest link?";
  if (document.body.dataset.state !== "offline" || !$("detail").textContent) showState("offline", "Reconnecting…", detail);
  if (stopPending) write("detail", STOP_PENDING);
  for (const control of all("button:not(#stop, #more), select")) control.disabled = true;
  status = null;
  stick.release();
}

function show(next) {
  if (stopPending) link.send("stop");
  stopPending &&= next.armed;
  if (status && next.notice[0] !== status.notice[0]) showNotice(next.notice[1]);
  status = next;
  document.body.dataset.world = status.physical ? "car" : "simulator";
  if (status.stop_reason) showState("stopped", "Stopped", status.stop_reason);
  else if (!status.armed) showState("ready", "Disarmed", "the car will not move until you arm it");
  else if (!status.physical) showState("armed", "Simulator", `${MEANING[status.mode]} in ${status.world}`);
  else showState("armed", "Armed", status.armed_here ? MEANING[status.mode] : `by ${armedBy()}`);
  showReadings();
  showControls();
  showGains();
  showHealth();
}

function armedBy() {
  return status.armed_by === "phone" ? "another phone" : `the ${status.armed_by ?? "command line"}`;
}

function showNotice(text) {
  if (/^(Stopped|Armed|Warning|Mode|Lap)/.test(text)) return; // these have places of their own
  write("notice", text);
  $("notice").classList.add("shown");
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => $("notice").classList.remove("shown"), NOTICE_MS);
}

function showReadings() {
  write("pace", `${status.rate_hz.toFixed(0)} Hz · ${status.latency_ms.toFixed(0)} ms`);
  $("lap").hidden = !status.laps;
  write("lap", `Lap ${status.laps}${status.lap_time === null ? "" : ` · ${status.lap_time.toFixed(2)} s`}`);
  $("count").hidden = status.recorded === null;
  $("count").classList.toggle("live", status.recording);
  write("count", `${status.recording ? "REC " : ""}${status.recorded?.toLocaleString()} frames`);
  for (const gauge of ["steering", "throttle"]) $(gauge).style.setProperty("--value", status[gauge]);
}

function showControls() {
  $("arm").disabled = status.armed;
  write("arm-meaning", MEANING[status.mode]);
  write("hint", HINT[status.mode]);
  for (const button of all("[data-mode]")) {
    button.setAttribute("aria-pressed", button.dataset.mode === status.mode);
    button.disabled = !status.has_pilot && button.dataset.mode !== "user";
  }
  for (const button of all("[data-steps], #power-off")) button.disabled = false;
  write("cap", `${Math.round(status.throttle_cap * 100)}%`);
  $("record").disabled = $("erase").disabled = status.recorded === null;
  $("record").setAttribute("aria-pressed", status.recorded !== null && status.record_when !== "never");
  $("trimmer").hidden = status.trim === null;
  write("trim", status.trim ? `${Math.abs(status.trim).toFixed(2)} ${status.trim < 0 ? "left" : "right"}` : "Centred");

  const locked = status.physical && status.armed;
  write("pilot-label", locked ? "Pilot (stop the car to change it)" : "Pilot");
  const names = [...new Set([status.pilot ?? "", ...status.pilots])];
  fill("pilot", names, (name) => new Option(name || "None", name));
  $("pilot").disabled = locked || names.length < 2;
  if (document.activeElement !== $("pilot")) $("pilot").value = status.pilot ?? "";
}

function showGains() {
  const names = Object.keys(status.gains);
  $("tuner").hidden = !names.length;
  fill("gain-name", names, (name) => new Option(name.replaceAll("_", " "), name));
  $("gain-name").disabled = $("save-gains").disabled = false;
  write("gain", String(status.gains[$("gain-name").value] ?? ""));
}

function showHealth() {
  const { power, temperature, free_bytes: free } = status;
  $("health").hidden = $("power-off").hidden = !status.physical;
  const tiles = [
    ["power", POWER[power], power && power !== "good", power === "low" && "under-voltage: charge the Pi's battery"],
    ["temperature", temperature != null && `${temperature.toFixed(0)} °C`, temperature >= HOT_CELSIUS, "the Pi is hot, and will slow down"],
    ["disk", free != null && `${(free / 1e9).toFixed(1)} GB`, free != null && free < LOW_DISK_BYTES, "the disk is nearly full"],
  ];
  const warnings = [...status.warnings];
  for (const [id, text, bad, warning] of tiles) {
    write(id, text || "–");
    $(id).parentElement.classList.toggle("bad", Boolean(bad));
    if (bad && warning) warnings.push(warning);
  }
  fill("warnings", warnings, (text) => element("p", "warning", text));
  fill("sensors", Object.entries(status.readings), ([name, text]) =>
    element("div", "tile", element("span", "label", name), element("output", "", text)),
  );
}
