// Requests to the server, authorized by the secret in the fragment of the page's address.

const MAX_ATTEMPTS = 4;
const RETRY_DELAY_MS = 400;
const secret = location.hash.slice(1);

addEventListener("hashchange", () => {
  // The skip link also changes the fragment.
  if (location.hash === "#main") history.replaceState(history.state, "", `#${secret}`);
  else location.reload();
});

/** A failed request. `reply` is the response's JSON body, if there was a response. */
export class RequestError extends Error {
  constructor(message, reply) {
    super(message);
    this.reply = reply;
  }
}

/** Return the response for `path`; a `body` is posted as JSON. Every request is safe to resend. */
export async function sendRequest(path, body) {
  const headers = { Authorization: `Bearer ${secret}`, "Content-Type": "application/json" };
  const options = { method: body ? "POST" : "GET", headers, body: body && JSON.stringify(body) };
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    const response = await fetch(`/v1/${path}`, options).catch(() => null);
    if (response?.ok) return response;
    if (response?.status === 401) {
      throw new RequestError("This address is incomplete or from an earlier run. Open the one that classmark label printed.");
    }
    if (response) {
      const reply = await response.json().catch(() => ({ detail: `The server failed with status ${response.status}.` }));
      throw new RequestError(reply.detail, reply);
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS));
  }
  throw new RequestError("classmark label is not running. Your earlier labels are saved; start it again to go on.");
}

/** Return the parsed JSON of `sendRequest(path, body)`. */
export const fetchJson = async (path, body) => (await sendRequest(path, body)).json();
