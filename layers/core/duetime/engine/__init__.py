"""The rules of scheduling. Internal. Nothing here imports AWS or reads the time by itself."""
