const slider = element("step");
const SHOWN = 6;
let timer = null;

// A node is computed at the step that lists it, and an edge, which its child stands for, at the step of its message.
data.steps.forEach((step, level) => {
  for (const row of step.nodes) data.nodes[row].level = level;
  step.messages = step.messages.map(([source, destination, fields]) => ({ source, destination, fields }));
  for (const { source, destination } of step.messages) data.nodes[Math.min(source, destination)].edge_level = level;
});

function fill(id, rows) {
  const body = element(id);
  body.replaceChildren();
  for (const cells of rows) {
    const row = body.insertRow();
    for (const text of cells) row.insertCell().textContent = text;
  }
  body.closest("section").hidden = rows.length === 0;
}

function start(numbers) {
  const all = numbers.split(" ");
  return all.length > SHOWN ? `${all.slice(0, SHOWN).join(" ")} … (${all.length})` : numbers;
}

const lines = (fields, cut = start) => Object.entries(fields).map(([key, text]) => `${key} = ${cut(text)}`).join("\n");
const tuple = (sizes) => `(${sizes.join(", ")})`;
const name = (row) => `${row}: ${data.nodes[row].name}`;

function describe(row) {
  const { level, size } = data.nodes[row], step = data.steps[level];
  const below = data.nodes.slice(row + 1 - size, row + 1).filter((node) => node.word);
  const vectors = (fields, suffix = "") => Object.entries(fields).map(([key, text]) => [key + suffix, text, "vector"]);
  return {
    title: name(row),
    facts: [
      ["covers", below.sort((a, b) => a.position - b.position).map((node) => node.word).join(" ")],
      ["computed", `at frontier ${level + 1}`],
      ...vectors(step.states[step.nodes.indexOf(row)]),
      ...step.messages.filter((m) => m.destination === row).flatMap((m) => vectors(m.fields, ` from ${name(m.source)}`)),
    ],
  };
}

const pictures = document.querySelectorAll(".picture");
data.nodes.forEach((node, row) => {
  const picture = pictures[node.tree], group = (node.element = picture.querySelector(`[data-node="${node.node}"]`));
  node.edge = picture.querySelector(`[data-edge="${node.node}"]`);
  group.setAttribute("tabindex", node.edge ? -1 : 0);
  group.setAttribute("role", "button");
  whenChosen(group, () => group.firstChild, () => panel.show(() => group.firstChild, () => describe(row)));
  group.onkeydown = (event) => {
    const next = data.nodes[row + { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key]];
    if (!next || event.altKey) return;
    event.preventDefault();
    next.element.focus({ preventScroll: true });
  };
});

function show(number) {
  const step = data.steps[number];
  slider.value = number;
  const focused = document.activeElement;
  element("back").disabled = number === 0;
  element("next").disabled = number === data.steps.length - 1;
  if (focused.disabled) slider.focus(); // A disabled button would swallow the keys.
  element("status").textContent = `frontier ${number + 1} of ${data.steps.length}: rows ${step.nodes.join(", ")}`;
  data.nodes.forEach((node) => {
    const phase = (level) => level === number ? "now" : level < number ? "done" : data.direction === "down" ? "ahead" : "";
    node.element.setAttribute("class", phase(node.level));
    node.edge?.setAttribute("class", phase(node.edge_level));
  });
  fill("messages", step.messages.map((m) => [name(m.source), name(m.destination), lines(m.fields)]));
  fill("mailboxes", step.mailboxes.map(([rows, shapes]) => [rows.join(", "), lines(shapes, tuple)]));
  fill("states", step.nodes.map((row, at) => [name(row), lines(step.states[at])]));
}

function pause() {
  clearInterval(timer);
  timer = null;
  element("play").textContent = "Play";
}

function move(by) {
  show(Math.max(0, Math.min(data.steps.length - 1, Number(slider.value) + by)));
  if (element("next").disabled) pause();
}

slider.max = data.steps.length - 1;
slider.oninput = () => move(0);
element("back").onclick = () => move(-1);
element("next").onclick = () => move(1);
element("play").onclick = () => {
  if (timer) return pause();
  if (element("next").disabled) show(0);
  element("play").textContent = "Pause";
  timer = setInterval(() => move(1), 1000);
};
show(0);
