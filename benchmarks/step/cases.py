"""The steps that are timed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    model: str
    cpu_batch: int
    gpu_batch: int
    guidance: str = "clean"
    guide: str = "classifier"  # or "style", or "script"
    passes: int = 1  # of time travel, in every step

    @property
    def shape(self) -> tuple[int, int, int]:
        shapes = {"fashion": (1, 28), "dit256": (4, 32), "script": (3, 32)}
        channels, side = shapes.get(self.model) or (3, int(self.model[3:]))
        return channels, side, side


CASES = {
    "fashion": Case("fashion", 16, 1024),
    "adm64": Case("adm64", 4, 64),
    "adm128": Case("adm128", 1, 32),
    "adm256": Case("adm256", 1, 8),
    "adm512": Case("adm512", 1, 2),
    "dit256": Case("dit256", 1, 16),
    "single": Case("fashion", 1, 1),
    "odd": Case("fashion", 37, 1001),
    "unguided": Case("fashion", 16, 1024, guidance="none"),
    "noised": Case("fashion", 16, 1024, guidance="noised"),
    "time_travel": Case("fashion", 16, 1024, passes=3),
    "script": Case("fashion", 16, 1024, guide="script"),
    "scripts": Case("script", 16, 256, guide="script"),
    "style": Case("adm64", 2, 64, guide="style"),
}
