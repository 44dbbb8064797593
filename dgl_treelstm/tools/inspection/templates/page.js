const data = JSON.parse(document.getElementById("data").textContent);
const element = (id) => document.getElementById(id);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

function colour(share) {
  const end = share > 0 ? [240, 125, 95] : [110, 165, 230];
  return `rgb(${end.map((value) => Math.round(255 + (value - 255) * Math.sqrt(Math.min(Math.abs(share), 1))))})`;
}

function set(target, attributes) {
  for (const [key, value] of Object.entries(attributes)) target.setAttribute(key, value);
  return target;
}

function add(parent, name, attributes = {}, text = "", space = "http://www.w3.org/1999/xhtml") {
  const child = set(parent.appendChild(document.createElementNS(space, name)), attributes);
  if (text) child.textContent = text;
  return child;
}

// The sticky bar of controls covers the top of the window.
const barHeight = () => document.querySelector(".controls")?.offsetHeight ?? 0;
const keepClearOfBar = () => (document.documentElement.style.scrollPaddingTop = `${barHeight() + 8}px`);

function bring(target) {
  keepClearOfBar();
  target.scrollIntoView({ block: "nearest", inline: "nearest" });
}

// Into the part of the box that is in the window, if any is.
function scrollWithin(box, target) {
  const outer = box.getBoundingClientRect(), inner = target.getBoundingClientRect();
  const seen = [Math.max(outer.top, barHeight()), Math.min(outer.bottom, innerHeight)];
  const [top, bottom] = seen[1] - seen[0] > 60 ? seen : [outer.top, outer.bottom];
  if (inner.top < top || inner.bottom > bottom) box.scrollTop += inner.top - top - (bottom - top) / 3;
  if (inner.left < outer.left || inner.right > outer.right) box.scrollLeft += inner.left - outer.left - outer.width / 3;
}

function inSight(target) {
  const own = target.getBoundingClientRect(), box = target.closest(".picture, .text")?.getBoundingClientRect() ?? own;
  return own.bottom > Math.max(box.top, 0) && own.top < Math.min(box.bottom, innerHeight) && own.right > box.left && own.left < box.right;
}

let isQuiet = false;

function focusQuietly(target) {
  isQuiet = true;
  target.focus({ preventScroll: true });
  isQuiet = false;
}

// By a click, or by the keyboard's focus. Scrolling while the mouse is down would lose its click.
function whenChosen(target, mark, action) {
  const choose = () => {
    bring(mark());
    action();
  };
  target.addEventListener("click", choose);
  target.addEventListener("focus", () => !isQuiet && target.matches(":focus-visible") && choose());
}

// The nodes of finished pictures, in one order for the arrow keys. `describe` gets a node's place in it.
function makeSelectable(groups, describe) {
  groups.forEach((group, at) => {
    set(group, { role: "button", tabindex: group.ownerSVGElement === groups[at + 1]?.ownerSVGElement ? -1 : 0 });
    whenChosen(group, () => group.firstChild, () => panel.show(() => group.firstChild, () => describe(at)));
    group.onkeydown = (event) => {
      const next = groups[at + { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key]];
      if (!next || event.altKey) return;
      event.preventDefault();
      next.focus({ preventScroll: true });
    };
  });
}

// The details of the selected node. `anchor` gives its element, and `describe` its title and its
// facts, each a name, a value and perhaps a class. The `owner` is told when another takes over.
const panel = {
  holder: element("panel"),
  anchor: null,
  owner: null,

  show(anchor, describe, owner = null) {
    const before = this.owner;
    Object.assign(this, { anchor, describe, owner });
    if (before !== owner) before?.deselect();
    this.refresh();
  },

  refresh() {
    const body = this.holder.lastChild;
    body.replaceChildren();
    if (this.anchor) {
      const { title, facts } = this.describe();
      add(body, "h3", {}, title);
      const list = add(body, "dl");
      for (const [name, value, style = ""] of facts.filter((fact) => fact[1])) {
        add(list, "dt", { class: style }, name);
        add(list, "dd", { class: style, dir: "auto" }, String(value));
      }
    }
    this.place();
  },

  // A row of an outline and a line of text stay uncovered, and so does a drawing that ends nearby.
  // The panel goes to the right, else to the left, else below or above. It never covers the other side of a pair.
  place() {
    const target = this.anchor?.(), { holder } = this, gap = 10;
    if ((holder.hidden = !target || !inSight(target))) return;
    const own = target.getBoundingClientRect(), node = (target.closest(".outline > div, [data-line]") ?? target).getBoundingClientRect();
    const width = holder.offsetWidth, top = barHeight() + gap, column = target.closest(".pair > .side")?.getBoundingClientRect();
    const least = Math.max(gap, column?.left ?? 0), room = Math.min(document.documentElement.clientWidth - gap, column?.right ?? Infinity);
    const edge = (target.closest("svg, .picture, .text") ?? target).getBoundingClientRect().right;
    const places = target.closest("p") ? [] : [...(edge - own.right < 450 ? [edge + gap] : []), node.right + 3 * gap, node.left - gap - width];
    const left = places.find((x) => x >= least && x + width <= room);
    const above = node.top - gap - top, below = innerHeight - node.bottom - 2 * gap;
    holder.style.maxHeight = `${left === undefined ? Math.min(Math.max(above, below), innerHeight * 0.45) : innerHeight - top - gap}px`;
    const height = holder.offsetHeight, stacked = height <= below ? node.bottom + gap : node.top - gap - height;
    holder.style.left = `${left ?? clamp(column ? room : own.left, least, room - width)}px`;
    holder.style.top = `${left === undefined ? stacked : clamp(node.top - gap, top, innerHeight - gap - height)}px`;
  },
};

panel.holder.firstChild.onclick = () => panel.show(null);
addEventListener("keydown", (event) => event.key === "Escape" && panel.show(null));
addEventListener("scroll", (event) => panel.holder.contains(event.target) || panel.place(), true);
addEventListener("resize", () => panel.place());

// Examples get their true heights only as they come near the window, which moves the target.
function jumpTo(hash, frames = 6) {
  keepClearOfBar();
  element(hash.slice(1))?.scrollIntoView();
  if (frames) requestAnimationFrame(() => jumpTo(hash, frames - 1));
}

for (const link of document.querySelectorAll("a[href^='#']")) {
  link.onclick = (event) => {
    // In a notebook's frame, the link would load the notebook itself.
    if (location.protocol === "about:") event.preventDefault();
    jumpTo(link.getAttribute("href"));
  };
}
if (performance.getEntriesByType("navigation")[0]?.type === "navigate" && location.hash) addEventListener("load", () => jumpTo(location.hash));
