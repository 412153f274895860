// What the pages share: the workspace's lists, the way to another page, and the command at the foot.

import { get } from "./api.js";
import { $, element, write } from "./dom.js";

export const workspace = { tracks: [], pilots: [], recordings: [] };

export async function readWorkspace() {
  Object.assign(workspace, await get("workspace"));
  write("folder", workspace.folder);
}

export function go(page, wishes = {}) {
  location.hash = `${page}?${new URLSearchParams(wishes)}`;
}

// The choice stays, if it is still on offer.
export function offer(select, choices, wanted) {
  const chosen = wanted ?? select.value;
  select.replaceChildren(...choices.map(({ name, label }) => new Option(label, name)));
  if (choices.some(({ name }) => name === chosen)) select.value = chosen;
}

const commands = new Map();

export function showCommand(page, command = commands.get(page) ?? "") {
  commands.set(page, command);
  if (!page.hidden) write("command", command);
}

export async function copy(button, text) {
  const label = (button.dataset.label ??= button.textContent);
  await navigator.clipboard.writeText(text);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = label), 1200);
}

export function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { type: "button", onclick });
}

// `stem`, or else the first of stem-2, stem-3 and so on that is free.
export function freeName(stem, taken) {
  const used = new Set(taken.map((name) => name.toLowerCase()));
  for (let number = 1; ; number++) {
    const name = number > 1 ? `${stem}-${number}` : stem;
    if (!used.has(name.toLowerCase())) return name;
  }
}

export const count = (number) => number.toLocaleString("en");
export const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
export const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

$("copy").onclick = () => copy($("copy"), $("command").textContent);
