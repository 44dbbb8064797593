// Two ways to draw the items of a TreeView. Each gives an item its `element`, the `mark` that takes
// its colour, its `noteElements` and, if it has children, the `folder` that folds it.
const CHARACTER = 7.9, SMALL_CHARACTER = 6.7;

const draw = (parent, name, attributes, text) => add(parent, name, attributes, text, "http://www.w3.org/2000/svg");
const widthOf = (text, character = CHARACTER) => [...text].reduce((sum, c) => sum + (c > "\u2e80" ? 1.7 : 1), 0) * character;

function cut(text, most) {
  const characters = [...text];
  return characters.length > most ? characters.slice(0, most - 1).join("") + "…" : text;
}

function drawOutline(holder, items) {
  holder.style.setProperty("--indent", `min(16px, ${35 / largest(items.map((item) => item.depth + 1))}%)`);
  for (const item of items) {
    const row = (item.element = add(holder, "div"));
    item.noteElements = [add(row, "span", { class: "small first" })];
    const body = add(row, "div", { style: `padding-left:calc(var(--indent) * ${item.depth} + 20px)` });
    if (item.folded || item.below.length) item.folder = add(body, "span", { class: "fold", "aria-hidden": true }, item.folded ? "+" : "−");
    item.mark = add(body, "span", { class: "mark" }, item.label);
    if (item.word) add(body, "span", { class: "word" }, item.word);
    if (item.hidden) add(body, "span", { class: "small quoted" }, item.hidden);
    item.noteElements.push(...item.notes.slice(1).map(() => add(body, "span", { class: "small" })));
    for (const line of item.extras.filter((each) => each.length)) {
      const extras = add(body, "div", { class: "extras" });
      for (const [text, fill] of line) add(extras, "span", fill ? { class: "chip", style: `background:${fill}` } : {}, text);
    }
  }
}

// Each subtree owns a strip that is wide enough for all of it.
function placeTree(items) {
  for (const item of items.toReversed()) {
    item.box = widthOf(item.label) + 10;
    item.own = largest([item.box + 32 * (item.folded || item.below.length > 0), widthOf(item.word), ...item.notes.map((note) => widthOf(note, SMALL_CHARACTER))]) + 12;
    item.under = item.below.reduce((sum, child) => sum + child.strip, 0);
    item.strip = Math.max(item.own, item.under);
    item.height = 22 + 16 * Boolean(item.word) + 13 * item.notes.filter(Boolean).length;
  }
  const row = Math.max(0, largest(items.map((item) => (item.below.length ? item.height : 0)))) + 16;
  items[0].left = 0;
  for (const item of items) {
    let left = item.left + (item.strip - item.under) / 2;
    for (const child of item.below) [child.left, left] = [left, left + child.strip];
  }
  for (const item of items.toReversed()) {
    const middle = item.below.length ? (item.below[0].centre + item.below.at(-1).centre) / 2 : 0;
    item.centre = clamp(middle, item.left + item.own / 2, item.left + item.strip - item.own / 2);
    item.y = 4 + item.depth * row;
  }
}

function drawTree(svg, items) {
  placeTree(items);
  set(svg, { width: items[0].strip + 6, height: largest(items.map((item) => item.y + item.height + 4)) });
  for (const item of items) {
    const { centre: x, y, box, above } = item;
    if (above) draw(svg, "path", { d: `M${above.centre} ${above.y + above.height}L${x} ${y}` });
    const group = (item.element = draw(svg, "g"));
    draw(group, "rect", { x: x - item.own / 2, y, width: item.own, height: item.height, class: "area" });
    item.mark = draw(group, "rect", { x: x - box / 2, y, width: box, height: 20, rx: 5, class: "mark" });
    draw(group, "text", { x, y: y + 14.5 }, item.label);
    if (item.word) draw(group, "text", { x, y: y + 35, class: "word" }, item.word);
    let line = y + 19 + 16 * Boolean(item.word);
    item.noteElements = item.notes.map((note) => note && draw(group, "text", { x, y: (line += 13), class: "small" }));
    if (!item.folded && !item.below.length) continue;
    item.folder = draw(group, "g", { class: "fold", "aria-hidden": true });
    draw(item.folder, "circle", { cx: x + box / 2 + 11, cy: y + 10, r: 8 });
    draw(item.folder, "text", { x: x + box / 2 + 11, y: y + 14.5 }, item.folded ? "+" : "−");
  }
}
