// Building blocks. Text only ever enters the page as text nodes.

const SVG_TAGS = new Set(["svg", "line", "circle", "rect", "polyline", "text"]);
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export function el(tag, attributes = {}, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

export const fill = (node, ...children) => node.replaceChildren(...present(children));
export const row = (...children) => el("div", { class: "row" }, children);
export const note = (...children) => el("p", { class: "soft" }, children);
export const warning = (text) => el("p", { class: "warning" }, text);
export const card = (title, ...children) => el("section", {}, title && el("h2", {}, title), children);
export const link = (tab, text) => el("a", { href: `#${tab}` }, text);
export const button = (text, onclick) => el("button", { type: "button", onclick }, text);
export const submit = (text) => el("button", { class: "primary" }, text);

export function field(label, control) {
  control.setAttribute("aria-label", label);
  return el("label", {}, control.type === "checkbox" ? [control, label] : [label, control]);
}

/** Each option is a value, or a value and its text. */
export function select(options, chosen) {
  const pairs = options.map((each) => (Array.isArray(each) ? each : [each, each]));
  return el("select", {}, pairs.map(([value, text]) => el("option", { value, selected: value === chosen }, text)));
}

export function form(action, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    action();
  };
  return el("form", { onsubmit }, children);
}

export const number = (value, digits = 1) =>
  value == null ? "–" : value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
export const percent = (share, digits = 0) => (share == null ? "–" : `${number(100 * share, digits)}%`);

/** Each column is a title, a row's value to sort by, and optionally what to show for it. */
export function table(columns, rows) {
  const body = el("tbody");
  const draw = (ordered) =>
    fill(body, ordered.map((each) =>
      el("tr", {}, columns.map(([, value, shown]) => el("td", {}, shown ? shown(value(each), each) : value(each) ?? "–")))));
  const heads = columns.map(([title, value], index) =>
    el("th", { scope: "col" }, button(title, () => {
      const rising = heads[index].getAttribute("aria-sort") === "descending";
      heads.forEach((head) => head.removeAttribute("aria-sort"));
      heads[index].setAttribute("aria-sort", rising ? "ascending" : "descending");
      const known = rows.filter((each) => value(each) != null);
      known.sort((a, b) => ((value(a) > value(b)) - (value(a) < value(b))) * (rising ? 1 : -1));
      draw([...known, ...rows.filter((each) => value(each) == null)]);
    })));
  draw(rows);
  return el("div", { class: "scroll" }, el("table", {}, el("thead", {}, el("tr", {}, heads)), body));
}

/** Show that `work` is under way, then its nodes or its error. A later call overrules an earlier. */
export async function load(node, work, waiting = "Loading…") {
  const mine = (node.turn = Symbol());
  const current = () => node.turn === mine;
  fill(node, el("p", { class: "soft", role: "status" }, waiting));
  try {
    const content = await work(current);
    if (current()) fill(node, content);
  } catch (error) {
    if (current()) fill(node, el("p", { class: "error", role: "alert" }, error.message));
  }
}
