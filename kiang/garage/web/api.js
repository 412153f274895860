// Asking the server, and showing what it refuses beside the field that it blames.

import { $, element } from "./dom.js";

export class Refusal extends Error {
  constructor({ field, message }) {
    super(message);
    this.field = field;
  }
}

export const address = (path, query) => `/api/${path}?${new URLSearchParams(query)}`;

export async function request(url, options = {}) {
  const response = await fetch(url, options).catch((error) => {
    if (error.name !== "AbortError") $("offline").hidden = false;
    throw new Refusal({ field: null });
  });
  $("offline").hidden = true;
  if (response.ok) return response;
  const fallback = { field: "", message: `the garage failed (${response.status}); its terminal says why` };
  throw new Refusal(await response.json().catch(() => fallback));
}

export const get = async (path, query = {}) => (await request(address(path, query))).json();
export const post = async (path, form = {}) => (await request(`/api/${path}`, { method: "POST", body: JSON.stringify(form) })).json();

export function clearProblems(scope) {
  for (const problem of scope.querySelectorAll(".problem[role=alert]")) problem.remove();
  for (const input of scope.querySelectorAll("[aria-invalid]")) input.removeAttribute("aria-invalid");
}

export function showProblem(scope, { field, message }) {
  if (field === null) return;
  const places = [...scope.querySelectorAll("[data-field]")];
  const place = places.find(({ dataset }) => dataset.field === field) ?? places.find(({ dataset }) => !dataset.field);
  place.querySelector(":scope > .problem")?.remove();
  place.append(Object.assign(element("small", "problem", message), { role: "alert" }));
  if (place.matches("label")) place.querySelector("input, select").setAttribute("aria-invalid", "true");
}

// For work that the user did not ask for, which must not wipe a message that they are reading.
export async function reporting(scope, work) {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    showProblem(scope, error);
  }
}

export function attempt(scope, work) {
  clearProblems(scope);
  return reporting(scope, work);
}

// A function that starts `work`, or has it run once more after the run in progress. A quick hand builds no queue.
export function oneAtATime(work) {
  let running = null;
  let wanted = false;
  const catchUp = async () => {
    try {
      while (wanted) {
        wanted = false;
        await work();
      }
    } finally {
      running = null;
    }
  };
  return () => {
    wanted = true;
    return (running ??= catchUp());
  };
}
