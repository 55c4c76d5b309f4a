"""The Python half of the web host, which runs on Pyodide in a worker. docs/reference/web-host.md describes it."""
