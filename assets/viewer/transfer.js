// Reads and writes one file, in the steps that docs/files.md describes.

import { Checksum } from "./blake2b.js";
import { Kind, Refusal, textOf } from "./stream.js";

/**
 * @typedef {import("./session.js").Session} Session
 * @typedef {{name: string, path: string, type: string, size: number, mode: string, modified: string, link?: string}} Entry
 * @typedef {{signal: AbortSignal, report: (done: number, total: number) => void}} Progress
 */

const frameSize = 256 << 10;
// Handing parts to the browser as they come lets it keep a large download on disk.
const partsPerBlob = 64;

/**
 * @param {Session} session
 * @param {string} path
 * @param {number} limit
 */
export function readStart(session, path, limit) {
  return session.request("files.cat", { path, limit }, async (stream) => {
    const parts = [];
    await stream.result();
    for (let frame = await stream.next(); frame.kind !== Kind.eof; frame = await stream.next()) {
      if (frame.kind === Kind.data) parts.push(frame.payload);
    }
    return new Uint8Array(await new Blob(parts).arrayBuffer());
  });
}

/**
 * @param {Session} session
 * @param {string} path
 * @param {Progress} progress
 * @returns {Promise<Blob>} of a type that no browser displays
 */
export function download(session, path, { signal, report }) {
  return session.request("files.get", { path }, async (stream) => {
    signal.addEventListener("abort", () => stream.close());
    const file = /** @type {Entry} */ (await stream.result()), sum = new Checksum(), blobs = [], parts = [];
    if (file.type !== "file") throw new Refusal("invalid", "it is not a file; open it, and download what it holds");
    for (let done = 0; ; ) {
      const { kind, payload } = await stream.next();
      if (kind === Kind.data) {
        sum.add(payload);
        if (parts.push(payload) === partsPerBlob) blobs.push(new Blob(parts.splice(0)));
        report((done += payload.length), file.size);
        continue;
      }
      const checksum = kind === Kind.item ? JSON.parse(textOf(payload)).checksum : undefined;
      if (!checksum && kind !== Kind.eof) continue;
      if (checksum !== sum.finish()) throw new Refusal("unverified", "it did not arrive as it was sent; try again");
      return new Blob([...blobs, ...parts], { type: "application/octet-stream" });
    }
  });
}

/**
 * @param {Session} session
 * @param {string} folder
 * @param {File} file
 * @param {Entry | undefined} replacing what is there, whose mode is kept; without it nothing is replaced
 * @param {Progress} progress
 */
export function upload(session, folder, file, replacing, { signal, report }) {
  const { name, size } = file;
  return session.request("files.put", { path: folder + "/", name, no_clobber: !replacing }, async (stream) => {
    signal.addEventListener("abort", () => stream.close());
    await stream.result();
    const sum = new Checksum(), modified = new Date(file.lastModified).toISOString();
    stream.sendJSON(Kind.item, { total: { files: 1, bytes: size } });
    stream.sendJSON(Kind.item, { file: { name, type: "file", size, mode: replacing?.mode ?? "0644", modified } });
    for (let done = 0; done < size; ) {
      const bytes = new Uint8Array(await file.slice(done, done + frameSize).arrayBuffer().catch(() => new ArrayBuffer(0)));
      if (bytes.length === 0) throw new Refusal("failed", "the browser cannot read it, as when it is a folder or has just changed; choose a file");
      sum.add(bytes);
      if (!stream.send(Kind.data, bytes)) break; // the last frame says why
      report((done += bytes.length), size);
      await stream.drained();
    }
    stream.sendJSON(Kind.item, { checksum: sum.finish() });
    stream.send(Kind.eof);
    while ((await stream.next()).kind !== Kind.item);
  });
}
