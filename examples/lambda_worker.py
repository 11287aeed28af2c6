"""The reminders as a Lambda function. lambda_stack.py deploys it."""

from reminders import app

handler = app.lambda_handler()
