"""Replayed recordings against IGT's readers, pair of reports by pair."""

import csv
import math
import random
import re
import struct
import subprocess
from xml.etree import ElementTree

from common import INTEL, FolderCase

METRICS = INTEL / "metrics"


def pairs_of(output):
    """The values in each block that a reader prints for a pair of reports."""
    blocks = [block.split("\nTime:")[0] for block in re.split(r"\n report\d+ = .*", output)[1:]]
    return [
        {name: float(value) for name, value in re.findall(r"^   (\w+): (\S+)$", block, re.MULTILINE)}
        for block in blocks
    ]


def record(kind, payload):
    return struct.pack("<IHH", kind, 0, 8 + len(payload)) + payload


def recording(pci, generation, name, guid, chance):
    """Four reports whose counters begin just below their wraps, on a GPU with some subslices and EUs fused off."""
    slices, subslices, eus = (2, 3, 8) if generation < 11 else (1, 8, 8) if generation == 11 else (1, 6, 16)
    masks = [(1 << subslices) - 1 & ~(chance.randrange(2) << chance.randrange(subslices)) for _ in range(slices)]
    stride = eus // 8
    eu_masks = [((1 << eus) - 1 >> chance.randrange(2)) * (mask >> at & 1) for mask in masks for at in range(subslices)]
    topology = struct.pack("<8H", 0, slices, subslices, eus, 1, 1, 1 + slices, stride) + bytes(
        [(1 << slices) - 1, *masks]
    )
    topology += b"".join(mask.to_bytes(stride, "little") for mask in eu_masks)
    device = struct.pack(
        "<Q7I256s40sI",
        12_000_000,
        pci,
        3,
        300_000_000,
        1_100_000_000,
        0,
        0,
        5 if generation == 7 else 10,
        name.encode(),
        guid.encode(),
        0,
    )
    data = (
        record(65536, struct.pack("<II", 1, 0))
        + record(65537, device)
        + record(65538, topology + bytes(-len(topology) % 8))
    )
    data += record(65539, struct.pack("<QQ", 10**9, 1 << 20))
    counts = [chance.choice([1 << 32, 1 << 40]) - chance.randrange(1_500_000) for _ in range(64)]
    for at in range(4):
        counts = [count + chance.randrange(1_000_000) for count in counts]
        counts[1] = (1 << 24) + at * 16384
        if generation > 7:
            counts[3] += 1_000_000
        report = bytearray(struct.pack("<64I", 0x2090000, *(count & 0xFFFFFFFF for count in counts[1:])))
        report[8:12] = struct.pack("<I", 0x10)
        if generation > 7:
            report[160:192] = bytes(count >> 32 & 0xFF for count in counts[4:36])
        data += record(1, bytes(report))
    return data + record(65539, struct.pack("<QQ", 3 * 10**9, (1 << 20) + 24_000_000))


class Readers(FolderCase):
    def differences(self, path, printed, definitions=METRICS):
        """The names of the counters of which any value differs, and how many values there are."""
        ours = self.gpusight("log", "--replay", path, "--definitions", definitions, "-P", "0", "-c", "all")
        self.assertEqual(ours.returncode, 0, ours.stderr)
        rows, pairs, names = list(csv.DictReader(ours.stdout.splitlines())), pairs_of(printed), set()
        self.assertEqual(len(rows), len(pairs))
        for row, pair in zip(rows, pairs, strict=True):
            self.assertEqual(set(row), {"Timestamp", *pair})
            names |= {
                name
                for name, value in pair.items()
                if not row[name] or not math.isclose(float(row[name]), value, rel_tol=1e-15, abs_tol=1.5e-6)
            }
        return names, sum(map(len, pairs))

    def test_the_recordings_of_the_corpus(self):
        # IGT has placeholders for the numbers of engines and of memory queues, and takes Xe2's 8 threads for 7.
        placeholders = {
            "COMMAND_PARSER_COMPUTE_ENGINE_BUSY",
            "GPU_MEMORY_REQUEST_QUEUE_FULL",
            "XVE_THREADS_OCCUPANCY_ALL",
        }
        paths = sorted(INTEL.glob("synthetic/*.record"))
        self.assertGreaterEqual(len(paths), 16)
        for path in paths:
            with self.subTest(path.name):
                names, values = self.differences(path, path.with_suffix(".expected.txt").read_text())
                self.assertEqual(names, placeholders if path.stem in ["xe-bmg", "xe-lnl"] else set())
                self.assertGreater(values, 100)

    def test_what_igt_has_placeholders_for(self):
        path = INTEL / "synthetic/xe-bmg.record"
        ours = self.gpusight(
            "log",
            "--replay",
            path,
            "--definitions",
            METRICS,
            "-P",
            "0",
            "-c",
            "EuThreadOccupancy,GPU_MEMORY_REQUEST_QUEUE_FULL",
            "-N",
        )
        occupancy, queue = ours.stdout.splitlines()[0].split(",")
        self.assertAlmostEqual(
            float(occupancy),
            pairs_of(path.with_suffix(".expected.txt").read_text())[0]["XVE_THREADS_OCCUPANCY_ALL"] * 7 / 8,
            3,
        )
        self.assertTrue(queue == "" and "$SqidiTotalCount" in ours.stderr)

    def test_every_set_from_haswell_to_alder_lake(self):
        with open(INTEL / "pci-to-metrics.tsv") as table:
            rows = [row for row in csv.DictReader(table, delimiter="\t") if row["driver"] == "i915"]
        chips = {row["metric_file"]: row for row in reversed(rows) if not re.search("acm|mtl", row["metric_file"])}
        self.assertEqual(len(chips), 20)
        chance, path, different, sets, values = random.Random(6), self.root / "recording", {}, 0, 0
        for file, chip in chips.items():
            for one in ElementTree.parse(METRICS / "igt-i915" / file).getroot():
                name = one.get("symbol_name")
                path.write_bytes(
                    recording(
                        int(chip["pci_id"], 16), int(chip["graphics_ver"]), name, one.get("hw_config_guid"), chance
                    )
                )
                printed = subprocess.check_output(["i915-perf-reader", "-c", "all", "-r", path], text=True)
                with self.subTest(file=file, set=name):
                    names, count = self.differences(path, printed, METRICS / "igt-i915" / file)
                    sets, values = sets + 1, values + count
                    if names:
                        different[file, name] = names
        # There IGT subtracts two whole numbers that should be doubles, and what wraps is undefined in C.
        self.assertLessEqual(set(different), {("oa-icl.xml", "HDCAndSF"), ("oa-ehl.xml", "HDCAndSF")}, different)
        self.assertGreater(sets, 380)
        self.assertGreater(values, 35_000)
