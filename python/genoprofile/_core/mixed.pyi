from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from genoprofile._core.genotypes import View
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Floats

class Variants(Protocol):
    @property
    def means(self) -> Floats: ...
    @property
    def weights(self) -> Floats: ...
    @property
    def chromosomes(self) -> NDArray[np.int64]: ...

def kinship_times(
    task: Task, view: View, variants: Variants, columns: Floats, left_out: NDArray[np.int64]
) -> Floats: ...
