// What a request's JSON Schema allows at one place.

function alternativesOf({ $ref, anyOf, ...own }) {
  if ($ref) return alternativesOf({ ...model().schema.$defs[$ref.split("/").pop()], ...own });
  if (anyOf) return anyOf.flatMap((member) => alternativesOf({ ...own, ...member }));
  return Array.isArray(own.type) ? own.type.map((type) => ({ ...own, type })) : [own];
}

function shapeOf(schema) {
  const alternatives = isObject(schema) ? alternativesOf(schema) : [];
  const ofType = (...types) => alternatives.find((own) => types.includes(own.type));
  const text = ofType("string");
  return {
    list: ofType("array"),
    object: ofType("object"),
    text,
    number: ofType("number") ?? ofType("integer"),
    scalar: text ?? ofType("number", "integer", "boolean"),
    isNullable: Boolean(ofType("null")),
    among: text?.["x-search"],
    isPicture: Boolean(text?.contentMediaType?.startsWith("image/")),
  };
}

// The property by which an entry names a code or an item.
const idPropertyOf = (object) => object?.required?.find((name) => shapeOf(object.properties[name]).among);

// Attributes and columns are read whatever their case.
const nameKey = (name) =>
  name
    .trim()
    .toLowerCase()
    .replace(/[\s_-]+/g, "_");

// A field's text as a value, or its problem.
function readText(text, shape) {
  if (!text.trim()) return { value: undefined };
  if (shape.text)
    return {
      value: shape.number && String(Number(text)) === text && Number.isFinite(Number(text)) ? Number(text) : text,
    };
  const [isWhole, value] = [shape.number.type === "integer", Number(text)];
  if (/^\s*[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*$/i.test(text) && (isWhole ? Number.isInteger : Number.isFinite)(value))
    return { value };
  return { problem: isWhole ? "Write a whole number, such as 10." : "Write a number, such as 71 or 7.5." };
}

// Commas, semicolons or spaces stand between the numbers, and `null` or nothing for a gap.
function readNumbers(text, shape) {
  const cells = text.replace(/^\s*\[?\s*|[\s,;]*\]?\s*$/g, "").split(/\s*[,;]\s*|\s+/);
  const read = cells.map((cell) => readText(cell === "null" ? "" : cell, shape));
  if (read.some(({ problem }) => problem)) return { problem: "Write numbers, such as 31, 33.5, null, 27." };
  return { value: text.trim() ? read.map(({ value }) => value ?? null) : undefined };
}

function readJson(text) {
  try {
    return { value: parsedJson(text) };
  } catch (error) {
    return { problem: `This is not JSON: ${error.message}` };
  }
}

// Whether the model's example has this field, in any entry of its lists.
function isInExample(pointer) {
  const members = (holders, step) =>
    holders.flatMap((holder) => (Array.isArray(holder) ? holder : (holder?.[step] ?? [])));
  const steps = stepsOf(pointer).filter((step) => !/^\d+$/.test(step));
  return steps
    .slice(0, -1)
    .reduce(members, [model().example])
    .some((holder) => holder?.[steps.at(-1)] !== undefined);
}
