// The shared folder: its listing, a preview beside that, and with `files` the ways to change it.

import { ask, button, element, inert, part, sentences, showHeading, showTrouble, toast } from "./page.js";
import { formatSize, preview } from "./preview.js";
import { remember } from "./session.js";
import { Kind, Refusal, textOf } from "./stream.js";
import { download, upload } from "./transfer.js";

/**
 * @typedef {import("./transfer.js").Entry} Entry
 * @typedef {{of: Entry, files: Entry[], next?: string, left?: number}} Listing
 * @typedef {{caps: string[], left_ns?: number}} Standing
 */

const pageSize = 500;
const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {string} path */
const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

export class FolderView {
  #session;
  #life = new AbortController();
  #root;
  #path;
  #writes = false;
  /** @type {Listing | undefined} */
  #listing;
  /** These count requests, so that only the answer to the latest is shown. */
  #listings = 0;
  #previews = 0;
  #crumbs = element("nav", "crumbs");
  #list = element("div", "list");
  #side = element("section", "preview");
  #transfers = element("div", "transfers");
  #picker = Object.assign(element("input"), { type: "file", multiple: true, hidden: true });
  #changes = element("span", "", button("New folder", () => this.#makeFolder()), button("Upload", () => this.#picker.click(), "primary"), this.#picker);

