// A response: ranked predictions beside the chosen one's evidence, and what changes when inputs are unticked.

const LEGEND = [
  "Attention is the weight that the network gave an input. Effect is the score minus the score without it: ",
  ["up", "+ raises"], " or ", ["down", "\u2212 lowers"], " the score. It describes the model, not causes.",
];

class Results {
  // `rescore(without)` gives the same predictions again, and any that would now join them. A saved page has none.
  constructor(container, response, pictures, rescore) {
    Object.assign(this, { container, response, pictures, rescore });
    this.label = response.predictions[0]?.label;
    this.without = new Set();
    this.changed = null;
    this.options = { measure: "effect", gate: "attention" };
    this.draw();
  }

  async setWithout(without) {
    this.without = without;
    this.container.setAttribute("aria-busy", "true");
    const changed = without.size ? await this.rescore([...without]) : null;
    if (this.without !== without || !this.root.isConnected) return;
    if (!changed) this.without = new Set();
    this.changed = changed;
    this.draw();
  }

  // Unticked inputs keep their place, so that they can be ticked again, and the others show their new figures.
  current(prediction) {
    const now = this.changed?.predictions.find((other) => other.label === prediction.label);
    if (!now) return prediction;
    const fresh = new Map(flatten(now.evidence).map((node) => [node.input, node]));
    const update = (node) => {
      if (!node.input) return node;
      const { attention, effect } = fresh.get(node.input) ?? {};
      return { ...node, attention, effect, parts: node.parts?.map(update) };
    };
    return { ...now, before: prediction.score, evidence: prediction.evidence.map(update) };
  }

  predictionRow(prediction) {
    const change = prediction.before === undefined ? null : prediction.score - prediction.before;
    const onclick = () => { this.label = prediction.label; this.draw(); };
    return el("li", {}, el("button", { "aria-pressed": String(prediction.label === this.label), "data-key": `label ${prediction.label}`, onclick },
      el("span", {}, prediction.name ?? prediction.label),
      el("b.number.score", {}, prediction.score.toFixed(3)),
      el("span.quiet", {}, prediction.name !== prediction.label && prediction.label),
      change !== null && el(`span.number.change.${direction(change)}`, {}, signed(change))));
  }

  whatIf() {
    if (!this.rescore) return null;
    const count = this.without.size;
    const text = count ? `Scored without ${count} input${count > 1 ? "s" : ""}. ` : "What if? Untick an input to score again without it.";
    const newcomers = (this.changed?.newcomers ?? []).map((p) => `${p.name} (${p.score.toFixed(3)})`).join(", ");
    return el("p.quiet", { role: "status" }, text, newcomers && `Now also among the leaders: ${newcomers}. `,
      count > 0 && el("button", { onclick: () => this.setWithout(new Set()) }, "Restore all"));
  }

  evidencePanel(predictions) {
    const chosen = predictions.find((prediction) => prediction.label === this.label);
    const toggle = (input) => {
      const without = new Set(this.without);
      if (!without.delete(input)) without.add(input);
      this.setWithout(without);
    };
    const choose = (name, value) => { this.options[name] = value; this.draw(); };
    const view = { ...this, predictions, choose, toggle: this.rescore && toggle };
    const reasons = chosen.reasons ?? [];
    const none = "No evidence: the request has no usable input, or did not ask to explain this prediction.";
    return el("section.panel.evidence", { "aria-label": "Evidence" },
      el("h2", {}, `${chosen.name ?? chosen.label}: ${chosen.score.toFixed(3)}${chosen.spread == null ? "" : `, spread ${chosen.spread.toFixed(3)}`}${chosen.flag ? ", flagged" : ""}`),
      reasons.length > 0 && el("ol.reasons", { "aria-label": "Reasons" }, reasons.map(({ text, effect }) =>
        el("li", {}, text, " ", el(`span.number.${direction(effect)}`, {}, signed(effect))))),
      el("p.quiet", {}, LEGEND.map((part) => (Array.isArray(part) ? el(`b.${part[0]}`, {}, part[1]) : part))),
      this.whatIf(),
      chosen.evidence.length ? evidenceView(chosen.evidence, view) : reasons.length === 0 && el("p", {}, none),
      (chosen.tokens ?? []).map((token, place) => el("details", { "data-key": `token ${place}` },
        el("summary", {}, `${token.text}: ${token.score.toFixed(3)}`), evidenceView(token.evidence, { ...view, toggle: null }))));
  }

  draw() {
    const predictions = this.response.predictions.map((p) => this.current(p)).sort((a, b) => b.score - a.score);
    const ignored = this.response.ignored.map((entry) => el("p.quiet", {}, el("b", {}, entry.shown ?? entry.input), `: ${entry.reason}`));
    const side = el("div", {},
      el("section.panel", { "aria-label": "Predictions" }, el("h2", {}, "Predictions"),
        predictions.length ? el("ol.predictions", {}, predictions.map((p) => this.predictionRow(p))) : "There is nothing left to predict."),
      ignored.length > 0 && el("section.panel.ignored", {}, el("h2", {}, "Ignored inputs"), ignored));
    this.root = el("div.columns", {}, side, predictions.length > 0 && this.evidencePanel(predictions));
    redraw(this.container, this.root);
    this.container.removeAttribute("aria-busy");
  }
}
