"""`counters import`, on Intel's real definitions."""

import io
import tarfile

from common import INTEL, FolderCase

STORE = "home/.local/share/gpusight/metrics"


class Import(FolderCase):
    def stored(self):
        return sorted(
            str(path.relative_to(self.root))
            for path in self.root.rglob("*")
            if path.is_file() and path.name != "source"
        )

    def replayed(self, name, *more):
        run = self.gpusight("log", "--replay", INTEL / f"synthetic/{name}.record", "-P", "0", *more)
        self.assertEqual(run.returncode, 0, run.stderr)
        return run.stdout

    def test_of_several_files_for_a_chip_the_newest_counts(self):
        self.assertEqual(self.gpusight("counters", "import", INTEL / "metrics").returncode, 0)
        self.assertEqual(len(self.stored()), len(list(INTEL.glob("metrics/*/*.xml"))))
        newer, older = (
            self.replayed("i915-bdw", "--definitions", INTEL / "metrics" / folder) for folder in ["igt-i915", "gputop"]
        )
        self.assertNotEqual(newer, older)
        self.assertEqual(self.replayed("i915-bdw"), newer)
        self.assertIn("XVE_ACTIVE", self.replayed("xe-bmg"))

    def test_tarballs_write_nothing_but_definitions_and_only_in_the_store(self):
        xml = (INTEL / "metrics/igt-xe/oa-tglgt2.xml").read_bytes()
        for packing in ["", "gz", "xz"]:
            self.setUp()
            with tarfile.open(self.root / "source", f"w:{packing}") as archive:
                link = tarfile.TarInfo("igt/oa-link.xml")
                link.type, link.linkname = tarfile.SYMTYPE, str(self.root / "linked")
                archive.addfile(link)
                members = {
                    "igt/lib/xe/oa-configs/oa-tglgt2.xml": xml,
                    "../../../../../oa-out.xml": xml,
                    f"{self.root}/oa-absolute.xml": xml,
                    "igt/gl.xml": b"<a",
                }
                for name, content in members.items():
                    member = tarfile.TarInfo(name)
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))
            run = self.gpusight("counters", "import", "source")
            self.assertEqual((run.returncode, run.stdout), (0, f"{self.root}/{STORE}\n"), run.stderr)
            self.assertEqual(self.stored(), [f"{STORE}/{driver}/oa-tglgt2.1619078711.xml" for driver in ["i915", "xe"]])
            self.assertIn("EuActive", self.replayed("xe-tglgt2"))

    def test_what_cannot_be_imported(self):
        xml = (INTEL / "metrics/igt-xe/oa-tglgt2.xml").read_text()
        with tarfile.open(self.root / "source", "w:xz") as archive:
            archive.add(INTEL / "metrics/igt-xe/oa-bmg.xml", "oa-bmg.xml")
        cut = (self.root / "source").read_bytes()[:3000]
        for content, words in [
            (cut, "damaged"),
            (xml.replace("TGLGT2", "../x").encode(), "chipset"),
            (b"<html/>", "no <metrics>"),
            (b"", "no set"),
        ]:
            (self.root / "source").write_bytes(content)
            run = self.gpusight("counters", "import", "source")
            self.assertEqual((run.returncode, self.stored()), (1, []))
            self.assertIn(words, run.stderr)
