"""What the readers of .pgen and BGEN share."""

from genoprofile.data import Source
from genoprofile.runtime.display import counted


def as_asked(
    source: Source, threshold: float | None, threads: int | None
) -> tuple[Source, list[str]]:
    """The file's dosages, or hard calls if there is a threshold; and a note on the calls lost."""
    if threshold is None:
        return source, []
    called, uncertain = source.hard_called(threshold, threads)
    lost = f"{counted(uncertain, 'uncertain call')} set to missing"
    return called, [f"{lost} (hard_call_threshold={threshold:g})."] if uncertain else []
