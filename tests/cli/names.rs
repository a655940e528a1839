//! Names from a trace stay text in every output.

use std::collections::BTreeSet;

use crate::support::{MS, Sandbox, list};

const FORMULAS: [&str; 4] = ["=cmd|' /c calc'!A1", "+1+1", "@SUM(A1)", "-2+3"];

fn names() -> Vec<String> {
    let odd =
        ["say \"hi\", it's $a_b_c$", "</text><script>&amp;", "a\x1b[2Jb\nc\rd\u{202e}e", "'); DROP TABLE t; --", "核"];
    let long = ["a", "b"].map(|end| format!("void {}<int>({end})", "k".repeat(100_000)));
    FORMULAS.into_iter().chain(odd).map(String::from).chain(long).collect()
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with(|script| {
        for name in names().into_iter().chain(["bytes".into()]).cycle().take(120) {
            script.range(&name, |script| script.kernel(&name, 1, MS));
            script.call(&name, 3 * MS);
        }
    });
    sandbox.sql(
        "t.sqlite",
        "UPDATE StringIds SET value = CAST(x'61ff00fe' AS TEXT) WHERE value = 'bytes';
         UPDATE TARGET_INFO_GPU SET name = '=' || char(27) || '[31m<b>'; UPDATE PROCESSES SET name = char(7, 155)",
    );
    sandbox
}

#[test]
fn in_terminals_csv_and_json() {
    let sandbox = sandbox();
    let reports = "stats t -r work,cuda_gpu_kern_sum,cuda_api_sum,nvtx_sum,nvtx_gpu_proj_sum,cuda_kern_exec_sum";
    for command in ["info t", reports, "analyze t --all", "stats t -r steps,gaps", "diff t t"] {
        for format in ["table", "csv", "json"] {
            let run = sandbox.run(&format!("{command} --format {format}")).ok();
            let steers = |c: char| c.is_control() && c != '\n' || c == '\u{202e}';
            assert!(!run.out.contains(steers) && !run.err.contains(steers), "{command} {format}");
            assert!(format != "table" || run.out.lines().all(|line| line.chars().count() < 300));
        }
    }

    let stats = sandbox.run("stats t --format json").json();
    let found: BTreeSet<_> =
        list(&stats["reports"][0]["rows"]).iter().map(|row| row["name"].as_str().unwrap().to_owned()).collect();
    assert_eq!(found, names().into_iter().chain(["a\\xff\0\\xfe".into()]).collect());

    sandbox.run("plot t --tables").ok();
    let timeline = crate::support::parse_csv(&String::from_utf8(sandbox.read("t_timeline.csv")).unwrap());
    for rows in [sandbox.run("stats t -r cuda_gpu_kern_sum --format csv").csv(), timeline] {
        let cells: BTreeSet<_> = rows[1..].iter().map(|row| row.last().unwrap().clone()).collect();
        assert_eq!(cells.len(), found.len());
        assert!(FORMULAS.iter().all(|formula| cells.contains(&format!("'{formula}"))));
        assert!(cells.contains("say \"hi\", it's $a_b_c$"));
    }
    assert_eq!(String::from_utf8(sandbox.read("t_top_kernels.txt")).unwrap().lines().count(), found.len());
}

#[test]
fn in_pictures() {
    let sandbox = sandbox();
    for format in ["png", "pdf", "svg"] {
        sandbox.run(&format!("plot t --as {format}")).ok();
    }
    let texts = crate::plots::texts(&sandbox, "t_summary.svg");
    for name in ["say \"hi\", it's $a_b_c$", "</text><script>&amp;", "a\\x1b[2Jb\\nc\\rd\\u{202e}e", "\\u{6838}"] {
        assert!(texts.iter().any(|text| text == name), "{name} is not in {texts:?}");
    }
    assert_eq!(texts.iter().filter(|text| text.starts_with("kkk")).collect::<BTreeSet<_>>().len(), 2);
}
