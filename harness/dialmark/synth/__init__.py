"""Rendered instruments, and disturbances for any photo."""
