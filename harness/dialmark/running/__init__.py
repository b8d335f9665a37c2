"""Asking the models: plan, scheduler, retries and budget."""
