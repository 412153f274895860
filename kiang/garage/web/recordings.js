// The Recordings page.

import { Refusal, address, attempt, get, oneAtATime, post, reporting, request } from "./api.js";
import { chart, line } from "./charts.js";
import { $, element, fill, write } from "./dom.js";
import { Feeds } from "./feeds.js";
import { button, clock, colour, count, offer, showCommand, workspace } from "./shell.js";

const BINS = Array.from({ length: 21 }, (_, i) => (i - 10) / 10);
const STRANGE_FRAMES = 6;
const STRANGE_APART_SECONDS = 2;
const FULL_LOCK = (50 * Math.PI) / 180;
const page = $("recordings-page");
const feeds = new Feeds($("frame"));
const playhead = element("div", "playhead");
let tub = null;
let predicted = []; // rows of steering, throttle and strangeness
let prediction = null;
let playing = null;
let shown = 0;
let stretch = null;
let span = 60; // seconds on the timeline

const at = () => $("scrubber").valueAsNumber;
const isDeleted = (i) => tub.deleted.some(([first, end]) => first <= i && i < end);
const frameAddress = (i) => address("recording/frame", { name: tub.name, at: i });

const timeline = chart($("timeline"), {
  series: [line("blue", { width: 1.25 }), line("accent", { width: 1.25 })],
  x: { axis: { text: clock, incrs: [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600] } },
  y: { scale: { range: [-1.05, 1.05] }, axis: { splits: () => [-1, 0, 1], text: (value) => ["left", "", "right"][value + 1] } },
  cursor: { y: false, points: { show: false }, drag: { setScale: false, dist: 4, click: () => {} } },
  hooks: { drawClear: [shadeDeleted], setSelect: [chooseRange] },
});
timeline.over.append(playhead);
timeline.over.onclick = (event) => seek(timeline.posToIdx(event.offsetX));

const bars = (name, align) => line(name, { width: 0, fill: colour(name), paths: uPlot.paths.bars({ size: [0.42], align }) });
const histogram = chart($("histogram"), {
  series: [bars("blue", -1), bars("accent", 1)],
  x: { scale: { range: [-1.08, 1.08] }, axis: { grid: { show: false } } },
  y: { scale: { range: (_, low, high) => [0, high || 1] }, axis: { text: (share) => `${Math.round(100 * share)}%`, size: 38 } },
  padding: [8, 0, 0, 0],
});

function shadeDeleted(plot) {
  plot.ctx.fillStyle = `${colour("stop")}55`;
  for (const [first, end] of tub?.deleted ?? []) {
    const [left, right] = [first, end - 1].map((i) => plot.valToPos(tub.seconds[i], "x", true));
    const [from, to] = [Math.max(left, plot.bbox.left), Math.min(right + 2, plot.bbox.left + plot.bbox.width)];
    if (from < to) plot.ctx.fillRect(from, plot.bbox.top, to - from, plot.bbox.height);
  }
}

function chooseRange({ select }) {
  if (select.width) [$("first").value, $("last").value] = [select.left, select.left + select.width].map((x) => tub.numbers[timeline.posToIdx(x)]);
}

// As in `kiang tub movie`: a line that leans with the steering and grows with the throttle.
feeds.overlays.set("frame", (context, width, height) => {
  const gone = isDeleted(shown);
  context.fillStyle = gone ? `${colour("stop")}55` : "transparent";
  context.fillRect(0, 0, width, height);
  context.lineCap = "round";
  for (const [name, [steering, throttle]] of [["blue", [tub.steering[shown], tub.throttle[shown]]], ["accent", predicted[shown] ?? [null]]]) {
    write(name === "blue" ? "recorded-steering" : "predicted-steering", steering?.toFixed(2) ?? "–");
    if (steering === null) continue;
    const length = height * (0.2 + 0.35 * Math.max(throttle, 0));
    const pointer = new Path2D(`M${width / 2},${height}l${length * Math.sin(steering * FULL_LOCK)},${-length * Math.cos(steering * FULL_LOCK)}`);
    for (const [strokeStyle, lineWidth] of [[colour("ink"), 11], [colour(name), 7]]) Object.assign(context, { strokeStyle, lineWidth }).stroke(pointer);
  }
  write("position", `${clock(tub.seconds[shown])} · record ${tub.numbers[shown]}${gone ? ", deleted" : ""}`);
});

