"""One function for each route. Its docstring is the summary in the OpenAPI document."""
