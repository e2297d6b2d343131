// Asking the server, and showing what goes wrong.

import { update } from "./store.js";

export const NO_ANSWER = "The server doesn't answer. Is it still running?";

export function failure(status, body) {
  const detail = body?.detail ?? `The server failed (${status}).`;
  const message = Array.isArray(detail) ? detail.map((problem) => problem.msg).join(". ") : detail;
  return Object.assign(new Error(message), { status });
}

export async function api(method, path, body, signal) {
  const isJson = body && !(body instanceof Blob);
  const options = isJson ? { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) } : { body };
  const response = await fetch(`api/${path}`, { method, signal, ...options }).catch(() => {
    throw new Error(NO_ANSWER);
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  throw failure(response.status, await response.json().catch(() => null));
}

// An action whose failure is shown to the user.
export const reporting = (action) => async (...given) => {
  update({ notice: null });
  try {
    await action(...given);
  } catch (error) {
    update({ notice: { text: error.message, isError: true } });
  }
};
