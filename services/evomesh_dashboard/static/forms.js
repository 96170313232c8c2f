// Buttons, fields and the list of labels in the templates' markup.
//
// data-act    a button, which the server handles     data-about  what the box around it shows
// data-typed  a field, sent if it was changed

function isChanged(field) {
  if (field.matches("select")) return !field.selectedOptions[0].defaultSelected;
  return field.type === "checkbox" ? field.checked : field.value !== field.defaultValue;
}

function reportPress(event, emit) {
  const button = event.target.closest("[data-act]");
  if (!button || event.detail > 1 || button.closest(".unread")) return;
  const box = button.closest("[data-about]");
  const fields = [...(box?.querySelectorAll("[data-typed]") ?? [])];
  const changed = fields.filter(isChanged);
  const typed = Object.fromEntries(changed.map((field) => [field.dataset.typed, field.value]));
  emit({ ...button.dataset, about: box?.dataset.about, typed });
}

const plain = (text) => text.toLowerCase().replaceAll("_", " ").trim();
const listedLabels = () => [...document.querySelectorAll(".labels button:not([hidden])")];
const activeLabel = () => document.querySelector(".labels .active");

function activate(label) {
  activeLabel()?.classList.remove("active");
  label?.classList.add("active");
  label?.scrollIntoView({ block: "nearest" });
}

function filterLabels(search) {
  const words = search.split(/\s+/);
  for (const label of document.querySelectorAll(".labels button")) {
    label.hidden = !words.every((word) => plain(label.textContent).includes(word));
  }
  const listed = search ? listedLabels() : [];
  activate(listed.find((label) => plain(label.textContent) === search) ?? listed[0]);
}

// Tells whether the key was its own.
function keyInField({ key, shiftKey, repeat, target }) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  const isSearch = target.matches(".label-search");
  if (key === "Escape") target.blur();
  else if (isSearch && step) {
    const listed = listedLabels();
    activate(listed[listed.indexOf(activeLabel()) + step] ?? activeLabel());
  } else if (key === "Enter" && !shiftKey) {
    if (!repeat) (isSearch ? activeLabel() : document.querySelector("[data-act=correct]"))?.click();
  } else return false;
  return true;
}

const isPlainKey = (event) => !(event.ctrlKey || event.metaKey || event.altKey || event.isComposing);
let isTabbing = false;

document.addEventListener("input", ({ target }) => {
  if (target.matches(".label-search")) filterLabels(plain(target.value));
});

document.addEventListener("keydown", (event) => {
  isTabbing = event.key === "Tab";
  const isInField = event.target.matches(".judging :is(input, textarea, select)");
  if (isInField && isPlainKey(event) && keyInField(event)) event.preventDefault();
});

// Tab selects the text of an input, but not of a textarea.
document.addEventListener("keyup", () => (isTabbing = false));
document.addEventListener("focusin", ({ target }) => {
  if (isTabbing && target.matches(".fields textarea")) target.select();
});
