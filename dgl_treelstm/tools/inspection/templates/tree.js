// A tree beyond these is drawn as an outline, which starts with about MOST_ROWS rows.
const MOST_NODES = 70, MOST_LEVELS = 14, MOST_ROWS = 45, UNTAGGED = "X";
const SHORT = new Map(data.short), short = (name) => SHORT.get(name) ?? name;

// A tree that folds, is walked with the arrow keys, and is linked with its text. `look` has the functions
// `fill` and `notes` (short texts) of an item, and `facts` (names and values) of a node. Optional are
// `extras` (a line of coloured texts) and `state` (a class) of an item, and `chosen` of a node.
class TreeView {
  constructor(side, tree, weights, look) {
    Object.assign(this, { tree, look, root: tree.parents.length - 1, text: side.querySelector(".text") });
    const nodes = [...tree.parents.keys()], depths = [], parents = (this.parents = [...tree.parents]);
    for (const node of nodes.toReversed()) depths[node] = (depths[parents[node]] ?? 0) + 1;
    this.outline = Boolean(tree.lines || tree.features) || nodes.length > MOST_NODES || largest(depths) > MOST_LEVELS;
    this.sizes = nodes.map(() => 1);
    for (const node of nodes.slice(0, -1)) this.sizes[parents[node]] += this.sizes[node];
    // An outline has no need of the nodes that binarising added.
    this.added = (node) => this.outline && node !== this.root && this.sizes[node] > 1 && tree.tags[node].startsWith("@");
    for (const node of nodes.toReversed().slice(1)) if (this.added(parents[node])) parents[node] = parents[parents[node]];
    this.children = nodes.map(() => []);
    for (const node of nodes.slice(0, -1)) if (!this.added(node)) this.children[parents[node]].push(node);

    const whole = nodes.length <= MOST_ROWS || !this.outline;
    this.open = new Set(whole ? nodes : [this.root]);
    this.wanted = new Set(whole ? nodes : []);
    const least = largest(weights) / 20, weighty = nodes.filter((node) => weights[node] >= least);
    if (!whole) this.openTowards(weighty.sort((a, b) => weights[b] - weights[a]).slice(0, MOST_ROWS));

    this.box = side.querySelector(".picture");
    const role = { role: "tree", "aria-label": this.box.parentNode.dataset.name };
    this.drawing = this.outline ? add(this.box, "div", { class: "outline", ...role }) : draw(this.box, "svg", role);
    this.current = this.root;
    this.drawing.onkeydown = (event) => this.press(event);
    this.text?.addEventListener("click", ({ target }) => {
      if (target.dataset.at && getSelection().isCollapsed) this.point(Number(target.dataset.at), target);
    });
    const unfold = side.querySelector(".unfold");
    unfold.hidden = whole;
    unfold.onclick = () => {
      this.open = new Set(nodes);
      this.wanted = new Set(nodes);
      this.render();
    };
    this.render();
  }

  path(node) {
    const path = [];
    for (let at = node; at >= 0; at = this.parents[at]) if (!this.added(at)) path.push(at);
    return path.reverse();
  }

  // The node itself, or its parent if it is never drawn.
  drawn(node) {
    return this.added(node) ? this.parents[node] : node;
  }

  openTowards(targets) {
    for (const target of targets) {
      for (const node of this.path(target).slice(1)) {
        if (this.wanted.has(node)) continue;
        if (this.wanted.size && this.visible().length >= MOST_ROWS) return;
        this.wanted.add(node);
        this.open.add(this.parents[node]);
      }
    }
  }

  // In pre-order. A run of siblings that nobody asked for is one item, under its first node.
  visible() {
    const items = [], stack = [{ node: this.root, depth: 0 }];
    while (stack.length) {
      const item = stack.pop(), siblings = !item.run && this.open.has(item.node) ? this.children[item.node] : [];
      const groups = [];
      for (const node of siblings) {
        if (siblings.length > 5 && !this.wanted.has(node) && groups.length && !this.wanted.has(groups.at(-1)[0])) groups.at(-1).push(node);
        else groups.push([node]);
      }
      item.below = groups.map((run) => ({ node: run[0], run: run.length > 1 ? run : null, depth: item.depth + 1, above: item }));
      items.push(item);
      for (const child of item.below.toReversed()) stack.push(child);
    }
    return items;
  }

  describe(item) {
    const { node, run } = item, { tags, words } = this.tree;
    item.nodes = run ?? [node];
    item.folded = Boolean(run) || (this.children[node].length > 0 && !item.below.length);
    const [label, word] = tags[node] === UNTAGGED && words[node] ? [words[node], ""] : [tags[node], words[node] ?? ""];
    item.label = run ? `${run.length} more` : short(label);
    item.word = run ? "" : short(word);
    const count = item.nodes.reduce((sum, each) => sum + this.sizes[each], 0);
    item.hidden = item.folded ? cut(this.covers(node, item.nodes.at(-1), 200).replace(/\s+/g, " "), 32) || `${count} nodes` : "";
    item.notes = this.look.notes(item);
    item.extras = (!run && this.look.extras?.(item)) || [];
  }

  // The text, or else the words, under a node or a run of siblings.
  covers(node, last = node, most = Infinity) {
    const { text, spans, words, positions } = this.tree;
    let below = Array.from({ length: last - node + this.sizes[node] }, (_, at) => last - at).reverse();
    if (text === undefined) {
      below = below.filter((each) => words[each]);
      if (positions) below.sort((a, b) => positions[a] - positions[b]);
      return below.slice(0, most).map((each) => words[each]).join(" ");
    }
    this.characters ??= [...text]; // Python counts whole characters, and JavaScript halves of some.
    const start = -largest(below.map((each) => -spans[each][0])), end = largest(below.map((each) => spans[each][1]));
    return this.characters.slice(start, Math.min(end, start + most)).join("");
  }

