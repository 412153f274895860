// Live pictures side by side, each on its own canvas.

const OVERLAID_WIDTH = 640; // finer than the pictures, so that lines drawn over them are sharp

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
    const width = this.overlays.has(name) ? OVERLAID_WIDTH : picture.width;
    const height = Math.round((width * picture.height) / picture.width);
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d");
    context.drawImage(picture, 0, 0, width, height);
    picture.close();
    this.overlays.get(name)?.(context, width, height);
  }

  clear() {
    this.element.replaceChildren();
    this.#canvases.clear();
  }
}
