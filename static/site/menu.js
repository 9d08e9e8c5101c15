// The top bar's menu closes on Escape, or on a click elsewhere.

const menu = document.querySelector(".menu");

if (menu) {
  document.addEventListener("click", ({ target }) => (menu.open &&= menu.contains(target)));
  menu.addEventListener("keydown", ({ key }) => {
    if (key !== "Escape") return;
    menu.open = false;
    menu.querySelector("summary").focus();
  });
}
