// A refresh replaces a box's markup. This gives what replaces an element its scrolling and focus.

const scrolled = new Map();
let focused;

const subjectOf = (element) => element.closest("[data-about]")?.dataset.about;

// Gives a function that finds the element at the same place, once this one has been replaced.
function heirOf(element, isAlike) {
  const about = subjectOf(element);
  const ancestors = [];
  for (let at = element; at.parentElement; at = at.parentElement) {
    ancestors.push([at.parentElement, [...at.parentElement.children].indexOf(at)]);
  }
  return () => {
    const kept = ancestors.findIndex(([parent]) => parent.isConnected);
    const [box] = ancestors[kept];
    const heir = ancestors.slice(0, kept + 1).reduceRight((at, [, n]) => at?.children[n], box);
    const isSame = heir && !box.matches(".view") && subjectOf(heir) === about && isAlike(heir);
    return isSame ? heir : null;
  };
}

function noteScroll(element) {
  const find = heirOf(element, (heir) => heir.className === element.className);
  scrolled.set(element, { find, top: element.scrollTop, left: element.scrollLeft });
}

document.addEventListener("scroll", ({ target }) => target.isConnected && target !== document && noteScroll(target), true);
document.addEventListener("pointerdown", () => (focused = null));
document.addEventListener("focusin", ({ target }) => {
  const find = heirOf(target, (heir) => heir.textContent === target.textContent);
  focused = target.matches("a, button, summary") ? { target, find } : null;
});

new MutationObserver(() => {
  for (const [element, { find, top, left }] of [...scrolled]) {
    if (element.isConnected) continue;
    scrolled.delete(element);
    const heir = find();
    heir?.scrollTo(left, top);
    if (heir) noteScroll(heir);
  }
  if (!focused || focused.target.isConnected) return;
  const heir = focused.find();
  focused = null;
  if (document.activeElement === document.body) heir?.focus({ preventScroll: true });
}).observe(document.documentElement, { childList: true, subtree: true });
