// One prediction's evidence. The view follows the kinds of evidence, so it knows no model by name.

const TINTS = { up: "230, 115, 30", down: "50, 140, 205", attention: "135, 120, 185" };
const tint = (kind, strength) => `background: rgba(${TINTS[kind]}, ${(0.72 * strength).toFixed(3)})`;
const flatten = (nodes) => nodes.flatMap((node) => [node, ...flatten(node.parts ?? [])]);
const ofKind = (nodes, kind) => nodes.filter((node) => node.kind === kind);
const digitsFor = (scale) => Math.min(5, Math.max(3, 1 - Math.floor(Math.log10(scale))));

function attentionMeter(weight, scale = 1) {
  if (weight == null) return el("span");
  const bar = el("span", { style: `width: ${percent(weight / scale)}` });
  return el("span.meter", { title: "Attention" }, el("span.track", {}, bar), el("span.number", {}, weight.toFixed(2)));
}

function effectMeter(effect, scale) {
  if (effect == null) return el("span");
  const bar = el(`span.${direction(effect)}`, { style: `width: ${percent(Math.abs(effect) / scale / 2)}` });
  const number = el(`span.number.effect.${direction(effect)}`, {}, signed(effect, digitsFor(scale)));
  return el("span.meter", { title: "Effect" }, el("span.track", {}, bar), number);
}

function inputLabel(node, view, title) {
  const box = { type: "checkbox", checked: !view.without.has(node.input), "data-key": node.input };
  const tick = view.toggle && node.input && el("input", { ...box, onchange: () => view.toggle(node.input) });
  const id = node.kind === "code" && node.id !== node.name && el("span.quiet", {}, ` ${node.id}`);
  return el("label", {}, tick, title ?? node.name, id);
}

const removal = (node, view) => (view.without.has(node.input) ? ".removed" : "");
const heading = (nodes) => el("div.line.heading", {}, el("span"),
  ["attention", "effect"].map((measure) => el("span", {}, nodes.some((node) => node[measure] != null) && measure)));

function line(node, view, title) {
  const meters = [attentionMeter(node.attention, view.attentionScale), effectMeter(node.effect, view.effectScale)];
  return el("div.line", {}, inputLabel(node, view, title), meters);
}

function choice(name, options, view) {
  const radio = (value) => ({ type: "radio", name, "data-key": name + value, checked: view.options[name] === value });
  const buttons = Object.entries(options).map(([value, text]) =>
    el("label", {}, el("input", { ...radio(value), onchange: () => view.choose(name, value) }), text));
  return el("div.row", { role: "radiogroup", "aria-label": name }, buttons);
}

function timeline(visits, view) {
  const leader = ofKind(flatten(visits), "code").sort((a, b) => (b.effect ?? 0) - (a.effect ?? 0))[0];
  const path = (code) => {
    const top = code.parts.reduce((best, node) => (node.attention > best.attention ? node : best));
    const rows = code.parts.map((node) =>
      el("div.line", {}, el("span", {}, `${node.name} (${node.id})`), attentionMeter(node.attention), el("span")));
    const gist = `Ontology path. Most weight (${top.attention.toFixed(2)}) is on ${top.id === code.id ? "the code itself" : top.name}`;
    const summary = el("summary", { "data-key": `summary ${code.input}` }, gist);
    return el("details.path", { open: code === leader && "", "data-key": `path ${code.input}` }, summary, rows);
  };
  const codeRow = (code) => el(`div.code${removal(code, view)}`, {}, line(code, view), code.parts && path(code));
  const visitRow = (visit) =>
    el(`div.visit${removal(visit, view)}`, {}, line(visit, view, `Visit ${visit.name}`), visit.parts.map(codeRow));
  return [heading(flatten(visits)), visits.map(visitRow)];
}

function heatMap(clicks, view) {
  const columns = view.predictions.filter((prediction) => prediction.evidence.length);
  const measure = clicks[0].effect == null ? "attention" : view.options.measure;
  const values = columns.map((column) => new Map(column.evidence.map((node) => [node.input, node[measure]])));
  const scale = largest(clicks.flatMap((click) => values.map((column) => column.get(click.input))));
  const chosen = (column) => (column.label === view.label ? ".chosen" : "");
  const cell = (value) => {
    if (value == null) return el("td");
    const style = tint(measure === "effect" ? direction(value) : "attention", Math.abs(value) / scale);
    return el("td.number", { style }, measure === "effect" ? signed(value, digitsFor(scale)) : value.toFixed(2));
  };
  const row = (click) => el(`tr${removal(click, view)}`, {},
    el("th", { scope: "row" }, inputLabel(click, view)), values.map((column) => cell(column.get(click.input))));
  const head = el("tr", {}, el("td"), columns.map((column) => el(`th${chosen(column)}`, { scope: "col" }, column.name)));
  return [
    el("h3", {}, "Earlier clicks against candidates"),
    clicks[0].effect != null && choice("measure", { effect: "Effect", attention: "Attention" }, view),
    el("div.scroll", { tabindex: 0 }, el("table.heat", {}, el("thead", {}, head), el("tbody", {}, clicks.map(row)))),
  ];
}

