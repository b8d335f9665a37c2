"""Where local models live: a process on this machine, or processes on a Ray cluster."""
