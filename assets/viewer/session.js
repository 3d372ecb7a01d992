// The token and what it opens: where it is kept, how it is renewed, and coming back after a lost connection.

import { sentences, showEnding, showLeft, showTrouble, toast } from "./page.js";
import { Refusal, Stream } from "./stream.js";

// A new token is first asked for so long before the end, and then again so often.
const renewAheadMs = 90_000, renewEveryMs = 10_000;

/**
 * @typedef {object} Admission
 * @property {string} grant
 * @property {string} machine
 * @property {string} on
 * @property {string[]} caps
 * @property {number} left_s
 * @property {string} [issuer] the origin of the workplace that signed the token
 * @property {string} [secret] what this browser must present from now on, in place of the link's token
 *
 * @typedef {object} View
 * @property {() => Promise<never>} follow shows the target until that fails
 * @property {() => void} close
 */

// After these, trying again would get the same answer.
const endings = new Set([
  "access_expired", "access_revoked", "token_malformed", "token_foreign", "claimed", "denied", "not_found", "closed", "protocol", "invalid",
]);
const framed = parent !== window;
const warningSeconds = 300;

/**
 * Storage can be forbidden, and then a secret lasts as long as the tab.
 * @template T
 * @param {(storage: Storage) => T} use
 */
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

/** @param {number} words */
const randomText = (words) => crypto.getRandomValues(new Uint32Array(words)).reduce((text, word) => text + word.toString(36), "");

/**
 * Keeps something across a reload, and out of the address bar.
 * @param {{token?: string, link?: string, path?: string}} state
 */
export function remember(state) {
  history.replaceState({ ...history.state, ...state }, "", location.pathname);
}

/**
 * Reads a token's issuer without checking it, to know whom to ask if the server will not say.
 * @param {string} token
 */
