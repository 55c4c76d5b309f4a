"""The app that a person uses: its screens in TypeScript, and the Python that puts a publisher's brand on them."""
