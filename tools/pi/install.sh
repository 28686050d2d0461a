#!/usr/bin/env bash
# Makes a Raspberry Pi, with the 64-bit Raspberry Pi OS, a camera node. From the repository's root:
#   sudo tools/pi/install.sh NAME SERVER
# NAME is the camera's, and SERVER the address of the computer that runs `mocap record`. It asks for the token.
set -euo pipefail
here="$(dirname "$0")"
if [[ $# != 2 || ! $1 =~ ^[A-Za-z0-9_-]+$ || ! $2 =~ ^[A-Za-z0-9.:-]+$ ]]; then
    echo "Usage: sudo $0 NAME SERVER, as in: sudo $0 cam1 192.168.1.10" >&2
    exit 2
fi
read -rsp "MOCAP_TOKEN: " token
echo
if [[ ! $token =~ ^[A-Za-z0-9_-]+$ ]]; then
    echo "Use letters and digits for the token. openssl rand -hex 16 makes one." >&2
    exit 2
fi

apt-get install -y chrony python3-picamera2 python3-venv
python3 -m venv --system-site-packages /opt/mocap
# Debian's simplejpeg, which picamera2 imports, is built for Debian's NumPy, and mocap may bring a newer one.
/opt/mocap/bin/pip install --upgrade "$here/../..[record]" simplejpeg
id mocap >/dev/null 2>&1 || useradd --system --home-dir /var/lib/mocap mocap

sed "s/^server [^ ]*/server $2/" "$here/chrony-client.conf" | install --backup=numbered -m 644 /dev/stdin /etc/chrony/chrony.conf
# Room for a radar's packets while the node is busy.
echo "net.core.rmem_max = 16777216" >/etc/sysctl.d/60-mocap.conf
sysctl --load /etc/sysctl.d/60-mocap.conf

printf 'MOCAP_TOKEN=%s\nCOMMAND=mocap node --name %s --source pi --host 0.0.0.0\n' "$token" "$1" |
    install -D -m 600 /dev/stdin /etc/mocap/camera.env
install -m 644 "$here/mocap-node@.service" /etc/systemd/system/
systemctl daemon-reload
systemctl enable mocap-node@camera
systemctl restart chrony mocap-node@camera
