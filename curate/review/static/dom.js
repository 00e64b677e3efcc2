// Building elements. Strings always become text nodes, so that nothing from a dataset is ever parsed as HTML.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

/** el("button.primary", {onclick}, "Save"). The properties are optional. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    const { style = {}, ...properties } = children.shift();
    Object.assign(element, properties);
    for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  }
  element.append(...present(children));
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

/** A <select> of [value, text] options. It gives up the focus once used, or it would swallow the page's keys. */
export function choice(label, options, value, onchange) {
  const select = el(
    "select",
    { ariaLabel: label },
    options.map(([value, text]) => el("option", { value }, text)),
  );
  select.value = value;
  select.onchange = () => {
    if (!select.form) select.blur();
    onchange?.(select.value);
  };
  return select;
}

let toastTimer;

export function toast(text) {
  fill(byId("toast"), text).classList.add("shown");
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").classList.remove("shown"), 2000 + 30 * text.length);
}

export function dialog(title, ...content) {
  const close = el("button.quiet", { onclick: () => box.close(), ariaLabel: "Close" }, "✕");
  const box = el("dialog", { ariaLabel: title }, el("header", el("h2", title), close), content);
  box.addEventListener("close", () => box.remove());
  document.body.append(box);
  box.showModal();
  return box;
}

export function commandLine(text) {
  const code = el("code", text);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      toast("Copied.");
    } catch {
      getSelection().selectAllChildren(code);
      toast("The browser would not copy. The command is selected: press Ctrl+C.");
    }
  };
  return el(".command", code, el("button", { onclick: copy }, "Copy"));
}
