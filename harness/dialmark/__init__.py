"""Find out which model and prompt reads your gauges and switches best."""
