// Turns a packed row into text nodes. docs/protocol.md has the format.

import { element } from "./page.js";
import { Reader } from "./screen.js";
import { textOf } from "./stream.js";

const named = [
  "#20242c", "#f0717a", "#8fd18a", "#e8c574", "#4f8fea", "#cf92ec", "#5ec8d8", "#c6ccd6",
  "#6f7887", "#ff9aa0", "#b0e8ab", "#f7dd9c", "#9cc4ff", "#e4b6f7", "#92e2ed", "#ffffff",
];

/** @param {number} index in xterm's 256 colours */
function palette(index) {
  if (index < 16) return named[index];
  if (index >= 232) return rgb(Array(3).fill(8 + 10 * (index - 232)));
  return rgb([36, 6, 1].map((place) => Math.floor((index - 16) / place) % 6).map((step) => step && 55 + 40 * step));
}

/** @param {number[] | Uint8Array} parts */
const rgb = (parts) => `rgb(${parts.join(" ")})`;

const [bold, faint, italic, blink, reverse, hidden, strike, overline] = [1, 2, 4, 8, 16, 32, 64, 128];
const underlines = ["", "solid", "double", "wavy", "dotted", "dashed"];

/** @typedef {{colors: string[], attributes: number, link: string}} Pen colors are the text's, the background's and the underline's */

/**
 * @param {string} url
 * @param {...(Node | string)} children
 */
function anchor(url, ...children) {
  const made = element("a", "", ...children);
  return Object.assign(made, { href: url, title: url, target: "_blank", rel: "noopener noreferrer", draggable: false });
}

/** @param {Pen} pen */
function runOf({ colors, attributes, link }) {
  const run = /^(https?:\/\/|mailto:)/i.test(link) ? anchor(link) : element("span"), { style } = run;
  let [ink, paper] = colors;
  if (attributes & reverse) [ink, paper] = [paper || "var(--paper)", ink || "var(--ink)"];
  if (attributes & faint) ink = `color-mix(in srgb, ${ink || "var(--ink)"} 60%, transparent)`;
  if (attributes & hidden) ink = "transparent";
  if (ink) style.color = ink;
  if (paper) style.backgroundColor = paper;
  if (attributes & bold) style.fontWeight = "bold";
  if (attributes & italic) style.fontStyle = "italic";
  if (attributes & blink) run.className = "blink";
  const underline = underlines[(attributes >> 8) & 7];
  const lines = [underline && "underline", attributes & strike && "line-through", attributes & overline && "overline"].filter(Boolean);
  if (lines.length > 0) style.textDecoration = [...lines, underline, colors[2]].join(" ");
  return run;
}

// An address does not end in punctuation, nor in a bracket that it did not open.
const address = /(https?:\/\/(?:[^\s"'<>`()]|\([^\s()]*\))*(?:[^\s"'<>`().,;:!?\]}]|\([^\s()]*\)))/;

/** @param {string} text */
const linked = (text) => text.split(address).map((piece, i) => (i % 2 ? Object.assign(anchor(piece, piece), { className: "found" }) : piece));

/**
 * Points each address that runs on into the next rows at the whole of itself.
 * @param {Element} within
 */
export function completeLinks(within) {
  const links = /** @type {NodeListOf<HTMLAnchorElement>} */ (within.querySelectorAll(".wraps a.found:last-of-type"));
  if (links.length === 0) return;
  const rows = [...within.querySelectorAll(".row")];
  for (const link of links) {
    let y = rows.indexOf(/** @type {Element} */ (link.closest(".row"))), text = rows[y].textContent ?? "";
    text = text.slice(text.lastIndexOf(link.text));
    while (!text.includes(" ") && rows[y].classList.contains("wraps") && rows[++y]) text += rows[y].textContent;
    link.href = link.title = address.exec(text)?.[0] ?? link.text;
  }
}

/** @param {Uint8Array} line */
export function renderRow(line) {
  const row = element("div", "row"), reader = new Reader(line);
  /** @type {Pen} */
  const pen = { colors: ["", "", ""], attributes: 0, link: "" };
  /** @type {HTMLElement | undefined} */
  let run;
  let wide = false;
  /** @param {...(Node | string)} nodes */
  const put = (...nodes) => (run ??= row.appendChild(runOf(pen))).append(...nodes);
  // A glyph from another font has a width of its own, so each gets a box of exactly its cells.
  /** @param {Uint8Array} bytes */
  const putCell = (bytes) => {
    put(element("i", wide ? "wide" : "", textOf(bytes)));
    wide = false;
  };
  while (reader.more) {
    const byte = line[reader.at];
    if (byte >= 0x80 || (wide && byte >= 0x20)) {
      putCell(reader.take(Math.clz32(~byte << 24) || 1));
    } else if (byte >= 0x20) {
      let end = reader.at;
      while (line[end] >= 0x20 && line[end] < 0x80) end++;
      const text = textOf(reader.take(end - reader.at));
      put(...(pen.link || !text.includes("://") ? [text] : linked(text)));
    } else if (reader.byte() === 0x0c) {
      wide = true;
    } else if (byte === 0x0d) {
      putCell(reader.take(reader.byte()));
    } else if (byte === 0x0e) {
      row.classList.add("wraps");
    } else {
      run = undefined;
      if (byte === 0x0b) pen.link = textOf(reader.take(reader.varint()));
      else if (byte === 0x0a) pen.attributes = reader.byte() | (reader.byte() << 8);
      else if (byte <= 9) pen.colors[Math.floor((byte - 1) / 3)] = byte % 3 === 1 ? "" : byte % 3 === 2 ? palette(reader.byte()) : rgb(reader.take(3));
    }
  }
  return row;
}

/**
 * The selected text, in which a line that the pane wrapped is one line again.
 * @param {Selection} selection
 */
export function selectedText(selection) {
  const copy = selection.getRangeAt(0).cloneContents(), rows = [...copy.querySelectorAll(".row")];
  if (rows.length === 0) return copy.textContent ?? "";
  return rows.map((row) => (row.classList.contains("wraps") ? row.textContent : row.textContent?.trimEnd() + "\n")).join("").replace(/\n$/, "");
}
