// The words and numbers of a plan's predicate, as dgl_treelstm/data/formats/predicates.py has them.
const WORD = String.raw`\p{L}\p{N}_`;
const NAME = String.raw`(?:"(?:[^"]|"")*"|[\p{L}_][${WORD}$]*)`;
const TYPE = String.raw`${NAME}(?:\.${NAME}|\svarying|\sprecision|\([\d,]+\)|\swith(?:out)?\stime\szone)*`;
const SUBPLAN = String.raw`(?:hashed )?(?:Sub|Init)Plan \w+`;
const TOKEN = new RegExp(
  [
    String.raw`::${TYPE}(?:\[\])*|(?<reference>\(${SUBPLAN}\)\.col\d+|${SUBPLAN}|\$\d+)`,
    String.raw`'(?<string>(?:[^']|'')*)'|(?<number>\d[\d.]*(?:e[-+]?\d+)?)`,
    String.raw`(?<keyword>(?:[A-Z]{2,}(?: [A-Z]{2,})*|true|false)(?![${WORD}]))`,
    String.raw`(?<call>${NAME})(?=\()|(?<column>${NAME}(?:\.${NAME})*)`,
    String.raw`(?<operator>[-+*/<>=~!@#%^&|?]+)|(?<bracket>[()])`,
  ].join("|"),
  "gu",
);
// Each comparison, and what it becomes with its sides swapped.
const COMPARISONS = {
  "=": ["=", "="], "<>": ["<>", "<>"],
  "<": ["<", ">"], "<=": ["<", ">"], ">": [">", "<"], ">=": [">", "<"],
};

// A token is a kind and a text.
const tokensOf = (given) =>
  [...[given].flat().join(" , ").matchAll(TOKEN)].flatMap((match) =>
    Object.entries(match.groups).filter(([, text]) => text !== undefined),
  );
const partsOf = (name) => name.match(new RegExp(NAME, "gu")).map((part) => part.replace(/^"+|"+$/g, ""));
const isConstant = ([kind]) => kind === "string" || kind === "number";
const isWord = (token) => !isConstant(token) && token[0] !== "bracket" && token[0] !== "reference";
const joined = (tokens) => tokens.map(([, text]) => text).join(" ");
const shortened = (word) => [...word].slice(0, 1000).join("");

function columnOf(text, table, tables) {
  const [column, owner] = partsOf(text).reverse();
  return [owner === undefined ? table : (tables.get(owner) ?? owner), column].filter(Boolean).join(".");
}

// A date or a time counts in days since 1970.
function numberOf(text) {
  if (/^-?\d{1,30}(\.\d+)?$/.test(text)) return Number(text);
  const [, day, time] = text.match(/^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:[\d:.]+)(?:[-+][\d:]+|Z)?)?$/) ?? [];
  return Date.parse(`${day}T${time ?? "00:00"}Z`) / 86_400_000;
}

// The names before the columns of an expression, such as t in t.year, and its parameters.
exports.aliasesIn = (given) =>
  tokensOf(given).flatMap(([kind, text]) => {
    if (kind === "column") return partsOf(text).slice(-2, -1);
    return kind === "reference" ? [text] : [];
  });

exports.readPredicate = (given, table, tables, version) => {
  const all = tokensOf(given).map(([kind, text]) => [kind, kind === "column" ? columnOf(text, table, tables) : text]);
  const tokens = all.filter(([, text]) => text !== "ANY" && text !== "ALL");
  const words = all.filter(isWord).map(([, text]) => text);
  const numbers = {};

  // Notes an operator with a column on one side. Returns the word that tells it all, if any.
  function compare(left, [kind, operator], right) {
    if (kind !== "operator" || ![left[0], right[0]].includes("column")) return undefined;
    const isEquality = operator === "=" || operator === "<>";
    if (left[0] === right[0]) {
      const sides = [left[1], right[1]];
      words.push((isEquality || version === 1 ? sides.sort() : sides).join(` ${operator} `));
      return words.at(-1);
    }
    const isSwapped = left[0] !== "column";
    const [[, column], other] = isSwapped ? [right, left] : [left, right];
    const name = `${column} ${COMPARISONS[operator]?.[Number(isSwapped)] ?? operator}`;
    words.push(name);
    if (!isConstant(other)) return undefined;
    if (tokens.length < all.length && /^\{.*\}$/s.test(other[1])) {
      const elements = [...other[1].matchAll(/"((?:[^"\\]|\\.)*)"|([^,{}]+)/g)];
      numbers[`${name} list`] = elements.length;
      words.push(...elements.map((match) => `${name} ${match[1] ?? match[2]}`));
      return `${name} ${other[1]}`;
    }
    let number = numberOf(other[1]);
    if (!Number.isNaN(number) && operator in COMPARISONS && !(name in numbers)) numbers[name] = number;
    else if (version > 1) number = NaN; // What is no feature stays as a word.
    if (Number.isNaN(number) || isEquality) words.push(`${name} ${other[1]}`);
    return isSwapped && !(operator in COMPARISONS) ? undefined : words.at(-1);
  }

  // A group is a word too, unless it is a comparison with a column or a plain AND.
  function operandOf(group) {
    if (group.length === 1) return group[0];
    const comparison = group.length === 3 && compare(...group);
    if (comparison) return ["group", comparison];
    const word = shortened(`(${joined(group)})`);
    const keywords = new Set(group.filter(([kind]) => kind === "keyword").map(([, text]) => text));
    if (keywords.size !== 1 || !keywords.has("AND")) words.push(word);
    if (keywords.has("OR")) group.forEach(([kind, text]) => kind !== "keyword" && words.push(`OR ${text}`));
    return ["group", word];
  }

  if (version === 1) {
    // It saw no brackets, and took any three tokens in a row for a comparison.
    const flat = tokens.filter(([kind]) => kind !== "bracket" && kind !== "reference");
    flat.slice(2).forEach((right, at) => compare(flat[at], flat[at + 1], right));
    return { words, numbers };
  }
  // PostgreSQL brackets every operation, so each pair of brackets becomes one operand.
  const groups = [[]];
  for (const [kind, text] of tokens) {
    if (kind !== "bracket") groups.at(-1).push([kind, kind === "reference" ? "$" : text]);
    else if (text === "(") groups.push([]);
    else if (groups.length > 1) {
      const [inner, outer] = [groups.pop(), groups.at(-1)];
      const isCall = outer.at(-1)?.[0] === "call";
      outer.push(isCall ? ["group", shortened(`${outer.pop()[1]}(${joined(inner)})`)] : operandOf(inner));
    }
  }
  if (groups[0].length === 3) compare(...groups[0]);
  return { words, numbers };
};
