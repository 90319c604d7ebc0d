def pca() -> None:
    raise NotImplementedError
