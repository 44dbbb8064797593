// onnxruntime's package for JavaScript does not show a file's metadata, so this reads them.

// The fields of a protocol buffer that holds only whole numbers and stretches of bytes.
function* fieldsOf(bytes) {
  let at = 0;
  const varint = (byte = bytes[at++]) => (byte < 128 ? byte : byte - 128 + 128 * varint());
  while (at < bytes.length) {
    const [key, value] = [varint(), varint()];
    if (key % 8 === 2) yield [key >> 3, bytes.subarray(at, (at += value))];
  }
}

// In an ONNX file, each field number 14 is a key and its value. An export's values are JSON.
exports.metadataOf = (file) =>
  Object.fromEntries(
    [...fieldsOf(file)]
      .filter(([number]) => number === 14)
      .map(([, entry]) => [...fieldsOf(entry)].map(([, text]) => text.toString()))
      .map(([key, value]) => [key, JSON.parse(value)]),
  );
