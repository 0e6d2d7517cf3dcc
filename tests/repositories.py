"""Real git repositories for tests."""

import os
import subprocess


def git(folder, *arguments, at=None, stdin=None):
    """`at` dates a commit, in seconds."""
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"@{int(at)} +0000") if at else {}
    identity = ["-c", "user.name=dev", "-c", "user.email=dev@example.com", "-c", "protocol.file.allow=always"]
    ran = subprocess.run(
        ["git", *identity, *map(str, arguments)],
        cwd=folder,
        env=os.environ | dates,
        input=stdin,
        capture_output=True,
        check=True,
    )
    return ran.stdout.decode().rstrip("\n")


def write(folder, files):
    """None removes a file."""
    for name, data in files.items():
        if data is None:
            (folder / name).unlink()
        else:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)


def commit(folder, files=None, *, message="Change", at=None):
    write(folder, files or {})
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", message, at=at)
    return git(folder, "rev-parse", "HEAD")


def create(folder, *options):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", "-b", "main", *options)
    return folder
