// An attachment to the shared pane: its frames, who is here, and who has the keyboard.

import { button, element, inert, part, showHeading, showTrouble, toast } from "./page.js";
import { followPointer } from "./pointer.js";
import { Kind, Refusal, bytesOf, textOf } from "./stream.js";
import { Terminal } from "./terminal.js";
import { Typing } from "./typing.js";

/**
 * @typedef {object} Pane
 * @property {string} name
 * @property {string} machine
 * @property {string} title
 * @property {string[]} viewers
 * @property {string} [keyboard]
 * @property {boolean} suspended
 * @property {number | null} exit_code
 * @property {string[]} caps
 *
 * @typedef {object} Status
 * @property {Pane} pane
 * @property {string} name
 * @property {boolean} control
 * @property {boolean} keyboard
 * @property {string[]} [waiting]
 * @property {number} [left_ns]
 */

const inputChunk = 64 << 10;
// Those of viewer.css, for programs that ask.
const colors = { foreground: 0xdde2ea, background: 0x14171c };

/** @param {string} name */
const person = (name) => inert(name.replace(/^link:/, "guest ").replace(/^guest:/, ""));

/** @param {Status} status */
function others({ pane, name }) {
  const counts = new Map([[name, -1]]);
  for (const viewer of pane.viewers) counts.set(viewer, (counts.get(viewer) ?? 0) + 1);
  const here = [...counts].filter(([, count]) => count > 0).map(([who, count]) => person(who) + (count > 1 ? ` ×${count}` : ""));
  return here.length > 0 ? "with " + here.join(", ") : "nobody else is here";
}

/** @param {Status} status */
function role({ pane, control, keyboard }) {
  if (pane.exit_code !== null) return "ended";
  if (keyboard) return "you have the keyboard";
  if (pane.suspended && pane.caps.includes("control")) return "input suspended";
  return control && pane.keyboard ? person(pane.keyboard) + " has the keyboard" : "watching";
}

export class PaneView {
  #session;
  #life = new AbortController();
  #terminal;
  #typing = new Typing((bytes) => this.#type(bytes));
  #turn = element("span");
  /** @type {import("./stream.js").Stream | undefined} */
  #stream;
  /** @type {Status | undefined} */
  #status;
  #unacked = 0;
  #sentSize = "";

