"""Turns a crontab, Kubernetes CronJobs or EventBridge's JSON into a schedule file, and says what will differ."""
