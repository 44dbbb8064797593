// node predict.js MODEL.onnx PLAN.json...
// Prints a line for each file of PostgreSQL's EXPLAIN (FORMAT JSON), as `predict` does.
process.env.ORT_DISABLE_TELEMETRY ??= "1"; // It is read when onnxruntime starts.
const { readFileSync } = require("node:fs");
const { InferenceSession, Tensor } = require("onnxruntime-node");
const { metadataOf } = require("./metadata.js");
const { nodesOf } = require("./plan.js");

function inputsOf(nodes, featureNames, featureType) {
  const count = nodes.length;
  const widest = Math.max(1, ...nodes.map((node) => node.bag.length));
  const strings = (key) => new Tensor("string", nodes.map((node) => node[key] ?? ""), [count]);
  const features = nodes.flatMap((node) => featureNames.map((name) => node.features[name] ?? NaN));
  const bags = nodes.flatMap((node) => Array.from({ length: widest }, (_, n) => node.bag[n] ?? ""));
  return {
    parents: new Tensor("int64", nodes.map((node) => BigInt(node.parent)), [count]),
    tags: strings("tag"),
    words: strings("word"),
    relations: strings("relation"),
    features: new Tensor(featureType, features, [count, featureNames.length]),
    bags: new Tensor("string", bags, [count, widest]),
  };
}

async function main(model, ...files) {
  const session = await InferenceSession.create(model);
  const metadata = metadataOf(readFileSync(model));
  if (Object.keys(metadata.dgl_treelstm.settings.keys).length) {
    throw new Error("the model was trained with --keys, which plan.js does not follow");
  }
  const version = metadata.dgl_treelstm.settings.reading_version ?? 1;
  const features = session.inputMetadata.find((input) => input.name === "features");
  for (const file of files) {
    const nodes = nodesOf(JSON.parse(readFileSync(file, "utf8").trim()), version);
    const inputs = inputsOf(nodes, metadata.features ?? [], features?.type ?? "float32");
    const needed = Object.fromEntries(session.inputNames.map((name) => [name, inputs[name]]));
    const { score, low, high } = await session.run(needed);
    console.log(JSON.stringify({ score: score.data[0], low: low?.data[0], high: high?.data[0] }));
  }
}

main(...process.argv.slice(2));
