// A track seen from above. Everything is drawn in metres, with y up.

import { element } from "./dom.js";

const KERB_RADIUS = 2.6; // in lane widths: tighter corners get kerbs
const POINTS_IN_A_PIECE = 96; // so that a close-up of a long track paints only the pieces in view

export function shape(tag, attributes = {}, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export const through = (points, closed) => (points.length ? `M${points.map(([x, y]) => `${x},${y}`).join("L")}${closed ? "Z" : ""}` : "");

export function bounds(points) {
  const range = (axis) => points.reduce(([low, high], point) => [Math.min(low, point[axis]), Math.max(high, point[axis])], [Infinity, -Infinity]);
  const [[left, right], [bottom, top]] = [range(0), range(1)];
  return { x: (left + right) / 2, y: (bottom + top) / 2, width: right - left, height: top - bottom };
}

// Unbroken stretches on which `kindOf(point, index)` stays the same. Each ends where the next begins.
export function stretches(line, closed, kindOf) {
  const found = [];
  (closed ? [...line, line[0]] : line).forEach((point, i) => {
    const kind = kindOf(point, i % line.length);
    found.at(-1)?.points.push(point);
    if (found.at(-1)?.kind !== kind) found.push({ kind, points: [point] });
  });
  return found;
}

function radiusAt(line, i) {
  const [a, b, c] = [-7, 0, 7].map((step) => line.at((i + step) % line.length));
  const side = (p, q) => Math.hypot(p[0] - q[0], p[1] - q[1]);
  return (side(a, b) * side(b, c) * side(a, c)) / Math.abs(2 * ((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])));
}

// A lane is a wide round stroke on a wider one, so its borders cannot fold over however sharply it turns.
function paint({ line, closed }) {
  const [[x, y, width], [nextX, nextY]] = line;
  const evenly = (point) => Math.round(Math.log(point[2]) * 60);
  const pieceOf = (_, i) => Math.floor(i / POINTS_IN_A_PIECE);
  const pieces = stretches(line, closed, (point, i) => `${evenly(point)} ${pieceOf(point, i)}`);
  const corners = stretches(line, closed, (point, i) => radiusAt(line, i) < KERB_RADIUS * point[2] && evenly(point));
  const stroke = (className, share, dashes) => ({ points }) =>
    shape("path", { class: className, d: through(points), "stroke-width": share * points[0][2], "stroke-dasharray": dashes ?? "none" });
  const square = (row) => `M${row / 8 - 1 / 16},${row / 8 - 0.5}V0.5`;
  return [
    ...pieces.map(stroke("verge", 1.7)),
    ...pieces.map(stroke("border", 1.12)),
    ...corners.filter(({ kind, points }) => kind !== false && points.length > 8).map(stroke("kerb", 1.125, width / 4)),
    ...pieces.map(stroke("lane", 1)),
    ...stretches(line, closed, pieceOf).map(stroke("centre-line", 0.025, width / 4)),
    shape(
      "g",
      { transform: `translate(${x} ${y}) rotate(${(Math.atan2(nextY - y, nextX - x) * 180) / Math.PI}) scale(${width})` },
      shape("path", { class: "start-line", d: square(0) + square(1), "stroke-width": 1 / 8, "stroke-dasharray": 1 / 8 }),
      shape("path", { class: "arrow", d: "M0.34,-0.13l0.14,0.13l-0.14,0.13", "stroke-width": 0.05 }),
    ),
  ];
}

export class TrackMap {
  // The middle of the view, and pixels in a metre.
  view = { x: 0, y: 0, zoom: 50 };
  onView = () => {};
  // Over the track: what seldom changes, and what moves.
  marks = shape("g");
  top = shape("g", { transform: "scale(1 -1)" });
  #floor = shape("path", { class: "floor-lines" });
  #track = shape("g");
  #layers = [shape("svg", {}, shape("g", { transform: "scale(1 -1)" }, this.#floor, this.#track, this.marks)), shape("svg", {}, this.top)];
  #ruler = element("span", "ruler");
  #size = { width: 1, height: 1 };
  #framed = null;

  constructor(container) {
    this.element = container;
    container.append(...this.#layers, this.#ruler);
    new ResizeObserver(([{ contentRect }]) => {
      if (!contentRect.width || !contentRect.height) return;
      this.#size = contentRect;
      if (this.#framed) this.frame(this.#framed);
      else this.look(this.view);
    }).observe(container);
  }

  show(track) {
    this.#track.replaceChildren(...(track ? paint(track) : []));
  }

  // Keeps a box in view, until `look` is called.
  frame(box) {
    this.look({ x: box.x, y: box.y, zoom: Math.min(this.#size.width / box.width, this.#size.height / box.height) });
    this.#framed = box;
  }

  frameTrack(line, lanesAround = 2.4) {
    const box = bounds(line);
    const margin = Math.max(lanesAround * line[0][2], 0.08 * Math.max(box.width, box.height));
    this.frame({ ...box, width: box.width + margin, height: box.height + margin });
  }

  look(changes) {
    this.#framed = null;
    const { x, y, zoom } = Object.assign(this.view, changes);
    const [width, height] = [this.#size.width / zoom, this.#size.height / zoom];
    for (const layer of this.#layers) layer.setAttribute("viewBox", `${x - width / 2} ${-y - height / 2} ${width} ${height}`);
    const decade = 10 ** Math.floor(Math.log10(28 / zoom));
    const step = decade * [1, 2, 5, 10].find((times) => times * decade * zoom >= 27.9);
    const ticks = (middle, span) => Array.from({ length: span / step + 2 }, (_, i) => (Math.floor((middle - span / 2) / step) + i) * step);
    const lines = [...ticks(x, width).map((at) => `M${at},${y - height}v${2 * height}`), ...ticks(y, height).map((at) => `M${x - width},${at}h${2 * width}`)];
    this.#floor.setAttribute("d", lines.join(""));
    this.#ruler.textContent = `${Number(step.toPrecision(1))} m`;
    this.#ruler.style.width = `${step * zoom}px`;
    this.onView();
  }

  // The place under a pointer.
  at({ clientX, clientY }) {
    const box = this.element.getBoundingClientRect();
    const { x, y, zoom } = this.view;
    return [x + (clientX - box.left - box.width / 2) / zoom, y - (clientY - box.top - box.height / 2) / zoom];
  }
}
