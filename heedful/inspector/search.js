// The box that adds to a list. Enter takes a match only if the service is certain of it, and nothing typed is lost.
// An adder has the list's `pointer`, what to search `among`, `entryOf(id)`, and perhaps `titled(text)` for a new item.

const MILLISECONDS_OF_TYPING = 120;

const lookUp = (text, among) => call("/v1/lookup", { model: state.chosen, text, among });
const pointerOfBox = (box) => [...draft().boxes].find(([, own]) => own === box)?.[0];

async function typeInBox(adder, text) {
  const box = { text, adder, matches: null, active: -1, isClosed: false };
  draft().boxes.set(adder.pointer, box);
  draw();
  await new Promise((resolve) => setTimeout(resolve, MILLISECONDS_OF_TYPING));
  if (!adder.among || !text.trim() || !pointerOfBox(box)) return;
  box.matches = await lookUp(text, adder.among).catch(({ message }) => ({ found: [], failure: message }));
  draw();
}

function doubtAbout(text, { found, failure }) {
  if (failure) return `\u201c${text}\u201d could not be looked up. ${failure}`;
  return `${found.length ? "Choose a match for" : "Nothing matches"} \u201c${text}\u201d, so it has not been added.`;
}

let lastEntry = Promise.resolve();

// Texts are looked up side by side, and join the list in the order in which they were entered.
function settle(entry) {
  const [own, { chosen }, { among, entryOf }] = [draft(), state, entry.adder];
  const asked = among ? lookUp(entry.text, among).catch(({ message }) => ({ found: [], failure: message })) : null;
  entry.problem = null;
  lastEntry = lastEntry.then(async () => {
    const matches = (await asked) ?? { certain: entry.text, found: [] };
    if (own !== draft() || chosen !== state.chosen || !own.entered.includes(entry)) return null;
    for (const found of matches.found) remember(found, { among });
    const made = matches.certain == null ? undefined : entryOf(matches.certain);
    if (made === undefined) Object.assign(entry, { matches, active: -1, problem: doubtAbout(entry.text, matches) });
    else {
      own.entered.splice(own.entered.indexOf(entry), 1);
      append(entry.pointer, made);
    }
    return void score();
  });
}

// "428.0, 401.9" is two codes, where "Monsters, Inc." is one title.
function idsIn(text) {
  const parts = text
    .trim()
    .split(/\s*;\s*|,\s+/)
    .filter(Boolean);
  return parts.length > 1 && parts.every((part) => /^\S*\d\S*$/.test(part)) ? parts : [text.trim()];
}

function enter(pointer) {
  const { boxes, entered } = draft();
  const { text, adder } = boxes.get(pointer) ?? { text: "" };
  boxes.delete(pointer);
  if (!text.trim()) return;
  stopScoring();
  for (const own of adder.among ? idsIn(text) : [text.trim()]) {
    entered.push({ pointer, adder, text: own });
    settle(entered.at(-1));
  }
}

function enterEveryBox() {
  for (const entry of draft().entered) if (entry.matches?.failure && entry.problem) settle(entry);
  for (const pointer of [...draft().boxes.keys()]) enter(pointer);
}

function withdraw(entry) {
  draft().entered = draft().entered.filter((own) => own !== entry);
  state.focus = [`add ${entry.pointer}`];
}

function enteredChip(entry) {
  const retype = () => {
    enter(entry.pointer);
    withdraw(entry);
    typeInBox({ ...entry.adder, pointer: entry.pointer }, entry.text);
  };
  const remove = () => {
    withdraw(entry);
    score();
  };
  return h(
    "span.chip",
    { is: { doubtful: entry.problem, waiting: !entry.problem } },
    button(null, entry.text, retype, { title: "Search for this again" }),
    button(null, "\u00d7", remove, { "aria-label": `Remove ${entry.text}` }),
  );
}

