"""A real sshd on loopback with a scratch home, behind a relay that counts and can drop the link."""

import os
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest

SSHD = "/usr/sbin/sshd"


class Server:
    """`ssh devbox` reaches it once `programs` is on the PATH."""

    def __init__(self, folder):
        self.folder, self.home, self.programs = folder, folder / "home", folder / "bin"
        self.connections, self.sent, self.drop_after = 0, 0, None

    def relay(self, listener):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[listener.accept()[0]], daemon=True).start()

    def _serve(self, client):
        self.connections, self.sent = self.connections + 1, 0
        ours, theirs = socket.socketpair()
        with (
            ours,
            client,
            subprocess.Popen([SSHD, "-i", "-f", self.folder / "sshd"], stdin=theirs, stdout=theirs),
        ):
            theirs.close()
            threading.Thread(target=self._pass_on, args=[client, ours], daemon=True).start()
            with suppress(OSError):
                while (data := ours.recv(2**14)) and (self.drop_after is None or self.sent < self.drop_after):
                    self.sent += len(data)
                    client.sendall(data)
            for each in (ours, client):
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)

    def _pass_on(self, client, server):
        with suppress(OSError):
            while data := client.recv(2**14):
                server.sendall(data)
            server.shutdown(socket.SHUT_WR)

    def answer_with(self, script):
        """In place of the shell."""
        (self.folder / "shell").write_text(script)


@contextmanager
def serving(folder):
    if not (os.path.exists(SSHD) and shutil.which("ssh")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("OpenSSH is not installed")
    server = Server(folder)
    server.home.mkdir()
    server.programs.mkdir()
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # as root, it refuses to start without
    for name in ("host", "key"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    (folder / "known").write_text("devbox " + (folder / "host.pub").read_text())
    (folder / "sshd").write_text(
        f"HostKey {folder}/host\nAuthorizedKeysFile {folder}/key.pub\nStrictModes no\nPermitUserRC no\n"
        f"UsePAM no\nSetEnv HOME={server.home}\nForceCommand sh {folder}/shell\n"
    )
    server.answer_with("echo Welcome; exec sh")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (folder / "ssh").write_text(
            f"HostName 127.0.0.1\nPort {listener.getsockname()[1]}\nHostKeyAlias devbox\nIdentityAgent none\n"
            f"IdentityFile {folder}/key\nIdentitiesOnly yes\nUserKnownHostsFile {folder}/known\n"
        )
        # ssh finds its settings through the account, whatever HOME says.
        (server.programs / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/ssh "$@"\n')
        (server.programs / "ssh").chmod(0o755)
        threading.Thread(target=server.relay, args=[listener], daemon=True).start()
        yield server
        listener.shutdown(socket.SHUT_RDWR)
