// What every view shares: the bar, passing messages, questions, and the page that says why access ended.
// Text enters the document only as text nodes.

/** @typedef {import("./stream.js").Refusal} Refusal */

/** @param {string} id */
export const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} label
 * @param {() => unknown} press
 */
export function button(label, press, className = "") {
  const made = element("button", className, label);
  made.type = "button";
  made.addEventListener("click", press);
  return made;
}

/**
 * Spells out what would be invisible or would reorder its neighbours: controls, and bytes that are not UTF-8.
 * @param {string} text
 */
export function inert(text) {
  return text.replace(/[\p{Cc}\p{Cs}\p{Bidi_Control}\u2028\u2029]/gu, (char) => {
    const code = char.charCodeAt(0);
    if (code < 0x80) return "^" + String.fromCharCode(code ^ 0x40);
    const hex = code.toString(16).toUpperCase();
    return code >= 0xdc80 && code <= 0xdcff ? `<${hex.slice(2)}>` : `<U+${hex.padStart(4, "0")}>`;
  });
}

/**
 * Turns "what happened; what to do" into sentences.
 * @param {string} message
 */
export function sentences(message) {
  return inert(message).replace("; check its spelling", ", or it has been moved").replace(/^(its?|the|this|that|you|your|there|an?|no|nothing|only|all)\b|; [a-z]/g, (start) =>
    start[0] === ";" ? ". " + start[2].toUpperCase() : start[0].toUpperCase() + start.slice(1)).replace(/[^.]$/, "$&.");
}

/**
 * Shows a line for a few seconds.
 * @param {string} text
 * @param {...Node} actions
 */
export function toast(text, ...actions) {
  const shelf = part("toasts");
  for (const old of shelf.querySelectorAll(".toast")) if (old.firstChild?.textContent === text) old.remove();
  const made = element("div", "toast", element("span", "", text), ...actions);
  shelf.append(made);
  shelf.querySelector(".toast:nth-last-child(4)")?.remove();
  setTimeout(() => made.remove(), 4000 + 40 * text.length + 4000 * actions.length);
}

/**
 * Says what is wrong until it is called with nothing.
 * @param {string} text
 */
export function showTrouble(text) {
  part("trouble").textContent = text;
  part("trouble").hidden = !text;
  document.body.classList.toggle("stale", Boolean(text));
}

/**
 * @param {string} name
 * @param {string} about
 * @param {string} role
 */
export function showHeading(name, about, role) {
  part("name").textContent = inert(name);
  part("about").textContent = inert(about);
  part("role").textContent = role;
  part("bar").hidden = false;
  document.title = inert(name) + " · Purser";
}

/**
 * @param {number} seconds
 * @param {boolean} urgent
 */
export function showLeft(seconds, urgent) {
  const s = Math.max(Math.ceil(seconds), 0), m = Math.ceil(s / 60), h = Math.floor(m / 60);
  const text = s < 60 ? `${s}s` : h === 0 ? `${m}m` : h >= 48 ? `${Math.floor(h / 24)}d` : m % 60 ? `${h}h ${m % 60}m` : `${h}h`;
  part("left").textContent = text + " left";
  part("left").classList.toggle("urgent", urgent);
}

/** @type {Record<string, string>} */
const headlines = {
  no_token: "This link is incomplete",
  token_malformed: "This link is malformed",
  token_foreign: "This link is not for this server",
  access_expired: "Your access has expired",
  access_revoked: "Your access was revoked",
  claimed: "This link is in use",
  closed: "The pane was closed",
  not_found: "What was shared is gone",
};

/**
 * Takes everything off the page, and says why.
 * @param {Refusal} reason
 * @param {string} usual what to say if the reason has nothing to add to its headline
 */
export function showEnding(reason, usual = "Ask whoever shared this, if you still need it.") {
  const headline = headlines[reason.code] ?? "This cannot be opened";
  const message = sentences(reason.message), advice = message === headline + "." ? usual : message;
  const ending = element("section", "ending", element("h1", "", headline), element("p", "", advice));
  ending.dataset.code = reason.code;
  ending.setAttribute("role", "alert");
  for (const id of ["name", "about", "people", "tools", "toasts"]) part(id).replaceChildren();
  part("stage").replaceChildren(ending);
  part("bar").hidden = true;
  showTrouble("");
  document.title = headline + " · Purser";
}

/**
 * Asks a question, with a field if there is a value to edit. The browser's own dialogs are often blocked in a frame.
 * @param {string} question
 * @param {string} verb
 * @param {string} [value]
 * @returns {Promise<string | undefined>} what the field holds, or nothing if the person declined
 */
export function ask(question, verb, value) {
  const field = element("input"), yes = element("button", value === undefined ? "danger" : "primary", verb);
  const no = button("Cancel", () => dialog.close());
  const label = element("label", "", question, value === undefined ? "" : field);
  const form = element("form", "", label, element("div", "actions", no, yes));
  const dialog = element("dialog", "", form);
  form.method = "dialog";
  yes.value = "yes";
  field.value = value ?? "";
  field.required = true;
  field.autocapitalize = "off";
  part("stage").append(dialog);
  dialog.showModal();
  field.setSelectionRange(0, field.value.replace(/(.)\.[^.]*$/, "$1").length);
  return new Promise((resolve) => dialog.addEventListener("close", () => {
    dialog.remove();
    resolve(dialog.returnValue === "yes" ? field.value : undefined);
  }));
}
