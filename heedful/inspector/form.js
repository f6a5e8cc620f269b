// The request as a form, drawn from its schema. Whatever the request holds is shown, if need be as JSON.
// A field has its `pointer`, `label`, `schema` and `shape`. `marks` has the errors and ignored inputs to put beside fields.

const SHOWN_ENTRIES = 8;
const SHOWN_CHIPS = 40;
const SHOWN_PROPERTIES = 6;
const LONG_TEXT = 2000; // a limit above this makes a field a text area

function marksNow() {
  const ignored = standing() === "edited" ? [] : state.result.sides[0].answer?.ignored ?? [];
  const refusal = state.failure?.field ? [state.failure] : [];
  return { errors: [...problems(), ...refusal], ignored: new Map(ignored.map(({ input, reason }) => [input, reason])) };
}

const hasError = (marks, pointer) => marks.errors.some(({ field }) => isWithin(field, pointer));

// Drawn after a field's own fields, so that each error goes to the innermost one that is on show.
function marksAt(marks, pointer) {
  const own = marks.errors.filter(({ field }) => isWithin(field, pointer));
  marks.errors = marks.errors.filter((error) => !own.includes(error));
  const where = (field) => field !== pointer && `${placeInWords(field)}: `;
  return [
    own.map(({ field, message }) => h("p.error", {}, where(field), message)),
    marks.ignored.has(pointer) && h("p.unused", {}, `Ignored: ${marks.ignored.get(pointer)}.`),
  ];
}

const removeButton = (key, what, onclick) =>
  h("button.remove", { type: "button", key: `remove ${key}`, "aria-label": `Remove ${what}`, title: "Remove", onclick }, "\u00d7");

function textControl({ pointer, schema }, text, read, tag, attributes) {
  const finish = () => {
    if (standing() !== "current" && !state.isBusy) afterClick(score);
  };
  return h(tag, {
    ...attributes,
    value: draft().typed.get(pointer)?.text ?? text,
    placeholder: schema?.default ?? null,
    autocomplete: "off",
    oninput: ({ target }) => type(pointer, target.value, read(target.value)),
    onchange: finish,
    onkeydown: (event) => tag === "input" && isEnter(event) && finish(),
  });
}

function choiceControl({ pointer, schema }, value, choices, attributes) {
  const isGiven = (choice) => String(choice).toLowerCase() === String(value).toLowerCase();
  const values = [undefined, ...choices, ...(value == null || choices.some(isGiven) ? [] : [value])];
  const text = (choice) => (typeof choice === "boolean" ? ["no", "yes"][Number(choice)] : choice ?? schema.default ?? "\u2014");
  const place = value == null ? 0 : values.findLastIndex(isGiven);
  return h("select", { ...attributes, value: String(place), onchange: ({ target }) => setValue(pointer, values[target.value]) },
    values.map((choice, number) => h("option", { value: String(number) }, text(choice))));
}

function pictureChooser(attributes, take) {
  const onchange = ({ target: { files: [file] } }) => {
    const reader = Object.assign(new FileReader(), { onload: () => take(reader.result.replace(/^[^,]*,/, "")) });
    if (file) reader.readAsDataURL(file);
  };
  return h("input", { ...attributes, type: "file", accept: "image/*", onchange });
}

function scalarControl(field, value, attributes) {
  const { pointer, shape } = field;
  const choices = shape.scalar.enum ?? (shape.scalar.type === "boolean" && [true, false]);
  if (choices) return choiceControl(field, value, choices, attributes);
  if (shape.isPicture) return [value && thumbnail(value), pictureChooser(attributes, (text) => setValue(pointer, text))];
  const isLong = shape.text?.maxLength > LONG_TEXT || /\n/.test(value);
  const own = isLong ? { rows: 4 } : { inputmode: !shape.text && "decimal" };
  return textControl(field, String(value ?? ""), (text) => readText(text, shape), isLong ? "textarea" : "input", { ...attributes, ...own });
}

const thumbnail = (text) => h("img.thumbnail", { src: pictureUrl(text), alt: "The request's picture" });

function leafView(field, value, marks, isScalar) {
  const { pointer, label, schema, remove } = field;
  const attributes = { key: `field ${pointer}`, "aria-invalid": hasError(marks, pointer) && "true", title: schema?.description };
  const read = (text) => (text.trim() ? readJson(text) : { value: undefined });
  const control = isScalar
    ? scalarControl(field, value, attributes)
    : textControl(field, JSON.stringify(value) ?? "", read, "textarea", { ...attributes, rows: 2, spellcheck: "false" });
  return h("div.field", { key: `around ${pointer}`, is: { wide: control.tag !== "input" && control.tag !== "select" } },
    h("label", {}, h("span", {}, label, !isScalar && " (JSON)"), control), remove, marksAt(marks, pointer));
}

function nameOf(id, among) {
  return (among && typeof id === "string" && foundFor(id, { among })?.name) || String(id);
}

