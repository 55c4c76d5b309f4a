/** The worker: it gives the Python SDK a network, primitives and storage, and passes the page's calls to it. */

import type { PyodideAPI } from "pyodide";
import type { PyCallable, PyProxy } from "pyodide/ffi";
import { HoroballError, hostProblem } from "../errors.ts";
import type { Answer, Call, Opening, Request } from "../messages.ts";
import { post, postBlocking } from "./network.ts";
import { aesCtr, ed25519Verify, hpkeSeal } from "./primitives.ts";
import { addArchive, download, startPython } from "./python.ts";
import { checkOpen, type FileSystem, mountFiles, mountImport, openFiles, type ProfileFiles } from "./storage.ts";

/** Whether Python can wait for a promise while other calls run. */
const INTERLEAVES = "Suspending" in WebAssembly;

/** A number that never changes, on which the thread can sleep. This shared memory needs no cross-origin isolation. */
const STILL = new Int32Array(new WebAssembly.Memory({ initial: 1, maximum: 1, shared: true }).buffer);

/** What `horoball_sdk.browser.host` calls. */
const SERVICES = {
  post: takingBytes(post),
  postBlocking: takingBytes(postBlocking),
  aesCtr: takingBytes(aesCtr),
  hpkeSeal: takingBytes(hpkeSeal),
  ed25519Verify: takingBytes(ed25519Verify),
  pause: (seconds: number) => new Promise((resolve) => setTimeout(resolve, seconds * 1_000)),
  block(seconds: number): void {
    const until = performance.now() + seconds * 1_000;
    while (performance.now() < until) {
      try {
        Atomics.wait(STILL, 0, 0, until - performance.now());
      } catch {
        // A browser that lets no thread sleep must spin.
      }
    }
  },
};

let python: PyodideAPI;
let files: ProfileFiles;
let answerInPython: PyCallable;
let readers: Promise<void> | undefined;
/** Settles when the last call has started. Calls start in the page's order, even if one must wait for the readers. */
let lastStart: Promise<unknown> = Promise.resolve();

self.onmessage = async ({ data: request }: MessageEvent<Request>) => {
  let reply: string;
  let isLast = false;
  try {
    reply = await ("opening" in request ? open(request.opening) : answer(request.call));
  } catch (error) {
    const problem = error instanceof HoroballError ? error : hostProblem("HOST_FAILED", error);
    reply = JSON.stringify({ problem: { ...problem, message: problem.message } });
    isLast = problem.reason === "STORAGE_FAILED" || "pyodide_fatal_error" in Object(error);
  }
  self.postMessage({ id: request.id, reply, interleaves: INTERLEAVES, isLast } satisfies Answer);
};

async function open(opening: Opening): Promise<string> {
  const [started, opened, config, firstSchema] = await Promise.all([
    startPython(),
    openFiles(opening.name),
    download(opening.config),
    opening.firstSchema && download(opening.firstSchema),
  ]);
  python = started;
  files = opened;
  const path = mountFiles(python.FS as unknown as FileSystem, files);
  const suspend = INTERLEAVES ? python.pyimport("pyodide.ffi").run_sync : undefined;
  const session = python.pyimport("horoball_sdk.browser.session").WorkerSession(SERVICES, suspend);
  answerInPython = session.answer.copy();
  const reply = session.open(path, inMemory("/app.json", config), firstSchema && inMemory("/schema", firstSchema));
  loadReaders().catch(() => {}); // Everyone fetches them now, so the files' server cannot tell who imports.
  return reply;
}

async function answer(call: Call): Promise<string> {
  checkOpen(files);
  const paths = new Map<File, string>();
  const ready = lastStart.then(() => mountImports(call, paths));
  lastStart = ready.catch(() => {});
  try {
    await ready;
    const request = JSON.stringify(call, function (this: Record<string, unknown>, key, value) {
      const given = this[key]; // A date has already turned `value` into text.
      const plain = given instanceof Date ? given.getTime() / 1_000 : (paths.get(given as File) ?? value);
      // JSON would write null for NaN, and so hide a mistake that the SDK refuses.
      return typeof plain === "number" && !Number.isFinite(plain) ? String(plain) : plain;
    });
    return await (INTERLEAVES ? answerInPython.callPromising(request) : answerInPython(request));
  } finally {
    for (const path of paths.values()) {
      python.FS.unmount(path.slice(0, path.lastIndexOf("/")));
    }
  }
}

/** Let Python read the files among a call's arguments where they lie, however large, and note their paths. */
async function mountImports(call: Call, paths: Map<File, string>): Promise<void> {
  const calls = call.method === "batch" ? (call.given[0] as Call[]) : [call];
  for (const data of calls.flatMap(({ given }) => given).filter((given) => given instanceof File)) {
    await loadReaders();
    paths.set(data, mountImport(python.FS as unknown as FileSystem, data));
  }
}

/** Fetch the libraries that read a person's imports, unless that has been done or is under way. */
function loadReaders(): Promise<void> {
  readers ??= download("readers.zip").then(
    (content) => addArchive(python, "readers.zip", content),
    (error) => {
      readers = undefined;
      throw error;
    },
  );
  return readers;
}

function inMemory(path: string, content: Uint8Array): string {
  python.FS.writeFile(path, content, { canOwn: true });
  return path;
}

/** Wrap a function so that Python's `bytes` reach it as arrays. */
function takingBytes<Given extends unknown[], Result>(service: (...given: Given) => Result) {
  return (...given: unknown[]): Result => {
    const converted = given.map((value) => (value instanceof python.ffi.PyProxy ? (value as PyProxy).toJs() : value));
    return service(...(converted as Given));
  };
}
