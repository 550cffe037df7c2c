// The project's state as the server last sent it, and the actions that change it.

import { fetchJson } from "./api.js";
import { announceMessage, showToast } from "./notices.js";

const POLL_INTERVAL_MS = 1000;
const listeners = [];
let isSubmitting = false;

export let state = null;
/** The reason that the server cannot be used, or null. */
export let connectionError = null;

/** Call `listener` after each change of `state` or `connectionError`. */
export const subscribeToState = (listener) => listeners.push(listener);

/** Replace `state` with `newState`, unless that is a delayed reply from before the latest action. */
export function setState(newState) {
  if (state && newState.revision < state.revision) return;
  [state, connectionError] = [newState, null];
  for (const listener of listeners) listener();
}

/** Keep `state` current, for as long as the page is open. */
export async function pollState() {
  try {
    if (!document.hidden || !state) setState(await fetchJson("state"));
  } catch (error) {
    connectionError = error.message;
    for (const listener of listeners) listener();
  }
  setTimeout(pollState, POLL_INTERVAL_MS);
}

/**
 * Commit the action `kind` with `body`, unless another is in flight.
 * Resolves to `{isSaved, card}`, where `card` is undefined if the server did not send one.
 */
export async function submitAction(kind, body) {
  if (isSubmitting) return { isSaved: false };
  isSubmitting = true;
  try {
    const reply = await fetchJson(`actions/${kind}?request_id=${crypto.randomUUID()}`, body);
    setState(reply.state);
    announceMessage(kind === "undo" ? "Undone" : `Saved: ${reply.state.undo?.summary}`);
    return { isSaved: true, card: reply.card };
  } catch (error) {
    showToast(error.message);
    if (error.reply?.state) setState(error.reply.state);
    return { isSaved: false, card: error.reply?.card };
  } finally {
    isSubmitting = false;
  }
}

/**
 * Give `labels` to `rows`, if those still have the labels shown. `newLabels` create classes, and
 * `card` is the row that the server offered, if it is among `rows`.
 */
export function submitLabels(rows, labels, newLabels = [], card = null) {
  return submitAction("label", {
    expected_labels: Object.fromEntries(rows.map((row) => [row.key, row.labels])),
    labels,
    new_labels: newLabels.filter((label) => labels.includes(label)),
    queried_key: card?.key ?? null,
  });
}

/** Revert `undo`, the `state.undo` that the page shows, and resolve as `submitAction` does. */
export async function submitUndo(undo) {
  if (!undo) return { isSaved: false };
  const { event_id, summary } = undo;
  const result = await submitAction("undo", { event_id });
  if (result.isSaved) showToast(`Undone: ${summary}`, 2000);
  return result;
}
