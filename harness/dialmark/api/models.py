"""The installed backends, and the catalog as it stands on this machine."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dialmark.backend import Model
from dialmark.models.catalog import load_catalog
from dialmark.models.plugins import installed, load_backend
from dialmark.models.resolve import Skip, deploy, groups_of

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Listing:
    name: str
    id: str
    backends: list[str]
    groups: list[str]
    runs_here: bool
    backend: str | None  # the one that would run it
    reason: str | None  # why it can't run here, and what would enable it
    tested: list[str]  # the backends on which the real model has been run
    parameters_b: float | None
    download_gb: float | None
    retires: str | None
    successor: str | None
    settings: dict[str, Any]
    note: str | None


@dataclass(frozen=True, repr=False)
class Models:
    backends: dict[str, str | None]  # by name: why it is broken, if it is
    listings: tuple[Listing, ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "backends": [{"name": name, "error": error} for name, error in self.backends.items()],
            "models": [asdict(listing) for listing in self.listings],
        }

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.to_dict()["models"])

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table().to_html(index=False, na_rep="")


def models(catalog: str | Path | None = None) -> Models:
    """What `bench models` does. `catalog` is a TOML file of further rows."""
    loaded = {name: load_backend(name) for name in sorted(installed())}
    return Models(
        {name: found if isinstance(found, str) else None for name, found in loaded.items()},
        tuple(map(_listing, load_catalog(catalog).values())),
    )


def _listing(model: Model) -> Listing:
    found, spec = deploy(model, {}), model.spec
    deployment = None if isinstance(found, Skip) else found
    reason = found.reason if isinstance(found, Skip) else found.obstacle
    return Listing(
        name=model.name,
        id=model.id,
        backends=spec.backends,
        groups=groups_of(model),
        runs_here=reason is None,
        backend=deployment.backend_name if deployment and not reason else None,
        reason=reason,
        tested=spec.tested,
        parameters_b=spec.parameters_b,
        download_gb=spec.download_gb,
        retires=str(spec.retires) if spec.retires else None,
        successor=spec.successor,
        settings=deployment.settings if deployment else {},
        note=spec.note,
    )
