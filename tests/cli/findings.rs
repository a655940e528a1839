//! Each rule, on a program with its fault planted and on that program's healthy twin.

use gpusight_model::Direction::{DeviceToHost, HostToDevice};
use gpusight_model::HostMemory::{Pageable, Pinned};
use gpusight_model::{MemoryKind, Script};
use serde_json::Value;

use crate::support::{MS, Sandbox, US, list, number};

const STEPS: i64 = 60;

fn kernel(script: &mut Script, name: &str, ns: i64) {
    let ns = script.jitter(ns, 2.0);
    script.kernel(name, 512, ns);
}

/// Steps of 5 ms that keep the GPU busy, and whatever `extra` does in the middle of each.
fn training(script: &mut Script, mut extra: impl FnMut(&mut Script, i64)) {
    for step in 0..STEPS {
        script.range(&format!("step {step}"), |script| {
            kernel(script, "forward", 2 * MS);
            extra(script, step);
            kernel(script, "backward", 3 * MS);
            script.synchronise();
        });
    }
}

fn findings(play: impl FnOnce(&mut Script)) -> Vec<Value> {
    list(&Sandbox::with(play).run("analyze t --format json").json()["findings"]).to_vec()
}

/// The program has exactly one finding where `play` is told to plant the fault, and none where it is not.
#[track_caller]
fn check(kind: &str, cost_ns: i64, words: &[&str], play: impl Fn(&mut Script, bool)) -> Value {
    assert_eq!(findings(|script| play(script, false)), [Value::Null; 0], "the healthy twin");
    let found = findings(|script| play(script, true));
    assert!(found.len() == 1 && found[0]["kind"] == kind, "{found:#?}");
    assert!((number(&found[0]["cost_ns"]) - cost_ns).abs() <= cost_ns / 10, "{cost_ns} is not the cost of {found:#?}");
    assert!(words.iter().all(|word| found[0].to_string().contains(word)), "{words:?} are not all in {found:#?}");
    found[0].clone()
}

#[track_caller]
fn check_in_training(kind: &str, cost_ns: i64, words: &[&str], extra: impl Fn(&mut Script, i64, bool)) -> Value {
    check(kind, cost_ns, words, |script, fault| training(script, |script, step| extra(script, step, fault)))
}

#[test]
fn idle_names_what_the_thread_did() {
    type Stall = fn(&mut Script, i64);
    let stalls: [(Stall, &str); 5] = [
        (|script, ns| script.range("decode 7, op_id = 3", |script| _ = script.spend(ns)), "host code in `decode #`"),
        (|script, ns| script.range("load", |script| script.os_call("read", ns)), "OS call `read` in `load`"),
        (|script, ns| script.call("cudaStreamCreate_v3020", ns), "CUDA call `cudaStreamCreate`"),
        (|script, ns| script.call("cuModuleLoadData", ns), "module load `cuModuleLoadData`"),
        (|script, ns| _ = script.spend(ns), "host code in `step #`"),
    ];
    for (stall, cause) in stalls {
        // The first 2 ms of a stall are hidden behind the kernel before it.
        check_in_training("idle", STEPS * 3 * MS, &[cause], |script, _, fault| {
            stall(script, if fault { 5 * MS } else { MS })
        });
    }
    let found = check("idle", 33 * MS, &["host code, not traced"], |script, fault| {
        script.kernel("a", 512, 100 * MS);
        script.spend(if fault { 133 * MS } else { 90 * MS });
        script.kernel("b", 512, 100 * MS);
    });
    assert_eq!([&found["start_ns"], &found["end_ns"]], [100_006_000, 133_010_000]);
}

