// A form that edits a request in place. `form` has the request, known `names`, the model's `attributes`,
// `search(text)` and `changed()`.

const idOf = (entry) => (typeof entry === "string" ? entry : entry.item_id);
const listIn = (holder, field) => holder[field] ?? [];

function searchBox(form, key, prompt, onPick) {
  const found = el("div.found");
  const pick = (id, name) => { form.names.set(id, name); onPick(id); form.changed(); };
  const oninput = async () => {
    const text = input.value.trim();
    const matches = text ? await form.search(text) : [];
    if (text !== input.value.trim()) return;
    found.replaceChildren(...matches.map(({ id, name }) =>
      el("button", { "data-key": key, onmousedown: (event) => event.preventDefault(), onclick: () => pick(id, name) },
        name, name !== id && el("span.quiet", {}, ` ${id}`))));
  };
  const onkeydown = async (event) => {
    const options = [input, ...found.children];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) { event.preventDefault(); options[options.indexOf(event.target) + step]?.focus(); }
    if (event.key === "Escape") { input.focus(); found.replaceChildren(); }
    if (event.key === "Enter" && event.target === input && input.value.trim()) {
      const [{ id, name } = { id: input.value.trim() }] = await form.search(input.value.trim());
      pick(id, name);
    }
  };
  const input = el("input", { type: "search", placeholder: prompt, "aria-label": prompt, "data-key": key, autocomplete: "off", oninput });
  return el("span.search", { onkeydown }, input, found);
}

function removeButton(form, list, place, what, text = "\u00d7") {
  return el("button", { "aria-label": `Remove ${what}`, onclick: () => { list.splice(place, 1); form.changed(); } }, text);
}

function chips(form, holder, field, key, prompt) {
  const chip = (entry, place, list) => {
    const name = entry.title ?? form.names.get(idOf(entry)) ?? idOf(entry);
    return el("span.chip", { title: idOf(entry) }, name, removeButton(form, list, place, name));
  };
  return [listIn(holder, field).map(chip), searchBox(form, key, prompt, (id) => (holder[field] ??= []).push(id))];
}

function field(holder, name, label, attributes = {}, parse = (text) => text) {
  const oninput = ({ target }) => (target.value === "" ? delete holder[name] : (holder[name] = parse(target.value)));
  return el("label", {}, `${label} `, el("input", { value: holder[name] ?? "", oninput, ...attributes }));
}

const group = (title, ...children) => el("fieldset", {}, el("legend", {}, title), el("div.row", {}, children));
const userField = (form) => field(form.request, "user_id", "Known user", { placeholder: "optional id" });
const historyTitle = (what) => `${what}, oldest first. Any here replace a known user's stored ones`;

function attributeField(entry, { name, categories }, place) {
  const oninput = ({ target }) => {
    entry.attributes ??= {};
    if (target.value === "") delete entry.attributes[name];
    else entry.attributes[name] = categories ? target.value : Number(target.value);
  };
  const [given, common] = [String(entry.attributes?.[name] ?? ""), { oninput, "data-key": `${name} ${place}` }];
  const chosen = categories?.find((value) => value.toLowerCase() === given.toLowerCase()) ?? given;
  const option = (value) => el("option", { value, selected: value === chosen && "" }, value || "missing");
  const control = categories
    ? el("select", common, [...new Set(["", ...categories, chosen])].map(option))
    : el("input", { ...common, type: "number", step: "any", value: given, placeholder: "missing", style: "width: 6rem" });
  return el("label", {}, `${name} `, control);
}

function visitsForm(form) {
  const visit = (entry, place, list) => group(`Visit ${place + 1}`,
    field(entry, "time", "Date", { size: 10, placeholder: "optional" }),
    chips(form, entry, "codes", `codes ${place}`, "Add a code by name"),
    form.attributes.map((attribute) => attributeField(entry, attribute, place)),
    removeButton(form, list, place, `visit ${place + 1}`, "Remove visit"));
  const onclick = () => { (form.request.history ??= []).push({ codes: [] }); form.changed(); };
  const measurements = form.request.measurements ?? {};
  const series = ([name, values]) => el("span.chip", {}, `${name}: ${values.map(({ value }) => value).join(", ")}`,
    el("button", { "aria-label": `Remove ${name}`, onclick: () => { delete measurements[name]; form.changed(); } }, "\u00d7"));
  return [
    listIn(form.request, "history").map(visit),
    el("button", { "data-key": "add visit", onclick }, "Add a visit"),
    Object.keys(measurements).length > 0 && group("Measurements. Edit as JSON to change them", Object.entries(measurements).map(series)),
  ];
}

function clicksForm(form) {
  const onkeydown = ({ key, target }) => {
    if (key !== "Enter" || !target.value.trim()) return;
    const candidates = (form.request.candidates ??= []);
    let number = 1;
    while (candidates.some((entry) => idOf(entry) === `new-${number}`)) number += 1;
    candidates.push({ item_id: `new-${number}`, title: target.value.trim() });
    form.changed();
  };
  const prompt = "Or a new headline, then Enter";
  return [
    userField(form),
    group(historyTitle("Clicks"), chips(form, form.request, "history", "history", "Add a click by title")),
    group("Candidates", chips(form, form.request, "candidates", "candidates", "Add a candidate by title"),
      el("input", { placeholder: prompt, "aria-label": prompt, "data-key": "headline", size: 28, onkeydown })),
  ];
}

function itemsForm(form) {
  return [userField(form), group(historyTitle("Past items"), chips(form, form.request, "history", "history", "Add an item by name"))];
}

function reviewsForm(form) {
  const review = (entry, place, list) => group(form.names.get(entry.item_id) ?? entry.item_id,
    field(entry, "rating", "Rating", { type: "number", step: "any", style: "width: 5rem" }, Number),
    field(entry, "text", "Text", { size: 70 }),
    removeButton(form, list, place, `review ${place + 1}`, "Remove review"));
  const add = (id) => (form.request.history ??= []).push({ item_id: id });
  return [
    userField(form),
    listIn(form.request, "history").map(review),
    group(historyTitle("Reviews"), searchBox(form, "history", "Add a review of an item", add)),
    group("Items to rate", chips(form, form.request, "candidates", "candidates", "Add an item by name")),
  ];
}

const FORMS = { diagnoses: visitsForm, clicks: clicksForm, recommendations: itemsForm, ratings: reviewsForm };
