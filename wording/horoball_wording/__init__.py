"""The words and number formats that the command line and the console share. Nothing in this package prints."""
