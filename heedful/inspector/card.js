// A model's quality in a few sentences, with its report and its mean effects in a dialog.

async function openReport(served) {
  const dialog = { served, title: "Report" };
  set({ dialog });
  Object.assign(dialog, await call("/v1/report", { model: served.served_as }).catch(({ message }) => ({ message })));
  draw();
}

function meanEffectsView({ mean_effects: groups, name }) {
  const command = h("code", {}, `heedful explain ${name} --global DATA`);
  const group = ({ on, inputs }) => {
    const scale = largest(inputs.map(({ effect }) => effect));
    return h(
      "div.kind.unattended",
      {},
      h("div.line.heading", {}, h("h3", {}, on), h("span"), h("span", {}, "mean effect")),
      inputs.map(({ name: input, effect, people }) =>
        h(
          "div.line",
          {},
          h("span", {}, input, h("span.id", {}, `(${people} people)`)),
          h("span"),
          effectMeter(effect, scale),
        ),
      ),
    );
  };
  if (!groups?.length) {
    const why = groups
      ? "Too few of the measured people shared an input."
      : "This version was trained before runs kept their mean effects.";
    return h("p", {}, `${why} For your own data, run `, command, ".");
  }
  return h(
    "div.side",
    {},
    h("p.quiet", {}, "The largest, on a sample of the people who were held out. For other data, run ", command, "."),
    groups.map(group),
  );
}

function dialogView() {
  const { served, title, html, message } = state.dialog;
  const report = () =>
    html
      ? h("iframe", { title, sandbox: "", srcdoc: html })
      : h("p", { role: "status", is: { error: message } }, message ?? "Fetching the report\u2026");
  const close = () => set({ dialog: null, focus: [`${title} ${served.served_as}`] });
  return h(
    "dialog",
    { "aria-label": title, onclose: close },
    h(
      "div.title",
      {},
      h("h2", {}, `${title} of ${versioned(served)}`),
      button("close", "Close", (event) => event.target.closest("dialog").close()),
    ),
    h("div.content", {}, title === "Report" ? report() : meanEffectsView(served)),
  );
}

function cardView(served) {
  const { card, predicts, warning, served_as: name } = served;
  const summary = [h("b", {}, versioned(served)), " ", h(`span.badge.${card.standing}`, {}, card.heading)];
  return h(
    "section.panel.card",
    { key: `card ${name}`, "aria-label": `Quality of ${name}` },
    section(
      `quality ${name}`,
      summary,
      () => [
        h("p", {}, [predicts, ...card.sentences].filter(Boolean).join(" ")),
        h(
          "p.links",
          {},
          button(`Report ${name}`, "Report", () => openReport(served), { is: { link: true } }),
          button(`Mean effects ${name}`, "Mean effects", () => set({ dialog: { served, title: "Mean effects" } }), {
            is: { link: true },
          }),
        ),
      ],
      { isOpen: !isNarrow() && !state.compared },
    ),
    warning && h("p.unused", {}, warning),
  );
}
