// Runs each line of its input, a JSON string, as the body of an async function, and answers with a line of JSON.
// Scripts share globals. Nothing but loopback resolves.

const { createInterface } = require("node:readline");
const { chromium } = require("playwright-core");

/**
 * @typedef {object} Seen
 * @property {string[]} faults what the page threw, and what its security policy stopped
 * @property {{url: string, referer?: string}[]} requests
 */

async function main() {
  const [executablePath, patience] = process.argv.slice(2);
  const browser = await chromium.launch({ executablePath, args: ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"] });
  /** @type {Seen} */
  const seen = { faults: [], requests: [] };

  /**
   * Makes a page in a browser of its own, as far as storage and connections go.
   * @param {import("playwright-core").BrowserContextOptions} [options]
   */
  async function fresh(options) {
    const context = await browser.newContext({ ignoreHTTPSErrors: true, viewport: { width: 1100, height: 700 }, ...options });
    context.setDefaultTimeout(Number(patience));
    context.on("weberror", (fault) => seen.faults.push(String(fault.error().stack)));
    context.on("console", (message) => /Content Security Policy|TrustedHTML/.test(message.text()) && seen.faults.push(message.text()));
    context.on("request", (request) => seen.requests.push({ url: request.url(), referer: request.headers().referer }));
    const page = await context.newPage();
    page.on("websocket", (socket) => seen.requests.push({ url: socket.url() }));
    return page;
  }

  Object.assign(globalThis, { browser, fresh, seen });
  const AsyncFunction = /** @type {FunctionConstructor} */ (main.constructor);
  for await (const line of createInterface({ input: process.stdin })) {
    try {
      console.log(JSON.stringify({ value: await AsyncFunction(JSON.parse(line))() }));
    } catch (error) {
      console.log(JSON.stringify({ error: String(error) }));
    }
  }
  await browser.close();
}

main();
