// Takes a full-page screenshot with a browser that another machine serves. It needs playwright-core.
//
//     purser browser work --machine alpha --local 9222 &
//     node screenshot.cjs http://127.0.0.1:9222 http://localhost:3000 page.png
// @ts-check
const { chromium } = require("playwright-core");

/**
 * @param {string} address what `purser browser` printed
 * @param {string} url the page, as the browser's machine reaches it
 * @param {string} path where to save the picture, on this machine
 * @returns {Promise<void>}
 */
async function screenshot(address, url, path) {
  const browser = await chromium.connectOverCDP(address);
  try {
    const page = await browser.contexts()[0].newPage(); // the first context is the profile's own, with its logins
    await page.goto(url);
    await page.screenshot({ path, fullPage: true });
    console.log(await page.title());
    await page.close();
  } finally {
    await browser.close(); // which only disconnects
  }
}

const [address, url, path] = process.argv.slice(2);
screenshot(address, url, path).catch((/** @type {Error} */ error) => {
  console.error(error.message);
  process.exitCode = 1;
});
