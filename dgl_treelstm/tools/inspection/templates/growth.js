const plain = (share) => `${Math.round(100 * share)}%`;
const ofThousand = (parts) => `${(parts / 10).toFixed(1)}%`;
const total = (pairs) => pairs.reduce((sum, [, parts]) => sum + parts, 0);

function showGrowth(section, { trees: [source, grown], steps: rows }) {
  const steps = rows.map(([node, probability, attention, copying]) => ({ node, probability, attention, copying }));
  const numbers = new Map(steps.map((step, number) => [step.node, number]));
  const player = new Player(section.querySelector(".controls"), steps.length, 700, follow);
  const sides = section.querySelectorAll(".side"), attends = steps.some((step) => step.attention.length);
  let now = steps.length - 1, sourceView = null, followed = null;

  // An item has the weights of all the nodes that it stands for, so that those drawn add up to the whole.
  // Until the view exists, it is measured with the widest value.
  const weight = (kind, item) => (sourceView ? total((steps[now]?.[kind] ?? []).filter(([node]) => sourceView.item(node) === item)) : 1000);
  const attended = source.parents.map(() => 0);
  for (const step of steps) for (const [node, parts] of step.attention) attended[node] += parts;
  sourceView = new TreeView(sides[0], source, attended, {
    notes: (item) => [attends ? ofThousand(weight("attention", item)) : ""],
    fill: (item) => colour(attends ? weight("attention", item) / 1000 : 0),
    facts: (node) => [["attention", attends && ofThousand(weight("attention", sourceView?.item(node)))]],
    state: (item) => (weight("copying", item) >= 100 ? "copied" : ""),
  });

  function listed(pairs) {
    const sums = new Map();
    for (const [node, parts] of pairs) sums.set(sourceView.drawn(node), (sums.get(sourceView.drawn(node)) ?? 0) + parts);
    return [...sums].sort((a, b) => b[1] - a[1]).slice(0, 2).map(([node, parts]) => `${sourceView.name(node)} ${plain(parts / 1000)}`).join(", ");
  }

  const stepOf = (node) => steps[numbers.get(node)];
  const grownView = new TreeView(sides[1], grown, grown.parents.map((_, node) => 1 - (stepOf(node)?.probability ?? 1)), {
    notes: ({ node, run }) => [!run && stepOf(node) ? plain(stepOf(node).probability) : ""],
    fill: ({ node, run }) => colour(run ? 0 : -total(stepOf(node)?.copying ?? []) / 1000),
    facts(node) {
      const step = stepOf(node);
      if (!step) return [["is", "the whole answer"]];
      return [["probability", plain(step.probability)], ["attends to", listed(step.attention)], ["copied from", listed(step.copying)]];
    },
    state: ({ node }) => (numbers.get(node) === now ? "chosen" : numbers.get(node) > now ? "later" : ""),
    chosen: (node) => numbers.has(node) && show(numbers.get(node)),
  });

  function show(number) {
    const { node } = steps[(now = number)];
    player.set(now);
    const facts = grownView.look.facts(node).filter(([, value]) => value).map((fact) => fact.join(" ")).join("; ");
    section.querySelector("[role=status]").textContent = `step ${now + 1} of ${steps.length}, ${grownView.name(node)}: ${facts}`;
    grownView.reveal(node);
    sourceView.paint();
    grownView.paint();
  }

  // While it plays, the view follows the growing node only until the reader scrolls.
  function follow(number, isAsked) {
    const scrolled = () => [scrollX, scrollY, ...[sourceView, grownView].flatMap(({ box }) => [box.scrollLeft, box.scrollTop])].join();
    const follows = isAsked || followed === scrolled();
    show(number);
    followed = null;
    if (!follows) return;
    const { node, attention } = steps[now];
    if (attention.length) scrollWithin(sourceView.box, sourceView.item(attention[0][0]).mark);
    scrollWithin(grownView.box, grownView.item(node).mark);
    bring(grownView.item(node).mark);
    if (panel.owner === grownView) grownView.select(node);
    followed = scrolled();
  }

  if (steps.length) show(now);
  else sourceView.paint();
}

document.querySelectorAll(".example").forEach((section, number) => showGrowth(section, data.examples[number]));
