def associate() -> None:
    raise NotImplementedError
