//! How steps are found.

use gpusight_model::Script;
use serde_json::Value;

use crate::support::{MS, Sandbox, US, number};

fn steps(options: &str, play: impl FnOnce(&mut Script)) -> Value {
    Sandbox::with(play).run(&format!("analyze t --format json{options}")).json()["steps"].clone()
}

#[track_caller]
fn expect(steps: &Value, source: &str, count: i64, median_ns: i64) {
    assert_eq!((&steps["source"], &steps["count"]), (&source.into(), &count.into()), "{steps:#}");
    assert!((number(&steps["median_ns"]) - median_ns).abs() <= median_ns / 50, "{steps:#}");
}

/// A kernel of 1 ms for each letter.
fn launch(script: &mut Script, letters: &str) {
    letters.chars().for_each(|letter| script.kernel(&format!("kernel_{letter}"), 512, MS));
}

fn epochs(script: &mut Script) {
    for epoch in 0..2 {
        script.range(&format!("epoch {epoch}"), |script| {
            for step in 0..10 {
                script.range(&format!("Step {step} to {}", step + 1), |script| {
                    (0..3).for_each(|n| {
                        script.range(&format!("layer, op_id = {}", 3 * step + n), |script| launch(script, "ab"))
                    });
                });
            }
        });
    }
}

#[test]
fn ranges_take_the_gpus_time_where_the_host_runs_ahead() {
    expect(&steps("", epochs), "nvtx", 20, 6 * MS);
    expect(&steps(" --step layer", epochs), "nvtx", 60, 2 * MS);
    expect(&steps(" --step epoch", epochs), "nvtx", 2, 60 * MS);
    expect(&steps(" --step kernel_b", epochs), "kernel-sequence", 59, 2 * MS);
    expect(&steps(" --from 15ms --to 57ms", epochs), "nvtx", 6, 6 * MS);
    Sandbox::with(epochs).run("analyze t --step frame").fails_with(&["--step frame", "`Step # to #`"]);
}

#[test]
fn a_paced_loop_has_the_steps_of_its_ranges_and_not_of_its_clock() {
    let found = steps("", |script| {
        for _ in 0..30 {
            script.range("detect", |script| {
                launch(script, "abc");
                script.synchronise();
            });
            script.os_call("nanosleep", 30 * MS);
        }
    });
    expect(&found, "nvtx", 30, 3 * MS);
}

#[test]
fn warm_up_is_kept_apart() {
    let sandbox = Sandbox::with(|script| {
        for step in 0..22 {
            script.range("iteration", |script| {
                script.kernel("k", 512, [50, 8].get(step).unwrap_or(&5) * MS + step as i64 * US)
            });
        }
    });
    let analysis = sandbox.run("analyze t --format json").json();
    expect(&analysis["steps"], "nvtx", 20, 5 * MS);
    let [warm_up, p95, worst] = ["warmup_count", "p95_ns", "max_ns"].map(|key| number(&analysis["steps"][key]));
    assert_eq!([warm_up, p95, worst], [2, 5_021_000, 5_022_000]);
    assert_eq!(analysis["findings"], serde_json::json!([]));
    let rows = sandbox.run("stats t -r steps --format csv").csv();
    assert_eq!((rows.len(), &rows[2][2][..], &rows[3][2][..], &rows[3][5][..]), (23, "warm-up", "steady", "5002000"));
}

#[test]
fn graph_launches() {
    let found = steps("", |script| {
        launch(script, "xyz");
        for _ in 0..25 {
            script.graph(4 * MS);
            launch(script, "s");
        }
    });
    expect(&found, "graph", 25, 5 * MS);
}

#[test]
fn sequences_of_kernels() {
    for (before, step, count, length) in
        [("xy", "abc", 40, 3), ("", "a", 50, 1), ("", "eabababababcd", 12, 13), ("", "aabbb", 30, 5)]
    {
        let found = steps("", |script| launch(script, &(before.to_owned() + &step.repeat(count))));
        assert!(
            found["source"] == "kernel-sequence" && (count - 1..=count).contains(&(number(&found["count"]) as usize)),
            "{step}: {found:#}"
        );
        assert!((number(&found["median_ns"]) - length * MS).abs() < 50 * US, "{step}: {found:#}");
    }
    // One more kernel after every tenth step does not make ten steps one.
    let logged = steps("", |script| launch(script, &("abcdef".repeat(10) + "l").repeat(6)));
    expect(&logged, "kernel-sequence", 60, 6 * MS);
}

#[test]
fn a_frame_is_the_step_and_not_its_layers() {
    let found = steps("", |script| {
        for _ in 0..30 {
            launch(script, &format!("r{}n", "ab".repeat(12)));
            script.synchronise();
            script.os_call("poll", 7 * MS);
        }
    });
    expect(&found, "kernel-sequence", 29, 33 * MS);
    let twice = steps("", |script| launch(script, &"xabcdefghijkxy".repeat(20)));
    expect(&twice, "kernel-sequence", 19, 14 * MS);
}

#[test]
fn none_are_invented() {
    for (kinds, length) in [(2, 300), (3, 40), (6, 2000), (26, 100), (26, 3000), (200, 1000)] {
        let found = steps("", |script| {
            for _ in 0..length {
                let kind = script.jitter(1 << 40, 100.0) / 1_000_003 % kinds;
                script.kernel(&format!("kernel_{kind}"), 512, MS);
            }
        });
        assert_eq!(found, Value::Null, "{kinds} kernels at random");
    }
    let phases = Sandbox::with(|script| {
        for (phase, letters) in ["ab", "cd", "ef", "gh", "ij", "kl"].iter().enumerate() {
            script.range(&format!("phase {phase}"), |script| launch(script, letters));
        }
    });
    assert!(phases.run("analyze t").ok().out.contains("Steps     none"));
    assert!(phases.run("plot t").ok().err.contains("no steps plot"));
}
