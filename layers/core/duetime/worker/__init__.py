"""What runs jobs: `duetime work`, `duetime exec` and the Lambda handler. Internal."""
