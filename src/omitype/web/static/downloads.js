// Check each download before it starts, since a browser shows no reason for one that fails.

import { createElement } from "./dom.js";

const errorElement = document.querySelector("#download-error");

/** Return why `url` cannot be downloaded, or the empty string. */
async function findDownloadError(url) {
  try {
    return (await fetch(url, { method: "HEAD" })).ok ? "" : await (await fetch(url)).text();
  } catch {
    return "The download failed, because omitype cannot be reached.";
  }
}

document.addEventListener("click", async (event) => {
  errorElement.hidden = true;
  const link = event.target.closest("a[download]");
  if (!link) return;
  event.preventDefault();
  const { href, download } = link;
  const message = await findDownloadError(href);
  if (message) Object.assign(errorElement, { textContent: message, hidden: false });
  else createElement("a", { href, download }).click(); // A detached link's click does not reach this listener.
});
