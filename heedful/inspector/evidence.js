// One prediction's evidence as a tree of inputs that can be unticked. It knows no task, model or kind by name.

const SMALL = 0.05; // of the largest effect
const MAX_UNFOLDED = 12;
const MIN_UNFOLDED = 3;

const sizeOf = (node) =>
  largest(
    flattened([node])
      .filter((own) => own.input)
      .map((own) => own.effect ?? own.attention),
  );
const gone = (node) => ({
  ...node,
  effect: null,
  attention: null,
  isGone: true,
  parts: node.parts?.filter((own) => own.input).map(gone),
});

// Everything comes from `now`, but an input that it lacks keeps its place, to be ticked again. So does every other:
// `size`, which sorts and folds, is from before.
function merged(before, now) {
  const fresh = new Map(now.map((node) => [node.input, node]));
  const earlier = before.filter((node) => node.input);
  const known = new Set(earlier.map((node) => node.input));
  const kept = earlier.map((node) => {
    const own = fresh.get(node.input);
    return {
      ...(own ?? gone(node)),
      size: sizeOf(node),
      parts: merged(node.parts ?? [], own ? (own.parts ?? []) : []),
    };
  });
  const others = now.filter((node) => !known.has(node.input));
  return [
    ...kept,
    ...others.map((node) => ({
      ...node,
      size: node.input ? sizeOf(node) : (node.attention ?? 0),
      parts: merged([], node.parts ?? []),
    })),
  ];
}

function attentionMeter(weight, scale) {
  if (weight == null) return h("span");
  const bar = h("span", { style: `width: ${percent(weight / scale)}` });
  return h(
    "span.meter.attention",
    { title: "Attention" },
    h("span.track", {}, bar),
    h("span.number", {}, weight.toFixed(2)),
  );
}

function effectMeter(effect, scale) {
  if (effect == null) return h("span");
  const bar = h(`span.${direction(effect)}`, { style: `width: ${percent(Math.abs(effect) / scale / 2)}` });
  return h("span.meter.effect", { title: "Effect" }, h("span.track", {}, bar), change(effect, digitsFor(scale)));
}

// A name such as 2 or 2024-01-15 means nothing without its kind.
function titleOfNode({ kind, name, id }) {
  const text = name ?? id ?? inWords(kind);
  return /\d/.test(text) && !/\p{L}{2}/u.test(text) ? `${inWords(kind)} ${text}` : text;
}

const nameView = (node) => [
  titleOfNode(node),
  node.id && !titleOfNode(node).toLowerCase().includes(node.id.toLowerCase()) && h("span.id", {}, node.id),
];

function choice(name, title, options) {
  const option = ([value, text], place) =>
    button(`${name} ${value}`, text, () => set({ [name]: value }), {
      "aria-pressed": String(state[name] in options ? state[name] === value : place === 0),
    });
  return h(
    "div.choice",
    { role: "group", "aria-label": title },
    h("span.quiet", {}, title),
    Object.entries(options).map(option),
  );
}

// What lies under a node's line, or above the list of those at the top, which have no `parent`.
function figuresOf(nodes, parent, view) {
  const bySource = Map.groupBy(
    nodes.filter((node) => node.span || node.box),
    (node) => (node.input ?? parent?.input ?? "").split("#")[0],
  );
  const drawn = [...bySource].map(([pointer, own]) => {
    const given = valueAt(view.request, pointer);
    const text = typeof given === "string" ? given : null;
    if (own[0].span) return !parent?.span && textView(parent?.text ?? text ?? "", own);
    return pictureView(parent?.id ? foundFor(parent.id, { pictures: true })?.picture : text && pictureUrl(text), own);
  });
  return [drawn, !bySource.size && parent?.text && textView(parent.text, [])];
}

