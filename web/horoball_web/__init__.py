"""Horoball for a browser or a WebView: the host that runs the SDK there, the app, and their build."""
