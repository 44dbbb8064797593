// A PostgreSQL plan's nodes in post-order, as dgl_treelstm/reading/formats/plans.py reads them.
const { readPredicate } = require("./predicates.js");

const ESTIMATES = [
  "Startup Cost", "Total Cost", "Plan Rows", "Plan Width", "Workers Planned", "Planned Partitions",
];
const CHOICES = [
  "Join Type", "Strategy", "Partial Mode", "Operation", "Command", "Scan Direction", "Index Name",
  "Parallel Aware", "Inner Unique", "Single Copy",
];
const PREDICATES = [
  "Filter", "Index Cond", "Recheck Cond", "Hash Cond", "Merge Cond", "Join Filter", "TID Cond",
  "One-Time Filter", "Run Condition", "Order By", "Sort Key", "Presorted Key", "Group Key",
  "Cache Key",
];

exports.nodesOf = (json) => {
  const root = [json].flat()[0].Plan;
  const all = (item) => [item, ...(item.Plans ?? []).flatMap(all)];
  const scans = all(root).filter((item) => item["Relation Name"]);
  const tables = new Map(scans.map((s) => [s.Alias ?? s["Relation Name"], s["Relation Name"]]));
  const only = tables.size === 1 ? scans[0]["Relation Name"] : undefined;
  const nodes = [];

  function add(item, above) {
    const table = item["Relation Name"] ?? (item["Node Type"].includes("Bitmap") ? above : only);
    const children = (item.Plans ?? []).map((child) => add(child, table));
    const features = Object.fromEntries(ESTIMATES.map((key) => [key, item[key]]));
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

  add(root);
  return nodes;
};
