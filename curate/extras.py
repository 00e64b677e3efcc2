"""The optional dependencies."""

import os
from importlib.util import find_spec

from curate.errors import CurateError


def require_extra(extra: str, *modules: str) -> None:
    if absent := [module for module in modules if not find_spec(module)]:
        python = ", on Python 3.12 or later" * (extra == "lerobot")
        raise CurateError(f"This needs {absent[0]}. In curate's folder, run: pip install '.[{extra}]'{python}")
    # Before torch is imported: beside other work, its spinning threads make it ten times slower.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def choose_device(name: str | None) -> str:
    import torch

    try:
        device = name or str(torch.accelerator.current_accelerator(check_available=True) or "cpu")
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise CurateError(f"Cannot use the device {name}: {str(error).splitlines()[0]}. Try --device cpu.") from error
    return device