#[test]
fn slow_launches_are_judged_by_shape() {
    let found =
        check_in_training("slow-launches", 3 * 29 * 200 * US, &["3 launches of `softmax`"], |script, step, fault| {
            let is_odd = [11, 30, 47].contains(&step);
            script.kernel(
                "softmax",
                if is_odd && !fault { 30 * 512 } else { 512 },
                if is_odd && fault { 6 * MS } else { 200 * US },
            );
        });
    assert_eq!(found["includes"][0]["kind"], "slow-step", "the slow steps are the same time");

    // One of a step's twenty launches always gets a larger problem.
    let larger =
        |script: &mut Script, _| (0..20).for_each(|n| kernel(script, "gemm", if n == 7 { 2 * MS } else { 200 * US }));
    assert_eq!(findings(|script| training(script, larger)), [Value::Null; 0]);
}

#[test]
fn drift_of_a_kernel_and_of_a_step() {
    // The first sixth of the run is the base, so the mean rise is that of 25 steps.
    check_in_training("drift", STEPS * 25 * 20 * US, &["`attention` keeps getting slower"], |script, step, fault| {
        kernel(script, "attention", MS + if fault { step } else { step % 5 } * 20 * US);
    });
    check_in_training(
        "drift",
        STEPS * 25 * 100 * US,
        &["Steps keep getting slower", "`scan`"],
        |script, step, fault| {
            (0..if fault { step } else { 30 }).for_each(|_| kernel(script, "scan", 100 * US));
        },
    );
}

#[test]
fn a_fault_is_found_also_where_it_is_common() {
    check_in_training("slow-launches", 9 * 29 * 200 * US, &["9 launches"], |script, step, fault| {
        kernel(script, "softmax", if fault && step % 7 == 3 { 6 * MS } else { 200 * US });
    });
    check_in_training("drift", 30 * 600 * US, &["gets slower and stays so"], |script, step, fault| {
        kernel(script, "hot", if fault && step >= 30 { 1600 * US } else { MS });
    });
    check_in_training("memory-growth", 0, &["keeps growing"], |script, step, fault| {
        if fault && step >= 30 {
            script.allocate(MemoryKind::Device, 10_000_000, US);
        }
    });
}

#[test]
fn named_work_after_a_wait_is_not_blamed_on_the_wait() {
    check_in_training("idle", STEPS * 208 * US, &["host code in `detokenize`"], |script, _, fault| {
        if fault {
            script.synchronise();
        }
        script.range("detokenize", |script| _ = script.spend(200 * US));
    });
}

#[test]
fn a_slow_step_says_what_took_the_time() {
    let words = ["`step 41`", "`retry` with 12 launches more"];
    check_in_training("slow-step", 12 * MS, &words, |script, step, fault| {
        (0..if fault && step == 41 { 13 } else { 1 }).for_each(|_| kernel(script, "retry", MS));
    });
}

#[test]
fn launch_bound() {
    check("launch-bound", 2000 * 20 * US, &["CUDA graph"], |script, fault| {
        for _ in 0..2000 {
            kernel(script, "tiny", if fault { 4 * US } else { 60 * US });
            script.spend(20 * US);
        }
    });
}

#[test]
fn copies_cost_only_what_compute_does_not_hide() {
    let found = check("copy-bound", STEPS * 4 * MS, &["Host to device, pinned"], |script, fault| {
        training(script, |script, _| {
            script.use_stream(0, if fault { 7 } else { 8 });
            script.copy(HostToDevice, Pinned, 100_000_000, 4 * MS);
            script.use_stream(0, 7);
        });
    });
    assert_eq!(found["includes"], serde_json::json!([]));
}

#[test]
fn pageable_memory_nests_under_the_copies_that_it_explains() {
    let found = check_in_training("copy-bound", STEPS * 2 * MS, &["pageable"], |script, _, fault| {
        script.copy(
            HostToDevice,
            if fault { Pageable } else { Pinned },
            4_000_000,
            if fault { 2 * MS } else { 160 * US },
        );
    });
    assert_eq!(
        (&found["includes"][0]["kind"], &found["includes"][0]["cost_ns"]),
        (&"pageable-copies".into(), &found["cost_ns"])
    );
}

