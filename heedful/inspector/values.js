// Numbers and names as they are shown, and JSON Pointers into a request.

const MAX_DIGITS = 6;
const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value ?? 0)), 0);
const percent = (share) => `${(100 * (share || 0)).toFixed(2)}%`;
const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const inWords = (name) => capitalised(name.replaceAll("_", " "));
const shortened = (text, most = 60) => (text.length > most ? `${text.slice(0, most - 1)}\u2026` : text);

// Three places, or as many as give a value of this size two digits.
const digitsFor = (size) => (size ? Math.min(MAX_DIGITS, Math.max(3, 1 - Math.floor(Math.log10(Math.abs(size))))) : 3);

function direction(value, digits = MAX_DIGITS) {
  if (!Number(value.toFixed(digits))) return "none";
  return value < 0 ? "down" : "up";
}

function signed(value, digits = digitsFor(value)) {
  return { up: "+", down: "\u2212", none: "" }[direction(value, digits)] + Math.abs(value).toFixed(digits);
}

const scoreText = (score) => signed(score).replace("+", "");
const change = (value, digits = digitsFor(value)) =>
  h(`span.number.${direction(value, digits)}`, {}, signed(value, digits));

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const stepsOf = (pointer) =>
  pointer
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
const below = (pointer, step) => `${pointer}/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`;
const above = (pointer) => pointer.slice(0, pointer.lastIndexOf("/"));
const isWithin = (pointer, outer) => pointer === outer || ["/", "#"].some((mark) => pointer.startsWith(outer + mark));

function valueAt(request, pointer) {
  const member = (holder, step) =>
    typeof holder === "object" && holder && Object.hasOwn(holder, step) ? holder[step] : undefined;
  return stepsOf(pointer).reduce(member, request);
}

// "/history/1/time" is "History 2, time".
function placeInWords(pointer) {
  const steps = stepsOf(pointer).map((step) => (/^\d+$/.test(step) ? ` ${Number(step) + 1}` : `, ${step}`));
  return inWords(steps.join("").slice(2));
}

// What a request holds there, as far as a few words can say.
function contentAt(request, pointer) {
  const [, field, start, end] = pointer.match(/^(.*)#(\d+)-(\d+)$/) ?? [null, pointer];
  const value = valueAt(request, field);
  if (start && typeof value === "string") return shortened(Array.from(value).slice(start, end).join(""));
  const scalars = (isObject(value) ? Object.values(value) : [value]).filter(
    (own) => own != null && typeof own !== "object",
  );
  return shortened(scalars.join(", "));
}

const isShortList = (value) => Array.isArray(value) && value.length <= 3 && !value.some(isObject);

// A list or an object in a few words.
function gistOf(value, isBrief = false) {
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value)) {
    if (value.at(-1)?.value === undefined) return counted(value.length, "entry", "entries");
    return value.length > 1 ? `${value.length} values` : String(value[0].value);
  }
  const members = Object.entries(value);
  const member = ([name, own]) => `${name.replaceAll("_", " ")} ${isShortList(own) ? own.join(" or ") : gistOf(own)}`;
  return isBrief && members.length > 3
    ? counted(members.length, "name")
    : shortened(members.map(member).join(", "), 70);
}

// An id of more than 53 bits would be rounded as a number.
const parsedJson = (text) =>
  JSON.parse(text, (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source) ? context.source : value,
  );
