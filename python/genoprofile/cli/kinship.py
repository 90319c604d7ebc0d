def kinship() -> None:
    raise NotImplementedError
