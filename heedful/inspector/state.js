// The one state from which the whole page is drawn. Handlers change it, and then call `draw`.

const state = {
  saved: null, // what a page without a service holds: its notes, and when it was saved
  key: "", // stays in memory
  asksForKey: false,
  models: [],
  chosen: null, // the `served_as` of the model, and of the one beside it
  compared: "",
  drafts: new Map(), // by task, so that another model of the task gets the same request
  result: null, // the responses on show, with the request and the models that gave them
  isBusy: false,
  failure: null,
  notice: null,
  label: null, // of the prediction that was chosen
  token: null,
  order: "effect",
  weight: "attention",
  open: new Map(), // the sections that the user has opened or closed
  found: new Map(), // what the service has said of ids
  heat: "effect",
  dialog: null,
  focus: [],
};

function newDraft(request) {
  return {
    request,
    example: null, // the request's JSON when it was the example
    json: null, // the text, while it is edited as JSON
    typed: new Map(), // by pointer: a field's text as it was typed, and its problem
    boxes: new Map(), // by a list's pointer: the text in its search box, and the matches
    entered: [], // texts that have left a search box, and are not yet in the request
    added: new Set(), // the pointers of empty fields that were asked for
  };
}

const modelNamed = (name) =>
  state.models.find((model) => model.served_as === name) ??
  state.models.find((model) => `${model.name}/${model.version}` === name);
const model = () => modelNamed(state.chosen);
const draft = () => state.drafts.get(model()?.task);
const withoutIn = (request) => (Array.isArray(request.without) ? request.without : []);
const versioned = ({ name, version }) => (version === null ? name : `${name}, version ${version}`);

// What stands between the form and a request: each with the pointer of its field.
function problems() {
  const { request, typed, entered } = draft();
  const isServed = request.model == null || modelNamed(request.model);
  return [
    ...[...typed].map(([field, { problem }]) => ({ field, message: problem })),
    ...entered.map(({ pointer, problem }) => ({ field: pointer, message: problem })),
    { field: "/model", message: !isServed && `No model of this name is served. Remove it, to use ${state.chosen}.` },
  ].filter(({ message }) => message);
}

const question = () => JSON.stringify([state.chosen, state.compared, { ...draft().request, without: undefined }]);

// "current"; "unticked" if only the ticks have changed since the result; and "edited" if anything else has.
function standing() {
  if (state.saved) return "current";
  if (state.result?.question !== question() || problems().length || draft().entered.length) return "edited";
  return JSON.stringify(draft().request.without) === JSON.stringify(state.result.request.without)
    ? "current"
    : "unticked";
}

function set(changes) {
  Object.assign(state, changes);
  draw();
}

// A section that opens and closes. Its content is made only while it is open.
function section(key, summary, content, { isOpen = false, mustOpen = false, kind = "fold" } = {}) {
  const open = mustOpen || (state.open.get(key) ?? isOpen);
  if (mustOpen) state.open.set(key, true);
  const onclick = (event) => {
    event.preventDefault();
    state.open.set(key, !open);
    draw();
  };
  return h(
    `details.${kind}`,
    { open, key: `section ${key}` },
    h("summary", { key, onclick }, summary),
    open && content(),
  );
}

const button = (key, text, onclick, attributes = {}) =>
  h("button", { type: "button", key, onclick, ...attributes }, text);
