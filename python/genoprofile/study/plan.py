"""What a study expects to need, worked out before any fit, and fitted to the memory there is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.methods.base import Method
from genoprofile.runtime import memory_limit, require_memory
from genoprofile.runtime.display import counted
from genoprofile.study.stack import distinct_names

# The interpreter and its libraries, and the tables that a study keeps for each person and variant.
BASE_BYTES, PERSON_BYTES, VARIANT_BYTES = 400e6, 2000, 2500
# Fits are run together only up to this much memory, or this share of what is free.
BATCH_BYTES, BATCH_SHARE = 1.5e9, 0.5
# Below this, dropping methods early would save less than it risks.
STOPPING_CORE_SECONDS = 10.0


@dataclass(frozen=True)
class Plan:
    methods: dict[str, Method]  # each in a form that can be fitted many times
    together: list[int]  # for each, the fits that share passes over the genotypes
    seconds: float
    memory: float
    stops_early: bool
    economies: list[str]  # where size made a method cheaper, or ruled it out

    @classmethod
    def of(cls, methods: Sequence[Method], cohort: Cohort, folds: int, threads: int) -> Self:
        base = BASE_BYTES + PERSON_BYTES * cohort.shape[0] + VARIANT_BYTES * cohort.shape[1]
        free, fits = memory_limit() - base, folds * (folds + 1) // 2
        kept, costs, needs, economies = {}, [], [], []
        for name, method in zip(distinct_names(methods), methods, strict=True):
            form, reason = method.for_study(cohort)
            cost = form.cost(cohort) if form else None
            needs += [cost.memory] if cost else []
            if cost and cost.memory > free:
                form, reason = (
                    None,
                    f"It needs about {(base + cost.memory) / 1e9:.1f} GB of memory.",
                )
            if reason:
                economies.append(f"{name}{'' if form else ' was skipped'}: {reason}")
            if form and cost:
                kept[name] = form
                costs.append(cost)
        if not kept:
            require_memory(base + min(needs, default=0), "The smallest of these methods")
            raise InputError(" ".join(["No method can be fitted to this cohort.", *economies]))
        room = min(BATCH_BYTES, BATCH_SHARE * free)
        together = [int(min(max(room / max(cost.memory, 1), 1), fits)) for cost in costs]
        # The people in all the fits, in cohorts: one whole, and those without one fold or two.
        cohorts = 1 + (folds - 1) + (folds - 1) * (folds - 2) / 2
        work = cohorts * sum(cost.core_seconds for cost in costs)
        memory = base + max(cost.memory * size for cost, size in zip(costs, together, strict=True))
        stops_early = work > STOPPING_CORE_SECONDS and len(kept) > 1
        return cls(kept, together, work / threads, memory, stops_early, economies)

    def __str__(self) -> str:
        amount, unit = next(
            (self.seconds / length, unit)
            for length, unit in [(3600, "hour"), (60, "minute"), (1, "second")]
            if self.seconds >= 2 * length or length == 1
        )
        return (
            f"Fitting {counted(len(self.methods), 'method')} should take up to about "
            f"{counted(max(round(amount), 1), unit)} and {self.memory / 1e9:.1f} GB of memory."
        )
