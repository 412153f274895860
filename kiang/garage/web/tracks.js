// The Tracks page.

import { Refusal, attempt, clearProblems, get, oneAtATime, post, reporting, request } from "./api.js";
import { $, all, element, fill, write } from "./dom.js";
import { Editor } from "./editor.js";
import { bounds, shape, stretches, through } from "./map.js";
import { button, freeName, go, readWorkspace, showCommand, workspace } from "./shell.js";

const SPEED_SHADES = 14;
const page = $("tracks-page");
const faultMarks = shape("g");
const lineMarks = shape("g", { class: "racing-line" });
const earlier = [];
let closed = true;
let opened = null; // the name under which this track is saved, and which saving may replace
let asOpened = null; // while a track is as it was opened, its file stays as it is
let reframe = false;
let measured = null;

const editor = new Editor($("editor"), {
  penWidth: () => $("width").valueAsNumber || 1,
  onStroke: (points) =>
    attempt(page, async () => {
      const draft = await post("track/draw", { points, width: $("width").valueAsNumber }).finally(() => editor.draw());
      await load(draft, false);
    }),
  beforeEdit: remember,
  onEdit: redraw,
});

const draft = () => ({ handles: editor.handles, closed });
const suggest = (stem) => ($("track-name").value = freeName(stem, workspace.tracks.map(({ name }) => name)));

function remember() {
  earlier.push(structuredClone({ ...draft(), opened, name: $("track-name").value }));
  lineMarks.replaceChildren();
  write("saved", "");
}

function load(loaded, fit = true) {
  [editor.handles, editor.chosen, closed, reframe] = [loaded.handles, null, loaded.closed, fit];
  lineMarks.replaceChildren();
  editor.map.marks.replaceChildren(faultMarks, lineMarks);
  return redraw(true);
}

function showControls() {
  const drawn = Boolean(editor.handles);
  for (const id of ["reverse", "size", "length", "save-track", "train-on-track"]) $(id).disabled = !drawn;
  $("undo").disabled = !earlier.length;
  $("remove-point").disabled = editor.chosen === null || editor.handles.length <= 3;
  $("draw").ariaPressed = !drawn;
  for (const card of all("#shelf button")) card.ariaPressed = card.value === opened;
  write("editor-hint", drawn ? "Drag a point, or press on the lane to add one. Drag the floor to look around." : "Draw a loop in one stroke, with the mouse or a finger.");
}

async function redraw(atRest) {
  editor.draw();
  showControls();
  await check();
  if (atRest) findLine();
}

const check = oneAtATime(() =>
  attempt(page, async () => {
    if (!editor.handles) return;
    const track = await post("track/check", draft());
    if (!editor.handles) return;
    const size = measure(editor.handles, track);
    editor.line = track.line;
    editor.map.show(track);
    if (reframe) editor.map.frameTrack(track.line, 3.2);
    reframe = false;
    faultMarks.replaceChildren(...track.faults.map(({ kind, line }) => shape("path", { class: `fault ${kind}`, d: through([line[0], ...line]), "stroke-width": 1.3 * size.width })));
    const fine = { kind: "fine", text: `No crossings, and it can make every corner. The tightest has a radius of ${track.tightest.toFixed(2)} m.` };
    listFaults(track.faults.length ? track.faults : [fine]);
    showSize(size);
  }),
);

function measure(handles, { line, length }) {
  const width = handles.map((handle) => handle[2]).sort((a, b) => a - b)[handles.length >> 1];
  return { width, size: bounds(line).width + width, length };
}

function listFaults(faults) {
  const kinds = [...new Set(faults.map(({ kind }) => kind))].map((kind) => faults.filter((fault) => fault.kind === kind));
  const lines = kinds.map(([{ kind, text }, ...others]) => [kind, others.length ? `${text}. The map marks ${others.length} more.` : text]);
  fill("faults", lines, ([kind, text]) => element("li", kind, text));
}

function showSize(metres) {
  measured = metres;
  for (const [id, value] of Object.entries(metres)) $(id).value = Number(value.toFixed(id === "width" ? 2 : 1));
}

const findLine = oneAtATime(() =>
  reporting(page, async () => {
    const asked = JSON.stringify(draft());
    const wanted = () => editor.handles && $("show-line").checked && asked === JSON.stringify(draft());
    const found = wanted() && (await post("track/line", draft()));
    showLine(wanted() && found);
  }),
);

function showLine(found) {
  $("speed-key").hidden = !found;
  write("ideal", found ? `ideal lap ${found.lap_time.toFixed(2)} s` : "");
  if (!found) return lineMarks.replaceChildren();
  const speeds = found.line.map((point) => point[2]).sort((a, b) => a - b);
  const fastest = speeds.at(-1);
  const slowest = Math.min(speeds[0], 0.8 * fastest);
  const pieces = stretches(found.line, closed, (point) => Math.round((SPEED_SHADES * (point[2] - slowest)) / (fastest - slowest)));
  lineMarks.replaceChildren(...pieces.map(({ kind, points }) => shape("path", { d: through(points), stroke: `hsl(${5 + (140 * kind) / SPEED_SHADES} 85% 60%)` })));
  write("slowest", `${slowest.toFixed(1)} m/s`);
  write("fastest", `${fastest.toFixed(1)} m/s`);
}

