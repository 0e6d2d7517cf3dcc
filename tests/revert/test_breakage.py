import pytest

from tests.revert.builders import outcomes

GAP = "\n" * 8
# What the first turn adds, what stays of that file, and another file that the second turn writes.
BROKEN = {
    "python import": (
        "a.py",
        "from math import fsum\n",
        "def f():\n    return fsum([])\n",
        {},
        "a.py, line 10, still uses fsum",
    ),
    "python definition": (
        "pkg/a.py",
        "def f(): ...\n",
        "x = 1\n",
        {"pkg/b.py": "from .a import f\n"},
        "pkg/b.py, line 1, still uses f",
    ),
    "python attribute": (
        "src/pkg/a.py",
        "N = 1\n",
        "x = 1\n",
        {"t.py": "from pkg import a\na.N\n"},
        "t.py, line 2, still uses N",
    ),
    "javascript": (
        "a.js",
        "import fs from 'fs';\n",
        "export const f = () => fs.read();\n",
        {},
        "a.js, line 9, still uses fs",
    ),
    "typescript": (
        "src/a.ts",
        "export type T = 1;\n",
        "let x;\n",
        {"src/ui/b.tsx": "import type { T } from '../a.js';\n"},
        "src/ui/b.tsx, line 1, still uses T",
    ),
    "go import": ("a.go", 'import "os"\n', "func f() { os.Exit(1) }\n", {}, "a.go, line 9, still uses os"),
    "go package": (
        "p/a.go",
        "func f() {}\n",
        "var x = 1\n",
        {"p/b.go": "package p\nfunc g() { f() }\n"},
        "p/b.go, line 2, still uses f",
    ),
    "go export": (
        "p/a.go",
        "type T int\n",
        "var x = 1\n",
        {"m.go": 'package m\nimport "x/p"\nvar v p.T\n'},
        "m.go, line 3, still uses T",
    ),
    "rust use": (
        "src/a.rs",
        "use std::fs::{self, File};\n",
        "fn f(x: File) {}\n",
        {},
        "src/a.rs, line 9, still uses File",
    ),
    "rust item": (
        "src/a.rs",
        "pub fn f() {}\n",
        "fn g() {}\n",
        {"src/main.rs": "mod a;\nfn main() { a::f(); }\n"},
        "src/main.rs, line 2, still uses f",
    ),
}
SOUND = {
    "a local of the same name": ("a.py", "import os\n", "def f(os):\n    return os\n", {}),
    "an attribute and a keyword": ("a.py", "name = 1\n", "f(x.name, name=2)  # name\n", {}),
    "a star import": ("a.py", "def f(): ...\n", "from b import *\nf()\n", {}),
    "another module's": ("a.py", "def f(): ...\n", "x = 1\n", {"b.py": "from c import f\nf()\n"}),
    "a string and a property": ("a.ts", "const n = 1;\n", "f('n', { n: 2 }, x.n);\n", {}),
    "defined again in the package": (
        "a.go",
        "func f() {}\n",
        "var x = f\n",
        {"b.go": "package a\nfunc f() {}\n"},
    ),
}


def two_turns(project, path, added, kept, others):
    project.write(path, GAP.encode())
    session = project.session().turn().write(path, (added + GAP).encode()).turn()
    for name, text in {path: added + GAP + kept, **others}.items():
        session.write(name, text.encode())
    return session


@pytest.mark.parametrize("in_git", [False, True])
@pytest.mark.parametrize("case", BROKEN)
def test_code_that_still_uses_what_goes_is_named_with_its_turn(project, case, in_git):
    if in_git:
        project.commit()
    session = two_turns(project, *BROKEN[case][:4])
    plan = session.plan(1)
    assert plan.warnings == [f"{BROKEN[case][4]}, which this removes. That line is from turn 2."]
    assert session.plan(1, also=(plan.breakages[0].culprit.turn_id,)).warnings == []


@pytest.mark.parametrize("case", SOUND)
def test_nothing_is_said_of(project, case):
    plan = two_turns(project, *SOUND[case]).plan(1)
    assert (set(outcomes(plan).values()), plan.warnings) == ({"restored"}, [])


@pytest.mark.parametrize(
    ("made", "user", "text"),
    [
        ("util.py", "a.py", "import util\n"),
        ("lib/index.ts", "a.ts", "import './lib';\n"),
        ("src/util.rs", "src/lib.rs", "mod util;\n"),
    ],
)
def test_a_deleted_file_that_the_person_imports_is_named(project, made, user, text):
    session = project.session().turn().write(made, b"\n")
    project.write(user, text.encode())
    assert session.plan(1).warnings == [f"{user}, line 1, still uses {made}, which this removes."]
