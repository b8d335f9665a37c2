"""The stages joined: what each command does, as a Python function."""
