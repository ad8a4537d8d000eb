// Requests to our routes.
const study = new URLSearchParams(location.search).get("study");

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    // A mistaken choice stays mistaken; anything else may pass.
    this.mayPass = status !== 400 && status !== 500;
    this.isOutage = status === undefined || status > 500;
  }
}

// Asks again while the server is fitting. `signal` ends the wait with an AbortError.
export async function ask(view, query, signal, onProgress = () => {}) {
  const address = `/pdp/api/studies/${encodeURIComponent(study)}${view ? `/${view}` : ""}?${query}`;
  for (;;) {
    let response, answer;
    try {
      response = await fetch(address, { signal });
      answer = await response.json();
    } catch {
      signal?.throwIfAborted();
      throw new Refusal("The server does not answer. This page will keep trying.");
    }
    signal?.throwIfAborted();
    if (!response.ok) throw new Refusal(answer.error, response.status);
    if (response.status !== 202) return answer;
    onProgress(answer.progress);
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
}
