// Shows a file without running it. Markup is text here, and a picture is only ever an <img>.

import { element, inert } from "./page.js";
import { readStart } from "./transfer.js";

const maxText = 512 << 10, maxPicture = 24 << 20;

const pictureTypes = new Map([
  ["png", "png"], ["jpg", "jpeg"], ["jpeg", "jpeg"], ["gif", "gif"], ["webp", "webp"], ["avif", "avif"], ["bmp", "bmp"], ["ico", "x-icon"], ["svg", "svg+xml"],
]);

/** @param {number} bytes */
export function formatSize(bytes) {
  const unit = Math.min(Math.floor(Math.log10(Math.max(bytes * 1.0005, 1)) / 3), 4);
  return unit === 0 ? bytes + " B" : (bytes / 1000 ** unit).toPrecision(3) + " " + " kMGT"[unit] + "B";
}

/** @param {string} text */
const note = (text) => element("p", "note", text);

/**
 * A data: address has an origin of its own, even if the person opens it in a tab. A blob: would have the viewer's.
 * @param {Blob} blob
 */
async function picture(blob) {
  const reader = new FileReader(), image = element("img");
  await new Promise((resolve) => {
    reader.addEventListener("loadend", resolve);
    reader.readAsDataURL(blob);
  });
  image.src = String(reader.result);
  return image.decode().then(() => image, () => undefined);
}

/**
 * @param {import("./session.js").Session} session
 * @param {import("./transfer.js").Entry} file
 * @returns {Promise<Node[]>}
 */
export async function preview(session, { name, path, size }) {
  if (size === 0) return [note("This file is empty.")];
  const type = pictureTypes.get(name.toLowerCase().split(".").pop() ?? "");
  if (type && size > maxPicture) return [note("This picture is too large to show here. Download it instead.")];
  const whole = await readStart(session, path, type ? maxPicture : maxText);
  const image = type && (await picture(new Blob([whole], { type: "image/" + type })));
  if (image) return [Object.assign(image, { alt: inert(name) })];

  const bytes = whole.subarray(0, maxText), cut = size > maxText;
  const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : bytes[0] === 0xfe && bytes[1] === 0xff ? "utf-16be" : "utf-8";
  const text = new TextDecoder(encoding).decode(bytes, { stream: cut });
  if (text.slice(0, 8192).includes("\0")) return [note("This is neither text nor a picture that the browser can show. Download it instead.")];
  const shown = element("pre", "", text.replaceAll("\r\n", "\n").replace(/[^\t\n]+/g, inert));
  return cut ? [note(`The first ${formatSize(maxText)} of ${formatSize(size)}. Download it for the rest.`), shown] : [shown];
}