  render() {
    const items = (this.items = this.visible());
    this.byNode = new Map(items.flatMap((item) => (item.run ?? [item.node]).map((node) => [node, item])));
    for (const item of items) this.describe(item);
    this.drawing.replaceChildren();
    (this.outline ? drawOutline : drawTree)(this.drawing, items);
    for (const item of items) {
      const { element, folder } = item;
      set(element, { role: "treeitem", "aria-level": item.depth + 1, "data-node": item.node, tabindex: -1 });
      if (folder) {
        element.setAttribute("aria-expanded", !item.folded);
        folder.onmousedown = (event) => event.preventDefault();
        folder.onclick = (event) => {
          event.stopPropagation();
          this.toggle(item);
        };
      }
      whenChosen(element, () => item.mark, () => this.select(item.node));
      if (item.run) element.addEventListener("click", () => this.toggle(item, true));
    }
    this.item(this.current).element.setAttribute("tabindex", 0);
    this.paint();
  }

  paint() {
    for (const item of this.items) {
      const facts = item.run ? item.hidden : this.look.facts(item.node).filter(([, value, style]) => value && !style).map((fact) => fact.join(" ")).join("; ");
      const isSelected = panel.owner === this && item === this.item(this.current);
      item.mark.style[this.outline ? "background" : "fill"] = this.look.fill(item);
      set(item.element, { class: this.look.state?.(item) ?? "", "aria-selected": isSelected, "aria-label": `${item.run ? item.label : this.name(item.node)}: ${facts}` });
      this.look.notes(item).forEach((note, at) => item.noteElements[at] && (item.noteElements[at].textContent = note));
    }
    if (panel.owner === this) panel.refresh();
  }

  name(node) {
    const tag = this.tree.tags[node], word = this.tree.words[node];
    return !word ? tag : tag === UNTAGGED ? word : `${tag} ${word}`;
  }

  // What is drawn for a node: itself, or the nearest ancestor or run that holds it.
  item(node) {
    let at = node;
    while (!this.byNode.has(at)) at = this.parents[at];
    return this.byNode.get(at);
  }

  details(node) {
    const { lines, relations, bags } = this.tree, covered = this.covers(node);
    const own = [["counts for", lines && (lines[node] ? `line ${lines[node]}` : this.tree.whole)], ["relation", relations?.[node]], ["also reads", bags?.[node].join(" · ")]];
    return { title: this.name(node), facts: [...own, ...this.look.facts(node), ["covers", covered, lines ? "quote code" : "quote"]] };
  }

  // The panel stands beside the node, or beside `otherwise` if the node is out of sight or below the source.
  select(node, otherwise = null) {
    const isUnderText = this.box.getBoundingClientRect().top >= this.text?.getBoundingClientRect().bottom && this.tree.lines;
    const anchor = () => (otherwise && (isUnderText || !inSight(this.item(node).mark)) ? otherwise : this.item(node).mark);
    this.item(this.current).element.setAttribute("tabindex", -1);
    this.item((this.current = node)).element.setAttribute("tabindex", 0);
    this.look.chosen?.(node);
    panel.show(anchor, () => this.details(node), this);
    this.highlight(node, otherwise?.dataset.at === undefined);
    this.paint();
  }

  deselect() {
    this.highlight(-1);
    this.paint();
  }

  highlight(node, scroll = false) {
    let first = null;
    for (const piece of this.text?.querySelectorAll("[data-at]") ?? []) {
      const isWithin = piece.dataset.at <= node && piece.dataset.at > node - this.sizes[node];
      piece.classList.toggle("selected", isWithin);
      if (isWithin) first ??= piece;
    }
    first ??= this.text?.querySelector(`[data-line="${this.tree.lines?.[node]}"] .margin`);
    if (first && scroll) scrollWithin(this.text, first);
  }

  // From a place outside the tree, without moving the window.
  point(node, from) {
    scrollWithin(this.box, this.reveal(node).mark);
    focusQuietly(this.item(node).element);
    this.select(node, from);
  }

  focus(node) {
    const item = this.item(node);
    focusQuietly(item.element);
    bring(item.mark);
    this.select(item.node);
  }

  // Unfolds down to a node, and returns its item.
  reveal(node) {
    const path = this.path(node), item = this.byNode.get(path.at(-1));
    if (!item || item.run) {
      for (const at of path) this.wanted.add(at);
      for (const at of path.slice(0, -1)) this.open.add(at);
      this.render();
    }
    return this.item(node);
  }

  toggle(item, focus = false) {
    if (!item.run && item.folded) this.open.add(item.node);
    else if (!item.run) this.open.delete(item.node);
    for (const node of item.run ?? (item.folded ? this.children[item.node] : [])) this.wanted.add(node);
    this.render();
    if (focus) this.focus(item.node);
  }

  press(event) {
    const items = this.items, item = this.item(this.current), at = items.indexOf(item);
    const go = (other) => other && this.focus(other.node);
    const action = {
      ArrowDown: () => go(items[at + 1]),
      ArrowUp: () => go(items[at - 1]),
      ArrowRight: () => (item.folded ? this.toggle(item, true) : go(item.below[0])),
      ArrowLeft: () => (item.below.length ? this.toggle(item, true) : go(item.above)),
      Home: () => go(items[0]),
      End: () => go(items.at(-1)),
      Enter: () => this.toggle(item, true),
      " ": () => this.toggle(item, true),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }
}
