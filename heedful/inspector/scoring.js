// From the draft to a result. A result is replaced whole, and each model's part of it comes from one version.

const TRIES_DURING_A_SWAP = 6;
const scoring = { abort: new AbortController(), question: null, responses: new Map() };

async function respond(served, request, signal, isSentAgain = false) {
  const body = { ...request, model: served.served_as };
  const key = JSON.stringify(body);
  if (isSentAgain || !scoring.responses.has(key)) scoring.responses.set(key, await call(served.endpoint, body, signal));
  return scoring.responses.get(key);
}

// The response in which this label is among those explained.
async function explained(served, request, label, signal) {
  const response = await respond(served, request, signal);
  const rank = response.predictions.findIndex((prediction) => prediction.label === label);
  const { explain_top: size = 10, explain_from: first = 0 } = request;
  if (rank < 0 || request.explain === "none" || (rank >= first && rank < first + size)) return response;
  const step = size || 1;
  return respond(served, { ...request, explain_top: step, explain_from: rank - (rank % step) }, signal);
}

// Each side has the `answer` to the request as it stands. Where there is something to compare, it also has the same
// labels as the others, scored `now` and `before` anything was unticked.
async function sidesFor(models, request, signal) {
  const { without, ...whole } = request;
  const variants = withoutIn(request).length ? [request, whole] : [request];
  const isAlone = models.length * variants.length === 1;
  const sides = models.map((served) => ({ served_as: served.served_as, responses: [] }));
  const ask = (call) =>
    Promise.all(
      models.map(async (served, place) => {
        const side = sides[place];
        try {
          if (!side.failure) side.responses.push(...(await Promise.all(variants.map((own) => call(served, own)))));
        } catch (failure) {
          if (!(failure instanceof Failure)) throw failure;
          side.failure = { message: failure.message, field: failure.field };
        }
      }),
    );
  // The request itself is always sent, which shows whether the responses that are kept are of an earlier version.
  await ask((served, own) => respond(served, isAlone ? own : { ...own, explain: "none" }, signal, own === request));
  const labels = [
    ...new Set(sides.flatMap((side) => side.responses).flatMap((own) => own.predictions.map((p) => p.label))),
  ];
  const label = labels.includes(state.label) ? state.label : labels[0];
  // Given candidates stay as they are, since pointers into them count places.
  const candidates = request.candidates ?? labels;
  const fixed = isAlone || !labels.length ? {} : { candidates, k: candidates.length };
  await ask((served, own) => explained(served, { ...own, ...fixed }, label, signal));
  return {
    labels,
    label,
    isMixed: sides.some(({ responses }) => new Set(responses.map((own) => own.model.version)).size > 1),
    sides: sides.map(({ responses, ...side }) => {
      const [now, before] = responses.slice(variants.length);
      return side.failure ? side : { ...side, answer: responses[0], now, before };
    }),
  };
}

async function resultFor(request, signal) {
  const [asked, models] = [question(), [state.chosen, state.compared].filter(Boolean).map(modelNamed)];
  for (let attempt = 0; attempt < TRIES_DURING_A_SWAP; attempt += 1) {
    const { isMixed, ...result } = await sidesFor(models, request, signal);
    const [{ failure }] = result.sides;
    if (result.sides.every((side) => side.failure)) throw new Failure(failure.message, failure.field);
    if (!isMixed) return { ...result, request, question: asked };
    scoring.responses.clear();
    await new Promise((resolve) => setTimeout(resolve, 400 * attempt));
  }
  throw new Failure("The model is being replaced by another version. Try again in a moment.");
}

async function followPromotions({ sides }, signal) {
  const moved = sides.filter((side) => side.answer && side.answer.model.version !== modelNamed(side.served_as).version);
  if (!moved.length) return;
  state.models = (await call("/v1/models", null, signal)).models;
  state.found.clear();
  const { name, version } = moved[0].answer.model;
  state.notice = `${name} is now version ${version}, so everything here was scored again.`;
}

function stopScoring() {
  scoring.abort.abort();
  scoring.abort = new AbortController();
  Object.assign(state, { isBusy: false, failure: null });
  return scoring.abort.signal;
}

async function score() {
  const signal = stopScoring();
  takeNamedModel();
  if (problems().length || draft().entered.length) return draw();
  if (scoring.question !== question()) scoring.responses.clear();
  scoring.question = question();
  set({ isBusy: true });
  try {
    const result = await resultFor(structuredClone(draft().request), signal);
    await followPromotions(result, signal);
    if (!signal.aborted) set({ result, isBusy: false });
  } catch (failure) {
    if (!(failure instanceof Failure)) throw failure;
    if (!signal.aborted) set({ failure, isBusy: false, focus: state.asksForKey ? ["key"] : [] });
  }
}

function predict() {
  scoring.question = state.notice = null;
  for (const [key, found] of state.found) if (!found) state.found.delete(key);
  enterEveryBox();
  score();
}

function choosePrediction(label) {
  Object.assign(state, { label, token: null });
  if (standing() === "current") state.result.label = label;
  if (state.saved) draw();
  else score();
}

function setWithout(pointers) {
  const own = draft();
  if (pointers.length) own.request.without = pointers;
  else delete own.request.without;
  if (own.json !== null) own.json = jsonOf(own.request);
  Object.assign(state, { label: state.result.label, notice: null });
  score();
}

function setTicked(pointers, isTicked) {
  const others = withoutIn(draft().request).filter((pointer) => !pointers.includes(pointer));
  setWithout(isTicked ? others : [...others, ...pointers]);
}
