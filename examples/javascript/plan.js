// A PostgreSQL plan's nodes in post-order, as dgl_treelstm/data/formats/plans.py reads them.
const { aliasesIn, readPredicate } = require("./predicates.js");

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

const SOURCES = ["Relation Name", "CTE Name", "Function Name", "Alias"];
const SIDE = "Parent Relationship";

const subtreeOf = (item) => [item, ...(item.Plans ?? []).flatMap(subtreeOf)];
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

// Whether one of a node's conditions has this name in it.
const mentions = (item, name) =>
  Object.keys(item).some((key) => /(Filter|Cond)$/.test(key) && `${item[key]}`.includes(`${name})`));

function isKept(child, item) {
  if (child[SIDE] === "SubPlan") return mentions(item, `hashed ${child["Subplan Name"]}`);
  return item["Node Type"] === "Materialize" || child["Node Type"] === "Hash" || child[SIDE] === "InitPlan";
}

// Whether a node's subtree uses a column that is scanned outside of it.
function isCorrelated(item, root) {
  const inside = subtreeOf(item);
  const outside = subtreeOf(root).map((each) => each.Alias).filter((a) => !inside.some((each) => each.Alias === a));
  // Older servers print some outer columns as parameters. A statement's own begin at $1.
  if (!subtreeOf(root).some((each) => each["Subplan Name"]?.includes("$0"))) outside.push("$0");
  return inside.some((each) => PREDICATES.some((key) => aliasesIn(each[key]).some((a) => outside.includes(a))));
}

// How often one run of a node calls its SubPlan. For a condition or an aggregate, only its cost tells.
function callsOf(subplan, item) {
  const rows = item["Plan Rows"];
  if (item["Node Type"] !== "Aggregate" && !mentions(item, subplan["Subplan Name"])) return rows;
  let [left, ofOneCall] = [item["Total Cost"], 0];
  for (const child of item.Plans) {
    if (child[SIDE] === "SubPlan" && !isKept(child, item)) ofOneCall += child["Total Cost"];
    else left -= child["Total Cost"];
  }
  return ofOneCall > 0 && left / ofOneCall > rows ? Math.floor(left / ofOneCall) : rows;
}

// How often a child is expected to run, if its parent runs so often.
function loopsOf(child, item, loops, root, version) {
  if (item["Node Type"] === "Nested Loop" && child[SIDE] === "Inner") {
    return loops * item.Plans.find((other) => other[SIDE] === "Outer")?.["Plan Rows"];
  }
  if (version === 1) return item["Node Type"] === "Materialize" ? 1 : loops;
  if (isKept(child, item)) return isCorrelated(child, root) ? loops : 1;
  return child[SIDE] === "SubPlan" ? loops * callsOf(child, item) : loops;
}

function featuresOf(item, loops, ofChildren) {
  const cost = item["Total Cost"];
  const below = ofChildren.map((times, n) => item.Plans[n]["Total Cost"] * times);
  const derived = Object.entries({
    "Expected Loops": cost === undefined ? NaN : loops,
    "Cost of All Loops": cost * loops,
    "Rows of All Loops": item["Plan Rows"] * loops,
    "Own Cost": cost * loops - sum(below),
    "Run Cost": cost - item["Startup Cost"],
  }).map(([name, value]) => [name, Number(Math.min(Math.max(value, 0), 1e30).toFixed(2))]);
  const all = [...ESTIMATES.map((key) => [key, item[key]]), ...derived];
  return Object.fromEntries(all.filter(([, value]) => Number.isFinite(value)));
}

// The version is the model's setting reading_version. A file without that setting has version 1.
exports.nodesOf = (json, version = 2) => {
  const root = [json].flat()[0].Plan;
  const scanned = (item) => item[SOURCES.slice(0, version === 1 ? 1 : undefined).find((key) => item[key])];
  const scans = subtreeOf(root).filter(scanned);
  const tables = new Map(scans.map((scan) => [scan.Alias ?? scanned(scan), scanned(scan)]));
  const only = tables.size === 1 ? [...tables.values()][0] : undefined;
  const nodes = [];

  function add(item, above, loops) {
    const table = scanned(item) ?? (item["Node Type"].includes("Bitmap") ? above : only);
    const ofChildren = (item.Plans ?? []).map((child) => Math.min(loopsOf(child, item, loops, root, version), 1e30));
    const children = ofChildren.map((times, n) => add(item.Plans[n], table, times));
    const features = featuresOf(item, loops, ofChildren);
    const present = (keys) => keys.filter((key) => item[key] && item[key].length !== 0);
    const bag = present(CHOICES).map((key) => `${key}: ${item[key] === true ? "True" : item[key]}`);
    for (const key of present(PREDICATES)) {
      const { words, numbers } = readPredicate(item[key], table, tables, version);
      bag.push(key, ...words);
      Object.assign(features, numbers);
    }
    children.forEach((child) => (child.parent = nodes.length));
    nodes.push({
      parent: -1,
      tag: item["Node Type"],
      word: item["Relation Name"] ?? item["CTE Name"] ?? item["Function Name"],
      relation: item[SIDE],
      features,
      bag: [...new Set(bag)],
    });
    return nodes.at(-1);
  }

  add(root, undefined, 1);
  return nodes;
};
