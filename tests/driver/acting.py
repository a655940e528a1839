"""Builds actor.c, and spells its steps. The structs are packed from NVIDIA's layouts, apart from our decoder."""

import struct
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
NOTHING, SLOW, WRITE_LOCK, READ_LOCK, RPC, GPU_LOCK, XID, BACKGROUND_RPC, BOTH_LOCKS, DECOY = range(10)
GET_PIDS, GET_INFO = 0x2080018D, 0x20800102
CLIENT = 0xC1D00000


def build_actor(path, bits=64):
    flags = "-O1 -Wall -Werror -static -nostdlib -ffreestanding -fno-pie -no-pie -fno-stack-protector".split()
    subprocess.run(["gcc", f"-m{bits}", *flags, "-mno-sse", HERE / "actor.c", "-o", path], check=True)


def ioctl(kind, number, data):
    return f"ioctl {3 << 30 | len(data) << 16 | kind << 8 | number} {data.hex()}"


def escape(number, data):
    return ioctl(0x46, number, data)


def control_bytes(command, action=NOTHING, ms=0, handle=2, size=0):
    return struct.pack("<IIIIQII", CLIENT, handle, command, action << 16 | ms, 0, size, 0)


def control(*arguments, **more):
    return escape(0x2A, control_bytes(*arguments, **more))


def transfer(number, data):
    return f"inner 8 {data.hex()} " + escape(0xD3, struct.pack("<IIQ", number, len(data), 0))


def alloc(parent, new, kind, instance=None, client=CLIENT):
    inner = "" if instance is None else f"inner 16 {struct.pack('<I', instance).hex()} "
    return inner + escape(0x2B, struct.pack("<IIIIQQIIII", client, parent, new, kind, 0, 0, 0, 0, 0, 0))


def free(handle):
    return escape(0x29, struct.pack("<IIII", CLIENT, CLIENT, handle, 0))


def modeset(command, ms):
    return ioctl(0x6D, 0, struct.pack("<IIQ", command, ms, 0))


def commit(flags, ms):
    return ioctl(0x64, 0xBC, struct.pack("<II48x", flags, ms))


VBLANK = ioctl(0x64, 0x3A, bytes(24))
GET_CAP = ioctl(0x64, 0x0C, struct.pack("<QQ", 6, 0))
ALT, RIGHT_ALT, A, F9 = 56, 100, 30, 67
# A new keyboard, which is given a second to be found.
KEYBOARD = " ".join(
    [
        f"open /dev/uinput value {0x40045564} 1",
        *(f"value {0x40045565} {key}" for key in [ALT, RIGHT_ALT, A, F9]),
        f"ioctl {0x405C5503} {struct.pack('<8x80sI', b'keys', 0).hex()} value {0x5501} 0 sleep 1000",
    ]
)


def taps(*keys, pause=80):
    def press(key):
        events = [(1, key, 1), (0, 0, 0), (1, key, 0), (0, 0, 0)]
        return "write " + b"".join(struct.pack("<16xHHi", *event) for event in events).hex()

    return f" sleep {pause} ".join(map(press, keys))
