"""`stutter` against NVIDIA's real modules, without a GPU. Run it through scripts/test-real-driver."""

import os
import struct
from pathlib import Path

import acting as a
from machine import KERNEL, boot
from results import Case

DRIVERS = Path(os.environ["GPUSIGHT_TEST_DRIVERS"])
ATTACHED_IDS = f"inner 16 {bytes(128).hex()} {a.control(0x201, size=128)}"
CLIENT = f"open /dev/nvidiactl {a.alloc(0, 0, 0x41, client=0)} client"
STEPS = f"{CLIENT} {ATTACHED_IDS} {a.control(0xFFF)} close"
OTHERS = f"open /dev/nvidia-modeset {a.modeset(1, 0)} close open /dev/nvidia-uvm value 51 0 close"
WRAPPED = a.transfer(0x2B, struct.pack("<IIIIQII", 0, 0, 0, 0x41, 0, 0, 0))
RULES = f"{CLIENT} inner 16 {bytes(520).hex()} {a.control(0x121, size=520)} show"
SCRIPT = f"""
for module in wmi video drm_kms_helper nvidia nvidia-modeset nvidia-drm; do insmod /modules/$module.ko; done; uvm
capture real -o real.gpusight --rmmsg
actor {STEPS}; actor32 {STEPS}; actor {OTHERS}
act wrapper open /dev/nvidiactl {WRAPPED}
finish
for round in first second; do
    capture $round -o $round.gpusight --rmmsg=@1
    actor {RULES} >$round.during
    [ $round = first ] && finish || {{ kill -KILL $pid; sleep 1; }}
    actor {RULES} >$round.after
done
"""


class Driver:
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        stock = [next(KERNEL.glob(f"lib/modules/**/{name}.ko")) for name in ["wmi", "video", "drm_kms_helper"]]
        boot(SCRIPT, [*stock, *(DRIVERS / cls.name).glob("*.ko")], cls.out)

    def test_the_probes_attach(self):
        layers = self.layers("real")
        for module in (DRIVERS / self.name).glob("*.ko"):
            self.assertRegex(layers[module.stem][1], "^kprobes on .*ioctl.*open.*(close|release).*mmap")
        self.assertRegex(layers["locks"][1], "os_release_semaphore.*os_acquire_rwlock_write.*os_acquire_semaphore")
        # Its probes are on, or the reason would be another.
        self.assertRegex(layers["rpcs"][1], "^none was recognised")
        self.assertEqual(self.summary("real")["conditions"]["driver_flavour"], self.name.split("-")[0])

    def test_its_answers_are_decoded(self):
        client = ("NV_ESC_RM_ALLOC NV01_ROOT_CLIENT", "NV_OK")
        expected = [
            ("nvidia_open", "OK"),
            client,
            ("NV0000_CTRL_CMD_GPU_GET_ATTACHED_IDS", "NV_OK"),
            ("NV01_ROOT control 0xfff", "NV_ERR_NOT_SUPPORTED"),
            ("nvidia_close", "OK"),
        ]
        for process in ["actor", "actor32"]:
            self.assertEqual(
                self.calls("real", "name, status", f"process = '{process}' AND module = 'nvidia'"), expected
            )
        self.assertEqual(self.calls("real", "name, status", "process = 'wrapper'")[1], client)
        others = [row[0] for row in self.calls("real", "name", "process = 'actor' AND module != 'nvidia'")]
        expected = ["nvidia_modeset_open", "NVKMS_IOCTL_FREE_DEVICE", "nvidia_modeset_close"]
        has_uvm = (DRIVERS / self.name / "nvidia-uvm.ko").exists()
        self.assertEqual(others, expected + ["nvidia_uvm_open", "UVM_MIGRATE", "nvidia_uvm_close"] * has_uvm)

    def test_rmmsg_is_set_and_restored(self):
        if self.name.startswith("closed"):
            return self.assertEqual(self.layers("real")["rmmsg"], (False, "the driver answers NV_ERR_NOT_SUPPORTED"))
        self.assertEqual(self.layers("real")["rmmsg"], (True, "the rules @2,gsp"))
        for name in ["first", "second"]:
            rules = [(self.out / f"{name}.{when}").read_bytes()[8:].strip(b"\0") for when in ["during", "after"]]
            self.assertEqual(rules, [b"@1", b""])


class Open550(Driver, Case):
    name = "open-550"


class Closed550(Driver, Case):
    name = "closed-550"


class Open535(Driver, Case):
    name = "open-535"
