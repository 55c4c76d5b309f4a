// Bundles one entry point for a browser. Usage: node bundle.mjs OPTIONS, where the options are esbuild's, as JSON.

import { build } from "esbuild";

await build({
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  external: ["node:*", "ws"], // Pyodide imports these only under Node.
  logLevel: "error",
  ...JSON.parse(process.argv[2]),
}).catch(() => process.exit(1)); // esbuild has said why.
