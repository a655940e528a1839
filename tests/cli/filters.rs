//! The filters that all trace commands share.

use crate::support::{MS, Sandbox, list};

/// `a` runs from 0.006 to 1.006 ms, `b` until 2.014 on the same GPU, and `c` until 3.022 on GPU 3.
fn sandbox() -> Sandbox {
    Sandbox::with(|script| {
        script.range("first1", |script| script.kernel("a", 1, MS));
        script.synchronise();
        script.range("second", |script| script.kernel("b", 1, MS));
        script.synchronise();
        script.use_stream(3, 1);
        script.range("second", |script| script.kernel("c", 1, MS));
    })
}

#[test]
fn each_keeps_what_it_says() {
    let sandbox = sandbox();
    for (filter, kept) in [
        ("--pid 4242", "abc"),
        ("--from 1.5ms", "bc"),
        ("--to 1500us", "ab"),
        ("--from 1.2ms --to 1.3ms", "b"),
        ("--device 3", "c"),
        ("--kernel ^[ac]$", "ac"),
        ("--range second", "bc"),
        ("--range first#", "a"),
        ("--range second --device 0", "b"),
    ] {
        let stats = sandbox.run(&format!("stats t --format json {filter}")).json();
        let rows = list(&stats["reports"][0]["rows"]);
        assert_eq!(rows.iter().map(|row| row["name"].as_str().unwrap()).collect::<String>(), kept, "{filter}");
        assert!(rows.iter().all(|row| row["total_ns"] == MS), "events are kept whole");
    }
    let calls = sandbox.run("stats t -r cuda_api_sum --format csv --range second").csv();
    assert_eq!((calls.len(), calls[1][2].as_str(), calls[1][8].as_str()), (2, "2", "cudaLaunchKernel"));
}

#[test]
fn a_slip_is_an_error_that_lists_the_choices() {
    let sandbox = sandbox();
    sandbox.run("stats t --device 1").fails_with(&["--device 1", "0, 3"]);
    sandbox.run("plot t --pid 1").fails_with(&["--pid 1", "4242"]);
    sandbox.run("info t --kernel z").fails_with(&["--kernel z", "a, b, c"]);
    sandbox.run("stats t --range third").fails_with(&["--range third", "\"second\""]);
    assert!(sandbox.run("stats t --from 9s").ok().err.contains("no GPU work passes the filters"));
}
