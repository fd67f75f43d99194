"""Describes a published build. Writing it to ``State`` is what makes the build live."""

import json
import time
from dataclasses import asdict, dataclass
from typing import Self

# Of the manifest, the parts and the packed rows together. A build in another format is not
# served; it is replaced by a rebuild, as it holds nothing that the purchases do not.
FORMAT = 4


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """Which stored rows and parts make up a build, and how far it has read the shop."""

    build: int
    # The full build that this one stands on; itself if it is full.
    base: int
    strategy: str
    neighbours: int
    # The ``key_mark`` of the secret under which its guests and addresses were hashed.
    secret: str
    # For each part: the build that wrote it, and a digest of its bytes.
    parts: dict[str, tuple[int, str]]
    base_built_at: float
    # Its purchases, and all that the full build read: purchases, views, carts and products.
    purchases: int
    size: int
    # How many of those have changed since the full build.
    drift: int
    # When the weights were learnt, and from how many purchases. Zero until they first are.
    learnt_at: float
    learnt_from: int
    # The highest ids that it has taken in: of a Purchase and of an Interest.
    last_purchase: int
    last_interest: int

    def dumps(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, separators=(",", ":"))

    @classmethod
    def loads(cls, text: str) -> Self | None:
        """None if there is no build, or none that this version can read."""
        values = json.loads(text or "{}")
        if values.pop("format", None) != FORMAT:
            return None
        values["parts"] = {name: tuple(part) for name, part in values["parts"].items()}
        return cls(**values)


def live_build(text: str) -> int:
    """The build that a manifest in any format names, or 0 before the first."""
    return int(json.loads(text or "{}").get("build", 0))


def age(moment: float) -> float:
    """Seconds since a manifest's time. One that a wrong clock set far ahead counts as old."""
    return abs(time.time() - moment)
