// The words and numbers of a plan's predicate, as dgl_treelstm/reading/formats/predicates.py has them.
const WORD = String.raw`\p{L}\p{N}_`;
const NAME = String.raw`(?:"(?:[^"]|"")*"|[\p{L}_][${WORD}$]*)`;
const TYPE = String.raw`${NAME}(?:\.${NAME}|\svarying|\sprecision|\([\d,]+\)|\swith(?:out)?\stime\szone)*`;
const TOKEN = new RegExp(
  [
    String.raw`::${TYPE}(?:\[\])*|(?:hashed )?(?:Sub|Init)Plan \w+(?:\)\.col\d+)?|\$\d+`,
    String.raw`'(?<string>(?:[^']|'')*)'|(?<number>\d[\d.]*(?:e[-+]?\d+)?)`,
    String.raw`(?<keyword>(?:[A-Z]{2,}(?: [A-Z]{2,})*|true|false)(?![${WORD}]))`,
    String.raw`(?<call>${NAME})\(|(?<column>${NAME}(?:\.${NAME})*)|(?<operator>[-+*/<>=~!@#%^&|?]+)`,
  ].join("|"),
  "gu",
);
// Each comparison, and what it becomes with its sides swapped.
const COMPARISONS = {
  "=": ["=", "="], "<>": ["<>", "<>"],
  "<": ["<", ">"], "<=": ["<", ">"], ">": [">", "<"], ">=": [">", "<"],
};

function columnOf(text, table, tables) {
  const [column, owner] = text.match(new RegExp(NAME, "gu")).reverse().map((x) => x.replace(/^"+|"+$/g, ""));
  return [owner === undefined ? table : (tables.get(owner) ?? owner), column].filter(Boolean).join(".");
}

// A date or a time counts in days since 1970.
function numberOf(text) {
  if (/^-?\d{1,30}(\.\d+)?$/.test(text)) return Number(text);
  const [, day, time] = text.match(/^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:[\d:.]+)(?:[-+][\d:]+|Z)?)?$/) ?? [];
  return Date.parse(`${day}T${time ?? "00:00"}Z`) / 86_400_000;
}

exports.readPredicate = (text, table, tables) => {
  const all = [...text.matchAll(TOKEN)]
    .flatMap((match) => Object.entries(match.groups).filter(([, token]) => token !== undefined))
    .map(([kind, token]) => [kind, kind === "column" ? columnOf(token, table, tables) : token]);
  const isConstant = ([kind]) => kind === "string" || kind === "number";
  const words = all.filter((token) => !isConstant(token)).map(([, token]) => token);
  const tokens = all.filter(([, token]) => token !== "ANY" && token !== "ALL");
  const numbers = {};
  tokens.forEach(([kind, operator], at) => {
    const [left, right] = [tokens[at - 1], tokens[at + 1]];
    if (kind !== "operator" || !left || !right || ![left[0], right[0]].includes("column")) return;
    if (left[0] === right[0]) return words.push([left[1], right[1]].sort().join(` ${operator} `));
    const isSwapped = left[0] !== "column";
    const [[, column], other] = isSwapped ? [right, left] : [left, right];
    const name = `${column} ${COMPARISONS[operator]?.[Number(isSwapped)] ?? operator}`;
    words.push(name);
    if (!isConstant(other)) return;
    if (tokens.length < all.length && /^\{.*\}$/s.test(other[1])) {
      const elements = [...other[1].matchAll(/"((?:[^"\\]|\\.)*)"|([^,{}]+)/g)];
      numbers[`${name} list`] = elements.length;
      return words.push(...elements.map((match) => `${name} ${match[1] ?? match[2]}`));
    }
    const number = numberOf(other[1]);
    if (!Number.isNaN(number) && operator in COMPARISONS) numbers[name] ??= number;
    if (Number.isNaN(number) || operator === "=" || operator === "<>") words.push(`${name} ${other[1]}`);
  });
  return { words, numbers };
};
