/** One POST to the coordinator, with nothing in it that the browser knows about the person. */

import { concatBytes } from "@noble/hashes/utils.js";

type Body = Uint8Array<ArrayBuffer>;

/** What came back. The status is zero if nothing did. */
export interface Posted {
  readonly status: number;
  readonly body: Uint8Array;
}

const NO_ANSWER: Posted = { status: 0, body: new Uint8Array() };
/** Timers take a signed 32-bit number of milliseconds. */
const LONGEST_MILLISECONDS = 2 ** 31 - 1;

/** Post a request, and say when its answer arrived, in Unix seconds. */
export async function post(
  url: string,
  credential: string,
  body: Body,
  timeoutSeconds: number,
  mostBytes: number,
): Promise<Posted & { arrivedAt: number }> {
  const startedAt = performance.now();
  let posted = NO_ANSWER;
  try {
    const response = await fetch(url, {
      method: "POST",
      headers: headers(credential),
      body,
      credentials: "omit",
      referrerPolicy: "no-referrer",
      cache: "no-store",
      redirect: "error",
      signal: AbortSignal.timeout(milliseconds(timeoutSeconds)),
    });
    posted = { status: response.status, body: await read(response, mostBytes) };
  } catch {
    // A browser does not say why a request failed.
  }
  // The thread may have been busy with another call when the answer came, so the time is the browser's own record.
  const timing = performance
    .getEntriesByType("resource")
    .find((entry) => entry.startTime >= startedAt && entry.name === new URL(url).href);
  const sinceArrival = timing ? performance.now() - (timing.startTime + timing.duration) : 0;
  performance.clearResourceTimings();
  return { ...posted, arrivedAt: (Date.now() - sinceArrival) / 1_000 };
}

/** Post a request and hold the thread until it is answered, for a browser in which Python cannot await. */
export function postBlocking(url: string, credential: string, body: Body, timeoutSeconds: number): Posted {
  // This kind of request carries no cookie to another origin, and cannot be kept from carrying them to its own.
  const request = new XMLHttpRequest();
  try {
    request.open("POST", url, false);
    request.responseType = "arraybuffer";
    request.timeout = milliseconds(timeoutSeconds);
    for (const [name, value] of Object.entries(headers(credential))) {
      request.setRequestHeader(name, value);
    }
    request.send(body);
  } catch {
    return NO_ANSWER;
  }
  const wasRedirected = request.responseURL !== new URL(url).href;
  return wasRedirected ? NO_ANSWER : { status: request.status, body: new Uint8Array(request.response) };
}

function headers(credential: string): Record<string, string> {
  return {
    authorization: `Bearer ${credential}`,
    "content-type": "application/proto",
    "connect-protocol-version": "1",
    "accept-language": "*", // Or the browser would send the person's languages.
  };
}

function milliseconds(seconds: number): number {
  return Math.min(Math.max(Math.ceil(seconds * 1_000), 1), LONGEST_MILLISECONDS);
}

async function read(response: Response, mostBytes: number): Promise<Uint8Array> {
  const reader = response.body?.getReader();
  const chunks: Uint8Array[] = [];
  let size = 0;
  for (let next = await reader?.read(); next?.value; next = await reader?.read()) {
    size += next.value.length;
    if (size > mostBytes) {
      await reader?.cancel();
      throw new RangeError("The answer is longer than any message may be.");
    }
    chunks.push(next.value);
  }
  return concatBytes(...chunks);
}
