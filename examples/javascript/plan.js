// A PostgreSQL plan's nodes in post-order, as dgl_treelstm/reading/formats/plans.py reads them.
const { readPredicate } = require("./predicates.js");

const ESTIMATES = [
  "Startup Cost", "Total Cost", "Plan Rows", "Plan Width", "Workers Planned", "Planned Partitions",
];
const CHOICES = [
  "Join Type", "Strategy", "Partial Mode", "Operation", "Command", "Scan Direction", "Index Name",
  "Parallel Aware", "Inner Unique", "Single Copy", "Async Capable",
];
const PREDICATES = [
  "Filter", "Index Cond", "Recheck Cond", "Hash Cond", "Merge Cond", "Join Filter", "TID Cond",
  "One-Time Filter", "Run Condition", "Order By", "Sort Key", "Presorted Key", "Group Key",
  "Cache Key",
];

// How often a child is expected to run, if its parent runs so often.
function loopsOf(child, item, loops) {
  if (item["Node Type"] === "Materialize") return 1;
  if (item["Node Type"] !== "Nested Loop" || child["Parent Relationship"] !== "Inner") return loops;
  const outer = item.Plans.find((other) => other["Parent Relationship"] === "Outer");
  return Math.min(loops * outer?.["Plan Rows"], 1e30);
}

function featuresOf(item, loops) {
  const cost = item["Total Cost"];
  const below = (item.Plans ?? []).map((child) => child["Total Cost"] * loopsOf(child, item, loops));
  const derived = Object.entries({
    "Expected Loops": cost === undefined ? NaN : loops,
    "Cost of All Loops": cost * loops,
    "Rows of All Loops": item["Plan Rows"] * loops,
    "Own Cost": cost * loops - below.reduce((a, b) => a + b, 0),
    "Run Cost": cost - item["Startup Cost"],
  }).map(([name, value]) => [name, Number(Math.min(Math.max(value, 0), 1e30).toFixed(2))]);
  const all = [...ESTIMATES.map((key) => [key, item[key]]), ...derived];
  return Object.fromEntries(all.filter(([, value]) => Number.isFinite(value)));
}

exports.nodesOf = (json) => {
  const root = [json].flat()[0].Plan;
  const all = (item) => [item, ...(item.Plans ?? []).flatMap(all)];
  const scans = all(root).filter((item) => item["Relation Name"]);
  const tables = new Map(scans.map((s) => [s.Alias ?? s["Relation Name"], s["Relation Name"]]));
  const only = tables.size === 1 ? scans[0]["Relation Name"] : undefined;
  const nodes = [];

  function add(item, above, loops) {
    const table = item["Relation Name"] ?? (item["Node Type"].includes("Bitmap") ? above : only);
    const children = (item.Plans ?? []).map((child) => add(child, table, loopsOf(child, item, loops)));
    const features = featuresOf(item, loops);
    const present = (keys) => keys.filter((key) => item[key] && item[key].length !== 0);
    const bag = present(CHOICES).map((key) => `${key}: ${item[key] === true ? "True" : item[key]}`);
    for (const key of present(PREDICATES)) {
      const { words, numbers } = readPredicate([item[key]].flat().join(" , "), table, tables);
      bag.push(key, ...words);
      Object.assign(features, numbers);
    }
    children.forEach((child) => (child.parent = nodes.length));
    nodes.push({
      parent: -1,
      tag: item["Node Type"],
      word: item["Relation Name"] ?? item["CTE Name"] ?? item["Function Name"],
      relation: item["Parent Relationship"],
      features,
      bag: [...new Set(bag)],
    });
    return nodes.at(-1);
  }

  add(root, undefined, 1);
  return nodes;
};
