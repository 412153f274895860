// The Train page.

import { attempt, get, oneAtATime, post, reporting } from "./api.js";
import { brief, chart, line } from "./charts.js";
import { $, element, fill, write } from "./dom.js";
import { Live } from "./live.js";
import { clock, colour, count, freeName, go, offer, showCommand, workspace } from "./shell.js";

const POLL_MS = 700;
const MOODS = { training: "busy", stopping: "busy", finished: "good", failed: "bad" };
const percent = (share) => `${Math.round(100 * share)}%`;
const CURVES = [
  ["return", "Reward per episode", "accent", (value) => value.toFixed(0)],
  ["failures", "Crashes", "trouble", percent, { scale: { range: [0, 1] }, axis: { text: percent } }],
  ["speed", "Speed", "blue", (value) => `${value.toFixed(1)} m/s`],
];
const page = $("train-page");
const form = $("train-form");
const fields = form.elements;
let choices = null;
let runs = [];
let run = null;
let watched = null;
let named = false; // whether the user has chosen the name
let timer = null;

const live = new Live({
  page,
  field: "practice",
  map: $("practice-map"),
  inner: $("practice-inner"),
  laps: "practice-laps",
  onState: ({ step }) => write("practice-about", step === null ? "The best policy of the run" : `The policy after ${count(step)} steps`),
});

const curves = CURVES.map(([name, title, shade, text, y]) => {
  const [box, latest] = [element("div", "chart"), element("output", "")];
  $("curves").append(element("div", "card", element("h2", "", title, latest), box));
  const plot = chart(box, { series: [line(shade, { fill: `${colour(shade)}1a`, fillTo: (plot) => plot.scales.y.min, spanGaps: true })], y });
  return () => {
    const values = run.curves[name];
    plot.setData([run.steps, values]);
    latest.value = (values.at(-1) ?? null) === null ? "–" : text(values.at(-1));
  };
});

function filledIn() {
  const settings = Object.fromEntries([...$("settings").querySelectorAll("input")].map(({ name, value }) => [name, value]));
  return { ...Object.fromEntries(["name", "learner", "observe", "reward", "track"].map((name) => [name, fields[name].value])), settings };
}

function suggestName() {
  const taken = [...runs.map(({ name }) => name), ...workspace.pilots.map(({ name }) => name.replace(/^pilots\/|\.pilot$/g, ""))];
  fields.name.value = freeName(`${fields.learner.value}-${fields.observe.value}`, taken);
}

const review = oneAtATime(() =>
  attempt(form, async () => {
    const help = (field) => choices[field].find(({ name }) => name === fields[field].value).help;
    write("learner-help", `${help("learner")} ${help("observe")}`);
    write("reward-help", help("reward"));
    if (!named) suggestName();
    showCommand(page, await post("training/command", filledIn()));
  }),
);

const showSettings = oneAtATime(() =>
  attempt(form, async () => {
    const settings = await get("training/settings", { learner: fields.learner.value, observe: fields.observe.value, track: fields.track.value });
    fill("settings", settings, ({ field, label, help, setting, value }) => {
      const input = Object.assign(element("input", ""), { name: field, value, placeholder: value, title: setting, autocomplete: "off" });
      const made = element("label", "", label, input, element("small", "", help));
      made.dataset.field = field;
      return made;
    });
    await review();
  }),
);

function showRun(name) {
  const active = run.state === "training" || run.state === "stopping";
  const { learner, observe, track } = run.form;
  const progress = run.step ? `${brief(run.step)} steps in ${clock(run.seconds)}` : active ? "starting" : "no steps";
  write("run-state", run.state);
  $("run-state").className = `badge ${MOODS[run.state] ?? ""}`;
  write("run-detail", `${`${learner}`.toUpperCase()} on ${observe} · ${track} · ${progress}`);
  write("run-why", run.state === "failed" ? run.why : "");
  $("run-progress").value = run.progress;
  $("stop-run").hidden = !active;
  $("stop-run").disabled = run.state === "stopping";
  $("resume-run").hidden = active || run.state === "finished";
  $("watch-run").hidden = active || !run.pilot;
  for (const draw of curves) draw();
  // The pilot that it ends with gets a start of its own, so that its first lap counts.
  const wanted = `${name} ${run.state === "finished"}`;
  if (watched === wanted) return;
  if (!watched?.startsWith(`${name} `)) live.showTrack(null);
  watched = wanted;
  write("practice-about", "It has no policy yet");
  live.open("practice", { name });
}

const poll = oneAtATime(async () => {
  clearTimeout(timer);
  await reporting(page, async () => {
    runs = await get("runs");
    fill("runs", runs.map(({ name }) => name), (name) => new Option(name, name));
    $("no-runs").hidden = runs.length > 0;
    $("run").hidden = $("curves").hidden = !runs.length;
    const name = $("runs").value;
    const latest = name && (await get("run", { name }));
    if (!latest || page.hidden || name !== $("runs").value) return;
    if (watched && JSON.stringify(latest) === JSON.stringify(run)) return;
    run = latest;
    showRun(name);
  });
  if (!page.hidden) timer = setTimeout(poll, POLL_MS);
});

const order = (path, asked) => async () => {
  await attempt($("run"), () => post(path, asked?.()));
  poll();
};

form.onchange = ({ target }) => ([fields.learner, fields.observe, fields.track].includes(target) ? showSettings() : review());
fields.name.oninput = () => (named = Boolean(fields.name.value));
form.onsubmit = async (event) => {
  event.preventDefault();
  await review();
  await attempt(form, async () => {
    await post("run/start", filledIn());
    await poll();
    named = false;
    suggestName();
    scrollTo(0, 0);
  });
};
$("runs").onchange = () => {
  leave();
  poll();
};
$("stop-run").onclick = order("run/stop");
$("resume-run").onclick = order("run/resume", () => ({ name: $("runs").value }));
$("watch-run").onclick = () => go("race", { track: run.form.track, pilots: JSON.stringify([run.pilot]) });

export async function enter(wishes) {
  choices ??= await get("training/choices");
  for (const [field, options] of Object.entries(choices)) offer(fields[field], options);
  offer(fields.track, workspace.tracks, wishes.get("track"));
  await poll();
  await showSettings();
}

export function leave() {
  clearTimeout(timer);
  live.close();
  watched = null;
}
