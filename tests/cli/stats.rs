//! `gpusight stats`. Its nsys reports are held to nsys's own in the corpus suite.

use gpusight_model::{Direction, HostMemory};
use serde_json::json;

use crate::support::{MS, Sandbox, US, list};

fn sandbox() -> Sandbox {
    Sandbox::with(|script| {
        (1..=100).for_each(|n| script.kernel("k", if n <= 20 { 8 } else { 64 }, n * US));
        script.graph(3 * MS);
        script.copy(Direction::DeviceToHost, HostMemory::Pinned, 10, 1950 * US);
    })
}

#[test]
fn the_default_table_has_all_work() {
    let stats = sandbox().run("stats t --format json").json();
    let rows = list(&stats["reports"][0]["rows"]);
    assert_eq!(stats["schema"], 1);
    assert_eq!(
        rows[0],
        json!({ "device": 0, "kind": "kernel", "name": "k", "share_percent": 50.5, "count": 100,
                "total_ns": 5_050_000, "median_ns": 50_500, "p95_ns": 95_000, "max_ns": 100_000 })
    );
    assert_eq!([&rows[1]["kind"], &rows[2]["kind"]], ["graph", "copy"]);
}

#[test]
fn by_grid_splits_a_kernel() {
    let stats = sandbox().run("stats t --by grid --format json").json();
    let kernels = list(&stats["reports"][0]["rows"]).iter().filter(|row| row["name"] == "k");
    let found: Vec<_> = kernels.map(|row| json!([row["grid"], row["count"], row["total_ns"]])).collect();
    assert_eq!(found, [json!([[64, 1, 1], 80, 4_840_000]), json!([[8, 1, 1], 20, 210_000])]);
}

#[test]
fn a_report_without_graphs_says_how_much_it_leaves_out() {
    let sandbox = sandbox();
    for report in ["cuda_gpu_kern_sum", "cuda_gpu_kern_gb_sum", "cuda_kern_exec_sum", "nvtx_gpu_proj_sum"] {
        let run = sandbox.run(&format!("stats t -r {report} --format csv")).ok();
        assert!(run.err.contains("3.00 ms in 1 CUDA graph launch") && !run.out.contains("graph"), "{run:?}");
    }
    assert_eq!(sandbox.run("stats t").ok().err, "");
}
