// Keeps a page current: fetches it again, and patches the parts marked data-live.
"use strict";

const parts = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const thisYear = new Intl.DateTimeFormat(undefined, parts);
const otherYear = new Intl.DateTimeFormat(undefined, { ...parts, year: "numeric" });

function localise(page) {
  for (const time of page.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    time.textContent = (date.getFullYear() === new Date().getFullYear() ? thisYear : otherYear).format(date);
  }
}

// patch changes nodes in place, so that focus, selection and a click in progress
// survive. It replaces a control whose meaning has changed, so that a key or a
// click meant for "Confirm" cannot land on "Refund".
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE ||
      old.getAttribute("value") !== fresh.getAttribute("value")) {
    old.replaceWith(fresh);
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const olds = [...old.childNodes], news = [...fresh.childNodes];
  news.forEach((node, i) => (olds[i] ? patch(olds[i], node) : old.append(node)));
  olds.slice(news.length).forEach((node) => node.remove());
}

// A calm part holds still while someone points at one of its links.
const inUse = (part) => part.dataset.live === "calm" && part.querySelector("a:hover, a:focus-visible");

function report(state, text) {
  const pulse = document.getElementById("pulse");
  pulse.className = state;
  if (pulse.textContent !== text) pulse.textContent = text;
}

// Once a form is sent, the next page is on its way, and a refresh must not load another.
let leaving = false;
addEventListener("submit", () => (leaving = true));
addEventListener("pageshow", () => (leaving = false));

async function refresh() {
  const response = await fetch(document.body.dataset.source, { signal: AbortSignal.timeout(15000) });
  if (response.status === 401 && !leaving) return location.replace(response.url);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) return report("stale", `Not live: ${page.getElementById("trouble")?.textContent ?? response.status}`);
  localise(page);
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh && !inUse(part)) patch(part, fresh);
  }
  report("live", "Live");
}

async function follow(every) {
  report("live", "Live");
  for (let took = 0; ; ) {
    // A slow page is asked for less often.
    await new Promise((wake) => setTimeout(wake, Math.min(Math.max(every, 4 * took), 5000)));
    const began = performance.now();
    if (!document.hidden) await refresh().catch(() => report("stale", "Not live: no answer"));
    took = performance.now() - began;
  }
}

localise(document);
if (document.body.dataset.every) follow(Number(document.body.dataset.every));
