import gc
from importlib import import_module

import pytest

from brp.core.imports import as_if_missing, lasting_imports, put_off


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
    (tmp_path / "whole.py").write_text("print('ran too'); ANSWER = 43")
    with put_off("library.part", "whole"):
        import whole
        from library import part

    assert capsys.readouterr().out == ""
    assert (part.ANSWER, whole.ANSWER, capsys.readouterr().out) == (42, 43, "ran\nran too\n")


def test_a_module_is_missing_only_meanwhile_and_only_if_it_was_not_loaded(tmp_path, monkeypatch):
    (tmp_path / "optional.py").write_text("ANSWER = 42")
    monkeypatch.syspath_prepend(tmp_path)
    with as_if_missing("optional", "gc"):
        assert import_module("gc") is gc
        with pytest.raises(ImportError):
            import_module("optional")
    assert import_module("optional").ANSWER == 42