const showFrame = oneAtATime(() =>
  reporting(page, async () => {
    if (!tub) return;
    const [asked, i] = [tub, at()];
    const picture = await createImageBitmap(await (await request(frameAddress(i))).blob());
    if (asked !== tub) return;
    shown = i;
    feeds.draw("frame", picture, true);
  }),
);

function seek(i) {
  $("scrubber").value = i;
  showStretch();
  showFrame();
}

// The timeline stays still for as long as the playhead is on it.
function showStretch() {
  const [now, end] = [tub.seconds[at()], tub.seconds.at(-1) || 1];
  const width = Math.min(span, end);
  if (!(stretch && stretch.min <= now && now <= stretch.max)) {
    const min = Math.max(0, Math.min(now - width / 2, end - width));
    stretch = { min, max: Math.max(min + width, now) };
    timeline.setSelect({ width: 0, height: 0 }, false);
  }
  timeline.setScale("x", stretch);
  playhead.style.left = `${(100 * (now - stretch.min)) / width}%`;
}

function zoom(times) {
  span = Math.max(Math.min(span, tub.seconds.at(-1)) * times, 4);
  stretch = null;
  showStretch();
}

function play(wanted) {
  clearInterval(playing);
  $("play").ariaPressed = wanted;
  if (wanted && at() === tub.seconds.length - 1) seek(0);
  playing = wanted ? setInterval(() => (at() < tub.seconds.length - 1 ? seek(at() + 1) : play(false)), 1000 / tub.rate_hz) : null;
}

function showCharts() {
  const kept = tub.seconds.map(() => true);
  for (const [first, end] of tub.deleted) kept.fill(false, first, end);
  const shares = (values) => {
    const counts = BINS.map(() => 0);
    const known = values.filter((value, i) => value !== null && kept[i]);
    for (const value of known) counts[Math.round(10 * Math.max(-1, Math.min(value, 1))) + 10] += 1 / known.length;
    return counts;
  };
  const steering = tub.seconds.map((_, i) => predicted[i]?.[0] ?? null);
  timeline.setData([tub.seconds, tub.steering, steering]);
  showStretch();
  histogram.setData([BINS, shares(tub.steering), shares(steering)]);
  showStrangest(kept);
  fill("deleted", tub.deleted.map(([first, end]) => [tub.name, first, tub.numbers[first], tub.numbers[end - 1]]), ([, i, first, last]) => {
    const choose = () => {
      [$("first").value, $("last").value] = [first, last];
      seek(i);
    };
    return button("tag", choose, `${first}–${last}`);
  });
}

// Neighbours look alike, so each that is chosen stands for the moments around it.
function showStrangest(kept) {
  const chosen = [];
  const ranked = [...predicted.keys()].filter((i) => kept[i] && predicted[i][2]).sort((a, b) => predicted[b][2] - predicted[a][2]);
  for (const i of ranked) {
    if (chosen.every((other) => Math.abs(tub.seconds[other] - tub.seconds[i]) > STRANGE_APART_SECONDS)) chosen.push(i);
    if (chosen.length === STRANGE_FRAMES) break;
  }
  fill("strange", chosen.length ? chosen.map((i) => [i, frameAddress(i), predicted[i][2]]) : [[]], ([i, src, strangeness]) => {
    if (!src) return element("small", "", "A pilot that has an encoder finds these.");
    const score = element("span", strangeness > tub.unfamiliar ? "chip flagged" : "chip", `${strangeness.toFixed(1)}×`);
    const picture = Object.assign(element("img", ""), { src, alt: `Record ${tub.numbers[i]}` });
    return Object.assign(button("", () => seek(i), picture, score), { title: "Its error, as a multiple of the encoder's usual one" });
  });
}

