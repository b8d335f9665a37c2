"""The choices that change what a reply is worth."""

import math
from dataclasses import dataclass
from typing import Literal, get_args, get_type_hints

from dialmark.errors import InputError

# Boundaries hold for the decimals as written: 0.31 - 0.30 is a hair over 0.01 in floats.
SLACK = 1e-9


@dataclass(frozen=True)
class Rules:
    """The defaults are the project's own rules; the fields are `bench score`'s options."""

    name: Literal["dialmark", "dialbench"] = "dialmark"
    gate: Literal["on", "off"] = "on"
    units: Literal["convert", "as-written"] = "convert"
    errors: Literal["skip", "wrong"] = "skip"
    eps: float = 0.01
    theta: float = 0.05

    def __post_init__(self) -> None:
        for option, kind in get_type_hints(Rules).items():
            value = getattr(self, option)
            if kind is float and not (math.isfinite(value) and 0 < value <= 1):
                raise InputError(
                    f"--{option} must be a fraction above 0 and at most 1, not {value:g}. "
                    "For 2%, write 0.02."
                )
            if kind is not float and value not in get_args(kind):
                choices = " or ".join(get_args(kind))
                raise InputError(f"Unknown scoring rule {option}={value!r}. Choose {choices}.")
        if self.name == "dialbench":
            object.__setattr__(self, "gate", "off")
            object.__setattr__(self, "units", "as-written")

    @property
    def options(self) -> str:
        """The options that select these rules; empty for the defaults."""
        usual = Rules(self.name)
        chosen = [f"--{k} {v}" for k, v in vars(self).items() if v != getattr(usual, k)]
        return " ".join(chosen if self.name == "dialmark" else [f"--rules {self.name}", *chosen])


DEFAULT_RULES = Rules()
