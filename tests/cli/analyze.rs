//! `gpusight analyze` as a whole, and `stats -r gaps`.

use gpusight_model::Script;

use crate::support::{MS, Sandbox, US, list};

fn two_gaps(script: &mut Script) {
    script.call("cuInit", 40 * MS);
    for (name, pause) in [("a", 30 * MS), ("b", 2 * MS), ("c", 0)] {
        script.kernel(name, 512, 200 * MS);
        script.synchronise();
        script.range("io", |script| script.os_call("read", pause));
    }
}

#[test]
fn start_up_is_no_finding_and_small_ones_need_all() {
    let sandbox = Sandbox::with(two_gaps);
    let analysis = sandbox.run("analyze t --format json").json();
    assert_eq!(analysis["startup"]["duration_ns"], 40 * MS + 6 * US);
    assert_eq!(analysis["startup"]["causes"][0]["name"], "cuInit");
    assert_eq!(analysis["findings"][0]["cost_ns"], analysis["devices"][0]["idle_ns"]);
    assert!(sandbox.run("analyze t").ok().out.contains("Start-up  40.0 ms before the first GPU work"));

    assert!(sandbox.run("analyze t --from 300ms").ok().out.contains("No findings"));
    let all = sandbox.run("analyze t --from 300ms --all --format csv").csv();
    assert_eq!([&all[1][2], &all[1][4]], ["idle", "2008200"]);
}

#[test]
fn gaps_are_listed_with_their_causes() {
    let sandbox = Sandbox::with(two_gaps);
    assert_eq!(
        sandbox.run("stats t -r gaps --format csv").csv()[1..],
        [
            ["0", "240006000", "30008200", "30000000", "os-call", "read", "io", "b"],
            ["0", "470014200", "2008200", "2000000", "os-call", "read", "io", "c"]
        ]
    );
    assert_eq!(sandbox.run("stats t -r gaps --min-gap 3ms --format csv").csv().len(), 2);
}

#[test]
fn work_that_a_filter_hides_is_not_called_idle() {
    let run = Sandbox::with(two_gaps).run("analyze t --kernel a|c").ok();
    assert!(run.out.contains("No findings") && run.err.contains("filters leave out"), "{run:?}");
}

#[test]
fn what_several_gpus_share_is_said_once() {
    let sandbox = Sandbox::with(|script| {
        for _ in 0..20 {
            for gpu in 0..3 {
                script.use_stream(gpu, 7);
                script.kernel("k", 512, (5 - i64::from(gpu)) * MS);
            }
            script.os_call("read", 10 * MS);
        }
    });
    let findings = &sandbox.run("analyze t --format json").json()["findings"];
    let gpus: Vec<_> = list(&findings[0]["devices"]).iter().map(|gpu| &gpu["id"]).collect();
    assert!(list(findings).len() == 1 && gpus == [2, 1, 0], "{findings:#}");
}

#[test]
fn the_demo_ends_with_every_fault_that_it_planted() {
    let out = Sandbox::new().run("demo").ok().out;
    let findings = out.split("Findings").nth(1).unwrap();
    for kind in ["[idle", "[copy-bound", "[pageable-copies", "[drift", "[slow-launches", "[memory-growth"] {
        assert!(findings.contains(kind), "{kind} is not in {findings}");
    }
}
