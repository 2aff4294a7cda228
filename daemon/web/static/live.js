// Every page works without this. It keeps an open one current, and adds the copy button.
"use strict";

const main = document.getElementById("main");
const stale = document.getElementById("stale");

// morph changes only what differs, so that focus, selection and scroll position stay.
function morph(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!shown.cloneNode().isEqualNode(fresh.cloneNode())) return shown.replaceWith(fresh);
  const before = [...shown.childNodes];
  const after = [...fresh.childNodes];
  after.forEach((node, i) => (before[i] ? morph(before[i], node) : shown.append(node)));
  before.slice(after.length).forEach((node) => node.remove());
}

function focusKey(element) {
  return element.id || element.getAttribute("href");
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
  if (response.redirected || response.status === 404) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.getElementById("main");
  const focused = document.activeElement;
  document.title = page.title;
  main.dataset.refresh = fresh.dataset.refresh;
  morph(main, fresh);
  if (!focused.isConnected) [...main.querySelectorAll("a, button")].find((e) => focusKey(e) === focusKey(focused))?.focus();
}

async function keepCurrent() {
  // A page that is slow to make is asked for less often.
  for (let took = 0; main.dataset.refresh > 0; ) {
    await new Promise((resolve) => setTimeout(resolve, Math.max(main.dataset.refresh, Math.min(5 * took, 30000))));
    const start = performance.now();
    stale.hidden = await refresh().then(() => true, () => false);
    took = performance.now() - start;
  }
}
keepCurrent();

const copy = document.getElementById("copy");
if (copy && navigator.clipboard) {
  copy.hidden = false;
  // The module is of the form as it was sent.
  document.getElementById("wish").addEventListener("input", () => (copy.disabled = true));
  copy.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.getElementById("module").textContent);
    copy.textContent = "Copied";
  });
}
