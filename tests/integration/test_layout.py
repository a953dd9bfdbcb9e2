"""scripts/check_layout finds each kind of fault, in trees that are made up."""

import subprocess
import tempfile
import unittest
from collections.abc import Mapping
from pathlib import Path

from testbed import ROOT

SOUND = {
    "promql/a.h": "struct A {\n};",
    "sidecar/support/log.h": '#include "promql/a.h"\nstruct A;',
    "sidecar/http/server.h": '#include "sidecar/support/log.h"',
    "sidecar/api/api.h": '#include "sidecar/http/server.h"',
    "sidecar/process/sidecar.h": '#include "sidecar/api/api.h"',
}


def check(files: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        return subprocess.run([ROOT / "scripts/check_layout", folder], capture_output=True, text=True, check=False)


class Layout(unittest.TestCase):
    def test_a_sound_tree_passes(self) -> None:
        result = check(SOUND)
        self.assertEqual((result.returncode, result.stdout), (0, ""))

    def test_each_fault_is_named(self) -> None:
        for name, text, fault in [
            ("promql/b.cc", '#include "sidecar/support/log.h"', "not in its library or one below it"),
            ("sidecar/b.cc", '#include "tests/rig.h"', "not in its library or one below it"),
            ("sidecar/http/b.cc", '#include "sidecar/api/api.h"', "a cycle"),
            ("sidecar/api/b.cc", '#include "sidecar/process/sidecar.h"', "a cycle"),
            ("optimizer/b.h", "class A final : public B {\n};", "both define A"),
        ]:
            with self.subTest(name):
                result = check(SOUND | {name: text})
                self.assertEqual(result.returncode, 1)
                self.assertIn(fault, result.stdout)
                self.assertIn(name, result.stdout)
