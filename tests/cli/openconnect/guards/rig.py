# SPDX-License-Identifier: MIT
"""Runs kdtls-openconnect in a network namespace of its own, and prints TAP.

Each function that is marked with @case gets an empty folder. $ONLY chooses cases by their names.
"""
import ctypes
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
import traceback
from pathlib import Path

PROGRAM = os.path.abspath("build/bin/kdtls-openconnect")
PKI = os.path.abspath("build/tests/pki")
PORT = 4433
# For anything that must happen. Only a failing test waits this long.
PATIENCE = 60
CA = ("--ca", f"{PKI}/ca.pem")
CLONE_NEWNET = 0x40000000
ADDR_NO_RANDOMIZE = 0x40000

cases = []
programs = []


def case(function):
    cases.append(function)
    return function


def equal(got, expected):
    assert got == expected, f"got {got!r}, expected {expected!r}"


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "that has never become true"
        time.sleep(0.03)
    return result


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=PATIENCE).stdout


def status(device="dtls0"):
    return json.loads(run(PROGRAM, "status", "--json", "--dev", device))[0]


def facts(pid):
    """The fields of the process's status, or none if it is gone"""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return {}
    return {name: value.split() for name, value in (line.split(":", 1) for line in lines)}


def has_ended(pid):
    return facts(pid).get("State", "Z")[0] == "Z"


def children(pid):
    return [int(word) for path in Path(f"/proc/{pid}/task").glob("*/children") for word in path.read_text().split()]


def count_files(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


class Program:
    def __init__(self, *arguments, stdin=b"", wrapper=()):
        self.path = Path(f"log{len(programs)}")
        with self.path.open("wb") as log:
            self.process = subprocess.Popen([*wrapper, PROGRAM, *arguments], stdin=subprocess.PIPE, stderr=log,
                                            env={**os.environ, "STATE_DIRECTORY": os.getcwd()})
        self.pid = self.process.pid
        programs.append(self)
        self.process.stdin.write(stdin)
        self.process.stdin.close()

    def log(self):
        return self.path.read_bytes().decode(errors="replace")

    def prints(self, text, times=1):
        wait_for(lambda: self.log().count(text) >= times or self.process.poll() is not None)
        assert self.log().count(text) >= times, f"it has ended without '{text}'"

    def exits(self, code):
        equal(self.process.wait(PATIENCE), code)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.exits(-how if how == signal.SIGKILL else 0)

    def reload(self, outcome="reloaded"):
        before = self.log().count(outcome)
        self.process.send_signal(signal.SIGHUP)
        self.prints(outcome, before + 1)

    def logs_only_text(self):
        for line in self.log().rstrip("\n").split("\n"):
            assert re.fullmatch(r"kdtls-openconnect: [^\x00-\x1f\x7f-\x9f\ufffd]*", line), repr(line)


class Server(Program):
    """With a certificate of None, the options are all that it gets."""

    def __init__(self, *options, certificate="server", pool="10.8.0.0/24", wrapper=()):
        usual = ("server", "::", str(PORT), *identity(certificate), "--pool", pool) if certificate else ()
        super().__init__(*usual, *options, wrapper=wrapper)
        self.prints("listening on")
        self.worker = children(self.pid)[0]

    def checks(self):
        return [pid for pid in children(self.pid) if pid != self.worker]


class Client(Program):
    def __init__(self, *options, login=""):
        source = ("--cookie-on-stdin",) if login else ()
        super().__init__("client", "127.0.0.1", str(PORT), "--dev", "dtls1", *source, *options, stdin=login.encode())


def identity(name):
    return "--cert", f"{PKI}/{name}.pem", "--key", f"{PKI}/{name}.key"


def pam(*lines):
    """Returns the options for a service with those lines. It refuses the accounts in the file "expired"."""
    Path("expired").touch()
    account = f"account required pam_listfile.so item=user sense=deny onerr=fail file={os.getcwd()}/expired"
    Path("service").write_text("\n".join((*lines, account, "")))
    return "--pam", os.path.abspath("service")


def any_password():
    return pam("auth required pam_permit.so")


def passwords(*more):
    """Takes "right". Each try adds its user to the file "tries". "slow" waits for a lock on "gate"."""
    Path("tries").touch()
    Path("judge").write_text(f'cd {os.getcwd()}; read -r word; printf "%s\\n" "$PAM_USER" >>tries\n'
                             '[ "$word" != slow ] || flock -s gate true; [ "$word" = right ]\n')
    return pam(f"auth [success=1 default=ignore] pam_exec.so quiet expose_authtok /bin/sh {os.getcwd()}/judge",
               "auth requisite pam_deny.so", "auth required pam_permit.so", *more)


def tries():
    return Path("tries").read_text().split("\n")[:-1]


def clean_up():
    for program in programs:
        program.process.terminate()
        program.process.send_signal(signal.SIGCONT)
        try:
            program.process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            program.process.kill()
    programs.clear()


def run_case(number, function):
    title, started = function.__name__.replace("_", " "), time.monotonic()
    try:
        function()
        print(f"ok {number} - {title}")
    except Exception:
        print(f"not ok {number} - {title}")
        lines = traceback.format_exc().splitlines()[-14:]
        for line in lines + [line for program in programs for line in program.log().splitlines()[-8:]]:
            print("#", line[:250])
    clean_up()
    print(f"# {time.monotonic() - started:.1f} s", flush=True)


def main():
    libc = ctypes.CDLL(None)
    # QEMU reuses translated code only at the same address.
    libc.personality(ADDR_NO_RANDOMIZE)
    equal(libc.unshare(CLONE_NEWNET), 0)
    run("ip", "link", "set", "lo", "up")
    chosen = [function for function in cases if re.search(os.environ.get("ONLY", ""), function.__name__)]
    for number, function in enumerate(chosen, 1):
        folder = tempfile.mkdtemp()
        os.chdir(folder)
        run_case(number, function)
        os.chdir("/")
        shutil.rmtree(folder)
    print(f"1..{len(chosen)}")
