"""What the backends that call a server have in common."""