// `search` is the box, or an entered text that is still in doubt.
function optionsOf(search, { among, entryOf, titled }) {
  const text = search.text.trim();
  const match = (found) => ({
    entry: () => (remember(found, { among }), entryOf(found.id)),
    isUnusable: !found.usable,
    content: [
      h("span", {}, found.name),
      found.name !== found.id && h("span.id", {}, found.id),
      found.note && h("span.note", {}, found.usable ? capitalised(found.note) : `The model ignores it: ${found.note}`),
    ],
  });
  const isListed = search.matches.found.some((found) => found.id === text);
  return [
    ...search.matches.found.map(match),
    titled && { entry: () => titled(text), content: h("i", {}, `Add a new item called \u201c${text}\u201d`) },
    !isListed && { entry: () => entryOf(text), content: h("i", {}, `Add \u201c${text}\u201d as it is typed`) },
  ].filter(Boolean);
}

function statusOf({ text, matches, wasRefused }) {
  if (idsIn(text).length > 1) return "Enter adds each of them.";
  if (!matches) return "Searching\u2026";
  if (matches.failure) return matches.failure;
  if (!matches.found.length) return "No match.";
  const more = matches.more ? `${counted(matches.more, "more match", "more matches")}. Type more to narrow them. ` : "";
  if (matches.guessed) return "No match. These are spelt nearly so. Choose with the arrow keys, or click.";
  if (matches.certain) return `${more}Enter adds the first.`;
  return `${more}${wasRefused ? "Not sure which you mean. " : ""}Choose with the arrow keys, or click.`;
}

function searchBox(adder, prompt, suggestions) {
  const { pointer, among } = adder;
  const box = draft().boxes.get(pointer);
  const doubtful = draft().entered.find((entry) => entry.pointer === pointer && entry.problem);
  const search = among && (box?.text.trim() ? box : doubtful);
  const options = search?.matches ? optionsOf(search, adder) : [];
  const pick = (option) => {
    if (search === box) draft().boxes.delete(pointer);
    else withdraw(search);
    append(pointer, option.entry());
    score();
  };
  const onkeydown = (event) => {
    const step = !event.isComposing && { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && options.length) {
      event.preventDefault();
      Object.assign(search, {
        active: Math.min(options.length - 1, Math.max(-1, search.active + step)),
        isClosed: false,
      });
    } else if (event.key === "Escape" && search) Object.assign(search, { isClosed: true, active: -1 });
    else if (!isEnter(event)) return;
    else if (options[search?.active]) pick(options[search.active]);
    else if (box?.matches && !box.matches.certain && !box.matches.failure && idsIn(box.text).length === 1)
      Object.assign(box, { wasRefused: true, isClosed: false });
    else enterEveryBox();
    draw();
    document.getElementById(`option ${pointer} ${search?.active}`)?.scrollIntoView({ block: "nearest" });
  };
  const onblur = (event) => {
    if (event.target === document.activeElement) return; // it was the window that lost the focus
    enter(pointer);
    drawAfterClick();
  };
  const isOpen = Boolean(search && !search.isClosed);
  const combobox = among && {
    role: "combobox",
    "aria-expanded": String(isOpen),
    "aria-controls": `options ${pointer}`,
    "aria-activedescendant": search?.active >= 0 && `option ${pointer} ${search.active}`,
  };
  const option = (own, place) =>
    h(
      "li",
      {
        role: "option",
        id: `option ${pointer} ${place}`,
        "aria-selected": String(place === search.active),
        is: { unusable: own.isUnusable },
        onclick: () => pick(own),
      },
      own.content,
    );
  return h(
    "div.search",
    {},
    h("input", {
      key: `add ${pointer}`,
      value: box?.text ?? "",
      placeholder: prompt,
      "aria-label": prompt,
      autocomplete: "off",
      maxlength: 1000,
      list: suggestions && `suggestions ${pointer}`,
      oninput: (event) => typeInBox(adder, event.target.value),
      onkeydown,
      onblur,
      ...combobox,
    }),
    suggestions &&
      h(
        "datalist",
        { id: `suggestions ${pointer}` },
        suggestions.map((value) => h("option", { value })),
      ),
    isOpen &&
      h(
        "div.found",
        { onmousedown: (event) => event.preventDefault() },
        h(
          "ul",
          { role: "listbox", id: `options ${pointer}`, "aria-label": "Matches", tabindex: -1 },
          options.map(option),
        ),
        h("p", { role: "status" }, statusOf(search)),
      ),
  );
}
