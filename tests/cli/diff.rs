//! `gpusight diff`.

use gpusight_model::Script;
use serde_json::Value;

use crate::support::{MS, Sandbox, US, list, number};

/// A loop whose steps launch these kernels, each so often and for so long.
#[derive(Clone, Copy)]
struct Loop {
    steps: usize,
    kernels: &'static [(&'static str, usize, i64)],
    jitter: f64,
    /// Host time after each step, outside its range; `None` for no ranges at all.
    pause: Option<i64>,
}

const BASE: Loop =
    Loop { steps: 40, kernels: &[("gemm", 2, 4 * MS), ("norm", 1, 2 * MS)], jitter: 1.0, pause: Some(0) };

impl Loop {
    fn play(self, script: &mut Script) {
        let step = |script: &mut Script| {
            for &(name, calls, ns) in self.kernels {
                for _ in 0..calls {
                    let ns = script.jitter(ns, self.jitter);
                    script.kernel(name, 512, ns);
                }
            }
            script.synchronise();
        };
        for _ in 0..self.steps {
            if self.pause.is_some() {
                script.range("step", step)
            } else {
                step(script)
            }
            script.spend(self.pause.unwrap_or(0));
        }
    }
}

fn pair(before: Loop, after: Loop) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.play("a.sqlite", |script| before.play(script));
    sandbox.play("b.sqlite", |script| after.play(script));
    sandbox
}

/// Checks the verdict, and that the parts add up.
#[track_caller]
fn expect(sandbox: &Sandbox, verdict: &str, basis: &str, percent: f64) -> Value {
    let diff = sandbox.run("diff a b --format json").json();
    assert_eq!([&diff["verdict"], &diff["basis"]], [verdict, basis], "{diff:#}");
    assert!((diff["change_percent"].as_f64().unwrap() - percent).abs() < 0.7, "{diff:#}");
    let sum: i64 = list(&diff["parts"]).iter().map(|part| number(&part["change_ns"])).sum();
    assert!((sum - number(&diff["after"]["mean_ns"]) + number(&diff["before"]["mean_ns"])).abs() < 10, "{diff:#}");
    diff
}

#[test]
fn noise_and_trifles_are_the_same() {
    let sandbox = pair(BASE, BASE);
    expect(&sandbox, "same", "step", 0.0);
    assert_eq!(sandbox.run("diff a a --fail-above 0 --format json").json()["change_percent"], 0.0);
    let trifle = pair(BASE, Loop { kernels: &[("gemm", 2, 4 * MS), ("norm", 1, 2100 * US)], ..BASE });
    expect(&trifle, "same", "step", 1.0);
    assert_eq!(trifle.run("diff a b --min-change 0.5 --fail-above 0.5").code, Some(3));
    let gated = pair(BASE, Loop { kernels: &[("gemm", 2, 4 * MS), ("norm", 1, 2150 * US)], ..BASE });
    assert_eq!(gated.run("diff a b --fail-above 1").code, Some(3));
    let wild = Loop { steps: 5, jitter: 90.0, ..BASE };
    assert_eq!(pair(wild, wild).run("diff a b --format json").json()["verdict"], "same");
}

#[test]
fn fewer_and_slower_steps_are_slower() {
    for pause in [Some(0), None] {
        let after = Loop { steps: 20, kernels: &[("gemm", 2, 5 * MS), ("norm", 1, 2 * MS)], pause, ..BASE };
        let sandbox = pair(Loop { pause, ..BASE }, after);
        expect(&sandbox, "slower", "step", 20.0);
        let status = |arguments| sandbox.run(arguments).code.unwrap();
        assert_eq!(
            ["diff a b", "diff a b --fail-above 15", "diff a b --fail-above 25", "diff b a --fail-above 0"].map(status),
            [0, 3, 0, 0]
        );
    }
}

#[test]
fn a_change_is_split_into_time_per_call_and_calls() {
    let [before, after] = [BASE, Loop { kernels: &[("gemm", 3, 2 * MS), ("fused", 1, MS)], ..BASE }];
    let diff = expect(&pair(Loop { jitter: 0.0, ..before }, Loop { jitter: 0.0, ..after }), "faster", "step", -30.0);
    let part = |name: &str| {
        let part = list(&diff["parts"]).iter().find(|part| part["name"] == name).unwrap();
        (
            part["status"].as_str().unwrap(),
            ["from_time_per_call_ns", "from_calls_ns"].map(|key| number(&part[key]) / MS),
        )
    };
    // 2 ms less for each of 2.5 calls on average, and one more call of 3 ms on average.
    assert_eq!(["gemm", "fused", "norm"].map(part), [("kept", [-5, 3]), ("new", [0, 1]), ("vanished", [0, -2])]);
}

#[test]
fn a_change_hides_neither_between_steps_nor_behind_pacing() {
    expect(&pair(BASE, Loop { pause: Some(3 * MS), ..BASE }), "slower", "step", 30.0);
    let slower = Loop { kernels: &[("gemm", 2, 5 * MS), ("norm", 1, 2 * MS)], pause: Some(21 * MS), ..BASE };
    expect(&pair(Loop { pause: Some(23 * MS), ..BASE }, slower), "slower", "step", 20.0);
    expect(&pair(Loop { pause: Some(56 * MS), ..BASE }, slower), "faster", "step", -50.0);
}

