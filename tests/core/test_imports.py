import gc
from importlib import import_module

import pytest

from brp.core.imports import lasting_imports, put_off


def test_the_collector_runs_again_even_if_an_import_fails():
    with lasting_imports():
        assert not gc.isenabled()
    with pytest.raises(ImportError), lasting_imports():
        import_module("no_such_library")
    assert gc.isenabled()


def test_a_module_that_is_put_off_runs_when_it_is_first_used(tmp_path, monkeypatch, capsys):
    (tmp_path / "library").mkdir()
    (tmp_path / "library/part.py").write_text("print('ran'); ANSWER = 42")
    monkeypatch.syspath_prepend(tmp_path)
    put_off("library.part")
    from library import part

    assert capsys.readouterr().out == ""
    assert (part.ANSWER, capsys.readouterr().out) == (42, "ran\n")
