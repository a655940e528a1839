//! `analyze` and `diff` give the known answers.

use serde_json::Value;

use crate::support::{MS, Sandbox, list, number};
use crate::{path, query, run, traces};

fn findings(trace: &str) -> Vec<Value> {
    list(&run("analyze --format json", trace).json()["findings"]).to_vec()
}

fn diff(before: &str, after: &str) -> Value {
    Sandbox::new().run_with(["diff".into(), "--format=json".into(), path(before), path(after)]).json()
}

/// The length of the union of what these tables have on a GPU, by SQL.
fn union(trace: &str, device: i64, tables: &[(&str, &str)]) -> i64 {
    let select = |(table, condition): &(&str, &str)| {
        let sql =
            format!("SELECT start, end FROM CUPTI_ACTIVITY_KIND_{table} WHERE deviceId = {device} AND {condition}");
        (!query(trace, &format!("{sql} LIMIT 1")).is_empty()).then_some(sql)
    };
    let Some(all) = tables.iter().filter_map(select).reduce(|a, b| format!("{a} UNION ALL {b}")) else { return 0 };
    let earlier = "max(end) OVER (ORDER BY start ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)";
    let sql = format!(
        "SELECT sum(max(0, end - max(start, coalesce(earlier, start)))) FROM (SELECT *, {earlier} earlier FROM ({all}))"
    );
    query(trace, &sql)[0][0]
}

#[test]
fn the_breakdown_equals_plain_sql_and_no_time_is_charged_twice() {
    for trace in traces() {
        let analysis = run("analyze --all --format json", &trace).json();
        for gpu in list(&analysis["devices"]) {
            let id = number(&gpu["id"]);
            let not_nccl = "shortName NOT IN (SELECT id FROM StringIds WHERE value LIKE 'nccl%')";
            let compute = union(&trace, id, &[("KERNEL", not_nccl), ("GRAPH_TRACE", "1")]);
            let kernels = union(&trace, id, &[("KERNEL", "1"), ("GRAPH_TRACE", "1")]);
            let busy = union(&trace, id, &["KERNEL", "GRAPH_TRACE", "MEMCPY", "MEMSET"].map(|table| (table, "1")));
            let [parts @ .., span] =
                ["compute_ns", "exposed_communication_ns", "exposed_copy_ns", "idle_ns", "span_ns"]
                    .map(|key| number(&gpu[key]));
            assert_eq!(parts, [compute, kernels - compute, busy - kernels, span - busy], "{trace}");

            let charged = |kinds: &[&str]| -> i64 {
                let chosen = list(&analysis["findings"])
                    .iter()
                    .filter(|found| kinds.is_empty() || kinds.iter().any(|kind| found["kind"] == *kind));
                chosen
                    .flat_map(|found| list(&found["devices"]))
                    .filter(|on| on["id"] == id)
                    .map(|on| number(&on["cost_ns"]))
                    .sum()
            };
            let of_idle = charged(&["idle", "launch-bound", "blocking-sync", "allocation-churn"]);
            let has_migrations = charged(&["unified-memory"]) > 0;
            assert!(of_idle == span - busy || has_migrations && of_idle < span - busy, "{trace}");
            assert!(charged(&[]) <= span, "{trace}");
        }
        let costs: Vec<_> = list(&analysis["findings"]).iter().map(|found| -number(&found["cost_ns"])).collect();
        assert!(costs.is_sorted(), "{trace}");
    }
}

#[test]
fn the_jetson_idles_while_tensorrt_loads_its_engine() {
    let analysis = run("analyze --format json", "jetson-orin-tensorrt-vlm").json();
    assert_eq!(["busy_ns", "span_ns"].map(|key| number(&analysis["devices"][0][key]) / MS), [3356, 7454]);
    let first = &analysis["findings"][0];
    assert!(first["kind"] == "idle" && first["title"].as_str().unwrap().contains("myelinGraphDeserializeBinary"));
    assert_eq!((number(&first["end_ns"]) - number(&first["start_ns"]) + 5 * MS) / (10 * MS), 170);
    assert_eq!(analysis["steps"]["source"], "graph");

    let in_graphs =
        &run("analyze --format json --from 5.5s --to 7.5s", "jetson-orin-tensorrt-vlm").json()["devices"][0];
    assert!(number(&in_graphs["compute_ns"]) * 100 / number(&in_graphs["span_ns"]) >= 94);
}

