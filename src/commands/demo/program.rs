//! The demo's made-up program: a small training loop with planted faults.

use gpusight_model::{Direction, HostMemory, MemoryKind, Script, Trace};

pub const FAULTS: &str = "  - three launches of softmax_rows take 30 times as long as the rest
  - attention_backward gets slower with every step
  - every batch is copied from pageable memory while the GPU waits
  - the GPU stands idle while checkpoints are written
  - every step leaks 24 MB
";

const US: i64 = 1_000;
const MS: i64 = 1_000_000;
const MB: u64 = 1_000_000;

const STEPS: i64 = 120;
const LAYERS: i64 = 4;
const SLOW_STEPS: [i64; 3] = [23, 58, 97];
const STEPS_PER_CHECKPOINT: i64 = 40;

const GEMM: &str = "void demo::gemm_tile<demo::half, (int)128, (int)64>(const T1 *, const T1 *, T1 *, int)";
const GEMM_GRADIENT: &str = "void demo::gemm_tile<float, (int)64, (int)64>(const T1 *, const T1 *, T1 *, int)";
const ATTENTION: &str = "demo::attention_forward(demo::Tensor, demo::Tensor, demo::Tensor)";
const ATTENTION_BACKWARD: &str = "demo::attention_backward(demo::Tensor, demo::Tensor, demo::Tensor)";
const SOFTMAX: &str = "demo::softmax_rows(float *, int, int)";
const GELU: &str = "void demo::elementwise_kernel<(int)4, demo::ops::GeluFunctor<demo::half, float>>(int, T2)";
const ADD: &str = "void demo::elementwise_kernel<(int)4, demo::ops::AddFunctor<demo::half, float>>(int, T2)";
const NORM: &str = "demo::layer_norm(const float *, float *, int)";
const LOSS: &str = "demo::cross_entropy(const float *, const int *, float *)";

pub fn trace() -> Trace {
    let mut script = Script::new(1);
    script.call("cuInit", 35 * MS);
    let staging = script.allocate(MemoryKind::Pinned, 320 * MB, 14 * MS);
    let weights = script.allocate(MemoryKind::Device, 1_300 * MB, 900 * US);
    let activations = script.allocate(MemoryKind::Device, 900 * MB, 700 * US);
    script.range("load weights", |script| {
        for tensor in 0..48 {
            let bytes = (1_500 << (tensor % 16)) + 40_000 * (tensor / 16) * (tensor % 16);
            upload(script, HostMemory::Pinned, bytes);
        }
        script.synchronise();
    });
    for number in 0..STEPS {
        script.range(&format!("step {}", number + 1), |script| step(script, number));
        if (number + 1) % STEPS_PER_CHECKPOINT == 0 && number + 1 < STEPS {
            script.range("save checkpoint", checkpoint);
        }
    }
    [activations, weights, staging].into_iter().for_each(|allocation| script.free(allocation, 500 * US));
    script.finish()
}

/// Pinned memory reaches 24 GB/s and pageable memory 7, after a fixed delay.
fn upload(script: &mut Script, host: HostMemory, bytes: u64) {
    let bytes_per_ns = if host == HostMemory::Pinned { 24 } else { 7 };
    let ns = script.jitter(2 * US + bytes as i64 / bytes_per_ns, 12.0);
    script.copy(Direction::HostToDevice, host, bytes, ns);
}

fn kernel(script: &mut Script, name: &str, blocks: u32, ns: i64) {
    let ns = script.jitter(ns, 9.0);
    script.kernel(name, blocks, ns);
}

fn step(script: &mut Script, number: i64) {
    script.range("load batch", |script| {
        let bytes = script.jitter(12 * MB as i64, 15.0);
        upload(script, HostMemory::Pageable, bytes as u64);
    });
    script.range("forward", |script| {
        for layer in 0..LAYERS {
            kernel(script, NORM, 512, 18 * US);
            kernel(script, GEMM, 768, 210 * US);
            kernel(script, ATTENTION, 384, 260 * US);
            let factor = if layer == 2 && SLOW_STEPS.contains(&number) { 30 } else { 1 };
            let ns = script.jitter(240 * US, 2.0);
            script.kernel(SOFTMAX, 2048, factor * ns);
            kernel(script, GEMM, 3072, 520 * US);
            kernel(script, GELU, 4096, 85 * US);
            kernel(script, ADD, 4096, 22 * US);
        }
        kernel(script, LOSS, 256, 60 * US);
        script.allocate(MemoryKind::Device, 24 * MB, 40 * US);
    });
    script.range("backward", |script| {
        script.memset(32 * MB, 45 * US);
        for _ in 0..LAYERS {
            kernel(script, GEMM_GRADIENT, 1536, 390 * US);
            kernel(script, ATTENTION_BACKWARD, 384, 300 * US + 3 * US * number);
        }
    });
    script.range("optimizer", |script| {
        let ns = script.jitter(750 * US, 5.0);
        script.graph(ns);
        let ns = script.jitter(2 * US, 20.0);
        script.copy(Direction::DeviceToHost, HostMemory::Pinned, 4_096, ns);
        script.synchronise();
    });
}

fn checkpoint(script: &mut Script) {
    let scratch = script.allocate(MemoryKind::Device, 1_300 * MB, 700 * US);
    for _ in 0..4 {
        let ns = script.jitter(3 * MS, 10.0);
        script.copy(Direction::DeviceToHost, HostMemory::Pinned, 75 * MB, ns);
    }
    script.synchronise();
    script.os_call("fwrite", 95 * MS);
    script.os_call("fsync", 30 * MS);
    script.free(scratch, 400 * US);
}
