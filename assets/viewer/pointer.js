// The mouse, the wheel and fingers. They are the program's if it asked for them and this viewer may type;
// otherwise, or with Shift, they select and scroll.

import { Mode } from "./screen.js";

const [noButton, motion, wheelUp, wheelDown] = [3, 32, 64, 65];

/**
 * @param {import("./terminal.js").Terminal} terminal
 * @param {() => boolean} types whether this viewer holds the keyboard
 * @param {(bytes: string) => void} type
 * @param {AbortSignal} signal
 */
export function followPointer(terminal, types, type, signal) {
  const { scroller, screen } = terminal;
  let held = noButton, lastCell = "", rolled = 0, touchedAt = 0;

  /** @param {{shiftKey: boolean}} event */
  const open = (event) => types() && !event.shiftKey && !terminal.paused;

  /**
   * @param {{clientX: number, clientY: number}} at
   * @param {number} code
   */
  function report(at, code, final = "M") {
    const box = terminal.live.getBoundingClientRect();
    /** @type {(pixels: number, size: number, count: number) => number} */
    const cell = (pixels, size, count) => Math.min(Math.max(Math.floor(pixels / size), 0), count - 1) + 1;
    const place = `${cell(at.clientX - box.left, terminal.cell.width, screen.cols)};${cell(at.clientY - box.top, terminal.cell.height, screen.lines.length)}`;
    if (!(code & motion) || place !== lastCell) type(`\x1b[<${code};${place}${final}`);
    lastCell = place;
  }

  /** @param {MouseEvent} event */
  const modifiers = (event) => (event.altKey ? 8 : 0) | (event.ctrlKey ? 16 : 0);

  /**
   * @param {WheelEvent | TouchEvent} event
   * @param {{clientX: number, clientY: number}} at
   * @param {number} pixels
   * @param {number} step how many of them make a notch
   */
  function roll(event, at, pixels, step) {
    if (open(event) && (screen.mouse || screen.has(Mode.altScreen))) {
      event.preventDefault();
      rolled = Math.sign(rolled) === Math.sign(pixels) ? rolled + pixels : pixels;
      if (Math.abs(rolled) < step) return;
      // A full-screen program that has not asked for the mouse gets arrows, as in most terminals.
      if (screen.mouse) report(at, rolled < 0 ? wheelUp : wheelDown);
      else type((rolled < 0 ? "\x1b[A" : "\x1b[B").repeat(event instanceof WheelEvent ? 3 : 2));
      rolled = 0;
    } else if (pixels < 0 && scroller.scrollTop <= 0 && (terminal.inScrollback || !screen.has(Mode.altScreen))) {
      terminal.loadEarlier(Math.max(-pixels, 3 * terminal.cell.height));
    }
  }

  scroller.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && Math.abs(event.deltaY) > Math.abs(event.deltaX)) roll(event, event, event.deltaY * (event.deltaMode ? 40 : 1), 40);
  }, { passive: false });
  scroller.addEventListener("touchstart", (event) => (touchedAt = event.touches[0].clientY), { passive: true });
  scroller.addEventListener("touchmove", (event) => {
    const [touch] = event.touches, pixels = touchedAt - touch.clientY;
    if (event.touches.length > 1 || Math.abs(pixels) < 8) return;
    touchedAt = touch.clientY;
    roll(event, touch, pixels, 2 * terminal.cell.height);
  }, { passive: false });

  scroller.addEventListener("mousedown", (event) => {
    const onLink = event.target instanceof Element && event.target.closest("a");
    if (!open(event) || !screen.mouse || event.button > 2 || onLink || event.target === scroller) return;
    event.preventDefault();
    held = event.button;
    report(event, held | modifiers(event));
  });
  scroller.addEventListener("contextmenu", (event) => held !== noButton && event.preventDefault());
  addEventListener("mousemove", (event) => {
    const over = event.target instanceof Node && terminal.live.contains(event.target);
    if (held !== noButton ? screen.mouse >= 1002 : screen.mouse === 1003 && over && open(event)) report(event, held | motion | modifiers(event));
  }, { signal });
  addEventListener("mouseup", (event) => {
    if (event.button !== held) return;
    report(event, held | modifiers(event), "m");
    held = noButton;
  }, { signal });
}
