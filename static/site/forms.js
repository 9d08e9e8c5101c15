// Keeps what was typed: a form is not sent twice in a row, nor to a server that is known to be down.

const REPEAT_MS = 3000;
const PROBE_MS = 2000;

const offline = document.getElementById("offline");
let sent = null;
let probing = null;

export const hasTyped = () => probing !== null;

export function tell(text) {
  const notice = Object.assign(document.createElement("p"), { className: "notice warning" });
  notice.textContent = text;
  document.getElementById("answer").replaceChildren(notice);
}

async function probe() {
  const options = { method: "HEAD", cache: "no-store", signal: AbortSignal.timeout(5 * PROBE_MS) };
  const answer = await fetch(import.meta.url, options).catch(() => null);
  offline.hidden = Boolean(answer?.ok);
}

document.addEventListener("input", ({ target }) => {
  if (offline && target.form?.method === "post" && target.type !== "checkbox") {
    probing ??= setInterval(probe, PROBE_MS);
  }
});

document.addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.method !== "post") return;
  if (offline && !(offline.hidden && navigator.onLine)) {
    event.preventDefault();
    tell("Not sent: the server is not answering. What you entered is still here, so try again soon.");
    probing ??= setInterval(probe, PROBE_MS);
  } else if (sent?.form === event.target && event.timeStamp - sent.at < REPEAT_MS) {
    event.preventDefault(); // The first answer would be lost, and may hold a secret shown only once.
  } else {
    sent = { form: event.target, at: event.timeStamp };
  }
});

window.addEventListener("pageshow", () => (sent = null));

document.getElementById("answer")?.addEventListener("click", ({ currentTarget, target }) => {
  if (!target.closest("button")) currentTarget.replaceChildren();
});

document.addEventListener("change", ({ target }) => {
  if (target.form?.matches("[data-sends-on-change]") && !hasTyped()) target.form.requestSubmit();
});
