"""The CDK construct and its parts. Only `duetime_infra.Duetime` is public."""
