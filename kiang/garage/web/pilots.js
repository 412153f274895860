// The Pilots page.

import { Refusal, address, attempt, get, oneAtATime, reporting } from "./api.js";
import { $, element, fill, write } from "./dom.js";
import { button, copy, go, offer, showCommand, workspace } from "./shell.js";

const page = $("pilots-page");
const scores = new Map();
const ticked = new Set();
let pilots = [];

// Each figure's bar is as long as its share of the largest.
const FIGURES = [
  ["clean", "Clean laps", (score) => score.clean / score.episodes, (score) => `${score.clean} of ${score.episodes}`],
  ["lap", "Median lap", (score) => score.median_lap, (score) => (score.median_lap ? `${score.median_lap.toFixed(2)} s` : "–")],
  ["step", "Step time", (score) => score.step_ms, (score) => `${score.step_ms.toFixed(2)} ms`],
];

function showScores() {
  pilots.forEach((pilot, i) => {
    const score = scores.get(pilot.name);
    const cells = $("pilot-rows").children[i].querySelectorAll(".figure, .problem");
    const problem = pilot.problem ?? score?.problem;
    Object.assign(cells[3], { textContent: problem ?? "", hidden: !problem });
    FIGURES.forEach(([kind, , value, text], column) => {
      const largest = kind === "clean" ? 1 : Math.max(...[...scores.values()].map((other) => value(other) ?? 0));
      cells[column].hidden = Boolean(problem);
      cells[column].querySelector("output").textContent = score && !problem ? text(score) : "…";
      cells[column].style.setProperty("--share", (score && value(score) / largest) || 0);
    });
  });
}

function row(pilot) {
  const tick = Object.assign(element("input", ""), { type: "checkbox", ariaLabel: `Compare ${pilot.label}`, checked: ticked.has(pilot.name), disabled: Boolean(pilot.problem) });
  tick.onchange = () => {
    ticked[tick.checked ? "add" : "delete"](pilot.name);
    compare();
  };
  const about = element("div", "", element("strong", "", pilot.label), pilot.own ? "" : element("span", "badge", "shipped"), element("small", "", pilot.summary ?? ""));
  const figures = FIGURES.map(([kind, name]) => element("div", `figure ${kind}`, element("span", "label", name), element("output", ""), element("i", "")));
  const download = Object.assign(element("a", "button", "Download"), { href: address("pilot/file", { name: pilot.name }), download: pilot.file });
  const deploy = button("", null, "Copy deploy command");
  Object.assign(deploy, { disabled: !pilot.deploy, title: pilot.deploy ?? "It needs what only a simulator can tell it" });
  deploy.onclick = () => {
    showCommand(page, pilot.deploy);
    copy(deploy, pilot.deploy);
  };
  return element("div", "pilot", tick, about, ...figures, element("small", "problem"), element("div", "actions", download, deploy));
}

// One pilot's settings in full, or those in which several differ.
function compare() {
  const chosen = pilots.filter(({ name, problem }) => ticked.has(name) && !problem);
  const names = [...new Set(chosen.flatMap(({ settings }) => Object.keys(settings)))];
  const rows = names.map((name) => [name, ...chosen.map(({ settings }) => settings[name] ?? "–")]);
  const gaps = (cells) => cells.filter((cell) => cell === "–").length;
  const differing = rows.filter(([, ...values]) => chosen.length === 1 || new Set(values).size > 1).sort((a, b) => gaps(a) - gaps(b));
  write("comparison-title", ["Tick pilots to compare how they were made", "How it was made"][chosen.length] ?? "Where they differ");
  fill("compared", chosen.length ? ["", ...chosen.map(({ label }) => label)] : [], (label) => element("th", "", label));
  fill("differences", differing, (cells) => element("tr", "", ...cells.map((cell) => element("td", "", cell))));
  $("race-chosen").disabled = !chosen.length;
}

const evaluate = oneAtATime(async () => {
  const track = $("exam-track").value;
  const isStale = () => page.hidden || track !== $("exam-track").value;
  for (const { name } of pilots.filter(({ problem }) => !problem)) {
    const score = await get("pilot/score", { name, track }).catch((error) => {
      if (!(error instanceof Refusal) || error.field === null) throw error;
      return { problem: error.message };
    });
    if (isStale()) return;
    scores.set(name, score);
    showScores();
  }
});

async function show() {
  const listed = await get("pilots", { track: $("exam-track").value });
  pilots = listed.pilots;
  scores.clear();
  fill("pilot-rows", pilots, row);
  write("exam", `${listed.episodes} laps from rest, the same for each. Step time is on this computer.`);
  showCommand(page, listed.command);
  showScores();
  compare();
  reporting(page, evaluate);
}

$("exam-track").onchange = () => attempt(page, show);
$("race-chosen").onclick = () => go("race", { track: $("exam-track").value, pilots: JSON.stringify(pilots.map(({ name }) => name).filter((name) => ticked.has(name))) });

export function enter() {
  offer($("exam-track"), workspace.tracks, $("exam-track").value || "loops");
  return attempt(page, show);
}
