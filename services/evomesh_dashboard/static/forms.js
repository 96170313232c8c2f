// Buttons, keys and the list of labels in the templates' markup.
//
// data-act    a button, which the server handles     data-about  what the box around it shows
// data-typed  a field, sent if it was changed        data-key    the key that presses or enters it

function reportPress(event, emit) {
  const button = event.target.closest("[data-act]");
  if (!button || event.detail > 1) return;
  const box = button.closest("[data-about]");
  const fields = [...(box?.querySelectorAll("[data-typed]") ?? [])];
  const changed = fields.filter((field) => field.value !== field.defaultValue);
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

// Each of these two tells whether the key was its own.
function keyInField({ key, shiftKey, target }) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  const isSearch = target.matches(".label-search");
  if (key === "Escape") target.blur();
  else if (isSearch && step) {
    const listed = listedLabels();
    activate(listed[listed.indexOf(activeLabel()) + step] ?? activeLabel());
  } else if (key === "Enter" && !shiftKey) {
    (isSearch ? activeLabel() : document.querySelector("[data-act=correct]"))?.click();
  } else return false;
  return true;
}

function shortcut({ key }) {
  const element = document.querySelector(`[data-key="${CSS.escape(key.toLowerCase())}"]`);
  if (element?.matches("button")) element.click();
  else element?.select(), element?.focus();
  return Boolean(element);
}

document.addEventListener("input", ({ target }) => {
  if (target.matches(".label-search")) filterLabels(plain(target.value));
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const isTyping = event.target.matches("input, textarea");
  if (isTyping && !event.target.closest(".judging")) return;
  if (event.repeat && (!isTyping || event.key === "Enter")) return; // or it would judge unseen answers
  if ((isTyping ? keyInField : shortcut)(event)) event.preventDefault();
});
