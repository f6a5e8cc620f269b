// The request as a form, drawn from its schema. Whatever the request holds is shown, if need be as JSON.

const SHOWN_PROPERTIES = 6;

function moreFields(pointer, absent, object) {
  const add = (name) => {
    const own = below(pointer, name);
    draft().added.add(own);
    state.open.set(`group ${own}`, true).delete(`more ${pointer}`);
    set({ focus: [`field ${own}`, `add ${own}`, `more ${own}`, `group ${own}`] });
  };
  const key = `more ${pointer}`;
  if (!object.properties) {
    const onkeydown = (event) => isEnter(event) && event.target.value && add(event.target.value);
    return h("input.more", { key, placeholder: "Add a name", "aria-label": "Add a name", onkeydown });
  }
  const isOpen = Boolean(state.open.get(key));
  const toggle = () => set({ open: state.open.set(key, !isOpen) });
  const attributes = {
    is: { link: true, more: true },
    "aria-expanded": String(isOpen),
    "aria-label": `Add a field to ${placeInWords(pointer) || "the request"}`,
  };
  return (
    absent.length > 0 && [
      button(key, pointer ? "Add\u2026" : "Add a field\u2026", toggle, attributes),
      isOpen &&
        h(
          "div.offers",
          {},
          absent.map(({ name, label, schema }) =>
            button(`offer ${below(pointer, name)}`, label, () => add(name), { title: schema.description }),
          ),
        ),
    ]
  );
}

function objectView({ pointer, shape: { object }, isEntry }, value, marks) {
  const added = [...draft().added].filter((own) => own && above(own) === pointer).map((own) => stepsOf(own).at(-1));
  const unplaced = new Set([...Object.keys(value), ...added]);
  const isFixed = object.additionalProperties === false;
  const known = Object.entries(object.properties ?? {}).map(([name, schema]) => {
    const given =
      unplaced.has(name) || isFixed ? name : ([...unplaced].find((own) => nameKey(own) === nameKey(name)) ?? name);
    const label = schema.title ?? (isFixed ? inWords(name) : name.replaceAll("_", " "));
    const isRequired = object.required?.includes(name);
    const isUsual =
      isRequired || "x-supplies" in schema || (isFixed ? isInExample(below(pointer, name)) : shapeOf(schema).scalar);
    return { name: given, label, schema, isRequired, isUsual, isGiven: unplaced.delete(given) };
  });
  const others = [...unplaced].map((name) => ({
    name,
    label: name,
    schema: object.additionalProperties,
    isGiven: true,
  }));
  const idProperty = isEntry && idPropertyOf(object);
  const isShown = ({ name, isUsual, isGiven }) =>
    name === idProperty ? !isGiven || hasError(marks, below(pointer, name)) : isUsual || isGiven;
  const order = ({ schema }) =>
    schema?.["x-option"] ? 2 : Number(!shapeOf(schema).scalar || shapeOf(schema).list !== undefined);
  const view = ({ name, isUsual, ...field }) => {
    const own = below(pointer, name);
    return fieldView(
      { ...field, pointer: own, remove: !isUsual && removeButton(own, field.label, () => removeField(own)) },
      marks,
    );
  };
  const fields = [...known, ...others];
  return h(
    "div.fields",
    {},
    fields
      .filter(isShown)
      .sort((a, b) => order(a) - order(b))
      .map(view),
    moreFields(
      pointer,
      known.filter((field) => !field.isUsual && !field.isGiven && field.name !== "model"),
      object,
    ),
  );
}

// Says so where a list takes the place of what the model stores, such as a known user's history.
function replacesStored(pointer, marks) {
  const { request } = draft();
  const [name] =
    Object.entries(model().schema.properties).find(([, schema]) => `/${schema["x-supplies"]}` === pointer) ?? [];
  if (!name || request[name] == null || marks.ignored.has(`/${name}`)) return null;
  if (valueAt(request, pointer) == null)
    return h("p.quiet", {}, `The stored history of ${request[name]} is used. Anything here replaces it.`);
  return h(
    "p.unused",
    {},
    `This replaces the stored history of ${request[name]}. `,
    button(`stored ${pointer}`, "Use the stored one", () => removeField(pointer), { is: { link: true } }),
  );
}

function fieldView(given, marks) {
  const field = { ...given, shape: shapeOf(given.schema) };
  const { pointer, label, schema, shape, remove, isEntry } = field;
  const value = valueAt(draft().request, pointer);
  const isList = shape.list && (Array.isArray(value) || value == null);
  const items = isList && shapeOf(shape.list.items);
  if (items?.number && !items.text && !items.object && !value?.some((own) => own !== null && typeof own !== "number"))
    return leafView({ ...field, shape: { numbers: items } }, value, marks, true);
  const isGroup = !isList && shape.object && (isObject(value) || (value == null && !shape.scalar));
  if (!isList && !isGroup)
    return leafView(field, value, marks, shape.scalar && (value == null || typeof value !== "object"));
  const content = () => [
    replacesStored(pointer, marks),
    isList ? listView(field, value ?? [], marks) : objectView(field, value ?? {}, marks),
  ];
  const attributes = { key: `around ${pointer}`, role: "group", "aria-label": label, is: { entry: isEntry } };
  const isSeries = isList && above(pointer) && !isEntry && items.object && !idPropertyOf(items.object);
  if (isSeries || (isGroup && !isEntry && above(pointer))) {
    const summary = [h("b", {}, label), " ", h("span.quiet", {}, value && gistOf(value)), isSeries && chartOf(value)];
    const size = isSeries ? Infinity : Object.keys({ ...shape.object.properties, ...value }).length;
    const hasMarks = [...marks.ignored.keys()].some((own) => isWithin(own, pointer));
    const options = { isOpen: size <= SHOWN_PROPERTIES || (hasMarks && !isSeries), mustOpen: hasError(marks, pointer) };
    return h(
      "div.group",
      attributes,
      section(`group ${pointer}`, summary, content, options),
      remove,
      marksAt(marks, pointer),
    );
  }
  return h(
    "div.group",
    attributes,
    h("div.legend", { title: schema?.description }, label),
    remove,
    content(),
    marksAt(marks, pointer),
  );
}

function requestView() {
  const [{ request, json }, marks] = [draft(), marksNow()];
  const isJson = json !== null;
  const editor = isJson
    ? h("textarea.json", {
        key: "field ",
        value: json,
        rows: 18,
        spellcheck: "false",
        "aria-label": "Request as JSON",
        "aria-invalid": marks.errors.length > 0 && "true",
        oninput: ({ target }) => typeJson(target.value),
      })
    : objectView({ pointer: "", shape: shapeOf(model().schema) }, request, marks);
  const onkeydown = (event) => isEnter(event) && (event.ctrlKey || event.metaKey) && predict();
  return h(
    "div.editor",
    { onkeydown },
    h(
      "div.actions",
      {},
      button("predict", "Predict", predict, { is: { primary: true }, title: "Ctrl+Enter" }),
      button("example", "Example", showExample),
      button("clear", "Clear", clear),
      button("editor", isJson ? "Edit in the form" : "Edit as JSON", switchEditor),
    ),
    editor,
    marksAt(marks, ""),
  );
}
