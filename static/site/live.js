// Regions marked data-live poll the server. A refresh must not move a row under a finger.

const HANDS_OFF_MS = 1000; // After the last touch or pointer movement, before a refresh may land.
const SETTLE_MS = 500; // After rows have moved, before they take a click meant for another row.

const offline = document.getElementById("offline");
const rowIds = (region) => [...region.querySelectorAll("tr[id]")].map((row) => row.id).join();

for (const region of document.querySelectorAll("[data-live]")) {
  let touchedAt = -Infinity;
  let shown = null;
  let rows = rowIds(region);
  let ticked = [];

  for (const type of ["pointerdown", "pointermove", "touchmove"]) {
    region.addEventListener(type, () => (touchedAt = performance.now()), { passive: true });
  }

  region.addEventListener("change", ({ target }) => {
    if (!target.matches("[data-ticks-all]")) return;
    for (const box of region.querySelectorAll("tbody [type=checkbox]")) box.checked = target.checked;
  });

  region.addEventListener("htmx:beforeSwap", ({ detail }) => {
    ticked = [...region.querySelectorAll("input[id]:checked")].map((box) => box.id);
    if (detail.requestConfig.elt !== region) {
      shown = null;
    } else if (detail.serverResponse === shown || performance.now() - touchedAt < HANDS_OFF_MS) {
      detail.shouldSwap = false;
    } else if (detail.shouldSwap) {
      shown = detail.serverResponse;
    }
  });

  region.addEventListener("htmx:afterSwap", () => {
    for (const box of region.querySelectorAll("input[id]")) box.checked = ticked.includes(box.id);
    if (rows === rowIds(region)) return;
    rows = rowIds(region);
    region.classList.add("settling");
    setTimeout(() => region.classList.remove("settling"), SETTLE_MS);
  });
}

for (const type of ["htmx:sendError", "htmx:timeout", "htmx:responseError"]) {
  document.addEventListener(type, () => (offline.hidden = false));
}
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.successful) offline.hidden = true;
});
