import getpass
import re
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / "tools/pi"


def found(program):
    return (
        shutil.which(program) or shutil.which(program, path="/usr/sbin") or pytest.skip(f"{program} is not installed")
    )


def test_a_chrony_client_follows_the_server_on_loopback():
    """Only addresses and paths are changed. With -x, neither touches the system's clock."""
    chronyd, chronyc = found("chronyd"), found("chronyc")
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:  # A socket's path must be short.
        for role, own_port in (("server", port), ("client", 0)):
            text = (TOOLS / f"chrony-{role}.conf").read_text().replace("/var/lib/chrony", folder)
            text = re.sub(r"(?m)^allow \S+", "allow 127.0.0.1", text)
            # The offset makes the server seem 30 ms ahead, so that there is something to correct.
            text = re.sub(r"(?m)^server \S+", f"server 127.0.0.1 port {port} offset 0.03", text)
            text += f"port {own_port}\nbindaddress 127.0.0.1\nbindacqaddress 127.0.0.1\ncmdport 0\n"
            Path(folder, role).write_text(text + f"bindcmdaddress {folder}/{role}.sock\npidfile {folder}/{role}.pid\n")
            line = [chronyd, "-x", "-d", "-4", "-U", "-u", getpass.getuser(), "-f", f"{folder}/{role}"]
            running.callback(running.enter_context(subprocess.Popen(line)).terminate)
        for _ in range(200):
            time.sleep(0.2)
            asked = [chronyc, "-c", "-n", "-h", f"{folder}/client.sock", "tracking"]
            tracking = subprocess.run(asked, capture_output=True, text=True).stdout.strip().split(",")
            if tracking[-1] == "Normal":
                break
    assert (tracking[1:3], tracking[-1]) == (["127.0.0.1", "9"], "Normal")
    assert abs(float(tracking[4])) == pytest.approx(0.03, abs=0.002)


def test_systemd_accepts_the_unit():
    unit = f"{TOOLS}/mocap-node@.service:mocap-node@camera.service"
    done = subprocess.run([found("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0
    assert "mocap" not in done.stderr
