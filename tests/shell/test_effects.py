import subprocess

import pytest

from session_browser.domain.messages import Action, Effects, ToolCall
from session_browser.shell import programs
from session_browser.shell.effects import claim, effects_of
from session_browser.shell.programs import Does
from session_browser.shell.quick import command_effects


def writes(line):
    return [f"{write.does} {write.target}" for write in effects_of(line, "/p", "/home/dev").writes]


@pytest.mark.parametrize(
    "line",
    [
        "find . -name '*.py' | sort | head -20",
        "git status --short\ngit log --oneline -3",
        "grep -rn 'x > 0' . 2>/dev/null",
        "git -C sub add -A && git commit -m \"$(cat <<'EOF'\nrm -rf > x\nEOF\n)\"",
        "cd web && CI=1 timeout 60 npm run test:unit -- --watch=false 2>&1 | tail",
        "uv run --with x python3 -m pytest -q; ruff check .; black --check .",
        'for f in a b; do wc -l "$f"; done',
        "find . -type f | xargs -I{} sh -c 'sed -n 1p \"{}\"'",
        "git checkout -b fix && git restore --staged a && git reset HEAD a",
        "make -j 4 lint test",
        " && ".join(["ls"] * 500),
    ],
)
def test_a_line_that_changes_no_file(line):
    assert writes(line) == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("sed -i '' -e s/a/b/ x y", ["write /p/x", "write /p/y"]),
        (
            "cd src && echo hi >> ../a; (cd b; touch c); touch d",
            ["write /p/a", "write /p/src/b/c", "write /p/src/d"],
        ),
        ('f=a.txt; rm -f "$f" ~/b', ["remove /p/a.txt", "remove /home/dev/b"]),
        ("for f in a b; do touch $f.c; done", ["write /p/a.c", "write /p/b.c"]),
        ("git mv a.py lib/", ["move /p/lib/a.py", "remove /p/a.py"]),
        ("touch {a,b}.py", ["write /p/a.py", "write /p/b.py"]),
        ("echo $(rm a)", ["remove /p/a"]),
        ("sort -o out in", ["write /p/out"]),
        ("git checkout main -- a.py", ["write /p/a.py"]),
        ("gofmt -s -w a.go", ["format /p/a.go"]),
        ("npx biome check --write src/a.ts", ["fix /p/src/a.ts"]),
        ("mise run fmt && bun run lint:fix", ["format /p", "fix /p"]),
        ("grep -rl a | xargs sed -i s/a/b/", ["write /p"]),
        ("jest -u", ["unknown /p"]),
        ("find . -name x -delete", ["unknown /p"]),
        ("sed -n 'w out' a", ["unknown /p"]),
        ("python check.py", ["unknown /p"]),
        ("git stash", ["unknown /p"]),
        ("if (", ["unknown /p"]),
        ("$(" * 500 + "ls" + ")" * 500, ["unknown /p"]),
    ],
)
def test_what_a_line_writes(line, expected):
    assert writes(line) == expected


@pytest.mark.parametrize("line", ["git pull --rebase", "git switch main", "git reset --hard HEAD~1"])
def test_moving_head_is_no_write_of_the_agent(line):
    effects = effects_of(line, "/p", "/h")
    assert (effects.does, effects.writes) == ({Does.CHECKOUT}, [])


@pytest.mark.parametrize(
    "line",
    [
        "cat > f <<'EOF'\n  a $b\n\nc\nEOF",
        "cat <<EOF > f\nplain\nEOF",
        "printf 'a\\nb' > f",
        'echo "a \\"b\\"" c > f',
        "sed -i 's|a\\.b/\\(c*\\)|<\\1&>|g; s/x+/y/' f",
        "sed -E -i -e 's/(a|x)+/[\\1]/' -e 's/\\bc\\b/\\//g' f",
    ],
)
def test_a_predicted_result_is_what_the_shell_gives(tmp_path, line):
    (tmp_path / "f").write_bytes(text := b"a.b/cc axb/c x+ a.b/\n")
    subprocess.run(["bash", "-c", line], cwd=tmp_path, check=True)
    (write,) = effects_of(line, "/p", "/h").writes
    for substitution in write.substitutions:
        text = substitution.apply(text)
    assert (text if write.content is None else write.content) == (tmp_path / "f").read_bytes()


def test_the_quick_check_never_clears_what_the_parser_does_not():
    lines = [
        f"{name} {option} a" for name in programs.table().does for option in ("", "-o", "-i", "--output=x")
    ]
    cleared = [line for line in lines if command_effects(line) is Effects.NONE]
    assert len(cleared) > 100
    assert [line for line in cleared if writes(line)] == []


def test_a_command_claims_a_file_from_the_folder_that_it_ran_in():
    call = ToolCall("exec_command", None, {"cmd": "rm old.py", "workdir": "src"}, action=Action.RUN)
    assert [claim(call, "/p", name) for name in ("src/old.py", "old.py")] == [2, 0]
