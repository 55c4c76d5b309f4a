"""The Python half of the web host, which runs on Pyodide in a worker. docs/web-host.md describes the whole."""
