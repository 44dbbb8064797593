const MOST_FEATURES = 8;
const percent = (share) => (Math.abs(share) <= 0.005 ? "0%" : `${share > 0 ? "+" : "−"}${Math.round(100 * Math.abs(share))}%`);
let neuron = null; // Or its number and its range, while it colours the nodes.

function lookOf(tree, isFaint) {
  const share = (item) => item.nodes.reduce((sum, node) => sum + tree.shares[node], 0);
  const tint = (value) => colour(isFaint || Math.abs(value) <= 0.005 ? 0 : value);
  const activity = (node) => tree.scaling[node]?.[neuron.number];
  const said = (node, name = String) => (tree.predictions[node] ? tree.predictions[node][0].map(name).join(", ") + tree.predictions[node][1] : "");
  const features = (node) => tree.features?.[node] ?? [];
  const values = (node) => tree.values[node].map(([name, predicted, real]) => [name, [predicted && `predicted ${predicted}`, real && `true ${real}`].filter(Boolean).join(", ")]);
  const predictsValues = (node) => tree.values[node].some(([, predicted]) => predicted);
  const hasValues = (node) => tree.features && predictsValues(node);
  return {
    notes: (item) => [percent(share(item)), item.run || tree.lines || hasValues(item.node) ? "" : said(item.node, short)],
    extras({ node }) {
      const weighty = new Set(features(node).toSorted((a, b) => Math.abs(b[2]) - Math.abs(a[2])).slice(0, MOST_FEATURES));
      // A variant of another value, such as time_per_loop, is left to the panel.
      const isMain = ([name]) => !tree.values[node].some(([other]) => name.startsWith(`${other}_`)) && (name !== "target" || !hasValues(node));
      return tree.features && [
        values(node).filter(isMain).map(([name, text]) => [`${name}: ${text}`]),
        features(node).filter((each) => weighty.has(each)).map(([name, value, part]) => [`${name} ${value} (${percent(part)})`, tint(part)]),
      ];
    },
    fill(item) {
      if (!neuron) return tint(share(item));
      if (item.run || activity(item.node) === undefined) return "#eef1f5";
      const place = neuron.high > neuron.low ? (2 * (activity(item.node) - neuron.low)) / (neuron.high - neuron.low) - 1 : 0;
      return colour(place * Math.abs(place));
    },
    facts: (node) => [
      tree.parents ? ["share", `${percent(tree.shares[node])}, of which its own input ${percent(tree.own[node])}`]
        : ["share", `${percent(tree.own[node])}, and ${percent(tree.shares[node])} with all that leads to it`],
      ["predicts", !predictsValues(node) && said(node)],
      ...values(node),
      ...features(node).map(([name, value, part]) => [name, `${value} (${percent(part)})`]),
      neuron && tree.scaling[node] ? [`neuron ${neuron.number}`, `is ${activity(node)}`] : [],
      ["scaling vector", tree.scaling?.[node]?.map((value) => (value < 0 ? "" : "+") + value).join(" "), "vector"],
    ],
  };
}

const sections = [...document.querySelectorAll(".example")];
const views = sections.flatMap((section, number) => {
  const { trees, faint } = data.examples[number];
  const own = [...section.querySelectorAll(".side")].map((side, at) => {
    const tree = trees[at], look = lookOf(tree, faint);
    return tree.parents ? new TreeView(side, tree, tree.own.map(Math.abs), look) : new GraphView(side, tree, look);
  });
  for (const button of section.querySelectorAll("[data-cause]")) {
    const view = own[button.dataset.side], node = Number(button.dataset.cause);
    button.onclick = () => {
      const line = view.text?.querySelector(`[data-line="${view.tree.lines?.[node]}"] .margin`);
      view.reveal?.(node);
      if (!line) return view.focus(node);
      bring(view.text);
      scrollWithin(view.text, line);
      bring(line);
      view.point(node, line);
    };
  }
  return own;
});

// A long program opens at the line that counted most.
const openings = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    const text = target.querySelector(".code"), top = text.querySelector("[data-first]")?.offsetTop;
    openings.unobserve(target);
    if (!text.scrollTop && !text.querySelector(".selected") && top > text.clientHeight - 40) text.scrollTop = top - text.clientHeight / 3;
  }
}, { rootMargin: "100%" });
for (const side of document.querySelectorAll(".program")) openings.observe(side);

function paint(low, high) {
  element("complaint").textContent = "";
  element("low").textContent = low;
  element("high").textContent = high;
  for (const view of views) view.paint();
}

function showShares() {
  neuron = null;
  element("neuron").value = element("slider").value;
  paint("−100%", "+100%");
}

function showNeuron(number) {
  element("by-neuron").checked = true;
  element("neuron").value = element("slider").value = number;
  const values = views.flatMap((view) => view.tree.scaling).filter(Boolean).map((row) => row[number]);
  neuron = { number, low: -largest(values.map((value) => -value)), high: largest(values) };
  paint(...[neuron.low, neuron.high].map((end) => (values.length ? end.toPrecision(3) : "")));
}

if (data.width) {
  for (const input of [element("neuron"), element("slider")]) {
    input.max = data.width - 1;
    input.value = data.neuron;
    input.oninput = () => {
      if (input.value !== "" && input.validity.valid) showNeuron(Number(input.value));
      else element("complaint").textContent = `The neurons are numbered 0 to ${data.width - 1}.`;
    };
  }
  element("by-share").onchange = showShares;
  element("by-neuron").onchange = () => showNeuron(Number(element("slider").value));
  for (const button of document.querySelectorAll("button[data-neuron]")) {
    button.onclick = () => {
      showNeuron(Number(button.dataset.neuron));
      sections[0].scrollIntoView();
      element("neuron").focus();
    };
  }
  showShares();
}
