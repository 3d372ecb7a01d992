// One request to a daemon, on a WebSocket of its own: a line of JSON each way, and then frames.

export const Kind = {
  end: 1, item: 2, screen: 3, status: 4, notice: 5, clipboard: 6, bell: 7, untyped: 8,
  input: 16, ack: 17, resize: 18, colors: 19, keyboard: 21, ping: 22, data: 32, eof: 33,
};

/** Why a request failed or a stream ended, with the protocol's code. */
export class Refusal extends Error {
  /**
   * @param {string} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }

  /** @param {unknown} thrown */
  static of(thrown) {
    return thrown instanceof Refusal ? thrown : new Refusal("failed", thrown instanceof Error ? thrown.message : String(thrown));
  }
}

const encoder = new TextEncoder(), decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** @param {Uint8Array} bytes */
export const textOf = (bytes) => decoder.decode(bytes);

/** @param {string} text */
export const bytesOf = (text) => encoder.encode(text);

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */

// A browser shows a page neither pings nor a dead connection. So a stream asks after so long a silence, and
// sooner if it has been typed into, and is given up if that goes unanswered.
const quietMs = 15_000, typedQuietMs = 2000, answerMs = 8000;

export class Stream {
  #socket;
  #heardAt = Date.now();
  #typed = false;
  /** @type {{at: number, unsent: number} | undefined} */
  #ping;
  #watchdog = 0;
  /** @type {Bytes[]} */
  #chunks = [];
  #waiting = 0;
  #closed = false;
  #wake = () => {};

  /**
   * @param {URL} url
   * @param {string} token which a browser can send only as a subprotocol
   * @param {object} request
   */
  constructor(url, token, request) {
    const socket = (this.#socket = new WebSocket(url, ["purser", "token." + token]));
    socket.binaryType = "arraybuffer";
    socket.addEventListener("open", () => socket.send(bytesOf(JSON.stringify(request) + "\n")));
    socket.addEventListener("close", () => this.close());
    socket.addEventListener("message", (event) => {
      this.#chunks.push(new Uint8Array(event.data));
      this.#waiting += event.data.byteLength;
      [this.#heardAt, this.#typed, this.#ping] = [Date.now(), false, undefined];
      this.#wake();
    });
  }

  /** Closes the stream if it falls silent. It is only for an operation that answers pings. */
  watch() {
    this.#watchdog = setInterval(() => {
      const now = Date.now(), unsent = this.#socket.bufferedAmount;
      if (!this.#ping && now - this.#heardAt > (this.#typed ? typedQuietMs : quietMs)) {
        this.send(Kind.ping);
        this.#ping = { at: now, unsent: Infinity };
      } else if (this.#ping && unsent < this.#ping.unsent) {
        this.#ping = { at: now, unsent }; // a long paste is still on its way, ahead of the ping
      } else if (this.#ping && now - this.#ping.at > answerMs) {
        this.close();
      }
    }, 1000);
  }

  close() {
    clearInterval(this.#watchdog);
    this.#closed = true;
    this.#socket.close();
    this.#wake();
  }

  /** @param {number} count */
  async #gather(count) {
    while (this.#waiting < count) {
      if (this.#closed) throw new Refusal("unreachable", "the connection was lost");
      await new Promise((resolve) => (this.#wake = () => resolve(undefined)));
    }
  }

  /** @param {number} count */
  async #take(count) {
    await this.#gather(count);
    const taken = new Uint8Array(count);
    for (let at = 0; at < count; ) {
      const first = this.#chunks[0], size = Math.min(first.length, count - at);
      taken.set(first.subarray(0, size), at);
      at += size;
      if (size === first.length) this.#chunks.shift();
      else this.#chunks[0] = first.subarray(size);
    }
    this.#waiting -= count;
    return taken;
  }

  /**
   * Reads the result, which comes before any frame.
   * @returns {Promise<unknown>}
   */
  async result() {
    for (let i = 0, before = 0; ; before += this.#chunks[i++].length) {
      await this.#gather(before + 1);
      const end = this.#chunks[i].indexOf(10);
      if (end < 0) continue;
      const reply = JSON.parse(textOf(await this.#take(before + end + 1)));
      if (reply.error) throw new Refusal(reply.error.code, reply.error.message);
      return reply.result;
    }
  }

  /** Reads a frame, or throws the reason that there are no more. */
  async next() {
    const head = await this.#take(5);
    const payload = await this.#take(new DataView(head.buffer).getUint32(1));
    if (head[0] !== Kind.end) return { kind: head[0], payload };
    const reason = JSON.parse(textOf(payload));
    throw new Refusal(reason.code, reason.message);
  }

  /**
   * @param {number} kind
   * @param {Uint8Array} payload
   * @returns {boolean} whether the stream was open
   */
  send(kind, payload = new Uint8Array()) {
    if (this.#socket.readyState !== WebSocket.OPEN) return false;
    const frame = new Uint8Array(5 + payload.length);
    frame[0] = kind;
    new DataView(frame.buffer).setUint32(1, payload.length);
    frame.set(payload, 5);
    this.#socket.send(frame);
    this.#typed ||= kind === Kind.input;
    return true;
  }

  /**
   * @param {number} kind
   * @param {object} value
   */
  sendJSON(kind, value) {
    return this.send(kind, bytesOf(JSON.stringify(value)));
  }

  /** Waits until little is left unsent. A WebSocket has no event for that. */
  async drained() {
    while (this.#socket.bufferedAmount > 4 << 20 && !this.#closed) await new Promise((resolve) => setTimeout(resolve, 10));
  }
}
