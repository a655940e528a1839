//! What cannot be read gets one message and exit status 1.

use std::io::Write;
use std::process::Command;

use crate::support::{Run, Sandbox, list};
use crate::{COMMANDS, sample};

fn all_refuse(sandbox: &Sandbox, name: &str, cause: &str) {
    let before = sandbox.files("");
    COMMANDS.iter().for_each(|command| sandbox.run(&format!("{command} {name}")).fails_with(&[name, cause]));
    assert!(sandbox.files("").iter().all(|name| name == ".cache" || before.contains(name)));
}

#[test]
fn files_that_are_no_whole_trace() {
    let sandbox = Sandbox::with(|script| sample(script, 3000));
    let whole = sandbox.read("t.sqlite");
    for (name, bytes, cause) in [
        ("empty", &b""[..], "empty"),
        ("text", b"start,end\n1,2\n", "not a trace"),
        ("pointer", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("signature", &whole[..9], "truncated"),
        ("header", &whole[..60], "truncated"),
        ("half", &whole[..whole.len() / 2], "truncated"),
        ("nearly", &whole[..whole.len() - 1], "truncated"),
        ("stream", b"\0\xff\0\xff\0\xff\0\xff and so on", "QdstrmImporter"),
    ] {
        sandbox.write(name, bytes);
        all_refuse(&sandbox, name, cause);
    }
    for (name, sql, cause) in [
        ("shop", "CREATE TABLE orders (id)", "not a trace"),
        ("remnant", "CREATE TABLE StringIds (id, value); CREATE TABLE ProcessStreams (x)", "failed"),
        ("rocpd", "CREATE TABLE rocpd_kernel_dispatch (x)", "rocpd convert"),
    ] {
        sandbox.sql(name, sql);
        all_refuse(&sandbox, name, cause);
    }
    all_refuse(&sandbox, "absent", "no such file");
    Run::of(Command::new("mkfifo").arg(sandbox.path("pipe"))).ok();
    all_refuse(&sandbox, "pipe", "not a file");
}

#[test]
fn a_damaged_page_is_refused_or_was_not_needed() {
    let sandbox = Sandbox::with(|script| sample(script, 1500));
    let (whole, right) = (sandbox.read("t.sqlite"), sandbox.run("stats t.sqlite").ok().out);
    let mut refused = 0;
    for page in 0..whole.len() / 4096 {
        for filler in [0, 0xff] {
            let mut bytes = whole.clone();
            bytes[page * 4096..][..4096].fill(filler);
            sandbox.write("hit.sqlite", bytes);
            match sandbox.run("stats hit.sqlite") {
                run if run.code == Some(0) => assert_eq!(run.out, right, "page {page}"),
                run => {
                    run.fails_with(&["hit.sqlite"]);
                    refused += 1;
                }
            }
        }
    }
    assert!(refused > 20);
}

#[test]
fn values_of_the_wrong_kind_are_damage() {
    for (change, cause) in [("start = 'soon'", "should be a number"), ("end = NULL", "no end")] {
        let sandbox = Sandbox::with(|script| sample(script, 5));
        sandbox.sql("t.sqlite", &format!("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET {change} WHERE rowid = 3"));
        all_refuse(&sandbox, "t.sqlite", cause);
    }
}

#[test]
fn impossible_times_are_left_out_and_counted() {
    let sandbox = Sandbox::with(|script| sample(script, 5));
    sandbox.sql(
        "t.sqlite",
        "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET end = 0 WHERE rowid = 2;
         UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET start = -9223372036854775808, end = 9223372036854775807 WHERE rowid = 3",
    );
    let info = sandbox.run("info t --format json").json();
    assert_eq!(info["devices"][0]["kernels"], 3);
    assert!(list(&info["warnings"])[0].as_str().unwrap().contains("2 events with an impossible duration"));
    assert!(sandbox.run("plot t").ok().err.contains("impossible duration"));
}

#[test]
fn a_cut_archive_and_a_bomb() {
    let sandbox = Sandbox::with(|script| sample(script, 3000));
    let packed = zstd::encode_all(&sandbox.read("t.sqlite")[..], 3).unwrap();
    sandbox.write("cut.zst", &packed[..packed.len() / 2]);
    all_refuse(&sandbox, "cut.zst", "damaged");

    let mut bomb = zstd::Encoder::new(Vec::new(), 1).unwrap();
    let zeros = vec![0; 1 << 20];
    (0..300).for_each(|_| bomb.write_all(&zeros).unwrap());
    sandbox.write("bomb.zst", bomb.finish().unwrap());
    sandbox.run("info bomb.zst").fails_with(&["bomb.zst", "times its size"]);
    assert_eq!(sandbox.files(".cache/gpusight/exports"), [""; 0]);
}

#[test]
fn wrong_usage_is_status_2() {
    let sandbox = Sandbox::with(|script| sample(script, 1));
    for arguments in [
        "stats",
        "stats t -r nothing",
        "stats t --from 5",
        "stats t --from 2s --to 1s",
        "stats t --kernel (",
        "stats t -r nvtx_sum --by grid",
        "plot t --threshold 101",
        "plot t --as gif",
    ] {
        assert_eq!(sandbox.run(arguments).code, Some(2), "{arguments}");
    }
}
