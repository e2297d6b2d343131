// What every part of the page uses. Text only ever enters the page as text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function show(id, text) {
  Object.assign(byId(id), { textContent: text ?? "", hidden: !text });
}

export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  const [hours, minutes] = [Math.floor(tenths / 36000), Math.floor(tenths / 600) % 60];
  const rest = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export const spanText = ({ start, end }) => `${clock(start)} – ${clock(end)}`;

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export async function api(method, path, body) {
  const options = body ? { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) } : {};
  const response = await fetch(`api/${path}`, { method, ...options }).catch(() => {
    throw new Error("The server doesn't answer. Is `pipeline serve` still running?");
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  const { detail } = await response.json().catch(() => ({ detail: `The server failed (${response.status}).` }));
  throw new Error(Array.isArray(detail) ? detail.map((problem) => problem.msg).join(". ") : detail);
}

export function showError(message) {
  byId("alert").firstElementChild.textContent = message ?? "";
  byId("alert").hidden = !message;
  if (message) byId("alert").scrollIntoView({ block: "nearest" });
}

// An event handler whose failure is shown to the user.
export const reporting = (action) => async (event) => {
  event?.preventDefault();
  showError(null);
  try {
    await action(event);
  } catch (error) {
    showError(error.message);
  }
};