function blank() {
  opened = null;
  editor.clear();
  clearProblems(page);
  showLine(null);
  listFaults([{ kind: "", text: "Corners that are too tight, and crossings, show here." }]);
  $("size").value = $("length").value = "";
  $("width").value = $("width").defaultValue;
  suggest("my-track");
  showCommand(page, "");
  showControls();
}

// The new size is tried first, so that a bad one leaves the track as it was.
function resize(id, scaled) {
  $(id).onchange = () =>
    attempt(page, async () => {
      if (!editor.handles) return;
      const [wanted, lane] = [$(id).valueAsNumber, id === "size" ? measured.width : 0];
      if (!(wanted > lane)) throw new Refusal({ field: id, message: lane ? "make it more than the lane's width" : "give a number above 0" });
      const blame = (error) => Promise.reject(Object.assign(error, { field: error.field && id }, error.field === "handles" && { message: "that is far too big" }));
      let [handles, size] = [editor.handles, measured];
      // Twice, as corners are rounded by the lane's width, which does not grow with them.
      for (let round = 0; round < 2; round++) {
        handles = handles.map((handle) => scaled(handle, (wanted - lane) / (size[id] - lane)));
        size = measure(handles, await post("track/check", { handles, closed }).catch(blame));
      }
      remember();
      await load({ handles, closed });
    });
}

async function save() {
  const name = $("track-name").value.trim();
  const untouched = name === asOpened?.name && JSON.stringify(draft()) === asOpened.draft;
  const saved = untouched ? asOpened : await post("track/save", { ...draft(), name, replace: name === opened });
  if (!untouched) asOpened = null;
  opened = saved.name;
  write("saved", `Saved. Any command can drive it as sim:${opened}.`);
  showCommand(page, saved.command);
  await Promise.all([readWorkspace(), fillShelf()]);
}

async function open({ name, own }) {
  const track = await get("track", { name });
  if (editor.handles) remember();
  opened = name;
  asOpened = own ? { name, command: track.command, draft: JSON.stringify(track.draft) } : null;
  if (own) $("track-name").value = name;
  else suggest(`my-${name}`);
  showCommand(page, track.command);
  await load(track.draft);
}

function card(track) {
  const picture = shape("svg");
  if (track.line) {
    const { x, y, width, height } = bounds(track.line);
    const margin = Math.max(width, height) / 10;
    picture.setAttribute("viewBox", `${x - (width + margin) / 2} ${-y - (height + margin) / 2} ${width + margin} ${height + margin}`);
    picture.append(shape("path", { d: through(track.line, track.closed), transform: "scale(1 -1)" }));
  }
  const words = element("div", "", element("span", "", track.name), element("small", "", track.line ? `${track.length.toFixed(0)} m` : "damaged"));
  return Object.assign(button(track.own ? "own" : "", () => attempt(page, () => open(track)), picture, words), { value: track.name, title: track.problem ?? track.name });
}

async function fillShelf() {
  fill("shelf", await get("tracks"), card);
  showControls();
}

function change(handles) {
  remember();
  load({ handles, closed }, false);
}

resize("width", ([x, y, width], times) => [x, y, width * times]);
for (const id of ["size", "length"]) resize(id, ([x, y, width], times) => [x * times, y * times, width]);
$("draw").onclick = () => {
  if (editor.handles) remember();
  blank();
};
$("undo").onclick = () => {
  const last = earlier.pop();
  const isAnother = !editor.handles || last.opened !== opened || Math.abs(Math.log(bounds(last.handles).width / bounds(editor.handles).width)) > 0.2;
  if (last.opened !== opened || !editor.handles) $("track-name").value = last.name;
  opened = last.opened;
  load(last, isAnother);
};
$("reverse").onclick = () => change(closed ? [editor.handles[0], ...editor.handles.slice(1).reverse()] : editor.handles.toReversed());
$("remove-point").onclick = () => change(editor.handles.toSpliced(editor.chosen, 1));
$("zoom-in").onclick = () => editor.zoom(1.4);
$("zoom-out").onclick = () => editor.zoom(1 / 1.4);
$("show-line").onchange = findLine;
$("track-form").onsubmit = (event) => {
  event.preventDefault();
  attempt(page, save);
};
$("train-on-track").onclick = () =>
  attempt(page, async () => {
    await save();
    go("train", { track: opened });
  });
$("track-file").onchange = ({ target }) =>
  attempt(page, async () => {
    const [file] = target.files;
    const response = await request("/api/track/import", { method: "POST", body: file }).finally(() => (target.value = ""));
    if (editor.handles) remember();
    opened = null;
    suggest(file.name.replace(/\.[^.]*$/, "").replace(/[^\p{L}\p{N}_]+/gu, " ").trim().slice(0, 50));
    showCommand(page, "");
    await load(await response.json());
  });
for (const id of ["width", "size", "length"]) {
  $(id).onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault(); // it sets the size, and does not save
    $(id).blur();
  };
}
addEventListener("keydown", (event) => {
  if (page.hidden || event.target.matches("input")) return;
  if (event.key === "Delete" || event.key === "Backspace") $("remove-point").click();
  if (event.key === "z" && (event.ctrlKey || event.metaKey)) $("undo").click();
});

export function enter() {
  if (!editor.handles) blank();
  return fillShelf();
}
