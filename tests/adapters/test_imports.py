import gc
from importlib import import_module

import pytest

from brp.adapters.imports import lasting_imports


def test_the_collector_runs_again_even_if_an_import_fails():
    with lasting_imports():
        assert not gc.isenabled()
    with pytest.raises(ImportError), lasting_imports():
        import_module("no_such_library")
    assert gc.isenabled()
