// Pointers on a track's map: they draw a loop, drag or add its handles, and move the view.

import { TrackMap, shape, through } from "./map.js";

const HANDLE_PIXELS = 5.5;
const REACH_PIXELS = { mouse: 12, touch: 22, pen: 14 };
const BLANK = { x: 0, y: 0, width: 11, height: 8.5 };
const GHOST = "M-2,-2.6H2C5.4,-2.6 5.4,2.6 2.8,2.6C1.2,2.6 1.4,0.8 0,0.8S-1.2,2.6 -2.8,2.6C-5.4,2.6 -5.4,-2.6 -2,-2.6";

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const nearest = (points, to) => points.reduce((best, point, i) => (distance(point, to) < distance(points[best], to) ? i : best), 0);

export class Editor {
  // Null while a loop is being drawn.
  handles = null;
  // The smooth line through them, as the server last gave it.
  line = [];
  chosen = null;
  #pointer = null;

  // `beforeEdit()` is called as a handle is added or starts to move, and `onEdit(done)` as it moves and when it rests.
  constructor(container, { penWidth, onStroke, beforeEdit, onEdit }) {
    Object.assign(this, { penWidth, onStroke, beforeEdit, onEdit, map: new TrackMap(container) });
    this.map.onView = () => this.draw();
    container.onpointerdown = (event) => {
      if (event.button || this.#pointer) return;
      container.setPointerCapture(event.pointerId);
      this.#pointer = { id: event.pointerId, ...this.#press(event) };
    };
    container.onpointermove = (event) => event.pointerId === this.#pointer?.id && this.#pointer.move(this.map.at(event));
    container.onlostpointercapture = (event) => {
      if (event.pointerId !== this.#pointer?.id) return;
      const { release } = this.#pointer;
      this.#pointer = null;
      release?.();
    };
    container.onwheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-Math.max(-100, Math.min(event.deltaY, 100)) / 500), this.map.at(event));
    };
  }

  clear() {
    this.handles = this.chosen = null;
    this.map.show(null);
    this.map.marks.replaceChildren(shape("path", { class: "ghost", d: GHOST }));
    this.map.frame(BLANK);
  }

  zoom(factor, [aboutX, aboutY] = [this.map.view.x, this.map.view.y]) {
    const { x, y, zoom } = this.map.view;
    if (zoom * factor < 0.02 || zoom * factor > 1000) return;
    this.map.look({ x: aboutX + (x - aboutX) / factor, y: aboutY + (y - aboutY) / factor, zoom: zoom * factor });
  }

  draw() {
    const { zoom } = this.map.view;
    const r = Math.max(3, Math.min(HANDLE_PIXELS, (this.handles?.[0][2] * zoom) / 4)) / zoom;
    const circle = ([cx, cy], i) => shape("circle", { class: i === this.chosen ? "handle chosen" : "handle", cx, cy, r });
    this.map.top.replaceChildren(...(this.handles ?? []).map(circle));
    this.map.element.classList.toggle("drawing", !this.handles);
  }

  #press(event) {
    const at = this.map.at(event);
    if (!this.handles) return this.#stroke(at);
    const reach = (REACH_PIXELS[event.pointerType] ?? REACH_PIXELS.mouse) / this.map.view.zoom;
    const handle = nearest(this.handles, at);
    if (distance(this.handles[handle], at) < reach) return this.#drag(handle, at, false);
    const onLine = nearest(this.line, at);
    if (this.line.length && distance(this.line[onLine], at) < this.line[onLine][2] / 2) return this.#drag(this.#add(onLine), at, true);
    this.chosen = null;
    this.onEdit(false);
    return { move: ([x, y]) => this.map.look({ x: this.map.view.x + at[0] - x, y: this.map.view.y + at[1] - y }) };
  }

  #stroke(start) {
    const points = [start];
    const ink = shape("path", { class: "ink", "stroke-width": this.penWidth() });
    this.map.top.append(ink);
    return {
      move(at) {
        points.push(at);
        ink.setAttribute("d", through(points));
      },
      release: () => this.onStroke([...points, points.at(-1)]),
    };
  }

  // The handles are found along the line in their order, which holds where the track crosses itself.
  #add(onLine) {
    this.beforeEdit();
    const spacing = distance(this.line[0], this.line[1]);
    let before = 1;
    for (let i = 1; i < onLine && before < this.handles.length; i++) {
      while (before < this.handles.length && distance(this.line[i], this.handles[before]) < spacing + this.line[i][2] / 8) before++;
    }
    this.handles.splice(before, 0, [...this.line[onLine]]);
    return before;
  }

  #drag(index, grabbed, edited) {
    const [x, y, width] = this.handles[index];
    this.chosen = index;
    this.onEdit(false);
    return {
      move: (at) => {
        if (!edited) this.beforeEdit();
        edited = true;
        this.handles[index] = [x + at[0] - grabbed[0], y + at[1] - grabbed[1], width];
        this.onEdit(false);
      },
      release: () => this.onEdit(true),
    };
  }
}
