"""Duetime: delayed and recurring jobs, on time, in your own AWS account."""
