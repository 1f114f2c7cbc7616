// Building elements. Strings only ever become text nodes or attribute values, so a name from the
// profile cannot turn into markup.

const byId = (id) => document.getElementById(id);

/** `el("p.hint", { title }, "text", child)`. A child or an attribute that is null or false is left out. */
function el(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element[name] = value;
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** One line of a legend. `color` names a CSS variable. */
function legendEntry(color, name, value, shape = "") {
  return el("div.entry", null,
    color && el(`span.swatch${shape}`, { style: `--color: var(${color})` }),
    el("span.clip", { title: name }, name),
    el("span.value", null, value));
}

/** A list of `[term, value]` pairs. */
function factList(facts) {
  return el("dl.facts", null,
    facts.filter(Boolean).map(([term, value]) => [el("dt", null, term), el("dd", null, value)]));
}

/** Runs the action named by the key that was pressed, and leaves the browser's own shortcuts alone. */
function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key](event);
  });
}

function onWidthChange(element, action) {
  let width = element.clientWidth;
  new ResizeObserver(() => {
    if (element.clientWidth === width) return;
    width = element.clientWidth;
    // Redrawing changes the height, which an observer may not do from its own callback.
    requestAnimationFrame(action);
  }).observe(element);
}
