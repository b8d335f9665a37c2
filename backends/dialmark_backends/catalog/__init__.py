"""The built-in model catalog: each TOML file here holds rows of the form `[models."NAME"]`."""
