//! Real fdinfo texts, each as the only sign of a GPU.

use std::fs;

use crate::devices;
use crate::support::live::eventually;
use crate::support::{Sandbox, list};

#[test]
fn each_driver_gives_memory_and_the_busiest_engine() {
    // The memory in KiB, and the key of an engine's counter with the name of that engine.
    let expected = [
        ("amdgpu", Some(44_564), Some(("drm-engine-compute", "compute"))),
        ("amdgpu-legacy-no-engines", Some(76), None),
        ("i915-dg2", Some(19_848), Some(("drm-engine-video-enhance", "video-enhance"))),
        ("msm", None, Some(("drm-engine-gpu", "gpu"))),
        ("panfrost", Some(36_496), Some(("drm-engine-vertex-tiler", "vertex-tiler"))),
        ("v3d", Some(15_168), Some(("drm-engine-cache_clean", "cache_clean"))),
        ("xe", Some(23_992), Some(("drm-cycles-ccs", "ccs"))),
    ];
    assert_eq!(fs::read_dir(devices("fdinfo")).unwrap().count(), expected.len());
    for (name, kibibytes, engine) in expected {
        let (sandbox, text) = (Sandbox::new(), fs::read_to_string(devices(&format!("fdinfo/{name}.txt"))).unwrap());
        sandbox.client(77, "game", (3, "renderD128"), &text);
        let server = sandbox.serve("--rootfs root -P 0.1");
        let mut stream =
            server.stream("").filter(|event| event.0 == "sample").map(|mut event| event.1["gpus"][0].take());
        let first = stream.next().unwrap();
        let [process] = list(&first["processes"]) else { panic!("{first}") };
        assert_eq!(
            (&process["pid"], process["memory_bytes"].as_u64()),
            (&77.into(), kibibytes.map(|size| size * 1024)),
            "{name}"
        );
        let Some((key, engine)) = engine else {
            assert!(process["busy"].is_null() && first["sets"]["Basic"]["GpuBusy"].is_null());
            continue;
        };

        // An hour of work saturates any engine. On xe, two of four engines were busy for all the cycles that passed.
        let grow = |line: &str| {
            let (own, value) = line.split_once(':')?;
            let more: u64 = if own == key {
                3_600_000_000_000
            } else {
                own.starts_with("drm-total-cycles").then_some(1_800_000_000_000)?
            };
            Some(format!("{own}: {}", value.split_whitespace().next()?.parse::<u64>().ok()? + more))
        };
        sandbox.put(
            "root/proc/77/fdinfo/3",
            text.lines().map(|line| grow(line).unwrap_or(line.into()) + "\n").collect::<String>(),
        );
        let busy = eventually(|| stream.next().filter(|gpu| gpu["processes"][0]["busy"].as_f64() > Some(0.0)));
        let load = if name == "xe" { 50.0 } else { 100.0 };
        assert_eq!(
            (&busy["processes"][0]["engine"], &busy["processes"][0]["busy"]),
            (&engine.into(), &load.into()),
            "{name}"
        );
        assert_eq!(busy["sets"]["Basic"]["GpuBusy"], load);
    }
}
