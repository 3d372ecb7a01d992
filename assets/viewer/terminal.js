// Draws a screen and its scrollback, at a size that fits. While the person reads scrollback or holds a
// selection, the picture stands still; the screen behind it goes on.

import { button, element, sentences, toast } from "./page.js";
import { completeLinks, renderRow, selectedText } from "./rows.js";
import { Mode, Screen } from "./screen.js";
import { Refusal } from "./stream.js";

/** @typedef {{lines: string[] | null, epoch: number}} History */

const pageRows = 500;
const lineHeight = 1.25;
// The size is everyone's, so a sliver of a window pans instead.
const fewestCols = 30, fewestRows = 10;
const smallest = 4, smallestForHeight = 10, largest = 17;

export class Terminal {
  screen = new Screen();
  #past = element("div", "past");
  #rows = element("div", "rows");
  #cursor = element("div", "cursor");
  #ruler = element("span", "ruler", "0".repeat(50));
  #resume = button("Back to live", () => this.goLive(), "resume primary");
  /** Holds whatever is placed by the cursor's cell. */
  live = element("div", "live", this.#rows, this.#cursor);
  scroller = element("div", "scroller", element("div", "sheet", this.#past, this.live));
  root = element("div", "terminal", this.scroller, this.#ruler, this.#resume);
  cell = { width: 8, height: 16 };
  /** Whether the text keeps its natural size, and pans if it does not fit. */
  zoomed = false;
  /** @type {WeakMap<Uint8Array, HTMLElement>} */
  #rendered = new WeakMap();
  /** The number of the first row that is drawn, in the numbering of an epoch. */
  #drawn = { first: 0, epoch: 0, cols: 0, rows: 0 };
  #loading = false;
  #exhausted = false;
  #history;

  /**
   * @param {(before: number, count: number) => Promise<History>} history
   * @param {AbortSignal} signal
   */
  constructor(history, signal) {
    this.#history = history;
    this.#resume.hidden = true;
    let last = 0;
    this.scroller.addEventListener("scroll", () => {
      const { scrollTop, clientHeight, scrollHeight } = this.scroller, down = scrollTop > last;
      last = scrollTop;
      if (!this.#past.firstChild) return;
      if (!down && scrollTop < clientHeight) this.loadEarlier(0);
      else if (down && scrollTop + clientHeight >= scrollHeight - 1 && !this.selection) this.goLive();
    });
    document.addEventListener("selectionchange", () => this.paint(), { signal });
    document.addEventListener("copy", (event) => {
      if (!this.selection) return;
      event.clipboardData?.setData("text/plain", selectedText(this.selection));
      event.preventDefault();
      this.selection.removeAllRanges(); // so that the next Ctrl-C interrupts
    }, { signal });
  }

  get selection() {
    const selection = getSelection();
    return selection?.type === "Range" && !selection.isCollapsed && this.scroller.contains(selection.anchorNode) ? selection : undefined;
  }

  get inScrollback() {
    return this.#loading || Boolean(this.#past.firstChild);
  }

  get paused() {
    return this.inScrollback || Boolean(this.selection);
  }

  /** The room for text, and a cell's width for each pixel of font size. */
  #measure() {
    const margin = 2 * parseFloat(getComputedStyle(this.scroller).paddingLeft), scrollbar = matchMedia("(pointer: fine)").matches ? 10 : 0;
    const width = this.root.clientWidth - margin - scrollbar, height = this.root.clientHeight - margin;
    return { width, height, aspect: this.#ruler.getBoundingClientRect().width / 50 / 100, natural: width < 600 ? 12 : 14 };
  }

  /** The size of pane that would fill the window. */
  get size() {
    const { width, height, aspect, natural } = this.#measure();
    return { cols: Math.max(Math.floor(width / aspect / natural), fewestCols), rows: Math.max(Math.floor(height / Math.floor(natural * lineHeight)), fewestRows) };
  }

  /** Chooses the font's size, and reports whether that is below its natural one or would be. */
  fit() {
    const { width, height, aspect, natural } = this.#measure(), { cols, rows } = this.#drawn;
    const byHeight = Math.max(Math.floor(height / rows) / lineHeight, smallestForHeight);
    const fitting = Math.max(Math.min(width / cols / aspect, byHeight, largest), smallest);
    const font = this.zoomed && fitting < natural - 1 ? natural : Math.floor(fitting * 10) / 10;
    this.cell = { width: font * aspect, height: Math.round(Math.min(font * lineHeight, Math.max(Math.floor(height / rows), font * 1.15))) };
    this.scroller.style.fontSize = font + "px";
    this.scroller.style.setProperty("--line", this.cell.height + "px");
    this.scroller.style.setProperty("--cols", String(cols));
    if (!this.paused) this.showCursor();
    this.onfit(fitting < natural - 1);
  }

  /** @type {(shrinks: boolean) => void} */
  onfit = () => {};

  paint() {
    const { lines, cols, cursor, top, epoch } = this.screen, { paused } = this;
    this.#resume.hidden = !paused;
    if (paused || lines.length === 0) return;
    const old = [...this.#rows.children];
    const rows = lines.map((line) => {
      const row = this.#rendered.get(line) ?? renderRow(line);
      this.#rendered.set(line, row);
      return row;
    });
    if (rows.length !== old.length || rows.some((row, y) => row !== old[y] && row.isConnected)) this.#rows.replaceChildren(...rows);
    else rows.forEach((row, y) => row !== old[y] && old[y].replaceWith(row));
    completeLinks(this.#rows);

    const resized = cols !== this.#drawn.cols || rows.length !== this.#drawn.rows;
    const moved = this.live.style.getPropertyValue("--y") !== String(cursor.y);
    this.#drawn = { first: top, epoch, cols, rows: rows.length };
    this.#exhausted = false;
    this.live.style.setProperty("--x", String(cursor.x));
    this.live.style.setProperty("--y", String(cursor.y));
    this.#cursor.hidden = !cursor.visible;
    this.#cursor.dataset.shape = cursor.shape >= 5 ? "bar" : cursor.shape >= 3 ? "underline" : "block";
    this.root.classList.toggle("reversed", this.screen.has(Mode.reverseVideo));
    this.root.classList.toggle("alternate", this.screen.has(Mode.altScreen));
    if (resized) this.fit();
    else if (moved || this.root.classList.contains("typing")) this.showCursor();
  }

  /** Pans to the cursor's row, and for a typist to its column. scrollIntoView would move an embedding page too. */
  showCursor() {
    const { scroller, cell } = this, { x, y } = this.screen.cursor;
    /** @type {(at: number, start: number, length: number, room: number) => number} */
    const near = (at, start, length, room) => Math.min(Math.max(at, start + 2 * length - room), start);
    scroller.scrollTop = near(scroller.scrollTop, y * cell.height, cell.height, scroller.clientHeight);
    if (this.root.classList.contains("typing")) scroller.scrollLeft = near(scroller.scrollLeft, x * cell.width, 2 * cell.width, scroller.clientWidth);
  }

  goLive() {
    if (!this.paused) return;
    this.selection?.removeAllRanges();
    this.#past.replaceChildren();
    this.#loading = false;
    this.paint();
    this.showCursor();
  }

  /**
   * Puts a page of scrollback above what is drawn, and moves up into it.
   * @param {number} pixels
   */
  async loadEarlier(pixels) {
    if (this.#loading || this.#exhausted) return;
    const drawn = this.#drawn;
    this.#loading = true;
    try {
      const { lines, epoch } = await this.#history(drawn.first, pageRows);
      if (!this.#loading || drawn !== this.#drawn) return;
      this.#exhausted = !lines?.length || epoch !== drawn.epoch;
      if (epoch !== drawn.epoch) toast("The pane was resized or cleared. Go back to live to scroll further.");
      else if (!lines?.length && !this.#past.firstChild) toast("No earlier output is shared with you, or there is none.");
      if (!lines || this.#exhausted) return;
      drawn.first -= lines.length;
      const from = this.scroller.scrollTop;
      this.#past.prepend(...lines.map((line) => renderRow(Uint8Array.from(atob(line ?? ""), (char) => char.charCodeAt(0)))));
      completeLinks(this.scroller);
      this.scroller.scrollTop = from + lines.length * this.cell.height - pixels;
    } catch (thrown) {
      toast("The scrollback could not be read. " + sentences(Refusal.of(thrown).message));
    } finally {
      this.#loading = false;
      this.paint();
    }
  }

  /** @param {number} pages up, if negative */
  page(pages) {
    const pixels = pages * (this.scroller.clientHeight - 2 * this.cell.height);
    if (pages < 0 && !this.#past.firstChild) this.loadEarlier(-pixels);
    else this.scroller.scrollTop += pixels;
  }
}
