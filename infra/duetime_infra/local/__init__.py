"""Local mode: the Lambdas' handlers behind a real HTTP server. Internal."""