function adderFor(pointer, shape) {
  const idProperty = idPropertyOf(shape.object);
  const titled = (title) => {
    const taken = JSON.stringify(draft().request);
    let number = 1;
    while (taken.includes(`"new-${number}"`)) number += 1;
    return { [idProperty]: `new-${number}`, title };
  };
  return {
    pointer,
    among: shape.among ?? (idProperty && shapeOf(shape.object.properties[idProperty]).among),
    entryOf: (text) => (shape.scalar ? readText(text, shape).value : { [idProperty]: text }),
    titled: idProperty && shape.object.properties.title && titled,
  };
}

function adderView({ pointer, label }, schema, adder) {
  const shape = shapeOf(schema);
  const add = (entry) => {
    append(pointer, entry);
    const made = below(pointer, valueAt(draft().request, pointer).length - 1);
    state.focus = Object.keys(shape.object?.properties ?? {}).flatMap((name) => [`field ${below(made, name)}`, `add ${below(made, name)}`]);
    if (shape.object?.required) draw();
    else score();
  };
  if (shape.isPicture) return pictureChooser({ key: `add ${pointer}`, "aria-label": `Add to ${label}` }, add);
  if (adder.among || shape.scalar) {
    return searchBox(adder, `Add to ${label.toLowerCase()}${adder.among ? ", by name or id" : ""}`, shape.text?.examples);
  }
  const what = shape.object?.title?.toLowerCase() ?? "entry";
  return button(`add ${pointer}`, `Add ${/^[aeiou]/.test(what) ? "an" : "a"} ${what}`, () => add(shape.list ? [] : {}));
}

function listView(field, entries, marks) {
  const { pointer, shape: { list, isNullable }, isRequired } = field;
  const [shape, mayBeEmpty] = [shapeOf(list.items), isRequired || (!above(pointer) && !isNullable)];
  const [adder, idProperty] = [adderFor(pointer, shape), idPropertyOf(shape.object)];
  const entryView = (entry, place) => {
    const own = below(pointer, place);
    const remove = (what) => removeButton(own, what, () => removeEntry(pointer, place, mayBeEmpty));
    if (typeof entry !== "object") {
      const name = pointer === "/without" ? removedName(entry) : shape.isPicture ? `Picture ${place + 1}` : nameOf(entry, adder.among);
      const reason = marks.ignored.get(own);
      const detail = () => setValue(own, { [idProperty]: entry });
      return h("span.chip", { key: `chip ${own}`, is: { unused: reason, doubtful: hasError(marks, own) } },
        shape.isPicture && thumbnail(entry),
        h("span", {}, idProperty ? button(`field ${own}`, name, detail, { title: "Add details" }) : name,
          adder.among && name !== entry && h("span.id", {}, entry), reason && h("span.note", {}, `Ignored: ${reason}`)),
        remove(name));
    }
    const label = idProperty && entry?.[idProperty] !== undefined
      ? entry.title ?? nameOf(entry[idProperty], adder.among)
      : `${shape.object?.title ?? "Entry"} ${place + 1}`;
    return fieldView({ pointer: own, label: String(label), schema: list.items, remove: remove(label), isEntry: true }, marks);
  };
  const most = entries.some((entry) => typeof entry === "object") ? SHOWN_ENTRIES : SHOWN_CHIPS;
  const isWhole = state.open.get(`all ${pointer}`) || hasError(marks, pointer);
  const first = isWhole ? 0 : Math.max(0, entries.length - most);
  const showAll = () => set({ open: state.open.set(`all ${pointer}`, true), focus: [`add ${pointer}`] });
  return [
    first > 0 && button(`all ${pointer}`, `Show the first ${first.toLocaleString("en")} too`, showAll, { is: { link: true } }),
    h("div.entries", {}, entries.slice(first).map((entry, place) => entryView(entry, first + place)),
      draft().entered.filter((entry) => entry.pointer === pointer).map(enteredChip)),
    adderView(field, list.items, adder),
  ];
}

function moreFields(pointer, absent, object) {
  const add = (name) => {
    const own = below(pointer, name);
    draft().added.add(own);
    state.open.set(`group ${own}`, true);
    set({ focus: [`field ${own}`, `add ${own}`, `more ${own}`, `group ${own}`] });
  };
  const key = `more ${pointer}`;
  if (!object.properties) {
    const onkeydown = (event) => isEnter(event) && event.target.value && add(event.target.value);
    return h("input.more", { key, placeholder: "Add a name", "aria-label": "Add a name", onkeydown });
  }
  const onchange = ({ target }) => add(absent[target.value].name);
  return absent.length > 0 && h("select.more", { key, value: "", "aria-label": `Add a field to ${placeInWords(pointer) || "the request"}`, onchange },
    h("option", { value: "" }, "Add\u2026"), absent.map(({ label }, place) => h("option", { value: String(place) }, label)));
}

