"""The HTTP contract, free of any web framework: routes, requests and responses. Internal."""
