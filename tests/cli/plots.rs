//! What the pictures show, read back from their pixels and their text.

use gpusight_model::{Direction, HostMemory, MemoryKind};

use crate::support::{MS, Sandbox, US};

/// The texts of a well-formed SVG, in the order drawn.
pub fn texts(sandbox: &Sandbox, name: &str) -> Vec<String> {
    let svg = String::from_utf8(sandbox.read(name)).unwrap();
    let document = roxmltree::Document::parse(&svg).unwrap();
    let texts = document.descendants().filter(|node| node.has_tag_name("text"));
    texts.map(|node| node.text().unwrap().to_owned()).collect()
}

/// The pixels of a timeline above its legend, with their column as a share of the width.
fn pixels(sandbox: &Sandbox) -> Vec<(f64, [i32; 3])> {
    let mut reader = png::Decoder::new(std::io::Cursor::new(sandbox.read("t_timeline.png"))).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut bytes).unwrap();
    let rows = bytes.chunks(frame.line_size).take(frame.height as usize - 130);
    let row = |row: &[u8]| -> Vec<_> {
        let place = |x| f64::from(x) / f64::from(frame.width);
        (0..).zip(row.as_chunks::<3>().0).map(|(x, rgb)| (place(x), rgb.map(i32::from))).collect()
    };
    rows.flat_map(row).collect()
}

fn is_red([r, g, b]: [i32; 3]) -> bool {
    r > 180 && g < 60 && b < 60
}

fn is_green([r, g, b]: [i32; 3]) -> bool {
    g > r + 40 && g > b + 30
}

fn is_coloured(rgb: [i32; 3]) -> bool {
    rgb.iter().max().unwrap() - rgb.iter().min().unwrap() > 60
}

#[test]
fn one_slow_launch_in_a_million_stays_visible() {
    let sandbox = Sandbox::with(|script| script.kernel("k", 1, US));
    sandbox.sql(
        "t.sqlite",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 999999)
         INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, demangledName)
         SELECT i * 50000, i * 50000 + iif(i = 750000, 30000, 1000), 0, 0 FROM n",
    );
    sandbox.run("plot t").ok();
    let red: Vec<f64> = pixels(&sandbox).into_iter().filter(|pixel| is_red(pixel.1)).map(|pixel| pixel.0).collect();
    assert!(red.len() > 100 && red.iter().all(|x| (0.74..0.80).contains(x)), "{red:?}");
}

#[test]
fn ink_follows_busy_time_and_not_the_number_of_launches() {
    let ink = |ns| {
        let sandbox = Sandbox::with(|script| {
            for _ in 0..5000 {
                script.kernel("k", 1, ns);
                script.spend(496 * US);
            }
        });
        sandbox.run("plot t").ok();
        pixels(&sandbox).iter().filter(|pixel| is_coloured(pixel.1)).count() as f64
    };
    let [idle, half, full] = [10 * US, 250 * US, 499 * US].map(ink);
    assert!(idle > 0.0 && idle / full < 0.1 && (half / full - 0.5).abs() < 0.05, "{idle} {half} {full}");
}

#[test]
fn colours_follow_the_options() {
    let sandbox = Sandbox::with(|script| {
        for _ in 0..50 {
            script.kernel("short", 1, 100 * US);
            script.kernel("long", 1, 2 * MS);
        }
    });
    for (options, red_and_green) in
        [("", [true, true]), (" --color-by relative", [false, true]), (" --palette colorblind", [false, false])]
    {
        sandbox.run(&format!("plot t{options}")).ok();
        let pixels = pixels(&sandbox);
        assert_eq!([is_red, is_green].map(|is| pixels.iter().any(|pixel| is(pixel.1))), red_and_green, "{options}");
    }
}

#[test]
fn rows_are_above_the_threshold_and_the_largest_first() {
    let sandbox = Sandbox::with(|script| {
        [("k_mid", 300), ("k_edge", 20), ("k_small", 10)]
            .iter()
            .for_each(|&(name, us)| script.kernel(name, 1, us * US));
        script.graph(670 * US);
        script.use_stream(1, 1);
        (0..60).for_each(|n| script.kernel(&format!("k_{n}"), 1, 1000 * US - n));
    });
    let rows = |name| -> Vec<String> {
        let is_row = |text: &String| ["k_", "other", "[CUDA"].iter().any(|start| text.starts_with(start));
        texts(&sandbox, name).into_iter().filter(is_row).collect()
    };
    sandbox.run("plot t --as svg --device 0").ok();
    assert_eq!(rows("t_timeline.svg"), ["[CUDA graph 1]", "k_mid", "other (2 more)"]);
    assert_eq!(rows("t_summary.svg"), ["[CUDA graph 1]", "k_mid"]);
    assert!(
        ["67.0%", "30.0%", "3.0%"].iter().all(|share| texts(&sandbox, "t_timeline.svg").contains(&share.to_string()))
    );
    sandbox.run("plot t --as svg --threshold 1.9").ok();
    let largest_ten = (0..10).map(|n| format!("k_{n}"));
    let expected = ["[CUDA graph 1]", "k_mid", "k_edge"].map(String::from).into_iter().chain(largest_ten);
    assert_eq!(rows("t_summary.svg"), expected.collect::<Vec<_>>());
}

#[test]
fn copies_and_memory_are_labelled_or_said_to_be_missing() {
    let sandbox = Sandbox::with(|script| {
        let first = script.allocate(MemoryKind::Device, 3_000_000, MS);
        script.allocate(MemoryKind::Device, 2_000_000, MS);
        script.free(first, MS);
        script.copy(Direction::HostToDevice, HostMemory::Pageable, 2_000_000, MS);
        script.copy(Direction::HostToDevice, HostMemory::Pinned, 8_000_000, MS);
    });
    sandbox.run("plot t --as svg").ok();
    let copies = texts(&sandbox, "t_memops.svg").join("|");
    assert!(copies.contains("host to device, pinned|1|8.00 MB|1.00 ms|8.00 GB/s"), "{copies}");
    assert!(copies.contains("host to device, pageable|1|2.00 MB|1.00 ms|2.00 GB/s"));
    assert!(texts(&sandbox, "t_memory.svg").contains(&"peak 5.00 MB at 2.00 ms".into()));

    sandbox.sql("t.sqlite", "DROP TABLE CUDA_GPU_MEMORY_USAGE_EVENTS");
    assert!(sandbox.run("plot t -o new/folder").ok().err.contains("--cuda-memory-usage=true"));
    assert_eq!(sandbox.files("new/folder"), ["t_memops.png", "t_timeline.png"]);
}

#[test]
fn the_same_input_gives_the_same_bytes() {
    let sandbox = Sandbox::new();
    sandbox.run("demo -o d").ok();
    for (format, signature) in [("png", &b"\x89PNG"[..]), ("svg", b"<svg"), ("pdf", b"%PDF")] {
        let [first, second] = ["1", "5"].map(|threads| {
            let mut command = sandbox.program(crate::support::BINARY);
            command.args(["plot", "d", "--as", format, "-o", threads]).env("RAYON_NUM_THREADS", threads);
            crate::support::Run::of(&mut command).ok().out.lines().map(|path| sandbox.read(path)).collect::<Vec<_>>()
        });
        assert!(first.len() >= 4 && first.iter().all(|bytes| bytes.starts_with(signature)) && first == second);
    }
}
