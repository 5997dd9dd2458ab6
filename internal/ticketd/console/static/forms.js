// Sends forms without leaving the page. So a refusal keeps what was typed, Back
// never meets a POST, and a form whose outcome is unknown is sent until it is known.

import { noteChange, refresh } from "./live.js";

const signsIn = document.body.matches(".gate");
const busy = () => document.body.classList.contains("busy");
const setBusy = (on) => document.body.classList.toggle("busy", on);
const pageState = () => document.querySelector("[data-state]")?.dataset.state;

// A refusal is true of the state that the page has next, and goes when that does.
let refusedIn = null;

function say(slot, tone, text) {
  slot.className = `notice answer ${tone}`;
  if (slot.textContent !== text) slot.textContent = text;
  if (slot.hidden) {
    slot.hidden = false;
    slot.scrollIntoView({ block: "nearest" });
  }
}

function clearAnswers() {
  refusedIn = null;
  for (const slot of document.querySelectorAll(".answer")) slot.hidden = true;
}

addEventListener("refreshed", () => {
  if (refusedIn && !busy() && (refusedIn.state ??= pageState()) !== pageState()) clearAnswers();
});

// post returns an answer, as handle.go defines it.
async function post(address, body) {
  try {
    const response = await fetch(address, { method: "POST", body, headers: { Accept: "application/json" }, signal: AbortSignal.timeout(30000) });
    const { status, headers } = response;
    if (headers.get("Content-Type") === "application/json") return { status, ...(await response.json()) };
    return { refusal: `the server answered ${status}`, unknown: status >= 500 || status < 400 }; // from a proxy
  } catch {
    return { refusal: "the server is not answering", unknown: true };
  }
}

// The statuses with which a sale refuses. Those of a proxy are not passed on by post.
const refusals = [404, 409, 410, 422];

const holdBack = (event) => event.preventDefault();

// settle sends a form until the answer is final. After one unknown outcome, only the
// sale's own word is: an outage, a proxy or another session says nothing of the first try.
async function settle(address, body, slot) {
  let answer = await post(address, body);
  if (!answer.unknown) return answer;
  addEventListener("beforeunload", holdBack);
  while (!answer.next && !refusals.includes(answer.status)) {
    const remedy = [401, 403].includes(answer.status) ? "Sign in with the admin key in another tab." : "It is safe, and takes effect once at most.";
    say(slot, "warn", `It is not yet known whether this went through: ${answer.refusal}. Stay here while it is sent again. ${remedy}`);
    await new Promise((wake) => setTimeout(wake, 1000));
    answer = await post(address, body);
  }
  removeEventListener("beforeunload", holdBack);
  return answer;
}

// The next use of a form, even after Back, is another request.
function renewKeys() {
  for (const key of document.querySelectorAll("input[data-key]")) key.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
}

async function send(form, submitter) {
  const slot = document.getElementById(form.dataset.answer ?? "answer");
  const body = new URLSearchParams(new FormData(form, submitter));
  clearAnswers();
  setBusy(true);
  const answer = await (signsIn ? post : settle)(form.getAttribute("action"), body, slot);
  if (!answer.next) {
    say(slot, "bad", signsIn ? answer.refusal : `Nothing was changed: ${answer.refusal}.`);
    if (signsIn) form.key.select();
    refusedIn = {};
    setBusy(false);
    if (Number(document.body.dataset.every)) refresh();
    return;
  }
  clearAnswers();
  renewKeys();
  if (signsIn) return enter(answer.next);
  noteChange();
  if (new URL(answer.next, location).pathname !== location.pathname) {
    return "once" in form.dataset ? location.replace(answer.next) : location.assign(answer.next);
  }
  form.reset();
  await refresh();
  setBusy(false);
}

// The form that signs in stands at the address of the page that was asked for.
const enter = (next) => (next === location.pathname + location.search ? location.reload() : location.replace(next));

addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!form.closest("main") || (submitter?.formMethod || form.method) !== "post") return;
  event.preventDefault();
  if (!busy()) send(form, submitter);
});

renewKeys(); // in case the page came from a cache
addEventListener("pageshow", (event) => event.persisted && setBusy(false));
addEventListener("input", () => busy() || clearAnswers());

// A control that steers is also part of the page's address, and so of what it shows.
addEventListener("change", ({ target }) => {
  if (!("steers" in target.dataset)) return;
  const address = new URL(location), values = new FormData(target.form);
  for (const { name } of target.form.querySelectorAll("[data-steers]")) address.searchParams.set(name, values.get(name) ?? "");
  if (target.name !== "page") address.searchParams.delete("page");
  history.replaceState(null, "", address);
  refresh();
});

// The second half of a double click must not press whatever has taken the place of a button or a link.
addEventListener("click", (event) => {
  if (!event.detail) return; // the keyboard has no detail
  const now = { x: event.clientX, y: event.clientY, at: Date.now() }, last = JSON.parse(sessionStorage.getItem("click"));
  sessionStorage.setItem("click", JSON.stringify(now));
  const again = last && Math.abs(now.at - last.at) < 500 && Math.hypot(now.x - last.x, now.y - last.y) < 5;
  if (again && event.target.closest("button, .button")) event.preventDefault();
}, true);