#[test]
fn a_wait_costs_only_once_the_gpu_has_run_dry() {
    // After a wait, the next kernel starts 8 µs after the last one ended.
    check("blocking-sync", 1000 * 8 * US, &["`cudaDeviceSynchronize`"], |script, fault| {
        for n in 0..1000 {
            kernel(script, "relax", 100 * US);
            if fault || n % 100 == 0 {
                script.synchronise();
            }
        }
    });
    check("blocking-sync", 1000 * 9 * US, &["blocking copies, `cudaMemcpy`"], |script, fault| {
        for _ in 0..1000 {
            kernel(script, "relax", 100 * US);
            script.copy(DeviceToHost, if fault { Pageable } else { Pinned }, 4, US);
        }
    });
}

#[test]
fn allocation_churn() {
    check("allocation-churn", STEPS * 700 * US, &["`cudaMalloc`", "`cudaFree`"], |script, fault| {
        for _ in 0..STEPS {
            let scratch = fault.then(|| script.allocate(MemoryKind::Device, 1 << 24, 400 * US));
            kernel(script, "work", 5 * MS);
            script.synchronise();
            scratch.into_iter().for_each(|scratch| script.free(scratch, 300 * US));
        }
    });
}

#[test]
fn memory_that_grows_is_not_memory_that_fills_a_pool() {
    check_in_training("memory-growth", 0, &["10.0 MB a step"], |script, step, fault| {
        let allocation = script.allocate(MemoryKind::Device, 10_000_000, 10 * US);
        if !fault && step >= 20 {
            script.free(allocation, 10 * US);
        }
    });
}

#[test]
fn migration_during_a_kernel_is_a_stall_unless_it_was_asked_for() {
    check_in_training("unified-memory", STEPS * MS, &["`forward`", "possible stall"], |script, _, fault| {
        script.migrate(8_000_000, MS, !fault);
    });
}

#[test]
fn small_grids_count_only_where_they_run_alone() {
    check("small-grids", 100 * MS * 60 / 64, &["4 blocks for 64 SMs"], |script, fault| {
        for n in 0..100 {
            script.use_stream(0, if fault { 7 } else { n % 10 });
            script.kernel("narrow", 4, MS);
        }
    });
}

#[test]
fn exposed_communication() {
    check_in_training("exposed-communication", STEPS * MS, &["`ncclDevKernel_AllReduce`"], |script, _, fault| {
        script.use_stream(0, if fault { 7 } else { 8 });
        script.kernel("ncclDevKernel_AllReduce(ncclDevComm*)", 2, MS);
        script.use_stream(0, 7);
    });
}

#[test]
fn suspect_data() {
    check_in_training("suspect-data", 0, &["--cuda-graph-trace=node"], |script, _, fault| {
        if fault { script.graph(MS) } else { kernel(script, "node", MS) }
    });
    for (sql, words) in [
        (
            "CREATE TABLE DIAGNOSTIC_EVENT (severity, text);
             INSERT INTO DIAGNOSTIC_EVENT VALUES (2, 'CUPTI dropped 7 records'), (2, 'No OpenGL events collected')",
            "dropped 7 records",
        ),
        (
            "UPDATE NVTX_EVENTS SET end = (SELECT duration FROM ANALYSIS_DETAILS) WHERE rowid > 57",
            "closed 3 NVTX ranges",
        ),
        ("INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, end) VALUES (9, 2)", "impossible duration"),
        ("INSERT INTO CUPTI_ACTIVITY_KIND_MEMSET (start, end, bytes) VALUES (9000, 10000, 4e9)", "4.00 GB in 1.00 µs"),
        ("DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL", "120 launch calls"),
    ] {
        let sandbox = Sandbox::with(|script| training(script, |_, _| {}));
        sandbox.sql("t.sqlite", sql);
        let found = &sandbox.run("analyze t --format json").json()["findings"];
        assert!(list(found).len() == 1 && found[0]["kind"] == "suspect-data", "{found:#}");
        assert!(found.to_string().contains(words) && !found.to_string().contains("OpenGL"), "{found:#}");
    }
}
