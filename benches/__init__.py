"""The benchmark. README.md explains it."""
