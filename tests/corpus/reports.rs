//! nsys's reports.

use std::fs;

use crate::support::{Sandbox, list, number, parse_csv};
use crate::{folder, path, query, run, traces};

/// Recorded with CUDA backtraces, so nsys counts calls twice in these reports.
const TWICE: (&str, [&str; 2]) = ("v2022.2-a100-saxpy-mpi-rank0", ["cuda_api_sum", "cuda_kern_exec_sum"]);

#[test]
fn csv_has_the_columns_and_numbers_of_nsys() {
    let mut compared = 0;
    for trace in traces() {
        for entry in fs::read_dir(folder("expected").join(&trace)).into_iter().flatten() {
            let file = entry.unwrap().path();
            let report = file.file_stem().unwrap().to_str().unwrap();
            if trace == TWICE.0 && TWICE.1.contains(&report) {
                continue;
            }
            let mut expected = parse_csv(&fs::read_to_string(&file).unwrap());
            let mut found = run(&format!("stats -r {report} --format csv"), &trace).csv();
            // Rows that tie come in no defined order, so the column that orders them is compared apart.
            let order = match report {
                "cuda_kern_exec_sum" => 5,
                "nvtx_gpu_proj_sum" => 2,
                "cuda_gpu_mem_size_sum" => 0,
                _ => 1,
            };
            assert!(found.iter().map(|row| &row[order]).eq(expected.iter().map(|row| &row[order])), "{trace} {report}");
            expected[1..].sort();
            found[1..].sort();
            for (found, expected) in found.iter().zip(&expected) {
                assert_eq!(found, expected, "{trace} {report}");
            }
            compared += 1;
        }
    }
    assert!(compared > 150, "{compared}");
}

/// These keys of each row of a report, in order.
fn ours(trace: &str, report: &str, keys: &[&str]) -> Vec<Vec<i64>> {
    let stats = run(&format!("stats -r {report} --format json"), trace).json();
    let row = |row: &serde_json::Value| keys.iter().map(|key| number(&row[key])).collect();
    let mut rows: Vec<_> = list(&stats["reports"][0]["rows"]).iter().map(row).collect();
    rows.sort();
    rows
}

const TIMES: [&str; 4] = ["count", "total_ns", "min_ns", "max_ns"];
const SQL_TIMES: &str = "SELECT count(*), sum(end - start), min(end - start), max(end - start)";

#[test]
fn old_exports_that_nsys_skips_equal_plain_sql() {
    for trace in traces() {
        let copies = |select: &str| {
            let mut rows = query(&trace, &format!("{select} FROM CUPTI_ACTIVITY_KIND_MEMCPY GROUP BY copyKind"));
            rows.extend(query(&trace, &format!("{select} FROM CUPTI_ACTIVITY_KIND_MEMSET GROUP BY ''")));
            rows.sort();
            rows
        };
        assert_eq!(ours(&trace, "cuda_gpu_mem_time_sum", &TIMES), copies(SQL_TIMES), "{trace}");
        let sizes = ours(&trace, "cuda_gpu_mem_size_sum", &["count", "total_bytes", "max_bytes"]);
        assert_eq!(sizes, copies("SELECT count(*), sum(bytes), max(bytes)"), "{trace}");
    }
}

#[test]
fn calls_with_backtraces_count_once() {
    let sql = format!(
        "{SQL_TIMES} FROM CUPTI_ACTIVITY_KIND_RUNTIME WHERE eventClass != 67 GROUP BY nameId ORDER BY 1, 2, 3, 4"
    );
    assert_eq!(ours(TWICE.0, "cuda_api_sum", &TIMES), query(TWICE.0, &sql));
    let sql = "SELECT count(*), max(r.end - r.start), max(k.end - k.start) FROM CUPTI_ACTIVITY_KIND_KERNEL k
               JOIN CUPTI_ACTIVITY_KIND_RUNTIME r USING (correlationId) WHERE eventClass != 67";
    assert_eq!(ours(TWICE.0, "cuda_kern_exec_sum", &["count", "api_max_ns", "kernel_max_ns"]), query(TWICE.0, sql));
    assert_eq!(query(TWICE.0, sql)[0][0], 5);
}

#[test]
fn scrubbing_changes_no_statistic() {
    let reports = "work,cuda_gpu_kern_gb_sum,cuda_api_sum,cuda_kern_exec_sum,nvtx_sum,nvtx_gpu_proj_sum,osrt_sum,gaps";
    for trace in traces() {
        let sandbox = Sandbox::new();
        sandbox.run_with(["scrub".into(), "-os.sqlite".into(), path(&trace)]).ok();
        let stats = format!("stats -r {reports} --format csv");
        assert!(sandbox.run(&format!("{stats} s.sqlite")).ok().out == run(&stats, &trace).ok().out, "{trace}");
        let [before, after] =
            [run("info --format json", &trace), sandbox.run("info --format json s.sqlite")].map(|run| run.json());
        for key in ["devices", "counts", "metrics", "warnings", "producer_version", "platform", "driver_version"] {
            assert_eq!(before[key], after[key], "{trace}");
        }
    }
}
