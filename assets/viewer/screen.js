// A copy of a pane's screen, kept up to date by the daemon's frames.

export const Mode = { altScreen: 16, reverseVideo: 128 };

/** Reads numbers and runs of bytes in turn. */
export class Reader {
  at = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }

  get more() {
    return this.at < this.bytes.length;
  }

  byte() {
    return this.bytes[this.at++] ?? 0;
  }

  varint() {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = this.byte();
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }

  /** @param {number} count */
  take(count) {
    return this.bytes.subarray(this.at, (this.at += count));
  }
}

export class Screen {
  cols = 0;
  /** @type {Uint8Array[]} Each row is an object of its own, which stays the same for as long as its text does. */
  lines = [];
  top = 0;
  epoch = 0;
  cursor = { x: 0, y: 0, visible: false, shape: 0 };
  flags = 0;
  mouse = 0;

  /** @param {Uint8Array} frame */
  apply(frame) {
    const reader = new Reader(frame);
    const header = Array.from({ length: reader.varint() }, () => reader.varint());
    const [cols, rows, reset, shift, top, epoch, x, y, visible, shape, flags, mouse] = header;
    const old = reset ? [] : this.lines;
    this.lines = Array.from({ length: rows }, (_, row) => old[row + shift - rows] ?? new Uint8Array());
    while (reader.more) {
      const row = reader.varint(), line = reader.take(reader.varint());
      if (row < rows) this.lines[row] = line.slice();
    }
    Object.assign(this, { cols, top, epoch, flags, mouse, cursor: { x, y, visible: visible > 0, shape } });
  }

  /** @param {number} flags */
  has(flags) {
    return (this.flags & flags) === flags;
  }
}
