// Parts of a page that the server redraws. Only HTML from the console's own templates is ever parsed.

import { ensureSignedIn, headers } from "./session.js";

const NO_ANSWER = "The console is not answering. What you entered is kept: try again in a moment.";

/** Fetch a part of a page, and return `{ok, text}`. If it is not ok, the text is a notice to show. */
export async function ask(address, body) {
  const send = () => fetch(address, { method: body ? "POST" : "GET", body, headers: headers() });
  try {
    let response = await send();
    if (response.status === 401 && (await ensureSignedIn())) response = await send();
    return { ok: response.ok, text: await response.text(), mayRetry: response.status === 503 };
  } catch {
    return { ok: false, text: `<p class="notice problem" role="alert">${NO_ANSWER}</p>`, mayRetry: true };
  }
}

export const RETRY_MILLISECONDS = 3000;

/**
 * Return a function that brings `region` up to date. One request is out at a time, and an edit made meanwhile is
 * asked about next, so a dragged slider cannot queue up work. While a server is down, it keeps trying.
 */
export function live(region, request, show = ({ text }) => (region.innerHTML = text)) {
  let isOut = false, isStale = false, timer;
  return async function refresh() {
    clearTimeout(timer);
    isStale = true;
    region.ariaBusy = "true";
    if (isOut) return;
    isOut = true;
    let answer;
    while (isStale) {
      isStale = false;
      answer = await request();
      show(answer);
    }
    isOut = false;
    region.ariaBusy = null;
    if (answer.mayRetry) timer = setTimeout(refresh, RETRY_MILLISECONDS);
  };
}

/** Return a function that calls `action` once it has not been called for a while. */
export function afterPause(action, milliseconds) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}