#[test]
fn one_hiccup_neither_makes_nor_masks_a_change() {
    for (ns, verdict, percent) in [(10 * MS, "same", 0.0), (11 * MS, "slower", 10.0)] {
        let sandbox = Sandbox::new();
        for (name, ns, hiccup) in [("a.sqlite", 10 * MS, 500 * MS), ("b.sqlite", ns, 0)] {
            sandbox.play(name, |script| {
                for step in 0..40 {
                    let ns = script.jitter(ns, 1.0) + if step == 20 { hiccup } else { 0 };
                    script.range("step", |script| script.kernel("k", 512, ns));
                }
            });
        }
        assert_eq!(expect(&sandbox, verdict, "step", percent)["statistic"], "median");
    }
}

#[test]
fn without_like_steps_whole_runs_are_compared() {
    expect(&pair(Loop { steps: 1, ..BASE }, Loop { steps: 2, ..BASE }), "slower", "run", 100.0);
    // The same work in four times as many pieces.
    let sandbox = Sandbox::new();
    sandbox.play("a.sqlite", |script| (0..20).for_each(|_| script.kernel("add", 4096, 4 * MS)));
    sandbox.play("b.sqlite", |script| (0..80).for_each(|_| script.kernel("add", 1024, MS)));
    expect(&sandbox, "same", "run", 0.0);
}

/// Runs whose steps take as many milliseconds as the lists say.
fn with_steps(before: &[i64], after: &[i64]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, steps) in [("a.sqlite", before), ("b.sqlite", after)] {
        sandbox.play(name, |script| {
            steps.iter().for_each(|ms| script.range("step", |script| script.kernel("k", 512, ms * MS)))
        });
    }
    sandbox
}

#[test]
fn large_changes_that_no_interval_shows_are_not_the_same() {
    expect(&with_steps(&[10, 10, 10], &[11, 12, 22]), "slower", "step", 50.0);
    let every_tenth: Vec<_> = (1..=40).map(|step| if step % 10 == 5 { 49 } else { 9 }).collect();
    expect(&with_steps(&[10; 40], &every_tenth), "slower", "step", 30.0);
    expect(&with_steps(&[10; 100], &[&[60; 10][..], &[10; 90]].concat()), "slower", "run", 50.0);
}

#[test]
fn more_steps_of_the_same_length_get_a_warning_and_per_run() {
    let sandbox = with_steps(&[10; 20], &[10; 50]);
    assert!(expect(&sandbox, "same", "step", 0.0)["warnings"][0].as_str().unwrap().contains("--per-run"));
    assert_eq!(sandbox.run("diff a b --per-run --fail-above 100").code, Some(3));
}

#[test]
fn a_run_that_died_early_is_not_faster() {
    let run = with_steps(&[10; 40], &[10; 2]).run("diff a b --fail-above 5");
    assert!(run.code == Some(3) && run.out.starts_with("Incomparable") && run.err.contains("cut short"), "{run:?}");
}

#[test]
fn a_filter_compares_only_what_it_keeps() {
    let sandbox = pair(BASE, Loop { kernels: &[("gemm", 2, 6 * MS), ("norm", 1, 2 * MS)], ..BASE });
    let verdict = |kernel| sandbox.run(&format!("diff a b --format json --kernel {kernel}")).json()["verdict"].clone();
    assert_eq!(["norm", "gemm"].map(verdict), ["same", "slower"]);
}

#[test]
fn an_empty_capture_is_incomparable_and_fails_the_gate() {
    let sandbox = pair(BASE, BASE);
    sandbox.sql("b.sqlite", "DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL");
    for traces in ["a b", "b a", "b b"] {
        let diff = sandbox.run(&format!("diff {traces} --step step --format json")).json();
        assert_eq!((&diff["verdict"], &diff["change_percent"]), (&"incomparable".into(), &Value::Null));
        assert_eq!(sandbox.run(&format!("diff {traces} --fail-above 1000")).code, Some(3));
    }
}

#[test]
fn markdown_and_the_plot_keep_names_as_text() {
    let sandbox = pair(BASE, Loop { kernels: &[("gemm", 2, 4 * MS), ("x|`<img src=x>` @all\n# y", 1, MS)], ..BASE });
    sandbox.sql("b.sqlite", "UPDATE TARGET_INFO_GPU SET name = '[other](http://x)'");
    let markdown = sandbox.run("diff a b --format markdown --plot d.svg").ok().out;
    let outside_code: String = markdown.split('`').step_by(2).collect();
    assert!(!["<", "@", "](", "# y"].iter().any(|markup| outside_code.contains(markup)), "{markdown}");
    assert!(markdown.starts_with("### Faster") && markdown.contains("the GPU differs"));
    let widths: Vec<_> = markdown
        .lines()
        .filter(|line| line.starts_with('|'))
        .map(|row| row.replace("\\|", "").matches('|').count())
        .collect();
    assert!(widths.len() > 4 && widths.iter().all(|&width| width == widths[0]), "{markdown}");
    assert!(crate::plots::texts(&sandbox, "d.svg").contains(&"x|`<img src=x>` @all\\n# y".into()));
    sandbox.sql("b.sqlite", "INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, end) VALUES (9, 2)");
    sandbox.run_with(["diff".into(), "--html=d.html".into(), sandbox.path("a"), sandbox.path("b")]).ok();
    let page = String::from_utf8(sandbox.read("d.html")).unwrap();
    assert!(page.contains("impossible duration") && !page.contains(sandbox.path("").to_str().unwrap()));
    sandbox.run("diff a b --plot").ok();
    assert!(sandbox.read("b_diff.png").starts_with(b"\x89PNG"));
}