const entries = (title, details = () => null) => (nodes, view) => [
  el("h3", {}, title),
  heading(nodes),
  nodes.map((node) => el(`div.entry${removal(node, view)}`, {}, line(node, view), details(node, view))),
];

function components(item, view) {
  const parts = item.parts ?? [];
  const [regions, tags] = [parts.filter((part) => part.box), parts.filter((part) => !part.box)];
  const [regionScale, tagScale] = [regions, tags].map((nodes) => largest(nodes.map((node) => node.attention)));
  const url = view.pictures.get(item.id);
  // Regions are dimmed by how little they are attended to, which reads the same over a picture of any colour.
  const region = ({ box: [left, top, right, bottom], attention, name }) => el("span", {
    title: `${name}: attention ${attention.toFixed(3)}`,
    style: `inset: ${[top, 1 - right, 1 - bottom, left].map(percent).join(" ")};
      background: rgba(15, 15, 30, ${(0.75 * (1 - attention / regionScale)).toFixed(3)})`,
  });
  // Only the leading regions are listed, so one layer dims all the rest, with a hole for each.
  const hole = ({ box: [left, top, right, bottom] }) =>
    [[left, top], [right, top], [right, bottom], [left, bottom], [left, top], [0, 0]];
  const outline = [[0, 0], [1, 0], [1, 1], [0, 1], [0, 0], ...regions.flatMap(hole)];
  const rest = el("span", {
    style: `inset: 0; background: rgba(15, 15, 30, 0.75);
      clip-path: polygon(evenodd, ${outline.map((point) => point.map(percent).join(" ")).join(", ")})`,
  });
  const tag = (node) => el("span.tag", { style: tint("attention", node.attention / tagScale) }, `${node.name} ${node.attention.toFixed(2)}`);
  const picture = (...over) => el(`span.picture${url ? "" : ".absent"}`, {}, url && el("img", { src: url, alt: item.name }), over);
  return el("div.row", {}, regions.length > 0 && [url && picture(), picture(rest, regions.map(region))], tags.map(tag));
}

function highlighted(review, view) {
  const [characters, gate] = [Array.from(review.text ?? ""), view.options.gate];
  const words = [...(review.parts ?? [])].sort((a, b) => a.span[0] - b.span[0]);
  let place = 0;
  const pieces = words.map((word) => {
    const before = characters.slice(place, word.span[0]).join("");
    place = word.span[1];
    return [before, el("mark", { style: tint("attention", word[gate] / view.gateScale), title: `Gate ${word[gate].toFixed(3)}` }, word.name)];
  });
  return characters.length > 0 && el("blockquote", {}, pieces, characters.slice(place).join(""));
}

const VIEWS = {
  visit: timeline,
  measurement: entries("Measurements", (series, view) =>
    series.parts.map((value) => el(`div.code${removal(value, view)}`, {}, line(value, view)))),
  entity: entries("This candidate's entities"),
  click: heatMap,
  item: entries("Past items", components),
  user_review: entries("The user's reviews", highlighted),
  item_review: entries("Reviews of this item", highlighted),
};

function evidenceView(evidence, view) {
  const inputs = flatten(evidence).filter((node) => node.input);
  const words = ofKind(flatten(evidence), "word");
  const scales = {
    effectScale: largest(inputs.map((node) => node.effect)),
    attentionScale: largest(inputs.map((node) => node.attention)),
    gateScale: largest(words.map((word) => word[view.options.gate])),
  };
  const gates = { attention: "Local attention", global_attention: "Global attention" };
  const kinds = [...new Set([...Object.keys(VIEWS), ...evidence.map((node) => node.kind)])];
  const draw = (kind) => (VIEWS[kind] ?? entries(`Each ${kind}`))(ofKind(evidence, kind), { ...view, ...scales });
  return [
    words.some((word) => word.global_attention != null) && choice("gate", gates, view),
    kinds.map((kind) => ofKind(evidence, kind).length > 0 && draw(kind)),
  ];
}
