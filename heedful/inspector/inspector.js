// The served page. The API key stays in memory, and what is typed travels only in request bodies.

const inspector = { key: "", models: [], model: null, request: {}, names: new Map(), asJson: false, turn: 0 };

function showError(message) {
  Object.assign(byId("error"), { textContent: message ?? "", hidden: !message });
}

async function call(path, body) {
  const headers = { "Content-Type": "application/json", ...(inspector.key && { Authorization: `Bearer ${inspector.key}` }) };
  const reply = await fetch(`.${path}`, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) });
  byId("key").hidden = reply.status !== 401;
  const answer = await reply.json();
  if (reply.ok) return answer;
  if (reply.status === 401) throw new Error(inspector.key && "That key was refused.");
  throw new Error([answer.error?.field, answer.error?.message ?? `Status ${reply.status}`].filter(Boolean).join(": "));
}

const reporting = (action) => async (...values) => {
  showError(null);
  try { return await action(...values); } catch (error) { return showError(error.message); }
};
const lookUp = async (query) => (await call("/v1/lookup", { model: inspector.model.name, ...query })).found;

function drawForm() {
  const { request, names, model, asJson } = inspector;
  const form = { request, names, attributes: model.attributes ?? [], changed: drawForm,
    search: async (text) => (await reporting(lookUp)({ text })) ?? [] };
  redraw(byId("form"), asJson ? null : el("div", {}, FORMS[model.task](form)));
  byId("json").value = JSON.stringify(request, null, 2);
  byId("json-label").hidden = !asJson;
  byId("switch").textContent = asJson ? "Edit in the form" : "Edit as JSON";
}

function editedRequest() {
  if (inspector.asJson) inspector.request = JSON.parse(byId("json").value);
  return inspector.request;
}

async function showRequest(request) {
  const entries = [...listIn(request, "history"), ...listIn(request, "candidates")];
  const ids = entries.flatMap((entry) => entry.codes ?? idOf(entry));
  for (const { id, name } of await lookUp({ ids: ids.slice(0, 1000) })) inspector.names.set(id, name);
  inspector.request = request;
  drawForm();
}

// What an ignored pointer names in the request, which says more than the pointer does.
function described(entry, request) {
  const value = entry.input.split("/").slice(1).reduce((place, step) => place?.[step], request);
  const name = typeof value === "string" ? value : value?.item_id ?? value?.entity_id ?? value?.time;
  return { ...entry, shown: name ? `${name} (${entry.input})` : entry.input };
}

async function predict() {
  const { endpoint, name } = inspector.model;
  const [request, turn] = [{ ...structuredClone(editedRequest()), model: name }, (inspector.turn += 1)];
  if (!inspector.asJson && request.user_id && !request.history?.length) delete request.history;
  byId("results").replaceChildren();
  const response = await call(endpoint, request);
  const labels = response.predictions.map((prediction) => prediction.label);
  const pictured = ofKind(response.predictions[0]?.evidence ?? [], "item").filter((item) => item.parts?.some((part) => part.box));
  const found = pictured.length ? await lookUp({ ids: pictured.map((item) => item.id), pictures: true }) : [];
  const rescore = reporting(async (unticked) => {
    const edited = { ...request, without: [...(request.without ?? []), ...unticked] };
    // Given candidates stay as they are, since pointers into them count places. All are scored, whatever `k` was.
    const candidates = request.candidates ?? labels;
    const [same, leading] = await Promise.all([
      call(endpoint, { ...edited, candidates, k: candidates.length, explain_top: Math.min(100, candidates.length) }),
      call(endpoint, { ...edited, explain: "none" }),
    ]);
    return { predictions: same.predictions, newcomers: leading.predictions.filter((p) => !labels.includes(p.label)) };
  });
  if (turn !== inspector.turn) return;
  response.ignored = response.ignored.map((entry) => described(entry, request));
  new Results(byId("results"), response, new Map(found.map(({ id, picture }) => [id, picture])), rescore);
}

async function showExample() {
  await showRequest(structuredClone(inspector.model.example));
  await predict();
}

async function chooseModel() {
  inspector.model = inspector.models[byId("model").selectedIndex];
  inspector.names = new Map();
  byId("switch").hidden = !(inspector.model.task in FORMS);
  inspector.asJson ||= byId("switch").hidden;
  showNotes(inspector.model.notes);
  byId("results").replaceChildren();
  await showExample();
}

async function start() {
  inspector.models = (await call("/v1/models")).models;
  const title = ({ name, version, model }) => `${name}${version === null ? "" : `/${version}`} (${model})`;
  byId("model").replaceChildren(...inspector.models.map((model) => el("option", { value: model.name }, title(model))));
  byId("chooser").hidden = byId("request").hidden = false;
  await chooseModel();
}

byId("model").onchange = reporting(chooseModel);
byId("predict").onclick = reporting(predict);
byId("example").onclick = reporting(showExample);
byId("clear").onclick = reporting(() => showRequest(inspector.model.task in FORMS ? { history: [] } : {}));
byId("switch").onclick = reporting(async () => {
  const request = editedRequest();
  inspector.asJson = !inspector.asJson;
  try { await showRequest(request); } catch { inspector.asJson = true; throw new Error("The form cannot show this request."); }
});
byId("key").onsubmit = reporting((event) => {
  event.preventDefault();
  inspector.key = byId("key-text").value.trim();
  return start();
});
reporting(start)();
