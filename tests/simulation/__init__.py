"""A seeded simulation of the real engine and handlers under faults. `make simulate SEEDS=10000` runs it at length."""
