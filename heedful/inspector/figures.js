// Pictures of evidence, each chosen by the evidence's shape and by what the request holds at its `input`.

const CHART = { width: 160, height: 40, margin: 4 };
const MAX_TAG_CHARACTERS = 110;
const MAX_HEAT_ROWS = 40;

const tint = (kind, strength) => `background: rgb(var(--${kind}-tint) / ${(0.7 * (strength || 0)).toFixed(3)})`;
// By the first bytes of a PNG, JPEG, GIF, WebP, BMP or TIFF file. A browser goes by those too, but shows no TIFF.
const isPicture = (value) =>
  typeof value === "string" && /^(data:image|iVBORw|\/9j\/|R0lGOD|UklGR|Qk[\w+/]{40}|SUkqA|TU0AK)/.test(value);
const pictureUrl = (text) =>
  /^(SUkqA|TU0AK)/.test(text) ? null : `data:image/png;base64,${text.replace(/^data:[^,]*,/, "")}`;
const thumbnail = (text) =>
  pictureUrl(text) && h("img.thumbnail", { src: pictureUrl(text), alt: "The request's picture" });
const flattened = (nodes) => nodes.flatMap((node) => [node, ...flattened(node.parts ?? [])]);
const weightOf = (node) => node[state.weight] ?? node.attention;

// By effect where the nodes have effects, and otherwise by attention.
function tinting(nodes) {
  const [effects, weights] = [largest(nodes.map((node) => node.effect)), largest(nodes.map(weightOf))];
  return (node) => {
    const title = [
      node.effect != null && `Effect ${signed(node.effect)}`,
      weightOf(node) != null && `Attention ${weightOf(node).toFixed(3)}`,
    ];
    const style =
      node.effect == null
        ? tint("attention", weightOf(node) / weights)
        : tint(direction(node.effect), Math.abs(node.effect) / effects);
    return { style, title: title.filter(Boolean).join(", "), is: { removed: node.isGone } };
  };
}

// Spans count characters, as Python does, and may hold others.
function textView(text, nodes) {
  const characters = Array.from(text);
  const marked = (start, end, own, tints) => {
    const inner = tinting(own.flatMap((node) => node.parts ?? []));
    let place = start;
    const pieces = own
      .filter((node) => node.span)
      .sort((a, b) => a.span[0] - b.span[0])
      .map((node) => {
        const [from, to] = node.span;
        if (from < place || to > end) return null;
        const before = characters.slice(place, from).join("");
        place = to;
        return [
          before,
          h("mark", { ...tints(node), "data-span": node.span.join() }, marked(from, to, node.parts ?? [], inner)),
        ];
      });
    return [pieces, characters.slice(place, end).join("")];
  };
  const size = (node) => (node?.span ? Math.abs(node.effect ?? node.attention ?? 0) : -1);
  const leader = nodes.reduce((best, node) => (size(node) > size(best) ? node : best), null);
  return (
    characters.length > 0 &&
    h(
      "blockquote",
      { tabindex: text.length > 400 && 0, "data-leader": leader?.span.join() },
      marked(0, characters.length, nodes, tinting(nodes)),
    )
  );
}

// Regions are dimmed by how little they are attended to, which reads the same over a picture of any colour.
function pictureView(url, regions) {
  const scale = largest(regions.map((node) => node.attention));
  const region = ({ box: [left, top, right, bottom], attention, name, isGone }) =>
    h("span.region", {
      title: `${name ?? "Region"}: attention ${(attention ?? 0).toFixed(3)}`,
      style: `inset: ${[top, 1 - right, 1 - bottom, left].map(percent).join(" ")}; opacity: ${isGone ? 1 : 1 - (attention / scale || 0)}`,
    });
  // Only the leading regions are listed, so one layer dims all the rest, with a hole for each.
  const hole = ({ box: [left, top, right, bottom] }) => [
    [left, top],
    [right, top],
    [right, bottom],
    [left, bottom],
    [left, top],
    [0, 0],
  ];
  const outline = [[0, 0], [1, 0], [1, 1], [0, 1], [0, 0], ...regions.flatMap(hole)].map((point) =>
    point.map(percent).join(" "),
  );
  const rest = h("span.region", { style: `inset: 0; clip-path: polygon(evenodd, ${outline.join(", ")})` });
  const picture = (alt, ...over) =>
    h("span.picture", { is: { absent: !url } }, url && h("img", { src: url, alt }), over);
  return h(
    "div.pictures",
    {},
    url && picture("The picture"),
    picture("The picture, lit where attention is high", rest, regions.map(region)),
  );
}

