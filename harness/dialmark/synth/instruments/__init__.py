"""Draw each design of instrument, and say what it shows."""
