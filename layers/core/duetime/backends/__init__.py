"""The engine's ports on DynamoDB and SQS, and on SQLite. Internal."""
