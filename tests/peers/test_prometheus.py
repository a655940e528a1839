"""The real Prometheus scrapes `serve`."""

import json
import socket
import subprocess
from urllib.error import URLError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from machine import MachineCase

OPEN = build_opener(ProxyHandler({})).open


class Prometheus(MachineCase):
    def test_promtool_finds_nothing_amiss(self):
        self.put("tegrastats.log", "RAM 1/4MB CPU [5%@1] EMC_FREQ 1%@2 GR3D_FREQ 3%@4 gpu@28C VDD_IN 920/920 A-B 1/1")
        for source in [["--rootfs", "."], ["--fake"], ["--replay", "tegrastats.log"]]:
            with self.subTest(source), OPEN(f"http://{self.serve(*source)[1]}/metrics") as answer:
                text = answer.read()
                self.assertIn(b"gpusight_gpu_busy_ratio{", text)
                checked = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, check=False)
                self.assertEqual((checked.returncode, checked.stdout + checked.stderr), (0, b""))

    def test_it_scrapes_with_a_token(self):
        self.put("token", "secret")
        target = self.serve("--rootfs", ".", "--token-file", "token")[1]
        job = {
            "job_name": "gpu",
            "authorization": {"credentials_file": "token"},
            "static_configs": [{"targets": [target]}],
        }
        self.put("prometheus.yml", json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            own = f"127.0.0.1:{probe.getsockname()[1]}"
        self.start(
            "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={own}"
        )

        def query(expression, label="gpu"):
            try:
                with OPEN(f"http://{own}/api/v1/query?{urlencode({'query': expression})}") as answer:
                    return {one["metric"][label]: float(one["value"][1]) for one in json.load(answer)["data"]["result"]}
            except (URLError, ConnectionError):
                return None

        self.assertEqual(self.eventually(lambda: query("gpusight_gpu_busy_ratio")), {"0": 0.25, "1": 0.7})
        self.assertEqual(
            query("gpusight_core_clock_hertz + gpusight_temperature_celsius"), {"0": 900_000_048, "1": 900_000_048}
        )
        self.assertEqual(query("gpusight_power_watts"), {})
        expected = {"zebra": 3, "moth": 2, r'a"\\n\x1b[2J}': 1}
        self.assertEqual(query("gpusight_process_memory_bytes / 2^20", "process"), expected)
