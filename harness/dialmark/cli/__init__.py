"""The `bench` command. Each module reads arguments, calls the API and prints."""
