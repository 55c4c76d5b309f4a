/** One POST to the coordinator, with nothing in it that the browser knows about the person. */

import { concatBytes } from "@noble/hashes/utils.js";

type Body = Uint8Array<ArrayBuffer>;

/** What came back. The status is zero if nothing did. */
export interface Posted {
  readonly status: number;
  readonly body: Uint8Array;
}

const NO_ANSWER: Posted = { status: 0, body: new Uint8Array() };
const MEDIA_TYPE = "application/proto";
/** Timers take a signed 32-bit number of milliseconds. */
const LONGEST_MILLISECONDS = 2 ** 31 - 1;
/** How long to wait for the browser's record of a request. Firefox can make it after the body has been read. */
const RECORD_MILLISECONDS = 250;

/** Post a request, and say when its answer arrived, in Unix seconds. */
export async function post(
  url: string,
  credential: string,
  body: Body,
  timeoutSeconds: number,
  mostBytes: number,
): Promise<Posted & { arrivedAt: number }> {
  const whenArrived = watchArrival(url);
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
    posted = checked(response.status, response.headers.get("content-type"), await read(response, mostBytes));
  } catch {
    // A browser does not say why a request failed.
  }
  return { ...posted, arrivedAt: await whenArrived() };
}

/**
 * Start to watch for the answer from an address, and give the function that tells when it arrived, in Unix seconds.
 *
 * The thread may be busy with another call when the answer comes, so the time is the browser's own record.
 */
function watchArrival(url: string): () => Promise<number> {
  let note: (time: number) => void;
  const noted = new Promise<number>((resolve) => {
    note = resolve;
  });
  const observer = new PerformanceObserver((records) => {
    for (const record of records.getEntriesByName(new URL(url).href)) {
      note(record.startTime + record.duration);
    }
  });
  observer.observe({ type: "resource" });
  return async () => {
    setTimeout(note, RECORD_MILLISECONDS, performance.now());
    const arrivedAt = await noted;
    observer.disconnect();
    return (Date.now() - (performance.now() - arrivedAt)) / 1_000;
  };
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
  const mediaType = request.getResponseHeader("content-type");
  return wasRedirected ? NO_ANSWER : checked(request.status, mediaType, new Uint8Array(request.response));
}

/** Take a success that is not protobuf for no answer. A proxy's empty page would otherwise acknowledge a report. */
function checked(status: number, mediaType: string | null, body: Uint8Array): Posted {
  return status === 200 && !mediaType?.toLowerCase().startsWith(MEDIA_TYPE) ? NO_ANSWER : { status, body };
}

function headers(credential: string): Record<string, string> {
  return {
    authorization: `Bearer ${credential}`,
    "content-type": MEDIA_TYPE,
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
