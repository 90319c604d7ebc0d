"""Every public name explains itself, with an example that gives the output it shows."""

import doctest
import inspect

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from genoprofile import sklearn

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module, names in [
        (gp, gp.__all__),
        (gp.simulate, gp.simulate.__all__),
        (sklearn, ["Classifier", "Regressor"]),
    ]
    for name in names
}
DOCUMENTED = {
    name: thing
    for name, thing in PUBLIC.items()
    if callable(thing) and not (isinstance(thing, type) and issubclass(thing, BaseException))
}


@pytest.mark.filterwarnings("ignore::genoprofile.GenoprofileWarning")
@pytest.mark.parametrize("name", DOCUMENTED)
def test_the_docstring_has_arguments_and_an_example_that_holds(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    thing = DOCUMENTED[name]
    if inspect.isfunction(thing):
        assert "Args:" in thing.__doc__
        assert "Returns:" in thing.__doc__
    found = doctest.DocTestFinder().find(thing, name, globs={"gp": gp, "np": np, "pl": pl})
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in found:
        runner.run(test)
    assert (runner.tries > 0, runner.failures) == (True, 0)