async function predict() {
  prediction?.abort();
  const { signal } = (prediction = new AbortController());
  const [name, pilot] = [tub.name, $("predictor").value];
  predicted = [];
  showCharts();
  showFrame();
  write("predicting", "");
  if (!pilot) return;
  const response = await request("/api/recording/predict", { method: "POST", body: JSON.stringify({ name, pilot }), signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  let refusal = { field: "pilot", message: "the prediction broke off; the garage's terminal says why" };
  for (let piece; !(piece = await reader.read().catch(() => ({ done: true }))).done && !signal.aborted; ) {
    const lines = (unread + piece.value).split("\n");
    unread = lines.pop();
    const before = predicted.length;
    for (const { rows, command, problem } of lines.map((text) => JSON.parse(text))) {
      if (problem) refusal = problem;
      else {
        predicted.push(...rows);
        showCommand(page, command);
      }
    }
    write("predicting", `${Math.floor((100 * predicted.length) / tub.seconds.length)}% read`);
    showCharts();
    if (before <= at() && at() < predicted.length) showFrame();
  }
  if (signal.aborted) return;
  write("predicting", "");
  if (predicted.length < tub.seconds.length) throw new Refusal(refusal);
}

function showEmpty(title, text) {
  $("no-recording").hidden = !title;
  $("player").hidden = $("recording-tools").hidden = Boolean(title);
  write("no-recording-title", title);
  write("no-recording-text", text);
}

async function open() {
  const name = $("recording").value;
  const place = tub?.name === name ? at() : 0;
  leave();
  tub = stretch = null;
  for (const id of ["recording-about", "marked"]) write(id, "");
  if (!name) return showEmpty("No recordings yet", "Drive a car in Watch and race with Record ticked, or copy a Donkeycar tub into the workspace.");
  showEmpty("Opening…", "Every frame is checked first.");
  const opened = await get("recording", { name }).catch((error) => {
    showEmpty("This recording cannot be shown", "");
    throw Object.assign(error, { field: error.field === null ? null : "" });
  });
  if (name !== $("recording").value || page.hidden) return;
  tub = { ...opened, name };
  showEmpty("", "");
  const damage = tub.damaged ? [`${count(tub.damaged)} damaged`] : [];
  write("recording-about", [tub.kind, `${count(tub.seconds.length)} frames`, clock(tub.seconds.at(-1)), ...damage, ...tub.notes].join(" · "));
  $("ranges").hidden = !tub.can_delete;
  $("scrubber").max = tub.seconds.length - 1;
  $("first").value = $("last").value = "";
  showCommand(page, tub.command);
  seek(place);
  await predict();
}

const mark = (deleted) => () =>
  attempt(page, async () => {
    const marked = await post("recording/mark", { name: tub.name, first: $("first").value, last: $("last").value, deleted });
    tub.deleted = marked.deleted;
    write("marked", `${deleted ? "Deleted" : "Restored"} ${count(marked.changed)} records.${deleted ? " Their images stay on disk." : ""}`);
    timeline.setSelect({ width: 0, height: 0 }, false);
    showCommand(page, marked.command);
    showCharts();
    showFrame();
  });

$("recording").onchange = () => attempt(page, open);
$("predictor").onchange = () => tub && attempt(page, predict);
$("scrubber").oninput = () => seek(at());
$("play").onclick = () => play(!playing);
$("more-time").onclick = () => zoom(3);
$("less-time").onclick = () => zoom(1 / 3);
$("from-here").onclick = () => ($("first").value = tub.numbers[at()]);
$("to-here").onclick = () => ($("last").value = tub.numbers[at()]);
$("delete").onclick = mark(true);
$("restore").onclick = mark(false);

export function enter() {
  offer($("recording"), workspace.recordings);
  offer($("predictor"), [...workspace.pilots, { name: "", label: "none" }], $("predictor").length ? null : "pretrained");
  attempt(page, open);
}

export function leave() {
  prediction?.abort();
  play(false);
}
