def interactions() -> None:
    raise NotImplementedError
