const SHOWN = 6;

// A node is computed at the step that lists it, and an edge carries its message at the later step of its ends.
data.steps.forEach((step, level) => {
  for (const row of step.nodes) data.nodes[row].level = level;
  step.messages = step.messages.map(([source, destination, fields]) => ({ source, destination, fields }));
});
const edges = [...document.querySelectorAll("[data-edge]")].map((path, at) => ({ path, level: largest(data.edges[at].map((row) => data.nodes[row].level)) }));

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
  const { level, size, id } = data.nodes[row], step = data.steps[level];
  const below = data.nodes.slice(row + 1 - size, row + 1).filter((node) => node.word);
  const vectors = (fields, suffix = "") => Object.entries(fields).map(([key, text]) => [key + suffix, text, "vector"]);
  return {
    title: name(row),
    facts: [
      ["id", id],
      ["covers", below.sort((a, b) => a.position - b.position).map((node) => node.word).join(" ")],
      ["computed", `at frontier ${level + 1}`],
      ...vectors(step.states[step.nodes.indexOf(row)]),
      ...step.messages.filter((m) => m.destination === row).flatMap((m) => vectors(m.fields, ` from ${name(m.source)}`)),
    ],
  };
}

document.querySelectorAll("[data-node]").forEach((group, row) => (data.nodes[row].element = group));
makeSelectable(data.nodes.map((node) => node.element), describe);

function show(number) {
  const step = data.steps[number];
  document.querySelector("[role=status]").textContent = `frontier ${number + 1} of ${data.steps.length}: rows ${step.nodes.join(", ")}`;
  const phase = (level) => level === number ? "now" : level < number ? "done" : data.direction === "down" ? "ahead" : "";
  for (const node of data.nodes) node.element.setAttribute("class", phase(node.level));
  for (const edge of edges) edge.path.setAttribute("class", phase(edge.level));
  fill("messages", step.messages.map((m) => [name(m.source), name(m.destination), lines(m.fields)]));
  fill("mailboxes", step.mailboxes.map(([rows, shapes]) => [rows.join(", "), lines(shapes, tuple)]));
  fill("states", step.nodes.map((row, at) => [name(row), lines(step.states[at])]));
}

new Player(document.querySelector(".controls"), data.steps.length, 1000, show).go(0);
