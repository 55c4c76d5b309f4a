/** Pyodide with the SDK and its libraries, all loaded from the folder that the worker came from. */

import { loadPyodide, type PyodideAPI } from "pyodide";
import { HoroballError, hostProblem } from "../errors.ts";

const FOLDER = new URL(".", import.meta.url).href;

/** Fetch one of the host's files. */
export async function download(name: string): Promise<Uint8Array> {
  const url = new URL(name, FOLDER);
  try {
    const response = await fetch(url);
    if (!response.ok) {
      throw new Error(`status ${response.status}`);
    }
    return new Uint8Array(await response.arrayBuffer());
  } catch (error) {
    throw new HoroballError(hostProblem("LOAD_FAILED", `${url}: ${error}`));
  }
}

/** Start Python, with all that the SDK needs except the libraries that read a person's imports. */
export async function startPython(): Promise<PyodideAPI> {
  const [python, numpy, libraries, sdk] = await Promise.all([
    startInterpreter(),
    download("numpy.zip"),
    download("libraries.zip"),
    download("sdk.zip"),
  ]);
  // Python imports straight from an archive, but not native code.
  python.unpackArchive(numpy, "zip", { extractDir: "/lib/numpy" });
  python.pyimport("sys").path.append("/lib/numpy");
  addArchive(python, "libraries.zip", libraries);
  addArchive(python, "sdk.zip", sdk);
  // confusable-homoglyphs opens its tables as plain files, so it cannot run from inside an archive.
  python.runPython(`
    import sys, zipfile
    with zipfile.ZipFile("/lib/libraries.zip") as archive:
        archive.extractall("/lib/unpacked", [name for name in archive.namelist() if name.startswith("confusable_")])
    sys.path.insert(0, "/lib/unpacked")
  `);
  return python;
}

/** Let Python import from an archive. */
export function addArchive(python: PyodideAPI, name: string, content: Uint8Array): void {
  python.FS.writeFile(`/lib/${name}`, content, { canOwn: true });
  python.pyimport("sys").path.append(`/lib/${name}`);
}

/**
 * Load Pyodide, with two faults mended at the one point that shows both: the instantiation of its WebAssembly.
 *
 * SQLite commits with `fdatasync`, which Emscripten ignores, so it is made to do what `fsync` does. And Pyodide would
 * wait for ever if its WebAssembly failed to load.
 */
function startInterpreter(): Promise<PyodideAPI> {
  const instantiate = WebAssembly.instantiateStreaming;
  return new Promise((resolve, reject) => {
    const fail = (error: unknown) => {
      const reason = error instanceof WebAssembly.CompileError ? "UNSUPPORTED_BROWSER" : "LOAD_FAILED";
      reject(new HoroballError(hostProblem(reason, error)));
    };
    WebAssembly.instantiateStreaming = (source, imports) => {
      WebAssembly.instantiateStreaming = instantiate;
      const { env, wasi_snapshot_preview1: wasi } = imports as unknown as SystemCalls;
      const fdatasync = (descriptor: number) => -(wasi.fd_sync(descriptor) ?? 0);
      env.__syscall_fdatasync = Object.assign(fdatasync, { sig: "ii" });
      const instance = instantiate(source, imports);
      instance.catch(fail);
      return instance;
    };
    loadPyodide({ indexURL: FOLDER, packageBaseUrl: FOLDER }).then(resolve, fail);
  });
}

interface SystemCalls {
  env: { __syscall_fdatasync: (descriptor: number) => number };
  wasi_snapshot_preview1: { fd_sync(descriptor: number): number | undefined };
}
