// The whole page, served or saved.

const template = document.documentElement.cloneNode(true); // before anything is drawn, for saving
const narrow = matchMedia("(max-width: 820px)");
const isNarrow = () => narrow.matches;

let waitingForClick = null;

// Leaving a field can move what is being clicked. What follows from it waits until the button is released.
function afterClick(action) {
  if (waitingForClick) waitingForClick.push(action);
  else action();
}

const drawAfterClick = () => afterClick(draw);

function releaseClick() {
  const actions = waitingForClick ?? [];
  waitingForClick = null;
  setTimeout(() => actions.forEach((action) => action()));
}

async function loadModels() {
  set({ isBusy: true, failure: null });
  try {
    Object.assign(state, { models: (await call("/v1/models")).models, asksForKey: false });
  } catch (failure) {
    return set({ failure, isBusy: false, focus: ["key"] });
  }
  state.found.clear();
  if (!modelNamed(state.compared)) state.compared = "";
  return model() ? predict() : chooseModel(state.models[0].served_as);
}

function savePage() {
  const { result, chosen } = state;
  const page = template.cloneNode(true);
  const notes = result.sides.flatMap((side) =>
    modelNamed(side.served_as).notes.map((note) => (result.sides.length > 1 ? `${titleOf(side)}: ${note}` : note)),
  );
  const found = [...state.found].filter(
    ([, own]) => own?.picture && JSON.stringify(result.sides).includes(JSON.stringify(own.id)),
  );
  const saved = { result, chosen, found, notes, time: new Date().toISOString() };
  page.querySelector("#saved").textContent = JSON.stringify(saved).replaceAll("<", "\\u003c");
  const href = URL.createObjectURL(new Blob(["<!doctype html>\n", page.outerHTML], { type: "text/html" }));
  Object.assign(document.createElement("a"), { href, download: "explanation.html" }).click();
  URL.revokeObjectURL(href);
}

function modelChoosers() {
  const option = ({ served_as: value, ...served }) =>
    h("option", { value }, `${value.includes("/") ? value : versioned({ ...served, name: value })} (${served.model})`);
  const others = state.models.filter((served) => served.task === model().task && served !== model());
  const compare = ({ target }) => {
    state.compared = target.value;
    score();
  };
  return [
    h(
      "label",
      {},
      "Model",
      h(
        "select",
        { key: "model", value: state.chosen, onchange: ({ target }) => chooseModel(target.value) },
        state.models.map(option),
      ),
    ),
    others.length > 0 &&
      h(
        "label",
        {},
        "Beside",
        h(
          "select",
          { key: "compared", value: state.compared, onchange: compare },
          h("option", { value: "" }, "no other"),
          others.map(option),
        ),
      ),
    button("save", "Save page", savePage, { disabled: standing() !== "current" || Boolean(state.failure) }),
  ];
}

function keyView() {
  const onsubmit = (event) => {
    event.preventDefault();
    // A header takes only Latin-1, and the service compares the bytes of UTF-8.
    state.key = String.fromCharCode(...new TextEncoder().encode(event.target.elements[0].value.trim()));
    loadModels();
  };
  return h(
    "form.panel.key",
    { onsubmit },
    h("label", {}, "API key", h("input", { type: "password", key: "key", autocomplete: "off" })),
    h("button.primary", {}, "Use key"),
  );
}

function servedView() {
  const { failure, asksForKey } = state;
  if (!model()) {
    const status =
      failure && (state.key || !asksForKey)
        ? h(
            "p.status.error",
            { role: "alert" },
            failure.message,
            " ",
            !asksForKey && button("retry", "Try again", loadModels, { is: { link: true } }),
          )
        : h("p.status", { role: "status" }, failure?.message ?? "Loading\u2026");
    return h("main.single", {}, status, asksForKey && keyView());
  }
  const hasErrors = problems().length > 0 || Boolean(failure?.field);
  return h(
    "main",
    {},
    asksForKey && keyView(),
    h(
      "aside",
      {},
      [state.chosen, state.compared].filter(Boolean).map(modelNamed).map(cardView),
      h(
        "section.panel.request",
        { "aria-label": "Request" },
        section("request", h("h2", {}, "Request"), requestView, {
          isOpen: !isNarrow() || (!state.result && !state.isBusy),
          mustOpen: hasErrors,
        }),
      ),
    ),
    h("div.results", {}, resultsView()),
    state.dialog && dialogView(),
  );
}

function savedView() {
  const { notes, time } = state.saved;
  return h(
    "main.single",
    {},
    h("div.results", {}, resultsView()),
    h(
      "section.panel",
      { "aria-label": "About this page" },
      notes.map((note) => h("p.quiet", {}, note)),
      h("p.quiet", {}, `Saved on ${new Date(time).toLocaleString()}.`),
      section("request", "The request", () => h("pre", {}, jsonOf(state.result.request))),
    ),
  );
}

function draw() {
  const { focus, saved } = state;
  state.focus = [];
  const header = h("header", {}, h("h1", {}, "Heedful"), !saved && model() && modelChoosers());
  const isWorking = state.isBusy || draft()?.entered.some(({ problem }) => !problem);
  render(
    document.getElementById("page"),
    [isWorking && h("div.progress"), header, saved ? savedView() : servedView()],
    focus,
  );
  document.querySelector("dialog:not([open])")?.showModal();
  // So that what takes the focus is never under the summary.
  document.documentElement.style.scrollPaddingTop = `${(document.querySelector(".summary")?.offsetHeight ?? 0) + 16}px`;
  fetchWantedIds();
}

// One that Python saved has a single response, and pictures by their items' ids.
function openSaved({ request, response, pictures = [], result, chosen = null, found = [], ...saved }) {
  const labels = response?.predictions.map(({ label }) => label);
  const first = response?.predictions.find((prediction) => prediction.reasons || prediction.evidence.length)?.label;
  const alone = response && {
    request,
    labels,
    label: first ?? labels[0],
    sides: [{ answer: response, now: response }],
  };
  Object.assign(state, { saved, chosen, found: new Map(found), result: result ?? alone });
  document.title = `An explanation by ${state.result.sides.map(titleOf).join(" and ")}`;
  for (const [id, picture] of pictures) remember({ id, picture }, { pictures: true });
  draw();
}

addEventListener("mousedown", ({ target }) => target.tagName !== "SELECT" && (waitingForClick ??= []), true);
for (const name of ["mouseup", "dragend", "keydown"]) addEventListener(name, releaseClick, true);
narrow.addEventListener("change", draw);
const held = JSON.parse(document.getElementById("saved").textContent);
if (held) openSaved(held);
else loadModels();
