"use strict";

// Every string becomes a text node, so nothing from data or from a request is ever parsed as HTML.
function el(spec, attributes = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "value" || name === "checked") element[name] = value;
    else if (value !== undefined && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const byId = (id) => document.getElementById(id);

// Controls carry `data-key`, so that the keyboard keeps its place and open sections stay open when a view is redrawn.
function redraw(container, ...children) {
  const focused = container.contains(document.activeElement) && document.activeElement.dataset.key;
  const open = new Map([...container.querySelectorAll("details[data-key]")].map((d) => [d.dataset.key, d.open]));
  container.replaceChildren(...children.flat().filter(Boolean));
  for (const element of container.querySelectorAll("[data-key]")) {
    if (open.has(element.dataset.key)) element.open = open.get(element.dataset.key);
    if (element.dataset.key === focused) element.focus({ preventScroll: true });
  }
}

const signed = (value, digits = 3) => (value < 0 ? "\u2212" : "+") + Math.abs(value).toFixed(digits);
const direction = (value) => (value < 0 ? "down" : "up");
const percent = (share) => `${(100 * share).toFixed(2)}%`;
const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value ?? 0)), 1e-9);
const showNotes = (notes) => redraw(byId("notes"), notes.map((note) => el("p", {}, note)));