function nodeView(node, view, depth) {
  const { input, parts = [] } = node;
  const isUnticked = view.without.has(input);
  const goesWithOthers = !isUnticked && (view.isUnderUnticked || (node.isGone && view.removesTopics));
  const tick =
    view.canUntick &&
    input &&
    h("input", {
      type: "checkbox",
      key: `${view.side} ${input}`,
      checked: !isUnticked && !goesWithOthers,
      disabled: view.isEdited || goesWithOthers,
      onchange: () => setTicked([input], isUnticked),
    });
  const isFaint = (part) => part.span && Math.abs(part.effect) < SMALL * view.effectScale;
  const toneAt = (place) => {
    const part = parts.find((own) => own.input === below(input, place));
    return !view.unused.has(below(input, place)) && (part?.effect == null || isFaint(part) ? null : direction(part.effect));
  };
  const lit = parts
    .filter((part) => part.span)
    .map(({ span, attention }) => ({ span, strength: (attention * node.attention) / view.jointScale || 0 }));
  const chart = input && !node.isGone && chartOf(valueAt(view.request, input), toneAt, lit);
  // The one value of a series would only repeat its line.
  const isRepeat = (part) =>
    parts.length === 1 &&
    part.input === below(input, 0) &&
    valueAt(view.request, input)?.length === 1 &&
    !view.without.has(part.input);
  const inputs = parts.filter((part) => part.input && !isRepeat(part));
  const weights = parts.filter((part) => !part.input && !part.span && !part.box);
  const key = `${view.side} ${input ?? node.name}`;
  const list = () => listOfNodes(key, inputs, { ...view, isUnderUnticked: isUnticked || goesWithOthers }, depth + 1);
  const isPieces = chart || inputs.some((part) => part.span || part.box);
  const hasUnticked = inputs.some((part) => view.without.has(part.input));
  return h(
    "div.node",
    {
      key: `node ${key}`,
      is: { removed: isUnticked || goesWithOthers, gone: node.isGone, top: !depth, parent: inputs.length && !isPieces },
    },
    h(
      "div.line",
      {},
      h("label", {}, tick, h("span", {}, nameView(node))),
      attentionMeter(node.attention, view.attentionScale),
      effectMeter(node.effect, view.effectScale),
    ),
    h(
      "div.under",
      {},
      chart,
      input && isPicture(valueAt(view.request, input)) && thumbnail(valueAt(view.request, input)),
      !node.isGone && figuresOf(parts, node, view),
      weights.length > 0 && weightsView(`weights ${key}`, weights, node),
      inputs.length > 0 &&
        (isPieces
          ? section(`parts ${key}`, counted(inputs.length, `leading ${inputs[0].kind}`), list, { isOpen: hasUnticked })
          : list()),
    ),
  );
}

const bySize = (nodes) => nodes.toSorted((a, b) => b.size - a.size);

function listOfNodes(key, nodes, view, depth) {
  const isKept = (node, rank) =>
    rank < MIN_UNFOLDED ||
    (rank < MAX_UNFOLDED && node.size >= SMALL * view.largestSize) ||
    flattened([node]).some((own) => view.without.has(own.input));
  const largestNow = nodes.filter((node) => !node.isGone).sort((a, b) => sizeOf(b) - sizeOf(a));
  const kept = new Set([...bySize(nodes).filter(isKept), ...largestNow.slice(0, MIN_UNFOLDED)]);
  const ordered = state.order === "effect" ? bySize(nodes) : nodes;
  const nSmall = nodes.length - kept.size;
  const isWhole = nSmall < 2 || state.open.get(`small ${key}`);
  const toggle = () => set({ open: state.open.set(`small ${key}`, !isWhole) });
  return [
    ordered.filter((node) => isWhole || kept.has(node)).map((node) => nodeView(node, view, depth)),
    nSmall >= 2 &&
      button(`small ${key}`, isWhole ? "Fold the smaller ones" : `Show ${nSmall} smaller ones`, toggle, {
        is: { link: true },
        "aria-expanded": String(Boolean(isWhole)),
      }),
  ];
}

function tokensView(tokens, nodes) {
  const token = ({ text, score }, place) => {
    const choose = () => set({ token: place });
    return h(
      "button",
      {
        type: "button",
        key: `token ${place}`,
        "aria-pressed": String(state.token === place),
        title: `Probability ${scoreText(Math.exp(score))}`,
        onclick: choose,
        onmouseenter: choose,
      },
      text,
    );
  };
  const columns = tokens.map(({ text, evidence }, place) => ({
    name: text,
    evidence,
    isChosen: state.token === place,
  }));
  const ownParts = nodes.length === 1 ? nodes[0].parts.filter((part) => part.input) : [];
  const rows = ownParts.length ? ownParts : nodes;
  return [
    h(
      "div.choice.tokens",
      { role: "group", "aria-label": "Explain" },
      h("span.quiet", {}, "Explain"),
      button("token all", "The whole text", () => set({ token: null }), {
        "aria-pressed": String(state.token === null),
      }),
      tokens.map(token),
    ),
    !nodes.some((node) => node.box) &&
      section("alignment", "Inputs against the written words", () => heatMap(rows, columns), { isOpen: true }),
  ];
}

