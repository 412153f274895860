// The socket to the car. It is open only while the page is visible, and comes back by itself.

const SILENCE_MS = 1500;
const RETRY_MS = 400;
const CONNECT_MS = 3000;
const CLOCK_DRIFT = 1e-4; // seconds given up with each status, so that a fast phone clock cannot run ahead of the car's

export class Link {
  #socket = null;
  #timer = null;
  #clockOffset = null;

  constructor(path, { onStatus, onPicture, onLost }) {
    Object.assign(this, { onStatus, onPicture, onLost, url: new URL(path, location.href.replace(/^http/, "ws")) });
    document.addEventListener("visibilitychange", () => {
      this.send("hidden");
      this.#reconnect(0);
    });
    this.#reconnect(0);
  }

  // Each message is dated on the car's clock, which lets the car drop one that the network held up.
  send(action, details = {}) {
    if (this.#clockOffset === null || this.#socket?.readyState !== WebSocket.OPEN) return;
    this.#socket.send(JSON.stringify({ do: action, sent: performance.now() / 1000 + this.#clockOffset, ...details }));
  }

  #reconnect(delay) {
    clearTimeout(this.#timer);
    if (this.#socket) {
      this.#socket.onmessage = this.#socket.onclose = null;
      this.#socket.close();
      this.#socket = this.#clockOffset = null;
      this.onLost();
    }
    if (!document.hidden) this.#timer = setTimeout(() => this.#connect(), delay);
  }

  #connect() {
    this.#socket = new WebSocket(this.url);
    this.#socket.binaryType = "arraybuffer";
    this.#socket.onclose = () => this.#reconnect(RETRY_MS);
    this.#socket.onmessage = ({ data }) => (typeof data === "string" ? this.#status(JSON.parse(data)) : this.#picture(data));
    this.#expectWithin(CONNECT_MS);
  }

  #expectWithin(milliseconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#reconnect(0), milliseconds);
  }

  #status(status) {
    this.#expectWithin(SILENCE_MS);
    // The status that travelled fastest gives the best estimate.
    const offset = status.time - performance.now() / 1000;
    this.#clockOffset = Math.max(offset, (this.#clockOffset ?? offset) - CLOCK_DRIFT);
    this.onStatus(status);
  }

  async #picture(data) {
    try {
      this.onPicture(new Uint8Array(data)[0], await createImageBitmap(new Blob([data.slice(1)], { type: "image/jpeg" })));
    } finally {
      this.send("seen");
    }
  }
}
