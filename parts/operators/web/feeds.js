// Live pictures side by side, each on its own canvas.

const CANVAS_WIDTH = 640; // finer than the pictures, so that lines drawn over them are sharp

export class Feeds {
  // By feed name: a function (context, width, height) that draws over each of its pictures.
  overlays = new Map();
  #canvases = new Map();

  constructor(element) {
    this.element = element;
  }

  // The main feed comes first, whichever picture arrives first.
  draw(name, picture, isMain) {
    if (!this.#canvases.has(name)) {
      const canvas = this.element.insertBefore(document.createElement("canvas"), isMain ? this.element.firstChild : null);
      canvas.setAttribute("aria-label", name);
      this.#canvases.set(name, canvas);
    }
    const canvas = this.#canvases.get(name);
    const height = Math.round((CANVAS_WIDTH * picture.height) / picture.width);
    if (canvas.width !== CANVAS_WIDTH || canvas.height !== height) Object.assign(canvas, { width: CANVAS_WIDTH, height });
    const context = canvas.getContext("2d");
    context.drawImage(picture, 0, 0, CANVAS_WIDTH, height);
    picture.close();
    this.overlays.get(name)?.(context, CANVAS_WIDTH, height);
  }

  clear() {
    this.element.replaceChildren();
    this.#canvases.clear();
  }
}
