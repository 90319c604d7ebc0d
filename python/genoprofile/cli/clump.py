def clump() -> None:
    raise NotImplementedError