const numberIn = (value) => (typeof value === "number" || /\d/.test(value) ? Number(value) : NaN);

const momentOf = (time) => (Number.isNaN(numberIn(time)) ? Date.parse(time) : numberIn(time));

// Inputs that have a `time` in the request, each as a bar as high as its attention and coloured by its effect.
function timeAxis(nodes, request) {
  const events = nodes
    .map((node) => ({ node, time: node.input && valueAt(request, node.input)?.time }))
    .map((event) => ({ ...event, moment: momentOf(event.time) }))
    .filter(({ moment }) => Number.isFinite(moment))
    .sort((a, b) => a.moment - b.moment);
  const scale = largest(events.map(({ node }) => node.attention));
  const gaps = events.slice(1).map(({ moment }, place) => moment - events[place].moment);
  if (!scale || !largest(gaps)) return null;
  // Delays may run from seconds to years, so each can take the room of its logarithm.
  const least = Math.min(...gaps.filter(Boolean));
  const rooms = gaps.map((gap) => (state.axis === "log" ? Math.log1p(gap / least) : gap));
  const whole = rooms.reduce((sum, room) => sum + room);
  let passed = 0;
  const bar = ({ node, time }, place) =>
    h(`span.${direction(node.effect ?? 0)}`, {
      title: `${titleOfNode(node)} at ${time}. ${tinting([node])(node).title}`,
      style: `left: ${percent((passed += rooms[place - 1] ?? 0) / whole)}; height: ${percent(node.attention / scale)}`,
      is: { removed: node.isGone },
    });
  const ends = [events[0].time, events.at(-1).time];
  return h(
    "div.axis",
    {},
    h("div.bars", { role: "img", "aria-label": `Attention from ${ends.join(" to ")}` }, events.map(bar)),
    h(
      "div.ends.quiet",
      {},
      h("span", {}, ends[0]),
      choice("axis", "Gaps", { linear: "To scale", log: "Compressed" }),
      h("span", {}, ends[1]),
    ),
  );
}

// Of a list of numbers, or of entries with a `value`. `toneAt(place)` is false for one that was not used.
// Each of `lit` is a `span` of places, with a `strength` from 0 to 1.
function chartOf(entries, toneAt = () => null, lit = []) {
  if (!Array.isArray(entries)) return null;
  const given = entries.map((entry, place) => {
    return {
      x: entry?.time == null ? place : momentOf(entry.time),
      y: numberIn(isObject(entry) ? entry.value : entry),
      unit: entry?.unit,
      tone: toneAt(place),
    };
  });
  const points = given.filter(({ x, y, tone }) => tone !== false && Number.isFinite(x + y)).sort((a, b) => a.x - b.x);
  if (points.length < 2 || new Set(points.map(({ unit }) => unit ?? "")).size > 1) return null;
  const [low, high] = [Math.min, Math.max].map((end) => points.reduce((own, { y }) => end(own, y), points[0].y));
  const along = (value, from, to, size) =>
    (CHART.margin + (size - 2 * CHART.margin) * (to === from ? 0.5 : (value - from) / (to - from))).toFixed(1);
  const placed = points.map(({ x, y, tone }) => ({
    cx: along(x, points[0].x, points.at(-1).x, CHART.width),
    cy: along(y, high, low, CHART.height),
    tone,
  }));
  const half = (CHART.width - 2 * CHART.margin) / (points.at(-1).x - points[0].x) / 2;
  const band = ({ span: [start, end], strength }) => {
    const [from, to] = [start, end - 1].map((x) => Number(along(x, points[0].x, points.at(-1).x, CHART.width)));
    return h("rect", { x: from - half, width: to - from + 2 * half, height: CHART.height, opacity: strength });
  };
  return h(
    "span.chart",
    {
      is: { wide: lit.length > 0 },
      role: "img",
      "aria-label": `${counted(points.length, "value")} from ${low} to ${high}`,
    },
    h(
      "svg",
      { viewBox: `0 0 ${CHART.width} ${CHART.height}` },
      lit.map(band),
      h("polyline", { points: placed.map(({ cx, cy }) => `${cx},${cy}`).join(" ") }),
      placed.filter(({ tone }) => tone).map(({ cx, cy, tone }) => h(`circle.${tone}`, { cx, cy, r: 3 })),
    ),
    h(
      "span.range",
      {},
      [high, low].map((end) => h("span", {}, Number(end.toPrecision(4)))),
    ),
  );
}

