// The Watch and race page.

import { clearProblems, showProblem } from "./api.js";
import { $, element, fill, write } from "./dom.js";
import { Live, paint } from "./live.js";
import { button, clock, count, offer, showCommand, workspace } from "./shell.js";
import { Stick } from "./stick.js";

const STEERING_RATE = 4; // full locks a second, or a key would throw the wheels over at once
const TEXT_EVERY_MS = 200;
const page = $("race-page");
const stick = new Stick($("stick"));
let grid = null;
let follow = 0;
let seed = 0;
let steering = 0;
let steeredAt = 0;
let writtenAt = 0;

const live = new Live({
  page,
  map: $("race-map"),
  camera: $("camera"),
  inner: $("inner"),
  laps: "race-laps",
  onState: show,
  onCommand: (command) => showCommand(page, command),
  wishes() {
    if (!$("drive").checked) return { follow };
    const held = stick.read();
    const reach = (STEERING_RATE * (performance.now() - steeredAt)) / 1000;
    steeredAt = performance.now();
    steering += Math.max(-reach, Math.min(held.steering - steering, reach));
    return { follow, steering: Number(steering.toFixed(3)), throttle: held.throttle * $("top-throttle").valueAsNumber, record: $("record").checked };
  },
});

const seconds = (time) => time?.toFixed(2) ?? "–";
const numberIn = (id) => ($(id).value === "" ? null : $(id).valueAsNumber);

function standingRow() {
  const name = button("tag", null, element("span", "place"), element("i", "dot"), element("span", ""));
  const row = element("tr", "", Object.assign(element("td", "", name), { colSpan: 2 }), ...[1, 2, 3, 4].map(() => element("td", "")));
  row.onpointerdown = name.onclick = (event) => (event.type === "click" && event.detail) || (follow = Number(row.dataset.car));
  return row;
}

// Rows are filled in and never replaced, so that a click cannot fall between two of them.
function showStandings(state) {
  fill("standings", state.standings.map(() => 0), standingRow);
  state.standings.forEach((standing, i) => {
    const row = $("standings").rows[i];
    const [place, dot, name] = row.querySelector("button").children;
    const lap = Math.min(standing.laps + 1, live.scene.laps ?? Infinity);
    const texts = [i + 1, standing.name, standing.finish_time ? "✓" : lap, seconds(standing.last_lap), seconds(standing.best_lap), standing.rescues];
    [place, name, ...[...row.cells].slice(1)].forEach((cell, column) => cell.textContent === `${texts[column]}` || (cell.textContent = texts[column]));
    dot.style.background = paint(live.scene.colours[standing.car]);
    row.dataset.car = standing.car;
    row.ariaCurrent = standing.car === state.follow;
  });
}

function show(state) {
  ["steering", "throttle"].forEach((id, i) => $(id).style.setProperty("--value", state.commands[i]));
  if (performance.now() < writtenAt + TEXT_EVERY_MS) return;
  writtenAt = performance.now();
  const [leader] = state.standings;
  const followed = state.standings.find(({ car }) => car === state.follow);
  const result = !leader.finish_time ? "Nobody finished" : `${state.standings.length > 1 ? "First: " + leader.name : "Finished"}, ${seconds(leader.finish_time)} s`;
  showStandings(state);
  write("banner", state.waiting ? "Open the throttle to start" : state.over ? result : "");
  write("race-clock", clock(state.seconds));
  write("followed", followed.name);
  write("speed", `${Math.abs(followed.speed).toFixed(1)} m/s`);
  write("trouble", followed.trouble ?? "");
  write("sees", state.sees ?? "");
  $("chase").ariaPressed = live.closeUp;
  if (state.recorded) {
    write("recorded", `${count(state.recorded.frames)} frames`);
    if (state.recorded.problem) showProblem(page, { field: "record", message: state.recorded.problem });
  }
}

function start() {
  const labels = new Map(workspace.pilots.map(({ name, label }) => [name, label]));
  const driving = $("drive").checked;
  const remove = (i) => () => {
    grid.splice(i, 1);
    start();
  };
  grid = grid.filter((name) => labels.has(name));
  fill("grid", grid, (name, i) => Object.assign(button("tag", remove(i), element("span", "", labels.get(name))), { title: "Remove" }));
  offer($("add-pilot"), [{ name: "", label: "Add a pilot…" }, ...workspace.pilots], "");
  $("driver").hidden = $("stick").hidden = !driving;
  if (driving) document.activeElement.blur(); // so that the arrow keys drive
  follow = steering = 0;
  clearProblems(page);
  write("banner", "");
  write("recorded", "");
  live.open("race", { track: $("race-track").value, pilots: grid, person: driving, laps: numberIn("laps"), traffic: numberIn("traffic"), seed });
}

for (const id of ["race-track", "laps", "traffic", "drive"]) $(id).onchange = start;
for (const id of ["record", "top-throttle"]) $(id).onchange = () => $(id).blur();
$("add-pilot").onchange = ({ target }) => {
  grid.push(target.value);
  start();
};
$("race-form").onsubmit = (event) => {
  event.preventDefault();
  seed++;
  start();
};
$("chase").onclick = () => live.setCloseUp(!live.closeUp);
addEventListener("keydown", (event) => {
  if (!page.hidden && $("drive").checked && event.key.startsWith("Arrow") && !event.target.matches("input, select")) event.preventDefault();
});

export function enter(wishes) {
  offer($("race-track"), workspace.tracks, wishes.get("track"));
  if (wishes.has("pilots")) grid = JSON.parse(wishes.get("pilots"));
  grid ??= [workspace.pilots.find(({ name, own }) => own || name === "pretrained").name];
  start();
}

export const leave = () => live.close();
