// Drives one browser from two connections at once, and prints what each saw.
// @ts-check
const { chromium } = require("playwright-core");

/**
 * @param {string} address
 * @param {string} url
 * @param {string} name
 * @returns {Promise<string>}
 */
async function drive(address, url, name) {
  const browser = await chromium.connectOverCDP(address);
  const page = await (await browser.newContext()).newPage();
  await page.goto(url);
  await page.fill("input", name);
  await page.click("button");
  const greeting = await page.textContent("output");
  await browser.close();
  return String(greeting);
}

const [address, url] = process.argv.slice(2);
Promise.all([drive(address, url, "one"), drive(address, url, "two")]).then((/** @type {string[]} */ seen) => console.log(seen.join("; ")));
