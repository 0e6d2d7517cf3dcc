"""Set up .venv if need be, then run the tests: python3 packaging/test.py [pytest arguments]

Paths in the arguments are relative to the project's folder.
"""

import os
import sys

import bootstrap

if __name__ == "__main__":
    advice = bootstrap.provide_system(windowed=False, programs=["git"])
    if advice:
        sys.exit(advice)
    # Not fatal: the tests that need it skip, or fail if CI is set.
    advice = bootstrap.provide_system(
        windowed=False, programs=["redis-server", *("ssh", bootstrap.SSHD) * (sys.platform == "linux")]
    )
    if advice:
        bootstrap.say(advice)
    bootstrap.provide_venv("test")
    os.chdir(bootstrap.ROOT)
    bootstrap.hand_over(
        bootstrap.PYTHON, "-m", "pytest", *(sys.argv[1:] or ["-n", "auto", "--maxprocesses", "4"])
    )