#[test]
fn copies_come_first_and_are_pageable_only_where_they_are() {
    for (trace, is_pageable) in [("v2026.2-2gpu-2proc-sliced", false), ("a100-gpumetrics-serial", true)] {
        let first = &findings(trace)[0];
        assert_eq!(first["kind"], "copy-bound");
        assert_eq!(first["includes"][0]["kind"] == "pageable-copies", is_pageable);
        assert_eq!(first["title"].as_str().unwrap().contains("pageable"), is_pageable);
    }
}

#[test]
fn small_launches_and_page_faults() {
    let found = findings("v2025.5-rtx3090-many-small-launches");
    assert_eq!([&found[0]["kind"], &found[1]["kind"]], ["blocking-sync", "launch-bound"]);
    assert!(found[0]["title"].as_str().unwrap().contains("blocking copies"));
    assert_eq!(findings("rtx2080ti-openacc-um-faults")[0]["kind"], "unified-memory");
}

#[test]
fn steps_are_the_programs_own() {
    // The counts are those of each program's range, or of a kernel that its loop launches once.
    for (trace, source, repeats) in [
        ("v2025.3-t4-power-iteration-nvtx", "nvtx", 44),
        ("a100-gpumetrics-serial", "nvtx", 100),
        ("gh200-graph-nodes-pdl", "graph", 25),
        ("v2022.4-rtx3090-gaussian-a", "kernel-sequence", 4095),
        ("v2024.5-a100-cloverleaf", "kernel-sequence", 10),
        ("v2026.2-windows-rtx5000ada-pytorch", "kernel-sequence", 60),
    ] {
        let steps = &run("analyze --format json", trace).json()["steps"];
        let found = number(&steps["count"]) + number(&steps["warmup_count"]);
        assert!(steps["source"] == source && (repeats - 1..=repeats).contains(&found), "{trace}: {steps:#}");
    }
}

#[test]
fn the_nccl_steps_got_slower_although_attention_did_not() {
    let diff = diff("v2026.2-2gpu-nccl-before-sliced", "v2026.2-2gpu-nccl-after-sliced");
    assert_eq!([&diff["verdict"], &diff["basis"]], ["slower", "step"]);
    let [before, after] = ["before", "after"].map(|side| number(&diff[side]["median_ns"]) as f64 / 1e6);
    assert!((before - 16.8).abs() < 0.3 && (after - 19.0).abs() < 0.6, "{before} {after}");
    let is_attention = |part: &&Value| part["name"].as_str().is_some_and(|name| name.contains("flash_fwd"));
    let attention = list(&diff["parts"]).iter().find(is_attention).unwrap();
    assert!(number(&attention["change_ns"]).abs() < number(&attention["before_ns"]) / 200);
    assert!((attention["after_calls"].as_f64().unwrap() - 2.0).abs() < 0.01);
}

#[test]
fn gaussian_got_faster_by_fan2() {
    let diff = diff("v2022.4-rtx3090-gaussian-a", "v2022.4-rtx3090-gaussian-b");
    let first = &diff["parts"][0];
    assert!(diff["verdict"] == "faster" && first["name"].as_str().unwrap().starts_with("Fan2"));
    assert_eq!(["before_run_ns", "after_run_ns"].map(|key| (number(&first[key]) + MS / 2) / MS), [2795, 701]);
}

#[test]
fn splitting_the_work_into_chunks_is_judged_by_the_whole_run() {
    let diff = diff("a100-gpumetrics-serial", "a100-gpumetrics-streamed");
    assert_eq!([&diff["verdict"], &diff["basis"]], ["faster", "run"]);
}

#[test]
fn a_trace_is_the_same_as_itself() {
    for trace in traces() {
        let verdict = if trace.starts_with("nokernels-y2020") { "incomparable" } else { "same" };
        assert_eq!(diff(&trace, &trace)["verdict"], verdict, "{trace}");
    }
}
