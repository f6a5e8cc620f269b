// Calls to the service, whose failures come back in words. What is typed travels only in request bodies.

const SECONDS_TO_WAIT = 30;
const MAX_IDS = 1000;

class Failure extends Error {
  // `field` points into the request, where the request is at fault.
  constructor(message, field = null) {
    super(message);
    this.field = field;
  }
}

function failureOf(status, text) {
  if (status === 401) return new Failure(state.key ? "That key was refused." : "This service needs its API key.");
  try {
    const { message, field } = JSON.parse(text).error;
    if (message) return new Failure(message === "Field required." ? "This is needed." : message, field);
  } catch {
    // Not the service's own refusal, but that of something in front of it.
  }
  if (status === 413) return new Failure("The request is too large for a proxy in front of the service.");
  return new Failure(`The service is not answering (status ${status}). It may be restarting.`);
}

async function call(path, body, signal) {
  const headers = { "Content-Type": "application/json", ...(state.key && { Authorization: `Bearer ${state.key}` }) };
  const signals = AbortSignal.any([AbortSignal.timeout(1000 * SECONDS_TO_WAIT), signal].filter(Boolean));
  let reply, text;
  try {
    reply = await fetch(`.${path}`, {
      headers,
      signal: signals,
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    });
    text = await reply.text();
  } catch (error) {
    const isLate = error.name === "TimeoutError";
    throw new Failure(
      isLate ? `The service did not answer within ${SECONDS_TO_WAIT} seconds.` : "The service cannot be reached.",
    );
  }
  if (reply.status === 401) state.asksForKey = true;
  if (!reply.ok) throw failureOf(reply.status, text);
  try {
    return JSON.parse(text);
  } catch {
    throw new Failure("Something other than the service answered, such as a sign-in page.");
  }
}

const wantedIds = new Map();

// An id's name, or its picture. One that is not known yet is asked for after this drawing.
function foundFor(id, query) {
  const lookup = JSON.stringify({ model: state.chosen, ...query });
  if (!state.found.has(lookup + id) && !state.saved && id.length <= 1000) {
    state.found.set(lookup + id, null);
    wantedIds.set(lookup, [...(wantedIds.get(lookup) ?? []), id]);
  }
  return state.found.get(lookup + id);
}

function remember(found, query) {
  state.found.set(JSON.stringify({ model: state.chosen, ...query }) + found.id, found);
}

async function fetchIds(lookup, ids) {
  // Without its name an id is shown as it is, and the next Predict asks again.
  const { found } = await call("/v1/lookup", { ...JSON.parse(lookup), ids }).catch(() => ({ found: [] }));
  for (const own of found) state.found.set(lookup + own.id, own);
  if (found.length) draw();
}

function fetchWantedIds() {
  for (const [lookup, ids] of wantedIds) {
    for (let start = 0; start < ids.length; start += MAX_IDS) fetchIds(lookup, ids.slice(start, start + MAX_IDS));
  }
  wantedIds.clear();
}
