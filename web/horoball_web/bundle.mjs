// Bundles one entry point for a browser. Usage: node bundle.mjs FILE, where the file has esbuild's options as JSON.

import { readFileSync } from "node:fs";
import { build } from "esbuild";

await build({
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  external: ["node:*", "ws"], // Pyodide imports these only under Node.
  logLevel: "error",
  ...JSON.parse(readFileSync(process.argv[2], "utf8")),
}).catch(() => process.exit(1)); // esbuild has said why.
