// A live view: the socket to a stage, its cars on a map, and its pictures.

import { showProblem } from "./api.js";
import { $, element, fill } from "./dom.js";
import { Feeds } from "./feeds.js";
import { TrackMap, shape, through } from "./map.js";

const SMALLEST_CAR_PIXELS = 17;
const NARROWEST_LANE_PIXELS = 18; // a track that would be thinner is shown close up
const CLOSE_UP_LANES = 9;
const TRAIL_FRAMES = 24;

export const paint = ([red, green, blue]) => `rgb(${red} ${green} ${blue})`;

const lapBadge = ({ time, verdict }) => element("span", `badge ${{ clean: "good", off: "bad" }[verdict] ?? ""}`, `${time.toFixed(2)} s ${verdict}`);

// One unit long, pointing along x.
function carShape(colour) {
  const made = shape(
    "g",
    { class: "car" },
    shape("path", { class: "tyres", d: "M0.16,-0.33h0.24v0.66h-0.24zM-0.42,-0.33h0.26v0.66h-0.26z" }),
    shape("rect", { class: "body", x: -0.5, y: -0.24, width: 1, height: 0.48, rx: 0.15 }),
    shape("path", { class: "glass", d: "M0.02,-0.17h0.14q0.1,0.17 0,0.34h-0.14z" }),
  );
  made.style.color = paint(colour);
  return made;
}

export class Live {
  closeUp = false;
  scene = null;
  #socket = null;
  #cars = [];
  #trails = [];
  #senses = Object.fromEntries(["rays", "plan", "lane"].map((name) => [name, shape("path", { class: name === "lane" ? "lane-ahead" : name })]));
  #halo = shape("circle", { class: "halo", r: 0.85 });

  // `onState(state)` is called for each frame that is drawn. `wishes()` gives the page's answer to it.
  constructor({ page, map, camera, inner, laps, onState, onCommand, wishes = () => ({}), field }) {
    Object.assign(this, { page, laps, onState, onCommand, wishes, field, map: new TrackMap(map) });
    this.feeds = [camera, inner].map((figure) => figure && new Feeds(figure.querySelector(".feeds")));
  }

  open(path, asked) {
    this.close();
    const socket = (this.#socket = new WebSocket(new URL(`/api/${path}`, location.href.replace(/^http/, "ws").split("#")[0])));
    let newest = null;
    let unanswered = 0;
    // A hidden tab draws nothing and so answers nothing, which pauses the stage.
    const draw = () => {
      if (socket !== this.#socket) return;
      this.#draw(newest);
      const answer = JSON.stringify(this.wishes());
      for (; unanswered; unanswered--) socket.send(answer);
    };
    socket.binaryType = "arraybuffer";
    socket.onopen = () => socket.send(JSON.stringify(asked));
    socket.onclose = ({ wasClean }) => ($("offline").hidden = wasClean);
    socket.onmessage = ({ data }) => {
      if (typeof data !== "string") return this.#picture(socket, data);
      const message = JSON.parse(data);
      if (message.problem) return showProblem(this.page, { ...message.problem, field: this.field ?? message.problem.field });
      if (message.command) return this.onCommand(message.command);
      if (message.track) return this.showTrack(message.track);
      if (message.scene) this.#set(message.scene);
      newest = message;
      if (!unanswered++) requestAnimationFrame(draw);
    };
  }

  close() {
    if (!this.#socket) return;
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.#socket = this.scene = null;
    this.map.top.replaceChildren();
    for (const feed of this.feeds) feed?.clear();
    fill(this.laps, [], lapBadge);
  }

  showTrack(track) {
    this.map.show(track);
    if (track) this.map.frameTrack(track.line);
  }

  setCloseUp(wanted) {
    this.closeUp = wanted;
    if (!wanted && this.scene) this.map.frameTrack(this.scene.track.line);
  }

  #set(scene) {
    this.scene = scene;
    this.showTrack(scene.track);
    this.closeUp = scene.track.line[0][2] * this.map.view.zoom < NARROWEST_LANE_PIXELS;
    this.#cars = scene.colours.map(carShape);
    this.#trails = scene.colours.map((colour) => ({ points: [], path: shape("path", { class: "trail", color: paint(colour) }) }));
    this.map.top.replaceChildren(...this.#trails.map(({ path }) => path), ...Object.values(this.#senses), ...this.#cars);
  }

  #draw(state) {
    const place = ([x, y, heading]) => `translate(${x} ${y}) rotate(${(heading * 180) / Math.PI})`;
    const followed = state.cars[state.follow];
    if (this.closeUp) {
      const zoom = this.map.element.clientHeight / (CLOSE_UP_LANES * this.scene.track.line[0][2]);
      this.map.look({ x: followed[0], y: followed[1], zoom });
    }
    const smallest = Math.min(SMALLEST_CAR_PIXELS / this.map.view.zoom, 1.2 * this.scene.track.line[0][2]);
    state.cars.forEach((car, i) => this.#cars[i].setAttribute("transform", `${place(car)} scale(${Math.max(car[3], smallest)})`));
    for (const { car } of state.standings) {
      const trail = this.#trails[car];
      trail.points = [...trail.points.slice(-TRAIL_FRAMES), state.cars[car]];
      trail.path.setAttribute("d", through(trail.points));
    }
    if (this.#halo.parentNode !== this.#cars[state.follow]) this.#cars[state.follow].prepend(this.#halo);
    for (const [name, path] of Object.entries(this.#senses)) {
      const points = state[name] ?? [];
      if (!points.length && !path.getAttribute("d")) continue;
      path.setAttribute("d", name === "rays" ? points.map((end) => through([[0, 0], end])).join("") : through(points));
      path.setAttribute("transform", place(followed));
    }
    if (!state.sees && this.feeds[1].element.firstChild) this.feeds[1].clear();
    fill(this.laps, state.laps, lapBadge);
    this.onState(state);
  }

  async #picture(socket, data) {
    const feed = new Uint8Array(data)[0];
    const picture = await createImageBitmap(new Blob([data.slice(1)], { type: "image/jpeg" }));
    if (socket === this.#socket) this.feeds[feed].draw("live picture", picture);
  }
}
