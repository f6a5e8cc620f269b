// The controls for single values, and the marks beside them: errors, and inputs that the model ignored.
// A field has its `pointer`, `label`, `schema` and `shape`.

const LONG_TEXT = 2000; // a limit above this makes a field a text area

function marksNow() {
  const ignored = standing() === "edited" ? [] : (state.result.sides[0].answer?.ignored ?? []);
  const refusal = state.failure?.field ? [state.failure] : [];
  return { errors: [...problems(), ...refusal], ignored: new Map(ignored.map(({ input, reason }) => [input, reason])) };
}

const hasError = (marks, pointer) => marks.errors.some(({ field }) => isWithin(field, pointer));

// Drawn after a field's own fields, so that each error goes to the innermost one that is on show.
function marksAt(marks, pointer) {
  const own = marks.errors.filter(({ field }) => isWithin(field, pointer));
  marks.errors = marks.errors.filter((error) => !own.includes(error));
  const where = (field) => field !== pointer && `${placeInWords(field)}: `;
  // Another model's form may lack the field in which the mistake was typed.
  const discard = (field) =>
    field !== pointer &&
    draft().typed.has(field) && [" ", button(null, "Remove it", () => removeField(field), { is: { link: true } })];
  return [
    own.map(({ field, message }) => h("p.error", {}, where(field), message, discard(field))),
    marks.ignored.has(pointer) && h("p.unused", {}, `Ignored: ${marks.ignored.get(pointer)}.`),
  ];
}

const removeButton = (key, what, onclick) =>
  h(
    "button.remove",
    { type: "button", key: `remove ${key}`, "aria-label": `Remove ${what}`, title: "Remove", onclick },
    "\u00d7",
  );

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
  const inOrder = choices.toSorted((a, b) => String(a).localeCompare(String(b), "en", { numeric: true }));
  const values = [undefined, ...inOrder, ...(value == null || choices.some(isGiven) ? [] : [value])];
  const text = (choice) =>
    typeof choice === "boolean" ? ["no", "yes"][Number(choice)] : (choice ?? schema.default ?? "\u2014");
  const place = value == null ? 0 : values.findLastIndex(isGiven);
  return h(
    "select",
    { ...attributes, value: String(place), onchange: ({ target }) => setValue(pointer, values[target.value]) },
    values.map((choice, number) => h("option", { value: String(number) }, text(choice))),
  );
}

const MAX_PICTURE_BYTES = 200_000;
const SHRUNK_SIDE = 448;

// A model sees a small picture anyway. One that the browser cannot decode is sent as it is.
async function pictureText(file) {
  const bitmap = file.size > MAX_PICTURE_BYTES && (await createImageBitmap(file).catch(() => null));
  if (bitmap) {
    const scale = Math.min(1, SHRUNK_SIDE / Math.max(bitmap.width, bitmap.height));
    const canvas = new OffscreenCanvas(Math.ceil(bitmap.width * scale), Math.ceil(bitmap.height * scale));
    const context = Object.assign(canvas.getContext("2d"), { fillStyle: "white", imageSmoothingQuality: "high" });
    context.fillRect(0, 0, canvas.width, canvas.height);
    context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
    file = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 });
  }
  return btoa(Array.from(new Uint8Array(await file.arrayBuffer()), (byte) => String.fromCharCode(byte)).join(""));
}

function pictureChooser(attributes, take) {
  const onchange = async ({ target }) => {
    const files = [...target.files].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    for (const text of await Promise.all(files.map(pictureText))) take(text);
  };
  return h("input", { ...attributes, type: "file", accept: "image/*", onchange });
}

function scalarControl(field, value, attributes) {
  const { pointer, shape } = field;
  const choices = shape.scalar?.enum ?? (shape.scalar?.type === "boolean" && [true, false]);
  if (choices) return choiceControl(field, value, choices, attributes);
  if (shape.isPicture)
    return [value && thumbnail(value), pictureChooser(attributes, (text) => setValue(pointer, text))];
  if (shape.numbers) {
    const read = (text) => readNumbers(text, shape.numbers);
    return textControl(field, (value ?? []).map(String).join(", "), read, "textarea", { ...attributes, rows: 2 });
  }
  const isLong = shape.text?.maxLength > LONG_TEXT || /\n/.test(value);
  const own = isLong ? { rows: 4 } : { inputmode: !shape.text && "decimal" };
  return textControl(field, String(value ?? ""), (text) => readText(text, shape), isLong ? "textarea" : "input", {
    ...attributes,
    ...own,
  });
}

function leafView(field, value, marks, isScalar) {
  const { pointer, label, schema, remove } = field;
  const attributes = {
    key: `field ${pointer}`,
    "aria-invalid": hasError(marks, pointer) && "true",
    title: schema?.description,
  };
  const read = (text) => (text.trim() ? readJson(text) : { value: undefined });
  const control = isScalar
    ? scalarControl(field, value, attributes)
    : textControl(field, JSON.stringify(value) ?? "", read, "textarea", {
        ...attributes,
        rows: 2,
        spellcheck: "false",
      });
  return h(
    "div.field",
    { key: `around ${pointer}`, is: { wide: control.tag !== "input" && control.tag !== "select" } },
    h("label", {}, h("span", {}, label, !isScalar && " (JSON)"), control),
    remove,
    marksAt(marks, pointer),
  );
}