  /** @param {import("./session.js").Session} session */
  constructor(session) {
    const { signal } = this.#life;
    this.#session = session;
    this.#root = session.admission?.on.slice("root:".length) ?? "";
    this.#path = this.#remembered();
    this.#side.hidden = this.#changes.hidden = true;
    part("tools").replaceChildren(button("Refresh", () => this.#open(this.#path)), this.#changes);
    part("stage").replaceChildren(element("div", "folder", element("section", "browse", this.#crumbs, this.#list), this.#side), this.#transfers);
    this.#picker.addEventListener("change", () => {
      this.#store([...(this.#picker.files ?? [])]);
      this.#picker.value = "";
    });
    // Left to itself, the browser would open a dropped file in place of the viewer.
    addEventListener("dragover", (event) => event.preventDefault(), { signal });
    addEventListener("drop", (event) => {
      event.preventDefault();
      if (this.#writes) this.#store([...(event.dataTransfer?.files ?? [])]);
      else toast("You can read this folder, but not change it.");
    }, { signal });
    addEventListener("keydown", (event) => event.key === "Escape" && !document.querySelector("dialog") && this.#closePreview(), { signal });
    addEventListener("popstate", () => location.hash || this.#open(this.#remembered()), { signal });
    addEventListener("beforeunload", (event) => this.#transfers.firstChild && event.preventDefault(), { signal });
  }

  close() {
    this.#life.abort();
  }

  /** @returns {string} */
  #remembered() {
    const path = history.state?.path;
    return path?.startsWith(this.#root + "/") ? path : this.#root;
  }

  /** @returns {Promise<never>} */
  follow() {
    return this.#session.request("files.standing", { path: this.#root }, async (stream) => {
      this.#stand(/** @type {Standing} */ (await stream.result()));
      showTrouble("");
      this.#open(this.#path);
      for (;;) {
        const { kind, payload } = await stream.next();
        if (kind === Kind.item) this.#stand(JSON.parse(textOf(payload)));
      }
    }, true);
  }

  /** @param {Standing} standing */
  #stand({ caps, left_ns = 0 }) {
    const wrote = this.#writes;
    this.#writes = caps.includes("files");
    this.#session.setLeft(left_ns / 1e9);
    showHeading(baseName(this.#root), "on " + this.#session.admission?.machine, this.#writes ? "you can change it" : "read only");
    part("role").classList.toggle("good", this.#writes);
    if (wrote !== this.#writes) this.#showListing();
  }

  /**
   * Runs something that the person asked for, and says so if it fails.
   * @param {string} failure
   * @param {() => Promise<unknown>} work
   */
  async #attempt(failure, work) {
    try {
      await work();
    } catch (thrown) {
      // A daemon's advice names commands, which a guest does not have.
      const message = Refusal.of(thrown).message.replaceAll(this.#root, baseName(this.#root)).replace(/(,? or [^;,]*|; [^;]*)(`|--| -r\b)[^;]*$/, "");
      if (!this.#life.signal.aborted) toast(`${failure}: ${sentences(message)}`);
    }
  }

  /** @param {string} path */
  #enter(path) {
    if (parent === window && path !== this.#path) history.pushState({ ...history.state, path }, ""); // a frame's steps would be its page's too
    this.#closePreview();
    this.#open(path);
  }

  /** @param {string} path */
  #open(path, after = "") {
    const mine = ++this.#listings;
    return this.#attempt("Cannot open " + inert(baseName(path)), async () => {
      const page = /** @type {Listing} */ (await this.#session.call("files.list", { path, after, limit: pageSize }).catch((thrown) => {
        if (!this.#listing && path !== this.#root) this.#open(this.#root);
        throw thrown;
      }));
      if (mine !== this.#listings) return;
      const moved = path !== this.#path;
      this.#listing = after ? { ...page, files: [...(this.#listing?.files ?? []), ...page.files] } : page;
      this.#path = path;
      remember({ path });
      this.#showListing();
      if (moved) this.#list.scrollTop = 0;
      if (page.of.type === "file") this.#preview(page.of);
    });
  }

  #showListing() {
    if (!this.#listing) return;
    const { of, files, next, left } = this.#listing, steps = this.#path.slice(this.#root.length).split("/");
    this.#changes.hidden = !this.#writes || of.type !== "dir";
    this.#crumbs.replaceChildren(...steps.map((step, i) =>
      button(inert(step || baseName(this.#root)), () => this.#enter(this.#root + steps.slice(0, i + 1).join("/")), "plain")));
    // Sorting a part of a long folder would hide where the next page begins.
    const order = new Intl.Collator(undefined, { numeric: true });
    const sorted = next || files.length > pageSize ? files : [...files].sort((a, b) => Number(b.type === "dir") - Number(a.type === "dir") || order.compare(a.name, b.name));
    this.#list.replaceChildren(...sorted.filter(({ name }) => !name.startsWith(".purser-part")).map((file) => this.#row(file)));
    if (next) this.#list.append(button(`Show more (${left?.toLocaleString()} left)`, () => this.#open(this.#path, next), "more"));
    if (files.length === 0) this.#list.append(element("p", "note", "This folder is empty." + (this.#writes ? " Drop files here to upload them." : "")));
  }

  /** @param {Entry} file */
  #row(file) {
    const name = button(inert(file.name) + (file.type === "dir" ? "/" : ""), () => this.#choose(file), "plain name " + file.type);
    name.title = name.textContent + (file.link ? " → " + inert(file.link) : "");
    name.disabled = file.type === "special";
    const size = element("span", "size", file.type === "file" ? formatSize(file.size) : file.type === "dir" ? "" : file.type);
    return element("div", "entry", name, size, element("span", "date", dates.format(new Date(file.modified))), this.#actions(file));
  }

  /** @param {Entry} file */
  #actions(file) {
    const actions = element("span", "actions");
    if (file.type === "file") actions.append(button("Download", () => this.#fetch(file)));
    if (this.#writes && file.path !== this.#root) actions.append(button("Rename", () => this.#rename(file)), button("Delete", () => this.#remove(file)));
    return actions;
  }

  /** @param {Entry} file */
  #choose(file) {
    return this.#attempt("Cannot open " + inert(file.name), async () => {
      const target = file.type === "link" ? /** @type {Entry} */ (await this.#session.call("files.stat", { path: file.path })) : file;
      if (target.type === "dir") this.#enter(target.path);
      else this.#preview({ ...target, name: file.name, path: file.path }); // a link is itself what is renamed or deleted
    });
  }

  /** @param {Entry} file */
  #preview(file) {
    const mine = ++this.#previews, body = element("div", "content", element("p", "note", "Reading…")), actions = this.#actions(file);
    actions.append(button("Close", () => this.#closePreview()));
    this.#side.replaceChildren(element("header", "", element("h2", "", inert(file.name)), actions), body);
    this.#side.hidden = false;
    return this.#attempt("Cannot show " + inert(file.name), async () => {
      const shown = await preview(this.#session, file).finally(() => body.replaceChildren());
      if (mine === this.#previews) body.append(...shown);
    });
  }

  #closePreview() {
    this.#previews++;
    this.#side.hidden = true;
    this.#side.replaceChildren();
  }

  /**
   * Shows a transfer's progress, with a way to stop it.
   * @param {string} label
   * @param {(progress: import("./transfer.js").Progress) => Promise<unknown>} work
   */
  async #transfer(label, work) {
    const stop = new AbortController(), meter = element("progress"), amount = element("span", "size");
    const row = element("div", "", element("span", "name", label), meter, amount, button("Stop", () => stop.abort()));
    this.#transfers.append(row);
    try {
      await work({
        signal: stop.signal,
        report(done, total) {
          meter.value = done / total;
          amount.textContent = `${formatSize(done)} of ${formatSize(total)}`;
        },
      });
    } catch (thrown) {
      throw stop.signal.aborted ? new Refusal("detached", "you stopped it") : thrown;
    } finally {
      row.remove();
    }
  }

  /** @param {Entry} file */
  #fetch(file) {
    return this.#attempt("Did not download " + inert(file.name), () => this.#transfer("↓ " + inert(file.name), async (progress) => {
      const href = URL.createObjectURL(await download(this.#session, file.path, progress));
      Object.assign(element("a"), { href, download: file.name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    }));
  }

  /** @param {File[]} files */
  async #store(files) {
    const session = this.#session, folder = this.#path;
    for (const file of files) {
      const name = inert(file.name);
      await this.#attempt("Did not upload " + name, async () => {
        const old = /** @type {Entry | undefined} */ (await session.call("files.stat", { path: folder + "/" + file.name, link: true }).catch(() => undefined));
        if (old && old.type !== "file") throw new Refusal("exists", "a folder or a link has that name; rename one of the two");
        if (old && (await ask(`${name} is there already. Replace it?`, "Replace")) === undefined) return;
        await this.#transfer("↑ " + name, (progress) => upload(session, folder, file, old, progress));
        if (old) this.#closePreview();
        toast(`Uploaded ${name}.`);
      });
    }
    this.#open(this.#path);
  }

  /**
   * @param {string} failure
   * @param {string} name the new one, if the change gives one
   * @param {() => Promise<unknown>} work
   */
  #change(failure, name, work) {
    return this.#attempt(failure, async () => {
      if (/\/|^(\.\.?|\s+)$/.test(name)) throw new Refusal("invalid", "a name cannot hold a slash, or be blank, . or ..; choose another");
      await work();
      this.#closePreview();
      await this.#open(this.#path);
    });
  }

  async #makeFolder() {
    const name = await ask("A new folder, named", "Create", "");
    if (name) this.#change("Did not make it", name, () => this.#session.call("files.mkdir", { path: this.#path + "/" + name }));
  }

  /** @param {Entry} file */
  async #rename({ name, path }) {
    const wanted = await ask(`Rename ${inert(name)} to`, "Rename", name);
    if (!wanted || wanted === name) return;
    this.#change("Did not rename " + inert(name), wanted, async () => {
      const to = path.slice(0, -name.length) + wanted;
      // If a folder has that name, a move would go into it.
      if (await this.#session.call("files.stat", { path: to, link: true }).catch(() => undefined)) {
        throw new Refusal("exists", "that name is taken; choose another");
      }
      await this.#session.call("files.mv", { path, to });
    });
  }

  /** @param {Entry} file */
  async #remove({ name, path, type }) {
    if ((await ask(`Delete ${inert(name)}${type === "dir" ? ", and all that it holds" : ""}? This cannot be undone.`, "Delete")) === undefined) return;
    this.#change("Did not delete " + inert(name), "", () => this.#session.call("files.rm", { path, recursive: type === "dir" }));
  }
}