function claimedIssuer(token) {
  try {
    const claims = JSON.parse(atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/")));
    const url = new URL(claims.iss);
    return /^https?:$/.test(url.protocol) ? url.origin : "";
  } catch {
    return "";
  }
}

export class Session {
  token = "";
  /** @type {Admission | undefined} */
  admission;
  #link = "";
  #issuer = "";
  #browser = randomText(2);
  #claim = randomText(4);
  /** @type {Stream | undefined} The one that lasts as long as the view. */
  #lasting;
  #widened = false;
  /** @type {Set<Stream>} */
  #streams = new Set();
  /** @type {View | undefined} */
  #view;
  #ended = "";
  #endsAt = 0;
  #renewAt = Infinity;
  #wake = () => {};

  constructor() {
    const given = new URLSearchParams(location.hash.slice(1)).get("token")?.trim();
    if (given) remember({ link: given, token: stored((s) => s.getItem(given)) ?? given });
    this.#link = history.state?.link ?? "";
    this.token = history.state?.token ?? "";
    this.#issuer = framed ? claimedIssuer(this.token) : "";
    addEventListener("message", (event) => this.#hear(event));
    addEventListener("online", () => this.#wake());
    document.addEventListener("visibilitychange", () => this.#wake());
  }

  /**
   * Shows what the token opens, until its access ends.
   * @param {(admission: Admission) => Promise<View>} viewOf
   */
  async run(viewOf) {
    const ticker = setInterval(() => this.#tick(), 1000);
    for (let failures = 0; !this.#ended; failures++) {
      const began = Date.now();
      try {
        const admission = await this.#open(this.token);
        this.#view ??= await viewOf(admission);
        await this.#view.follow();
      } catch (thrown) {
        const reason = Refusal.of(thrown);
        if (endings.has(reason.code)) this.#end(reason);
        if (this.#ended) break;
        const expected = this.#widened;
        this.#widened = false;
        if (expected) continue;
        if (Date.now() - began > 10_000) failures = 0;
        showTrouble(sentences(reason.message) + " Trying again…");
        await new Promise((resolve) => {
          this.#wake = () => resolve(undefined);
          setTimeout(resolve, Math.min(250 * 2 ** failures, 5000) * (0.5 + Math.random() / 2));
        });
      }
    }
    clearInterval(ticker);
  }

  /** @param {Refusal} reason */
  #end(reason) {
    if (this.#ended) return;
    this.#ended = reason.code;
    for (const stream of this.#streams) stream.close();
    this.#view?.close();
    showEnding(reason, this.#issuer && reason.code === "access_revoked"
      ? "Its owner or the workplace ended it, or the workplace could not be asked. Ask there, if you still need it." : undefined);
    if (reason.code.startsWith("access_")) stored((s) => s.removeItem(this.#link));
    if (reason.code === "access_expired") this.#askParent();
  }

  /**
   * Has the server check a token, and goes on with it if it is good.
   * @param {string} token
   */
  async #open(token) {
    if (!/^[\w.-]{1,8192}$/.test(token)) {
      throw new Refusal("token_malformed", "its token has characters that no token has; copy the whole link again, and nothing after it");
    }
    const response = await fetch("v1/guest?browser=" + this.#browser, {
      method: "POST", headers: { Authorization: "Bearer " + token, "Purser-Claim": this.#claim }, signal: AbortSignal.timeout(20_000),
    }).catch(() => undefined);
    const answer = await response?.json().catch(() => undefined);
    if (answer?.error) throw new Refusal(answer.error.code, answer.error.message);
    if (!response?.ok || !answer) throw new Refusal("unreachable", "the server cannot be reached");

    const admission = /** @type {Admission} */ (answer), { secret } = admission;
    if (secret) stored((s) => s.setItem(this.#link, secret));
    this.token = secret ?? token;
    remember({ token: this.token });
    if (this.admission && this.admission.grant !== admission.grant) location.reload();
    this.admission = admission;
    this.#issuer = framed ? (admission.issuer ?? "") : "";
    this.#renewAt = Date.now() + Math.max(1000 * admission.left_s - renewAheadMs, 500 * admission.left_s);
    this.setLeft(admission.left_s);
    return admission;
  }

  /** @param {number} seconds */
  setLeft(seconds) {
    this.#endsAt = Date.now() + 1000 * seconds;
    this.#tick();
  }

  #tick() {
    if (!this.admission || this.#ended) return;
    const now = Date.now(), left = (this.#endsAt - now) / 1000;
    showLeft(left, left < (this.#issuer ? 30 : warningSeconds));
    if (now >= this.#renewAt) {
      this.#renewAt = now + Math.min((1000 * left) / 3, renewEveryMs);
      this.#askParent();
    }
  }

  #askParent() {
    if (this.#issuer) parent.postMessage({ type: "delegated-token-needed" }, this.#issuer);
  }

  /** @param {MessageEvent} event */
  async #hear({ source, origin, data }) {
    if (source !== parent || !this.#issuer || origin !== this.#issuer) return;
    if (data?.type !== "delegated-token" || typeof data.token !== "string" || claimedIssuer(data.token) !== origin) return;
    if (this.#ended && !this.#ended.startsWith("access_")) return;
    try {
      const before = this.admission?.caps.length ?? 0, { caps } = await this.#open(data.token);
      if (this.#ended) location.reload();
      // A stream never exceeds the token that opened it, so control needs another. The picture stays meanwhile.
      this.#widened = caps.length > before && Boolean(this.#lasting);
      if (this.#widened) this.#lasting?.close();
    } catch (thrown) {
      if (!this.#ended) toast("Your access could not be renewed. " + sentences(Refusal.of(thrown).message));
    }
  }

  /**
   * Makes a request, and has use read its stream, which is then closed.
   * @template T
   * @param {string} op
   * @param {object} args
   * @param {(stream: Stream) => Promise<T>} use
   * @param {boolean} lasting whether it is the view's own, which is never expected to end
   */
  async request(op, args, use, lasting = false) {
    const url = new URL("v1/guest/stream?browser=" + this.#browser, location.href);
    url.protocol = url.protocol.replace("http", "ws");
    const pane = this.admission?.on.match(/^pane:(.*)/)?.[1];
    const stream = new Stream(url, this.token, { op, protocol: 1, pane, args });
    this.#streams.add(stream);
    if (lasting) (this.#lasting = stream).watch();
    try {
      return await use(stream);
    } finally {
      this.#streams.delete(stream);
      if (lasting) this.#lasting = undefined;
      stream.close();
    }
  }

  /**
   * @param {string} op
   * @param {object} args
   */
  call(op, args) {
    return this.request(op, args, (stream) => stream.result());
  }
}