function treeView(nodes, view) {
  const every = flattened(nodes);
  const inputs = every.filter((node) => node.input);
  const scaled = {
    ...view,
    effectScale: largest(inputs.map((node) => node.effect)),
    attentionScale: largest([...nodes, ...inputs].map((node) => node.attention)),
    jointScale: largest(
      nodes.flatMap((node) => (node.parts ?? []).map((part) => part.attention * node.attention || 0)),
    ),
    largestSize: largest(nodes.map((node) => node.size)),
  };
  const has = (own, measure) =>
    flattened(own).some((node) => (node.input || own.includes(node)) && node[measure] != null);
  return [...Map.groupBy(nodes, (node) => node.kind)].map(([kind, own]) =>
    h(
      "div.kind",
      { key: `kind ${kind}`, is: { unattended: !has(own, "attention") } },
      h(
        "div.line.heading",
        {},
        h("h3", {}, inWords(kind.replace(/(?<![aeiou])y$/, "ie")), "s"),
        ["attention", "effect"].map((measure) => h("span", {}, has(own, measure) && measure)),
      ),
      timeAxis(own, view.request),
      figuresOf(own, null, scaled),
      listOfNodes(`${view.side} ${kind}`, own, scaled, 0),
    ),
  );
}

function evidenceView(side, place) {
  const { request, label } = state.result;
  const [now, before] = [side.now, side.before].map((response) => predictionIn(response, label));
  const evidenceOf = (prediction) => prediction?.tokens?.[state.token]?.evidence ?? prediction?.evidence ?? [];
  const [nodes, whole] = [
    merged(evidenceOf(before), evidenceOf(now)),
    merged(before?.evidence ?? [], now?.evidence ?? []),
  ];
  if (!nodes.length && !now?.tokens)
    return h("p.quiet", {}, now ? whyNoEvidence(now) : "This model does not predict it.");
  const isEdited = standing() === "edited";
  const view = {
    side: place,
    request,
    isEdited,
    canUntick: !state.saved,
    removesTopics: withoutIn(request).some((pointer) => pointer.startsWith("/all/")),
    without: new Set(withoutIn(state.saved || isEdited ? request : draft().request)),
    unused: new Set([...withoutIn(request), ...side.answer.ignored.map(({ input }) => input)]),
  };
  const others = side.now.predictions.filter((own) => own.evidence.length && state.result.labels.includes(own.label));
  const columns = others.map((own) => ({ name: own.name ?? own.label, evidence: own.evidence, isChosen: own === now }));
  const across = () => heatMap(state.order === "effect" ? bySize(whole) : whole, columns);
  return [
    now?.tokens && tokensView(now.tokens, whole),
    treeView(nodes, view),
    columns.length > 1 &&
      section(`across ${place}`, "These inputs against the other predictions", across, { kind: "across" }),
  ];
}

function whyNoEvidence(prediction) {
  const { explain } = state.result.request;
  if (["none", "reasons"].includes(explain)) return `The request has explain: ${explain}, so there is no evidence.`;
  if (prediction.reasons) return "There is no evidence, since the request has no input that the model can use.";
  if (state.saved) return "This page holds no evidence for this prediction.";
  if (state.isBusy) return "Explaining\u2026";
  return state.failure ? "The explanation could not be fetched." : "There is no evidence.";
}

function evidenceControls() {
  const nodes = flattened(predictionIn(state.result.sides[0].now, state.result.label)?.evidence ?? []);
  const weights = [...new Set(nodes.filter((node) => node.span).flatMap(Object.keys))].filter((name) =>
    name.endsWith("attention"),
  );
  return [
    choice("order", "Sort by", { effect: "Effect", time: "Time" }),
    weights.length > 1 &&
      choice("weight", "Words by", Object.fromEntries(weights.map((name) => [name, inWords(name)]))),
  ];
}
