/**
 * Keeps every file of one version of the app, so that it works offline and no screen makes a request.
 *
 * Every phone caches the same files, whatever the person does. A new version waits until all of it is cached, and
 * until the person asks for it or closes the app.
 */

declare const self: ServiceWorkerGlobalScope;
declare const FILES: string[];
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

async function cacheVersion(): Promise<void> {
  const cache = await caches.open(CACHE);
  await Promise.all(
    FILES.map(async (file) => {
      // "no-cache" asks the server, but does not download again what the first visit has just loaded.
      const response = await fetch(file, { cache: "no-cache" });
      if (!response.ok) {
        throw new Error(`${file} gave status ${response.status}.`);
      }
      // Some hosts redirect index.html to its folder, and a browser refuses a redirected answer for a page.
      await cache.put(file, new Response(response.body, response));
    }),
  );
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
