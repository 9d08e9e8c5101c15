// Gives each number a slider over the range that training saw. Typing can still go beyond it.

for (const number of document.querySelectorAll("input[data-step]")) {
  const { min, max, step } = number.dataset;
  const slider = Object.assign(document.createElement("input"), { type: "range", min, max, step });
  slider.value = number.value;
  slider.ariaLabel = `Slider for ${number.labels[0].textContent}`;
  slider.addEventListener("input", () => (number.value = slider.value));
  number.addEventListener("input", () => (slider.value = number.value));
  number.after(slider);
}
