"""The two hosts of the handlers: the CDK construct and the local server."""
