"""The schedule file: reading and writing it, and bringing a server to it. The file is public; this package is not."""
