// Helpers for drawing. Text only ever enters the page as text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export function show(id, text) {
  Object.assign(byId(id), { textContent: text || "", hidden: !text });
}

export const quiet = (text, more = "") => element("span", { className: `quiet ${more}`, title: text }, text);

export const path = (name) => element("span", { className: "quiet path", title: name }, element("bdi", {}, name));

export const facts = (...lines) => element("span", { className: "facts" }, ...lines);

// After one click a list has moved, so the second of a double click would hit another row.
export const singleClick = (action) => (event) => event.detail > 1 || action();

// A first click may also scroll the page, or open something above. The second must not act on what is then under it.
let firstTarget = null;
for (const type of ["mousedown", "click", "dblclick"]) {
  const guard = (event) => {
    if (type === "mousedown" && event.detail === 1) firstTarget = event.target;
    if (event.detail < 2 || event.target === firstTarget) return;
    event.preventDefault();
    event.stopPropagation();
  };
  document.addEventListener(type, guard, true);
}

export const smallButton = (text, action, properties = {}) =>
  element("button", { type: "button", className: "small", onclick: singleClick(action), ...properties }, text);

export function thumbnail(video, seconds) {
  const picture = element("img", { loading: "lazy", alt: "" });
  picture.onerror = () => (picture.src = "blank.svg");
  picture.src = video ? `api/videos/${video}/thumbnail?time=${seconds.toFixed(1)}` : "blank.svg";
  return picture;
}

const rowKeys = new WeakMap();

// A row for each item. Those that have not changed stay in place, and so keep their focus, picture and a click under way.
export function fillList(list, items, makeRow) {
  const earlier = new Map([...list.children].map((row) => [rowKeys.get(row), row]));
  const rows = items.map((item) => {
    const key = JSON.stringify(item);
    const row = earlier.get(key) ?? makeRow(item);
    earlier.delete(key);
    rowKeys.set(row, key);
    return row;
  });
  const wanted = new Set(rows);
  for (const row of [...list.children]) if (!wanted.has(row)) row.remove();
  let next = list.firstElementChild;
  for (const row of rows) {
    if (row === next) next = next.nextElementSibling;
    else list.insertBefore(row, next);
  }
}

export function fillSelect(id, choices, value) {
  fillList(byId(id), choices, ([key, text]) => new Option(text, key));
  byId(id).value = value;
}

export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  const [hours, minutes] = [Math.floor(tenths / 36000), Math.floor(tenths / 600) % 60];
  const rest = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export const spanText = ({ start, end }) => `${clock(start)} – ${clock(end)}`;

export function described(span) {
  const text = span.query ?? span.text;
  return text ? `“${text}”, ${spanText(span)}` : spanText(span);
}

export const numeral = (number) => number.toLocaleString("en");

export const counted = (number, noun) => `${numeral(number)} ${noun}${number === 1 ? "" : "s"}`;