  /** @param {import("./session.js").Session} session */
  constructor(session) {
    const { signal } = this.#life, typing = this.#typing;
    const terminal = new Terminal(async (before, count) =>
      /** @type {import("./terminal.js").History} */ (await session.call("pane.history", { before, count })), signal);
    this.#session = session;
    this.#terminal = terminal;
    const zoom = button("Zoom in", () => {
      terminal.zoomed = !terminal.zoomed;
      zoom.textContent = terminal.zoomed ? "Fit" : "Zoom in";
      terminal.fit();
    });
    terminal.onfit = (shrinks) => (zoom.hidden = !shrinks);
    zoom.hidden = typing.bar.hidden = typing.field.hidden = true;
    terminal.live.append(typing.field);
    part("tools").replaceChildren(this.#turn, zoom, button("Scrollback", () => terminal.page(-1)));
    part("tools").addEventListener("mousedown", (event) => event.preventDefault(), { signal }); // typing goes on in the pane
    part("stage").replaceChildren(terminal.root, typing.bar);
    part("bar").hidden = false;

    followPointer(terminal, () => Boolean(this.#status?.keyboard), (bytes) => this.#send(bytes), signal);
    terminal.scroller.addEventListener("click", () => terminal.paused || typing.field.focus({ preventScroll: true }));
    addEventListener("keydown", (event) => this.#keydown(event), { signal });
    addEventListener("paste", (event) => {
      event.preventDefault();
      typing.paste(event.clipboardData?.getData("text/plain") ?? "");
    }, { signal });
    for (const name of ["focus", "blur"]) addEventListener(name, () => this.#tellFocus(), { signal });
    const resizes = new ResizeObserver(() => this.#resized());
    resizes.observe(terminal.root);
    signal.addEventListener("abort", () => resizes.disconnect());
    // Safari covers the page with its keyboard, where others shorten it.
    visualViewport?.addEventListener("resize", () => {
      if (visualViewport?.scale === 1) document.body.style.height = visualViewport.height + "px";
    }, { signal });
  }

  close() {
    this.#life.abort();
  }

  /** @returns {Promise<never>} */
  async follow() {
    for (;;) {
      const { size } = this.#terminal;
      this.#sentSize = JSON.stringify(size);
      try {
        await this.#session.request("pane.attach", { size }, (stream) => this.#attach(stream), true);
      } catch (thrown) {
        if (Refusal.of(thrown).code !== "exited") throw thrown;
      } finally {
        this.#stream = undefined;
      }
      // A preview outlasts the program, and so sees it start again, or the access end.
      await this.#session.request("pane.attach", { preview: true }, (stream) => this.#attach(stream, true), true);
    }
  }

  /** @param {import("./stream.js").Stream} stream */
  async #attach(stream, untilRestart = false) {
    this.#show(/** @type {Status} */ (await stream.result()));
    this.#stream = stream;
    this.#unacked = 0;
    stream.sendJSON(Kind.colors, colors);
    showTrouble("");
    this.#resized();
    if (!document.hasFocus()) this.#tellFocus();
    for (;;) {
      if (untilRestart && this.#status?.pane.exit_code === null) return;
      const { kind, payload } = await stream.next();
      if (kind === Kind.screen) this.#draw(stream, payload);
      else if (kind === Kind.status) this.#show(JSON.parse(textOf(payload)));
      else if (kind === Kind.notice) toast(inert(textOf(payload)));
      else if (kind === Kind.untyped) this.#refuse();
      else if (kind === Kind.bell) part("bar").animate({ backgroundColor: ["#4a5262", "#1c2027"] }, 300);
      else if (kind === Kind.clipboard) toast("The program offers text for your clipboard.", button("Copy", () => navigator.clipboard?.writeText(textOf(payload))));
    }
  }

  /**
   * Frames are acknowledged when they have been painted, so a hidden tab is sent no more.
   * @param {import("./stream.js").Stream} stream
   * @param {Uint8Array} frame
   */
  #draw(stream, frame) {
    this.#terminal.screen.apply(frame);
    if (this.#unacked++ > 0) return;
    requestAnimationFrame(() => {
      this.#terminal.paint();
      if (stream !== this.#stream) return;
      stream.send(Kind.ack, Uint8Array.of(this.#unacked));
      this.#unacked = 0;
    });
  }

  /** @param {Status} status */
  #show(status) {
    const was = this.#status, { pane, control, keyboard, waiting = [] } = status, { field, bar } = this.#typing;
    this.#status = status;
    const about = pane.exit_code === null ? pane.title : pane.exit_code < 0 ? "" : "exit code " + pane.exit_code;
    showHeading(pane.name, "on " + pane.machine + (about ? " · " + about : ""), role(status));
    part("role").classList.toggle("good", keyboard);
    part("people").textContent = part("people").title = pane.exit_code === null ? others(status) : "";
    this.#session.setLeft((status.left_ns ?? 0) / 1e9);
    field.hidden = bar.hidden = !control || pane.exit_code !== null;
    this.#terminal.root.classList.toggle("typing", keyboard);
    if (keyboard && !was?.keyboard) {
      this.#stream?.sendJSON(Kind.colors, colors);
      // Taking the focus would raise a phone's keyboard, or pull it out of an embedding page.
      if (document.hasFocus() && matchMedia("(pointer: fine)").matches) field.focus({ preventScroll: true });
    }

    let [label, move] = ["", ""];
    if (keyboard && waiting.length > 0) [label, move] = ["Hand over to " + person(waiting[0]), "give"];
    else if (control && !keyboard) [label, move] = waiting.includes(status.name) ? ["Stop asking", "withdraw"] : ["Ask for the keyboard", "ask"];
    if (this.#turn.textContent === label) return;
    this.#turn.replaceChildren(label && button(label, () => this.#stream?.send(Kind.keyboard, bytesOf(move)), "primary"));
  }

  #resized() {
    this.#terminal.fit();
    const size = JSON.stringify(this.#terminal.size);
    if (size !== this.#sentSize && this.#status?.control && this.#stream?.send(Kind.resize, bytesOf(size))) this.#sentSize = size;
  }

  #tellFocus() {
    if (this.#status?.control) this.#send(document.hasFocus() ? "\x1b[I" : "\x1b[O");
  }

  /** @param {KeyboardEvent} event */
  #keydown(event) {
    const terminal = this.#terminal, types = this.#status?.control;
    if (/^Page/.test(event.key) && !event.ctrlKey && (event.shiftKey || !types)) {
      event.preventDefault();
      terminal.page(event.key === "PageUp" ? -1 : 1);
    } else if (event.key === "Escape" && (terminal.inScrollback || (terminal.paused && !types))) {
      terminal.goLive();
    } else if (event.target instanceof HTMLButtonElement && /^(Tab|Enter| )$/.test(event.key)) {
      // the browser's own way among buttons
    } else if (types) {
      this.#typing.keydown(event, Boolean(terminal.selection));
    } else if (event.key.length === 1 && !event.ctrlKey && !event.metaKey) {
      this.#refuse();
    }
  }

  /** Says why something was not typed. */
  #refuse() {
    const { pane, control } = this.#status ?? {};
    if (pane?.exit_code !== null) toast("Nothing was typed: the program is not running.");
    else if (!pane.caps.includes("control")) toast("You can watch this pane, but not type in it.");
    else if (!control) toast("Nothing was typed: input is suspended.");
    else toast(`Nothing was typed: ${person(pane.keyboard ?? "someone else")} has the keyboard.`);
  }

  /** @param {string} text */
  #type(text) {
    if (!this.#status?.control || this.#status.pane.exit_code !== null) return this.#refuse();
    this.#terminal.goLive();
    if (!this.#send(text)) toast("Nothing was typed: there is no connection.");
  }

  /**
   * Input is never kept for a later connection, where it could land on something else.
   * @param {string} text
   */
  #send(text) {
    const bytes = bytesOf(text);
    for (let at = 0; at < bytes.length; at += inputChunk) {
      if (!this.#stream?.send(Kind.input, bytes.subarray(at, at + inputChunk))) return false;
    }
    return true;
  }
}
