// One stick for a thumb, a mouse, the arrow keys or a gamepad. It is centred whenever nobody holds it.

const TRAVEL = 62; // pixels from centre to full
const DEAD_ZONE = 0.08;
const KEYS = {
  ArrowLeft: [-1, 0], KeyA: [-1, 0], ArrowRight: [1, 0], KeyD: [1, 0],
  ArrowUp: [0, 1], KeyW: [0, 1], ArrowDown: [0, -1], KeyS: [0, -1],
};

const clamp = (value) => Math.max(-1, Math.min(value, 1));
const pastDeadZone = (value) => (Math.sign(value) * Math.max(Math.abs(value) - DEAD_ZONE, 0)) / (1 - DEAD_ZONE);

export class Stick {
  #touch = null;
  #keys = new Set();

  constructor(element) {
    this.element = element;
    for (const className of ["ring", "knob"]) element.append(Object.assign(document.createElement("div"), { className }));
    element.addEventListener("pointerdown", (event) => this.#grab(event));
    element.addEventListener("pointermove", (event) => this.#move(event));
    for (const name of ["pointerup", "pointercancel", "lostpointercapture"]) {
      element.addEventListener(name, (event) => event.pointerId === this.#touch?.id && this.release());
    }
    element.addEventListener("contextmenu", (event) => event.preventDefault());
    addEventListener("keydown", (event) => {
      // With a modifier held, some systems never report the key's release.
      if (event.metaKey || event.ctrlKey || event.altKey) this.#keys.clear();
      else if (event.code in KEYS && !event.target.matches("input, select")) this.#keys.add(event.code);
    });
    addEventListener("keyup", (event) => this.#keys.delete(event.code));
    addEventListener("blur", () => this.release());
  }

  read() {
    const [steering, throttle] = this.#position().map(clamp);
    this.element.classList.toggle("held", Boolean(this.#touch || this.#keys.size));
    this.#style({ dx: `${steering * TRAVEL}px`, dy: `${-throttle * TRAVEL}px` });
    return { steering: pastDeadZone(steering), throttle: pastDeadZone(throttle) };
  }

  release() {
    this.#touch = null;
    this.#keys.clear();
    this.#style({ x: "", y: "" });
  }

  #position() {
    if (this.#touch) return this.#touch.position;
    if (this.#keys.size) return [0, 1].map((axis) => [...this.#keys].reduce((sum, key) => sum + KEYS[key][axis], 0));
    // Browsers may withhold gamepads from a page served over plain HTTP, and freeze them in a window without focus.
    const pads = isSecureContext && document.hasFocus() ? (navigator.getGamepads?.() ?? []) : [];
    const pad = pads.find((candidate) => candidate?.mapping === "standard");
    return pad ? [pad.axes[0], -pad.axes[3]] : [0, 0];
  }

  // The centre is wherever the thumb lands, so touching the pad never jerks the car.
  #grab(event) {
    if (this.#touch) return;
    this.element.setPointerCapture(event.pointerId);
    this.#touch = { id: event.pointerId, x: event.clientX, y: event.clientY, position: [0, 0] };
    const box = this.element.getBoundingClientRect();
    this.#style({ x: `${event.clientX - box.left}px`, y: `${event.clientY - box.top}px` });
  }

  #move(event) {
    if (event.pointerId !== this.#touch?.id) return;
    this.#touch.position = [(event.clientX - this.#touch.x) / TRAVEL, (this.#touch.y - event.clientY) / TRAVEL];
  }

  #style(variables) {
    for (const [name, value] of Object.entries(variables)) this.element.style.setProperty(`--${name}`, value);
  }
}
