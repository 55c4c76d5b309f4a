"""The `horoball` command. Each command imports what it needs when it runs, so that help is instant."""
