"""Boots Debian's kernel in QEMU, with no network, runs a shell script in it, and brings the results home.

The guest's clock counts instructions, so a busy host makes no call in it slow, and its sleeps take no time.
"""

import io
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from acting import HERE, build_actor

KERNEL = Path(os.environ["GPUSIGHT_TEST_KERNEL"])
RELEASE = next((KERNEL / "lib/modules").iterdir()).name
HEADERS = KERNEL / f"usr/src/linux-headers-{RELEASE}"

# `capture NAME OPTIONS...` returns when the probes run, and `finish` presses Ctrl-C. `act NAME STEPS` runs an actor.
PRELUDE = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev
export PATH=/bin:/usr/local/bin GPUSIGHT_NVML=/lib/nvml.so
for module in drm evdev uinput; do insmod /modules/$module.ko; done
mknod -m 666 /dev/nvidiactl c 195 255; mknod -m 666 /dev/nvidia-modeset c 195 254; mknod -m 666 /dev/nvidia1 c 195 1
ready() { until grep -qs 'capturing\\|error' "$1"; do sleep 0.05; done; }
capture() {
    name=$1; shift
    gpusight stutter --format json --warn-time 20ms "$@" >$name.json 2>$name.err & pid=$!
    ready $name.err
}
finish() { kill -INT $pid; wait $pid; echo $? >$name.status; }
act() { [ -e /tmp/$1 ] || cp /bin/actor /tmp/$1; program=/tmp/$1; shift; $program "$@"; }
uvm() { insmod /modules/nvidia-uvm.ko; mknod /dev/nvidia-uvm c $(grep nvidia-uvm /proc/devices | cut -d' ' -f1) 0; }
chmod 777 /out /tmp; cd /out
"""
ENDING = """
dmesg >/out/dmesg
stty -F /dev/ttyS1 raw; tar -C /out -cz . >/dev/ttyS1; stty -F /dev/ttyS1 raw
poweroff -f
"""


def build_stand_ins(folder, flags=""):
    shutil.copytree(HERE / "modules", folder)
    subprocess.run(
        [
            "make",
            "-s",
            "-j2",
            "-C",
            HEADERS,
            f"M={folder}",
            f"KCFLAGS={flags}",
            "CONFIG_DEBUG_INFO_BTF_MODULES=",
            "modules",
        ],
        check=True,
    )
    return list(folder.glob("*.ko"))


def install(root, source, name):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, root / name)


def boot(script, modules, results, files=None):
    """`files` are further files of the guest, by their paths in it."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "root")
        for folder in "bin dev etc lib out proc sys tmp usr/local/bin".split():
            (root / folder).mkdir(parents=True)
        binary = os.environ["GPUSIGHT_TEST_BINARY"]
        subprocess.run(["strip", binary, "-o", root / "bin/gpusight"], check=True)
        for library in re.findall(r"/\S+", subprocess.check_output(["ldd", binary], text=True)):
            install(root, library, library[1:])
        for name, source in {"bin/busybox": KERNEL / "bin/busybox", **(files or {})}.items():
            install(root, source, name)
        stock = [next(KERNEL.glob(f"lib/modules/**/{name}.ko")) for name in ["drm", "evdev", "uinput"]]
        for module in [*stock, *modules]:
            install(root, module, f"modules/{module.name}")
        build_actor(root / "bin/actor")
        build_actor(root / "bin/actor32", 32)
        subprocess.run(["gcc", "-shared", "-fPIC", HERE / "nvml.c", "-o", root / "lib/nvml.so"], check=True)
        (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nann:x:1234:1234::/home/ann:/bin/sh\n")
        (root / "etc/group").write_text("ann:x:1234:\nvideo:x:44:ann\n")
        (root / "init").write_text(PRELUDE + script + ENDING)
        (root / "init").chmod(0o755)
        pack = f"chmod 755 .; find . | '{KERNEL}/bin/busybox' cpio -o -H newc >../initrd 2>/dev/null"
        subprocess.run(pack, shell=True, cwd=root, check=True)

        options = "-accel tcg -icount shift=0,sleep=off -cpu max -m 1024 -nic none -nodefaults -display none -no-reboot"
        files = f"-serial file:console -serial file:results -initrd initrd -kernel {KERNEL}/boot/vmlinuz-{RELEASE}"
        words = ["-append", "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests"]
        try:
            command = ["qemu-system-x86_64", *options.split(), *files.split(), *words]
            subprocess.run(command, cwd=scratch, check=True, timeout=600, stdin=subprocess.DEVNULL)
            with tarfile.open(fileobj=io.BytesIO(Path(scratch, "results").read_bytes())) as archive:
                archive.extractall(results)
        except (subprocess.SubprocessError, tarfile.TarError, EOFError) as error:
            raise AssertionError(Path(scratch, "console").read_text(errors="replace")) from error
        (results / "console").write_bytes(Path(scratch, "console").read_bytes())
