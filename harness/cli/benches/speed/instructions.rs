//! Warp instructions a second on one core, with every check on, beside a plain Rust loop that does the same work.

use crate::{Setting, timed};
use anyhow::{Result, anyhow, ensure};
use nvconform_isa::{Invocation, invocation::Contents};
use nvconform_machine::Options;
use nvconform_ptx::{Emulator, Program};
use std::hint::black_box;

const BLOCK: u32 = 256;

/// The rounds of the arithmetic kernels' loops.
const ROUNDS: u32 = 256;

/// Each thread has its word of `x` in `v`, and leaves in `y` what the body makes of that.
struct Workload {
    name: &'static str,
    /// `at` is the address of the thread's word in `x`.
    body: String,
    /// For a kernel that is about memory, the loads and stores of each warp.
    accesses: Option<u64>,
    plain: fn(&[u32], usize) -> u32,
}

fn looped(statements: &str) -> String {
    format!(
        "mov.b32 w, v; mov.u32 n, 0;\nagain: {statements} {statements} add.u32 n, n, 1; setp.lt.u32 p, n, {ROUNDS}; @p bra again;"
    )
}

/// Four more loads, from the words whose indices differ in these bits.
const PARTNERS: [usize; 4] = [1 << 5, 1 << 8, 1 << 10, 1 << 12];

/// An odd factor, which sends neighbouring threads far apart.
const SCATTER: u32 = 2_654_435_761;

fn workloads() -> [Workload; 4] {
    let gather = |index: String| format!("{index} mad.wide.u32 at, w, 4, x; ld.global.u32 w, [at]; add.u32 v, v, w;");
    [
        Workload {
            name: "f32 arithmetic",
            body: "cvt.rn.f32.u32 v, v;".to_string()
                + &looped(
                    "fma.rn.f32 v, v, 0f3F000000, w; mul.rn.f32 w, v, 0f3E800000; add.rn.f32 v, v, 0f3F800000; max.f32 w, w, 0f40000000;",
                ),
            accesses: None,
            plain: |x, thread| {
                let step = |(v, w): (f32, f32), _| {
                    // Halving is exact, so this rounds once, as the fused instruction does.
                    let v = v * 0.5 + w;
                    (v + 1.0, (v * 0.25).max(2.0))
                };
                (0..2 * ROUNDS).fold((x[thread] as f32, x[thread] as f32), step).0.to_bits()
            },
        },
        Workload {
            name: "integer arithmetic",
            body: looped("mad.lo.u32 v, v, 1664525, w; shr.u32 w, v, 13; xor.b32 v, v, w; add.u32 w, w, 12345;"),
            accesses: None,
            plain: |x, thread| {
                let step = |(v, w): (u32, u32), _| {
                    let v = v.wrapping_mul(1_664_525).wrapping_add(w);
                    (v ^ v >> 13, (v >> 13) + 12345)
                };
                (0..2 * ROUNDS).fold((x[thread], x[thread]), step).0
            },
        },
        Workload {
            name: "global loads and stores, coalesced",
            body: PARTNERS.map(|bit| gather(format!("xor.b32 w, t, {bit};"))).concat(),
            accesses: Some(2 + PARTNERS.len() as u64),
            plain: |x, thread| PARTNERS.iter().fold(x[thread], |sum, bit| sum.wrapping_add(x[thread ^ bit])),
        },
        Workload {
            name: "global loads and stores, a third of them scattered",
            body: gather(format!("mul.lo.u32 w, t, {SCATTER}; and.b32 w, w, last;")),
            accesses: Some(3),
            plain: |x, thread| x[thread].wrapping_add(x[thread * SCATTER as usize % x.len()]),
        },
    ]
}

pub fn measure(setting: &Setting) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(setting.seed);
    for workload in workloads() {
        let sizes = if workload.accesses.is_some() { [1 << 16, 1 << 24] } else { [1 << 13, 1 << 20] };
        for threads in sizes {
            let x: Vec<u32> = (0..threads).map(|_| rng.u32(..)).collect();
            compare(&workload, &x)?;
        }
    }
    Ok(())
}

fn compare(Workload { name, body, accesses, plain }: &Workload, x: &[u32]) -> Result<()> {
    let program = Program::parse(&format!(
        ".entry k(.param .u64 input, .param .u64 output) {{ .reg .b32 t, v, w, n, last; .reg .b64 x, y, at; .reg .pred p;\n\
         ld.param.u64 x, [input]; ld.param.u64 y, [output]; mov.u32 last, {}; mov.u32 t, %ctaid.x;\n\
         mad.lo.u32 t, t, {BLOCK}, %tid.x; mad.wide.u32 at, t, 4, x; ld.global.u32 v, [at];\n{body}\n\
         mad.wide.u32 at, t, 4, y; st.global.u32 [at], v; }}",
        x.len() - 1
    ))?;
    let bytes = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let invocation = Invocation {
        grid: [x.len() as u32 / BLOCK, 1, 1],
        block: Some([BLOCK, 1, 1]),
        arguments: [0, 1].map(|buffer| Contents::reference(buffer, 0, None)).into(),
        buffers: vec![("x".into(), bytes(x).into()), ("y".into(), vec![0; 4 * x.len()].into())],
        ..Invocation::default()
    };
    let (mut emulator, options) = (Emulator::default(), Options { steps: u64::MAX, ..Options::default() });
    let grid = emulator.machine.prepare(&program.linkage, &invocation).map_err(|reason| anyhow!(reason))?;
    let ((), emulated) =
        timed(|| emulator.launch_loaded(&program, &grid, &options).map_err(|ending| anyhow!(ending.stop)))?;
    let (y, native) = timed(|| Ok((0..x.len()).map(|thread| plain(black_box(x), thread)).collect::<Vec<_>>()))?;
    ensure!(emulator.machine.buffers(&invocation).nth(1) == Some(("y", &bytes(&y))), "{name}: the two results differ");
    let millions = emulator.machine.steps() as f64 / 1e6;
    let alone = accesses
        .map(|each| format!(", of which {:.1} load or store", (each * x.len() as u64 / 32) as f64 / 1e6 / emulated));
    println!(
        "{name}, {} threads: {:.1} million warp instructions/s{}; plain Rust {:.0}",
        x.len(),
        millions / emulated,
        alone.unwrap_or_default(),
        millions / native
    );
    Ok(())
}
