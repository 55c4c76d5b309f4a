// Runs precompile.py inside Pyodide, since bytecode must come from the Python that will run it.
// Usage: node precompile.mjs FOLDER

import { readFileSync } from "node:fs";
import { loadPyodide } from "pyodide";

const python = await loadPyodide();
python.mountNodeFS("/archives", process.argv[2]);
python.runPython(readFileSync(new URL("precompile.py", import.meta.url), "utf8"));
