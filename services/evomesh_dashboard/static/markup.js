// A box of markup. A refresh changes only what differs, so the rest keeps its focus, its scrolling
// and what has been typed into it.

const asSent = new WeakMap(); // each node without its children, before the page or the user changed it
const isAlike = (one, other) => asSent.get(one)?.isEqualNode(asSent.get(other));

function note(node) {
  asSent.set(node, node.cloneNode(false));
  node.childNodes.forEach(note);
}

function patch(box, wanted) {
  const old = [...box.childNodes];
  for (const node of [...wanted.childNodes]) {
    const candidates = node instanceof Element ? old : old.slice(0, 1); // all spaces are alike
    const passed = old.splice(0, candidates.findIndex((one) => isAlike(one, node)) + 1);
    if (passed.length) patch(passed.pop(), node);
    else box.insertBefore(node, old[0] ?? null);
    passed.forEach((one) => one.remove());
  }
  old.forEach((one) => one.remove());
}

export default {
  template: "<div></div>",
  props: ["innerHTML"],
  mounted() {
    this.draw();
  },
  watch: { innerHTML: "draw" },
  methods: {
    draw() {
      clearTimeout(this.later);
      // What moves or goes between a press and its release gets no click.
      if (document.body.matches(":active")) return void (this.later = setTimeout(this.draw, 50));
      const wanted = document.createElement("div");
      wanted.setHTML(this.innerHTML); // which sanitizes it
      note(wanted);
      patch(this.$el, wanted);
    },
  },
};
