"""Runs commands under a limit on the size of files, which fails a write as a full disk does."""

import gc
import importlib
import io
import os
import re
import resource
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from multiprocessing import get_context

_NEARLY = 16  # Bytes short of whole, so that the last write fails. Some files hold a date, and vary a little.


def in_another_process():
    """The limit would hit pytest's own files too, and a crash must not end it."""
    return ProcessPoolExecutor(1, get_context("spawn"))


def limited(folder, command, limit=None, prepare=None):
    """The exit code and error output of a command line, or of a function."""
    from mocap import InputError

    os.chdir(folder)
    if prepare:
        prepare()
    errors, (usual, hard) = io.StringIO(), resource.getrlimit(resource.RLIMIT_FSIZE)
    with redirect_stderr(errors), redirect_stdout(io.StringIO()):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (usual if limit is None else limit, hard))
            if callable(command):
                command()
            else:
                sys.argv = command.split()
                importlib.import_module(f"{sys.argv[0].replace('-', '_')}.cli").main()
            code = 0
        except SystemExit as ended:
            code = ended.code
        except InputError as error:
            code = 1
            print(error, file=errors)
        finally:
            gc.unfreeze()
            gc.collect(1)
            resource.setrlimit(resource.RLIMIT_FSIZE, (usual, hard))
    return code, errors.getvalue()


def files_in(folder):
    return {path: path.stat() for path in folder.rglob("*") if path.is_file() and not path.is_symlink()}


def assert_fails_cleanly(pool, folder, command, new=None):
    """Runs it once, and then with too little room for each file that it wrote. All must stay as it was.

    `new` is an output that the command wants absent. It is removed each time, and only whole files may be left in it.
    """
    before = files_in(folder)
    code, errors = pool.submit(limited, folder, command).result()
    assert code == 0, errors
    written = [now for path, now in files_in(folder).items() if path not in before or before[path].st_ino != now.st_ino]
    sizes = sorted(each.st_size for each in written)
    for limit in sorted({0, sizes[len(sizes) // 2] // 3, sizes[-1] // 2, max(sizes[-1] - _NEARLY, 0)}):
        if new:
            shutil.rmtree(folder / new, ignore_errors=True)
        old = {path: path.read_bytes() for path in files_in(folder)}
        code, errors = pool.submit(limited, folder, command, limit).result()
        assert code == 1, (limit, errors)
        named = re.search(r"(\S+): cannot be written \(File too large\)\. Free some space", errors)
        assert named, (limit, errors)
        assert "Traceback" not in errors
        now = {path: path.read_bytes() for path in files_in(folder)}
        assert [path for path in old if now.get(path) != old[path]] == [], limit
        left = now.keys() - old.keys()
        if new:
            assert folder / named[1] not in left
            left = {path for path in left if folder / new not in path.parents or ".part" in path.name}
        assert not left, limit
