// Keeps a page current: fetches it again, and patches the parts marked data-live.

const parts = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const thisYear = new Intl.DateTimeFormat(undefined, parts);
const otherYear = new Intl.DateTimeFormat(undefined, { ...parts, year: "numeric" });

function localise(page) {
  for (const time of page.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    time.textContent = (date.getFullYear() === new Date().getFullYear() ? thisYear : otherYear).format(date);
  }
}

const meaning = (element) => ["value", "id", "data-key"].map((name) => element.getAttribute(name)).join();

// patch changes nodes in place, so that focus, ticks and a click in progress
// survive. It replaces an element whose meaning has changed, so that a key or a
// click meant for "Confirm" cannot land on "Refund".
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE || meaning(old) !== meaning(fresh)) {
    old.replaceWith(fresh);
    return;
  }
  if (old.nodeName === "DETAILS") fresh.open = old.open;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const olds = [...old.childNodes], news = [...fresh.childNodes];
  news.forEach((node, i) => (olds[i] ? patch(olds[i], node) : old.append(node)));
  olds.slice(news.length).forEach((node) => node.remove());
}

// A calm part holds still while someone points at one of its links.
const inUse = (part) => part.dataset.live === "calm" && part.querySelector("a:hover, a:focus-visible");

const every = Number(document.body.dataset.every ?? 0);
const standsIn = document.getElementById("trouble"); // for a page that could not be shown

// Until a page has shown a change, an outage must not leave it in doubt.
export const noteChange = () => sessionStorage.setItem("changed", "yes");

// report takes the reason why the page is not live, or "" if it is.
function report(reason) {
  const outage = document.getElementById("outage");
  if (!reason) sessionStorage.removeItem("changed");
  const changed = sessionStorage.getItem("changed") ? "Your last change was made. " : "";
  const text = changed + (reason && !standsIn ? `This page is out of date: ${reason}. It keeps trying.` : "");
  if (outage.textContent !== text) outage.textContent = text;
  outage.hidden = !text;
  document.body.classList.toggle("stale", Boolean(reason));
  document.getElementById("pulse").textContent = reason ? "Not live" : "Live";
  for (const button of document.querySelectorAll("main button")) {
    if (reason && !button.disabled) button.disabled = button.frozen = true;
    if (!reason && button.frozen) button.disabled = button.frozen = false;
  }
}

async function load(address) {
  try {
    const response = await fetch(address, { signal: AbortSignal.timeout(12000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const trouble = page.getElementById("trouble")?.textContent;
    const replaces = standsIn && trouble && trouble !== standsIn.textContent; // one trouble has given way to another
    if (response.ok || response.status === 401 || replaces) return { page, signedOut: response.status === 401 };
    return { reason: trouble ?? `the server answered ${response.status}` };
  } catch {
    return { reason: "the server is not answering" };
  }
}

let begun = 0, superseded = 0;

// refresh brings the page up to date. Its answer takes the place of any that was asked for earlier.
export async function refresh() {
  superseded = begun;
  await update();
}

async function update() {
  const turn = ++begun;
  const { page, signedOut, reason } = await load(location.href);
  if (turn <= superseded) return;
  superseded = turn;
  if (reason) return report(reason);
  // While a form's outcome is open, only this page can learn it.
  if (signedOut || standsIn) return document.body.classList.contains("busy") || location.reload();
  report("");
  localise(page);
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh && !inUse(part)) patch(part, fresh);
  }
  dispatchEvent(new Event("refreshed"));
}

async function follow() {
  report(standsIn?.textContent ?? "");
  addEventListener("pageshow", (event) => event.persisted && refresh());
  for (let took = 0; ; ) {
    // A slow page is asked for less often.
    await new Promise((wake) => setTimeout(wake, Math.min(Math.max(every, 4 * took), 3000)));
    const began = performance.now();
    if (!document.hidden) await update();
    took = performance.now() - began;
  }
}

localise(document);
if (every) follow();
