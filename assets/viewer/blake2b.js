// BLAKE2b-256 (RFC 7693), the checksum of a transfer. Browsers have none, and their own hashes cannot take
// a file in parts. Each 64-bit word is two 32-bit ones, the low one first.

const iv = Int32Array.of(
  0xf3bcc908, 0x6a09e667, 0x84caa73b, 0xbb67ae85, 0xfe94f82b, 0x3c6ef372, 0x5f1d36f1, 0xa54ff53a,
  0xade682d1, 0x510e527f, 0x2b3e6c1f, 0x9b05688c, 0xfb41bd6b, 0x1f83d9ab, 0x137e2179, 0x5be0cd19,
);
/** @param {string} digits */
const wordsAt = (digits) => Uint8Array.from(digits.replace(/\s/g, ""), (digit) => 2 * parseInt(digit, 16));
// The order in which each round reads the block, and the four words of each of its eight mixings.
const schedule = wordsAt(`
  0123456789abcdef ea489fd61c02b753 b8c052fdae367194 7931dcbe265a40f8 905724afe1bc683d
  2c6a0b834d75fe19 c51fed4a0763928b db7ec13950f4862a 6fe9b308c2d714a5 a2847615fb9e3cd0`);
const lanes = wordsAt("048c 159d 26ae 37bf 05af 16bc 278d 349e");
const v = new Int32Array(32);

/** @type {(a: number, b: number, sum: number) => number} */
const carry = (a, b, sum) => ((a & b) | ((a | b) & ~sum)) >>> 31;

/**
 * @param {Int32Array} m
 * @param {number} step
 */
function mix(m, step) {
  const lane = 4 * (step & 7), a = lanes[lane], b = lanes[lane + 1], c = lanes[lane + 2], d = lanes[lane + 3];
  let al = v[a], ah = v[a + 1], bl = v[b], bh = v[b + 1], cl = v[c], ch = v[c + 1], dl = v[d], dh = v[d + 1];
  for (let half = 0; half < 2; half++) {
    const word = schedule[(2 * step + half) % 160], ab = (al + bl) | 0, low = (ab + m[word]) | 0;
    ah = (ah + bh + m[word + 1] + carry(al, bl, ab) + carry(ab, m[word], low)) | 0;
    al = low;
    let xl = dl ^ al, xh = dh ^ ah;
    dl = half ? (xl >>> 16) | (xh << 16) : xh; // rotated by 32, and then by 16
    dh = half ? (xh >>> 16) | (xl << 16) : xl;
    const cd = (cl + dl) | 0;
    ch = (ch + dh + carry(cl, dl, cd)) | 0;
    cl = cd;
    xl = bl ^ cl;
    xh = bh ^ ch;
    bl = half ? (xl << 1) | (xh >>> 31) : (xl >>> 24) | (xh << 8); // by 24, and then by 63
    bh = half ? (xh << 1) | (xl >>> 31) : (xh >>> 24) | (xl << 8);
  }
  v[a] = al; v[a + 1] = ah; v[b] = bl; v[b + 1] = bh; v[c] = cl; v[c + 1] = ch; v[d] = dl; v[d + 1] = dh;
}

export class Checksum {
  #state = iv.map((word, i) => (i === 0 ? word ^ 0x01010020 : word));
  #words = new Int32Array(32);
  #block = new Uint8Array(this.#words.buffer);
  #filled = 0;
  #total = 0;

  /** @param {boolean} last */
  #compress(last) {
    const state = this.#state;
    v.set(state);
    v.set(iv, 16);
    v[24] ^= this.#total;
    v[25] ^= this.#total / 2 ** 32;
    if (last) [v[28], v[29]] = [~v[28], ~v[29]];
    for (let step = 0; step < 96; step++) mix(this.#words, step);
    for (let i = 0; i < 16; i++) state[i] ^= v[i] ^ v[i + 16];
    this.#filled = 0;
  }

  /** @param {Uint8Array} bytes */
  add(bytes) {
    for (let at = 0; at < bytes.length; ) {
      if (this.#filled === 128) this.#compress(false);
      const piece = bytes.subarray(at, at + 128 - this.#filled);
      this.#block.set(piece, this.#filled);
      this.#filled += piece.length;
      this.#total += piece.length;
      at += piece.length;
    }
  }

  /** Call it once. */
  finish() {
    this.#block.fill(0, this.#filled);
    this.#compress(true);
    return "blake2b-256:" + Array.from(new Uint8Array(this.#state.buffer, 0, 32), (byte) => byte.toString(16).padStart(2, "0")).join("");
  }
}
