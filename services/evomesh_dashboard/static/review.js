// The review queue's keys. A verdict counts only if it was meant, for an answer that was seen.
//
// data-key  the key that presses a button, or enters a field
// .unread   an answer that has just replaced another, and takes no verdict yet

const NEXT_LETTER_MS = 350; // a key that another follows so soon begins a word
const GLANCE_MS = 500; // nobody reads an answer faster

const withKey = (key) => document.querySelector(`[data-key="${CSS.escape(key.toLowerCase())}"]`);
let onShow, unreadTimer;
let lastKeyAt = -Infinity;
let held = { text: "" }; // a shortcut that may yet turn out to begin a word

// Keys that keep coming were meant for the answer before, so each of them starts this wait anew.
function waitForGlance() {
  const answer = onShow;
  answer?.classList.add("unread");
  clearTimeout(unreadTimer);
  unreadTimer = setTimeout(() => answer?.classList.remove("unread"), GLANCE_MS);
}

function release() {
  const { text, timer } = held;
  clearTimeout(timer);
  held = { text: "" };
  return text;
}

function hold(key, button) {
  const text = release() + key;
  const timer = setTimeout(() => (release(), button.click()), NEXT_LETTER_MS);
  held = { text, button, timer };
}

// Typing goes where E would have led, so that none of its letters is taken for a shortcut.
function edit(text) {
  const field = withKey("e");
  if (!field || (text && !field.matches("input, textarea"))) return waitForGlance();
  field.select?.();
  field.focus();
  if (!text) return;
  field.value = text;
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

function shortcut({ key, repeat }, followsPause) {
  const target = withKey(key);
  const isHarmless = followsPause && ["e", "u"].includes(key.toLowerCase());
  if (repeat) return held.text || waitForGlance();
  if (held.text) return target === held.button ? hold(key, target) : edit(release() + key);
  if (!isHarmless && (onShow ? onShow.matches(".unread") : !followsPause)) return waitForGlance();
  if (target?.matches("button")) return hold(key, target);
  edit(target ? "" : key);
}

document.addEventListener("keydown", (event) => {
  if (!document.querySelector(".review") || !isPlainKey(event)) return;
  if (["Escape", "Backspace"].includes(event.key)) release();
  if (event.key.length > 1) return;
  const followsPause = event.timeStamp - lastKeyAt > NEXT_LETTER_MS;
  lastKeyAt = event.timeStamp;
  if (event.target.matches("input, textarea, select")) return;
  if (event.key === " " && followsPause && !held.text) return; // it scrolls, or presses a button
  event.preventDefault();
  shortcut(event, followsPause);
});

new MutationObserver(() => {
  const answer = document.querySelector(".review .judging");
  if (answer === onShow) return;
  onShow = answer;
  release();
  if (!answer) return;
  scrollTo(0, 0);
  answer.querySelector(".prompt").scrollIntoView({ block: "nearest" }); // past earlier turns
  if (answer.matches(".unread")) waitForGlance();
}).observe(document.documentElement, { childList: true, subtree: true });