// Parts that cannot be removed, and only share out attention: an item's tags, or a code's ancestors.
function weightsView(key, nodes, parent) {
  if (
    nodes.every((node) => !node.id || node.id === node.name) &&
    nodes.map((node) => node.name).join().length < MAX_TAG_CHARACTERS
  ) {
    const tints = tinting(nodes);
    return h(
      "div.tags",
      {},
      nodes.map((node) =>
        h("span.tag", tints(node), node.name, node.attention != null && ` ${node.attention.toFixed(2)}`),
      ),
    );
  }
  const top = nodes.reduce((best, node) => (node.attention > best.attention ? node : best));
  const most = top.id && top.id === parent.id ? `the ${parent.kind} itself` : top.name;
  const gist =
    top.attention == null
      ? counted(nodes.length, top.kind)
      : `Most attention (${top.attention.toFixed(2)}) is on ${most}`;
  return section(
    key,
    gist,
    () => nodes.map((node) => h("div.line", {}, h("span", {}, nameView(node)), attentionMeter(node.attention, 1))),
    { kind: "weights" },
  );
}

// Inputs against predictions, or against the words of a written one. A column has a `name` and its `evidence`.
function heatMap(rows, columns) {
  const measure = rows.some((node) => node.effect != null) && state.heat !== "attention" ? "effect" : "attention";
  const values = columns.map(({ evidence }) => new Map(flattened(evidence).map((node) => [node.input, node[measure]])));
  const shown = rows.filter((node) => node.input).slice(0, MAX_HEAT_ROWS);
  const scale = largest(shown.flatMap((node) => values.map((column) => column.get(node.input))));
  const cell = (value) =>
    value == null
      ? h("td")
      : h(
          "td.number",
          { style: tint(measure === "effect" ? direction(value) : "attention", Math.abs(value) / scale) },
          measure === "effect" ? signed(value, digitsFor(scale)) : value.toFixed(2),
        );
  const heading = ({ name, isChosen }) =>
    h("th", { scope: "col", is: { chosen: isChosen }, title: name }, shortened(name, 36));
  const row = (node) =>
    h(
      "tr",
      { is: { removed: node.isGone } },
      h("th", { scope: "row" }, node.name ?? node.id),
      values.map((column) => cell(column.get(node.input))),
    );
  return [
    ["effect", "attention"].every((own) => rows.some((node) => node[own] != null)) &&
      choice("heat", "Show", { effect: "Effect", attention: "Attention" }),
    h(
      "div.scroll",
      { tabindex: 0 },
      h("table.heat", {}, h("thead", {}, h("tr", {}, h("td"), columns.map(heading))), h("tbody", {}, shown.map(row))),
    ),
    rows.length > MAX_HEAT_ROWS && h("p.quiet", {}, `The first ${MAX_HEAT_ROWS} of ${rows.length}.`),
  ];
}
