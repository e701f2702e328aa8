"""`python3 -m prover RUNTIME.elf LAYOUT.json CORE` prints a verdict as JSON."""

import json
import sys
import threading
from pathlib import Path

from .architecture import CORES
from .binary import Binary
from .failure import Failure, Leak
from .memory import Layout
from .proof import Proof


def _read_layout(path: Path, binary: Binary) -> Layout:
    found = json.loads(path.read_text())
    # The loader fills in the word after the first.
    code, start = bytes.fromhex(found["code"])[16:], binary.symbols["runtime_start"] + 16
    if not code or int.from_bytes(code, "little") != binary.read(start, len(code)):
        raise Failure("the machine runs other code than this file's")
    devices, outside = ([range(*it) for it in found[name]] for name in ("devices", "outside"))
    return Layout(bytes.fromhex(found["system_table"]), range(*found["stack"]), devices, outside)


def main() -> None:
    elf, layout, core = sys.argv[1:]
    try:
        binary = Binary(Path(elf))
        covered = Proof(binary, _read_layout(Path(layout), binary), CORES[core]).run()
    except Failure as failure:
        reason = "\n".join([str(failure), *getattr(failure, "__notes__", [])])
        print(json.dumps({"leak" if isinstance(failure, Leak) else "failure": reason}))
    else:
        print(json.dumps({"covered": covered}))


# Each fork on a path is a call.
sys.setrecursionlimit(100_000)
threading.stack_size(512 << 20)
threading.Thread(target=main).start()
