/**
 * Keeps every file of one version of the app, so that it works offline and no screen makes a request.
 *
 * Every phone caches the same files, whatever the person does. A new version waits until all of it is cached, and
 * until the person asks for it or closes the app.
 */

declare const self: ServiceWorkerGlobalScope;
declare const FILES: string[];
/** The start of the SHA-256 of the files' own SHA-256 digests, in order, as the build computes it. */
declare const VERSION: string;

const PREFIX = `horoball-app ${self.registration.scope} `;
const CACHE = PREFIX + VERSION;

self.addEventListener("install", (event) => event.waitUntil(cacheVersion()));
self.addEventListener("activate", (event) => event.waitUntil(replaceOlderVersions()));
self.addEventListener("message", (event) => event.data === "activate" && self.skipWaiting());
self.addEventListener("fetch", (event) => {
  const { origin, pathname } = new URL(event.request.url);
  const address = origin + pathname;
  if (event.request.method === "GET" && address.startsWith(self.registration.scope)) {
    event.respondWith(answer(event.request, address === self.registration.scope ? "index.html" : address));
  }
});

/** Cache all of this version or nothing. An upload that is half done fails here, and the browser tries again later. */
async function cacheVersion(): Promise<void> {
  const files = await Promise.all(FILES.map(download));
  const digests = await Promise.all(files.map(async ({ content }) => sha256(content)));
  const found = [...new Uint8Array(await sha256(new Blob(digests)))];
  if (
    !found
      .map((byte) => byte.toString(16).padStart(2, "0"))
      .join("")
      .startsWith(VERSION)
  ) {
    throw new Error("The server's files are not those of one build.");
  }
  const cache = await caches.open(CACHE);
  // Each response is made anew, since some hosts redirect index.html and a browser refuses a redirected page.
  await Promise.all(files.map(({ name, content, headers }) => cache.put(name, new Response(content, { headers }))));
}

async function download(name: string): Promise<{ name: string; content: Blob; headers: Headers }> {
  // "no-cache" asks the server, but does not download again what the first visit has just loaded.
  const response = await fetch(name, { cache: "no-cache" });
  if (!response.ok) {
    throw new Error(`${name} gave status ${response.status}.`);
  }
  return { name, content: await response.blob(), headers: response.headers };
}

async function sha256(content: Blob): Promise<ArrayBuffer> {
  return crypto.subtle.digest("SHA-256", await content.arrayBuffer());
}

async function replaceOlderVersions(): Promise<void> {
  const older = (await caches.keys()).filter((name) => name.startsWith(PREFIX) && name !== CACHE);
  await Promise.all(older.map((name) => caches.delete(name)));
  await self.clients.claim();
}

async function answer(request: Request, file: string): Promise<Response> {
  return (await caches.match(file, { cacheName: CACHE, ignoreVary: true })) ?? fetch(request);
}

export {};