function objectView({ pointer, shape: { object }, isEntry }, value, marks) {
  const added = [...draft().added].filter((own) => own && above(own) === pointer).map((own) => stepsOf(own).at(-1));
  const unplaced = new Set([...Object.keys(value), ...added]);
  const isFixed = object.additionalProperties === false;
  const known = Object.entries(object.properties ?? {}).map(([name, schema]) => {
    const given = unplaced.has(name) || isFixed ? name : [...unplaced].find((own) => nameKey(own) === nameKey(name)) ?? name;
    const label = schema.title ?? (isFixed ? inWords(name) : name);
    const isRequired = object.required?.includes(name);
    const isUsual = isRequired || "x-supplies" in schema || (isFixed ? isInExample(below(pointer, name)) : shapeOf(schema).scalar);
    return { name: given, label, schema, isRequired, isUsual, isGiven: unplaced.delete(given) };
  });
  const others = [...unplaced].map((name) => ({ name, label: name, schema: object.additionalProperties, isGiven: true }));
  const idProperty = isEntry && idPropertyOf(object);
  const isShown = ({ name, isUsual, isGiven }) => (name === idProperty ? !isGiven || hasError(marks, below(pointer, name)) : isUsual || isGiven);
  const order = ({ schema }) => (schema?.["x-option"] ? 2 : Number(!shapeOf(schema).scalar || shapeOf(schema).list !== undefined));
  const view = ({ name, isUsual, ...field }) => {
    const own = below(pointer, name);
    return fieldView({ ...field, pointer: own, remove: !isUsual && removeButton(own, field.label, () => removeField(own)) }, marks);
  };
  const fields = [...known, ...others];
  return h("div.fields", {},
    fields.filter(isShown).sort((a, b) => order(a) - order(b)).map(view),
    moreFields(pointer, known.filter((field) => !field.isUsual && !field.isGiven && field.name !== "model"), object));
}

// Says so where a list takes the place of what the model stores, such as a known user's history.
function replacesStored(pointer) {
  const { request } = draft();
  const [name] = Object.entries(model().schema.properties).find(([, schema]) => `/${schema["x-supplies"]}` === pointer) ?? [];
  if (!name || request[name] == null) return null;
  if (valueAt(request, pointer) == null) return h("p.quiet", {}, `The stored history of ${request[name]} is used. Anything here replaces it.`);
  return h("p.unused", {}, `This replaces the stored history of ${request[name]}. `,
    button(`stored ${pointer}`, "Use the stored one", () => removeField(pointer), { is: { link: true } }));
}

function gistOf(value) {
  if (!isObject(value)) return counted(value.length, "entry", "entries");
  const members = Object.entries(value);
  const hasLists = members.some(([, own]) => typeof own === "object");
  return shortened(members.map(([name, own]) => (hasLists ? name : `${name} ${own}`)).join(", "), 70);
}

function fieldView(given, marks) {
  const field = { ...given, shape: shapeOf(given.schema) };
  const { pointer, label, schema, shape, remove, isEntry } = field;
  const value = valueAt(draft().request, pointer);
  const isList = shape.list && (Array.isArray(value) || value == null);
  const isGroup = !isList && shape.object && (isObject(value) || (value == null && !shape.scalar));
  if (!isList && !isGroup) return leafView(field, value, marks, shape.scalar && (value == null || typeof value !== "object"));
  const content = () => [replacesStored(pointer), isList ? listView(field, value ?? [], marks) : objectView(field, value ?? {}, marks)];
  const attributes = { key: `around ${pointer}`, role: "group", "aria-label": label, is: { entry: isEntry } };
  const isSeries = isList && above(pointer) && !isEntry && shapeOf(shape.list.items).object && !idPropertyOf(shapeOf(shape.list.items).object);
  if (isSeries || (isGroup && !isEntry && above(pointer))) {
    const summary = [h("b", {}, label), " ", h("span.quiet", {}, value && gistOf(value)), isSeries && chartOf(value)];
    const size = isSeries ? Infinity : Object.keys({ ...shape.object.properties, ...value }).length;
    const hasMarks = [...marks.ignored.keys()].some((own) => isWithin(own, pointer));
    const options = { isOpen: size <= SHOWN_PROPERTIES || (hasMarks && !isSeries), mustOpen: hasError(marks, pointer) };
    return h("div.group", attributes, section(`group ${pointer}`, summary, content, options), remove, marksAt(marks, pointer));
  }
  return h("div.group", attributes, h("div.legend", { title: schema?.description }, label), remove, content(), marksAt(marks, pointer));
}

function requestView() {
  const [{ request, json }, marks] = [draft(), marksNow()];
  const isJson = json !== null;
  const editor = isJson
    ? h("textarea.json", {
      key: "field ", value: json, rows: 18, spellcheck: "false", "aria-label": "Request as JSON", "aria-invalid": marks.errors.length > 0 && "true",
      oninput: ({ target }) => typeJson(target.value),
    })
    : objectView({ pointer: "", shape: shapeOf(model().schema) }, request, marks);
  const onkeydown = (event) => isEnter(event) && (event.ctrlKey || event.metaKey) && predict();
  return h("div.editor", { onkeydown },
    h("div.actions", {},
      button("predict", "Predict", predict, { is: { primary: true }, title: "Ctrl+Enter" }),
      button("example", "Example", showExample),
      button("clear", "Clear", clear),
      button("editor", isJson ? "Edit in the form" : "Edit as JSON", switchEditor)),
    editor,
    marksAt(marks, ""));
}
