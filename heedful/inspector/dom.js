// Views return descriptions of elements, and `patch` changes only what differs, so focus and typing survive a redraw.
// Every string becomes a text node, so nothing from data or from a request is ever parsed as HTML.

const SVG_TAGS = new Set(["svg", "polyline", "circle", "rect"]);
const LIVE_PROPERTIES = ["value", "checked"];

// h("span.chip", {key, onclick, ...attributes}, ...children). A child that is false, null or "" is left out.
function h(spec, attributes = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const names = [...classes, ...Object.keys(attributes.is ?? {}).filter((name) => attributes.is[name])];
  const own = { ...attributes, is: null, key: null, "data-key": attributes.key, class: names.join(" ") || null };
  return { tag, key: attributes.key, attributes: own, children: listOf(children) };
}

const listOf = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (typeof child === "object" ? child : { tag: "#text", text: String(child) }));

function created({ tag }) {
  if (tag === "#text") return document.createTextNode("");
  return SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

function update(element, next) {
  const before = element.drawn?.attributes ?? {};
  element.drawn = next;
  if (next.tag === "#text") {
    if (element.data !== next.text) element.data = next.text;
    return;
  }
  for (const name of new Set([...Object.keys(before), ...Object.keys(next.attributes)])) {
    const value = next.attributes[name];
    if (name.startsWith("on")) element.addEventListener(name.slice(2), dispatch);
    else if (value === before[name] || LIVE_PROPERTIES.includes(name)) continue;
    else if (value == null || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : value);
  }
  patch(element, next.children);
  for (const name of LIVE_PROPERTIES.filter((own) => own in next.attributes)) {
    const value = next.attributes[name];
    if (element[name] !== value || next.tag === "option") element[name] = value;
  }
}

let isPatching = false;

function dispatch(event) {
  // Removing a field that has the focus fires events, which are not the user's doing.
  if (!isPatching) event.currentTarget.drawn.attributes[`on${event.type}`]?.(event);
}

function patch(parent, children) {
  const identity = ({ tag, key, attributes }) => `${tag} ${key ?? attributes?.class?.split(" ")[0]}`;
  const spare = Map.groupBy(parent.childNodes, (element) => identity(element.drawn));
  const elements = children.map((child) => spare.get(identity(child))?.shift() ?? created(child));
  for (const element of [...spare.values()].flat()) element.remove();
  let next = parent.firstChild;
  elements.forEach((element, place) => {
    if (element === next) next = next.nextSibling;
    else parent.insertBefore(element, next);
    update(element, children[place]);
  });
}

// A long text scrolls to its leading span, but only when that changes, so that it stays where the reader left it.
function showLeader(box) {
  const mark = box.shown !== box.dataset.leader && box.querySelector(`[data-span="${box.dataset.leader}"]`);
  if (!mark) return;
  box.shown = box.dataset.leader;
  box.scrollTop += mark.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 3;
}

// The focus goes to the first of `wanted` that exists, or else stays at its key.
function render(root, children, wanted) {
  const keys = [...wanted, document.activeElement?.dataset?.key].filter(Boolean);
  isPatching = true;
  try {
    patch(root, listOf(children));
    root.querySelectorAll("[data-leader]").forEach(showLeader);
    const target = keys.map((key) => root.querySelector(`[data-key="${CSS.escape(key)}"]`)).find(Boolean);
    if (target && target !== document.activeElement) target.focus({ preventScroll: !wanted.length });
  } finally {
    isPatching = false;
  }
}

// An input method uses Enter to accept a word. Safari says so only by the key's code.
const isEnter = (event) => event.key === "Enter" && !event.isComposing && event.keyCode !== 229;
