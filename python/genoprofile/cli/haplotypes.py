def haplotypes() -> None:
    raise NotImplementedError
