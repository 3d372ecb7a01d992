// Keys, pastes and composed text, as the bytes that a terminal would send. The daemon encodes them again
// for the program's modes, so none of those is needed here.

import { button, element, toast } from "./page.js";

const [shift, alt, ctrl] = [1, 2, 4];
const maxPaste = 1 << 20;
// A phone's keyboard reports Backspace only if there is something to delete.
const filler = " ";
const apple = /Mac|iPhone|iPad/.test(navigator.userAgent);

/** @type {Record<string, string>} */
const sequences = {
  ArrowUp: "1A", ArrowDown: "1B", ArrowRight: "1C", ArrowLeft: "1D", Home: "1H", End: "1F", Insert: "2~", Delete: "3~", PageUp: "5~", PageDown: "6~",
  F1: "11~", F2: "12~", F3: "13~", F4: "14~", F5: "15~", F6: "17~", F7: "18~", F8: "19~", F9: "20~", F10: "21~", F11: "23~", F12: "24~",
};
/** @type {Record<string, string>} */
const controls = { Escape: "\x1b", Enter: "\r", Tab: "\t", Backspace: "\x7f" };

/**
 * @param {string} key as in KeyboardEvent
 * @param {number} modifiers
 * @returns {string} nothing, for a key that a terminal does not have
 */
function encode(key, modifiers) {
  const sequence = sequences[key], char = controls[key] ?? key;
  if (sequence) return `\x1b[${sequence.slice(0, -1)};${modifiers + 1}${sequence.slice(-1)}`;
  if ([...char].length !== 1) return "";
  const lower = char.toLowerCase(), code = lower.codePointAt(0);
  // A symbol has its Shift in it already.
  if (!controls[key] && lower === char.toUpperCase()) modifiers &= ~shift;
  if (modifiers === 0 || (modifiers === shift && !controls[key])) return key === "Escape" ? "\x1b[27u" : char;
  return `\x1b[27;${modifiers + 1};${modifiers & ctrl && !(modifiers & shift) ? code : char.codePointAt(0)}~`;
}

/** @param {KeyboardEvent} event */
function modifiersOf(event) {
  // AltGr, and a Mac's Option, only choose a character.
  const chooses = event.getModifierState("AltGraph") || (apple && event.altKey && !event.ctrlKey && event.key.length === 1);
  return (event.shiftKey ? shift : 0) | (chooses ? 0 : (event.altKey ? alt : 0) | (event.ctrlKey ? ctrl : 0));
}

export class Typing {
  field = element("textarea", "field");
  bar = element("div", "keys");
  /** The modifiers that the bar holds down for the next key. */
  #latched = 0;
  /** @type {Map<number, HTMLElement>} */
  #latches = new Map();
  #type;

  /** @param {(bytes: string) => void} type */
  constructor(type) {
    const { field } = this;
    this.#type = type;
    for (const name of ["autocapitalize", "autocorrect", "autocomplete"]) field.setAttribute(name, "off");
    Object.assign(field, { spellcheck: false, wrap: "off", ariaLabel: "Type in the pane" });
    field.addEventListener("focus", () => this.#clear());
    field.addEventListener("compositionstart", () => field.classList.add("composing"));
    field.addEventListener("compositionend", () => this.#take());
    field.addEventListener("input", (event) => event instanceof InputEvent && event.isComposing ? this.#takeLatched() : this.#take());
    this.#fillBar();
  }

  #clear() {
    this.field.classList.remove("composing");
    this.field.value = filler;
  }

  /** Types what the field was given by something other than a key: an input method, dictation, a phone's keyboard. */
  #take() {
    const { value } = this.field;
    this.#clear();
    if (value === "") this.#press("Backspace", 0);
    for (const char of value.replace(/^\s/, "")) this.#press(char === "\n" ? "Enter" : char, 0);
  }

  /** Some phones compose every word, and Ctrl-C cannot wait for the end of one. */
  #takeLatched() {
    if (!this.#latched) return;
    this.field.blur();
    this.field.focus();
  }

  /**
   * @param {string} key
   * @param {number} modifiers
   */
  #press(key, modifiers) {
    const bytes = encode(key, modifiers | this.#latched);
    if (!bytes) return false;
    this.#latch(0);
    this.#type(bytes);
    return true;
  }

  /** @param {number} modifiers */
  #latch(modifiers) {
    this.#latched = modifiers;
    for (const [modifier, key] of this.#latches) key.ariaPressed = String(Boolean(modifiers & modifier));
  }

  /**
   * @param {KeyboardEvent} event
   * @param {boolean} selecting whether there is a selection, which Ctrl-C then copies
   */
  keydown(event, selecting) {
    if (event.isComposing || event.keyCode === 229 || event.metaKey) return;
    const modifiers = modifiersOf(event);
    // On another alphabet's layout, Ctrl and the key where C would be is still Ctrl-C.
    const key = modifiers & ctrl && /^\P{ASCII}$/u.test(event.key) && /^Key/.test(event.code) ? event.code[3].toLowerCase() : event.key;
    const clipboard = !apple && (modifiers & ~shift) === ctrl && (/^v$/i.test(key) || (selecting && /^c$/i.test(key)));
    if (clipboard && event.shiftKey && /^c$/i.test(key)) {
      event.preventDefault();
      document.execCommand("copy");
    }
    if (clipboard || (key === "Insert" && (modifiers === shift || selecting)) || !this.#press(key, modifiers)) return;
    event.preventDefault();
    this.field.focus({ preventScroll: true });
  }

  /**
   * With no control character left in it, a paste cannot end itself early.
   * @param {string} text
   */
  paste(text) {
    if (text.length > maxPaste || new Blob([text]).size > maxPaste) {
      toast("That paste is over the limit of 1 MiB, and nothing was typed. Paste it in parts.");
    } else if (text) {
      this.#type("\x1b[200~" + text.replace(/\r?\n/g, "\r").replace(/[^\P{Cc}\t\r]/gu, "") + "\x1b[201~");
    }
  }

  #fillBar() {
    /** @type {(label: string, key?: string) => HTMLElement} */
    const key = (label, name = label) => Object.assign(button(label, () => this.#press(name, 0)), { ariaLabel: name });
    /** @type {(label: string, modifier: number) => HTMLElement} */
    const latch = (label, modifier) => {
      const made = button(label, () => {
        this.#latch(this.#latched ^ modifier);
        this.field.focus({ preventScroll: true });
      });
      this.#latches.set(modifier, made);
      return made;
    };
    const paste = async () => {
      const text = await navigator.clipboard?.readText().catch(() => undefined);
      if (text === undefined) toast("This browser does not let the page read the clipboard. Paste from its keyboard instead.");
      else this.paste(text);
    };
    this.bar.append(
      key("Esc", "Escape"), key("Tab"), key("|"), key("/"), key("Home"), key("↑", "ArrowUp"), key("End"), key("PgUp", "PageUp"),
      latch("Ctrl", ctrl), latch("Alt", alt), button("Paste", paste), key("-"), key("←", "ArrowLeft"), key("↓", "ArrowDown"), key("→", "ArrowRight"), key("PgDn", "PageDown"),
    );
    this.bar.addEventListener("mousedown", (event) => event.preventDefault()); // the field keeps the focus, and the phone its keyboard
  }
}
