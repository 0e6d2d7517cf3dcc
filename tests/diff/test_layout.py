import pytest

from session_browser.diff import layout
from session_browser.diff.lines import split
from session_browser.diff.merge import spliced


def with_layout(path, old, new):
    return spliced(split(old.encode()), layout.changes(path, old.encode(), new.encode())).decode()


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.go", "type A struct {\n\tB int\n\tLong int\n}\n", "type A struct {\n\tB    int\n\tLong int\n}\n"),
        ("a.go", 'import (\n\t"os"\n\t"fmt"\n)\n', 'import (\n\t"fmt"\n\n\t"os"\n)\n'),
        ("a.ts", "f(a, 'b')\nconst g = x => x\n", 'f(\n\ta,\n\t"b",\n);\nconst g = (x) => x;\n'),
        (
            "a.ts",
            'import { b, a } from "z";\nimport c from "y";\n',
            'import c from "y";\nimport {\n\ta,\n\tb,\n} from "z";\n',
        ),
        ("a.tsx", "return <p>It's {a}</p>;\n", "return (\n\t<p>\n\t\tIt's {a}\n\t</p>\n);\n"),
        (
            "a.py",
            "def f(a,b):\n    return g(a) or 'x'\n",
            'def f(\n    a,\n    b,\n):\n\n    return (\n        g(a) or "x"\n    )\n',
        ),
        ("a.rs", "fn f<'a>(x: &'a str) {g(x);}\n", "fn f<'a>(x: &'a str) {\n    g(x);\n}\n"),
        ("a.yml", "a: 'b'  \n", 'a: "b"\n'),
    ],
)
def test_layout(path, old, new):
    assert with_layout(path, old, new) == new


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.py", "if a:\n    b()\nc()\n", "if a:\n    b()\n    c()\n"),
        ("a.py", "x = (a,)\n", "x = (a)\n"),
        ("a.py", 'x = """\n a\n"""\n', 'x = """\n  a\n"""\n'),
        ("a.py", "x = (a + b) * c\n", "x = a + b * c\n"),
        ("a.js", 'x = "a b";\n', 'x = "a  b";\n'),
        ("a.js", "x = `a\n b`;\n", "x = `a\nb`;\n"),
        ("a.js", "x = f();\n", "x = f;\n"),
        ("a.js", "// a\nb();\n", "// a b();\n"),
        ("a.go", "x := 'a'\n", 'x := "a"\n'),
        ("a.yml", "a:\n  b: 1\n", "a:\nb: 1\n"),
        ("Makefile", "a:\n\tb\n", "a:\n    b\n"),
        ("a.txt", "a b\n", "a  b\n"),
    ],
)
def test_not_layout(path, old, new):
    assert with_layout(path, old, new) == old


def test_layout_is_told_from_a_real_change_beside_it():
    assert (
        with_layout("a.js", "a( 1 );\nb( 2 );\nc( 3 );\n", "a(1);\nb(5);\n\nc(3);\n")
        == "a(1);\nb( 2 );\n\nc(3);\n"
    )


def test_their_lines_replace_our_layout_and_the_rest_of_it_stays():
    base, ours, theirs = b"a( 1 );\nb( 2 );\n", b"a(1);\nb(\n  2,\n);\n", b"a( 1 );\nold( );\n"
    new_base, new_theirs = layout.rebase("a.js", base, ours, theirs)
    assert (new_base, new_theirs) == (ours, b"a(1);\nold( );\n")
