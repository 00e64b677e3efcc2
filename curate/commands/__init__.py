"""One short module a command: read, label, write."""
