//! Moves and control flow against Rust's, in small kernels.

mod common;

use nvconform_ptx::{MAX_PTX_BYTES, Program};

/// Runs `body` with `a` and `b` loaded for each thread, and returns each one's `r`.
fn run(body: &str, inputs: &[[u32; 2]]) -> Vec<u32> {
    let body = format!(".reg .b32 r; .reg .b16 h<2>; .reg .pred q<2>;\n{body} mov.b32 d, r;");
    let rows: Vec<_> = inputs.iter().map(|row| row.map(u64::from)).collect();
    common::evaluate(&body, &[32, 32], 32, &rows).into_iter().map(|result| result as u32).collect()
}

type Meaning = fn(u32, u32) -> u32;

#[test]
fn instructions_compute_what_rust_does() {
    let programs: &[(&str, Meaning)] = &[
        ("mov.b32 {h0, h1}, a; mov.b32 r, {h1, h0};", |a, _| a.rotate_left(16)),
        ("ld.global.s8 r, [at_+1];", |a, _| i32::from((a >> 8) as i8) as u32),
        ("setp.lt.s32 q0, a, b; selp.b32 r, 7, b, q0;", |a, b| if (a as i32) < b as i32 { 7 } else { b }),
        ("setp.gt.u32 q0, a, b; not.pred q1, q0; mov.b32 r, a; @!q1 mov.b32 r, b;", u32::min),
        // Lanes leave the loop one by one, and must all be back for the aligned barrier.
        (
            "mov.b32 r, 0; and.b32 a, a, 7; top: setp.eq.b32 q0, a, 0; @q0 bra out; add.s32 r, r, a; sub.s32 a, a, 1; bra top; out: bar.sync 0;",
            |a, _| (0..=a & 7).sum(),
        ),
        (
            "setp.lt.u32 q0, a, b; @q0 bra less; mov.b32 r, 1; bra.uni both; less: { .reg .b32 a; mov.b32 a, 2; mov.b32 r, a; } both: bar.sync 0; add.s32 r, r, a;",
            |a, b| a.wrapping_add(1 + u32::from(a < b)),
        ),
    ];
    let mut rng = fastrand::Rng::with_seed(0);
    for (body, meaning) in programs.iter().cycle().take(8 * programs.len()) {
        let mut word = || [0, 1, 31, 32, 1 << 31, !0, rng.u32(..), rng.u32(..)][rng.usize(..8)];
        let inputs: Vec<_> = (0..32).map(|_| [word(), word()]).collect();
        assert_eq!(
            run(body, &inputs),
            inputs.iter().map(|&[a, b]| meaning(a, b)).collect::<Vec<_>>(),
            "{body} on {inputs:x?}"
        );
    }
}

#[test]
fn the_parser_refuses_what_it_does_not_know_or_cannot_hold() {
    let error = |body: &str| {
        Program::parse(&format!(".entry k(.param .u64 p) {{\n.reg .b32 r<2>;\n{body}\n}}")).err().unwrap().to_string()
    };
    assert!(error("add.sideways.s32 r0, r1, 1;").starts_with("line 3: unknown instruction"));
    assert!(error("add.s32 r2, r1, 1;").contains("`r2` is not declared") && error("bra nowhere;").contains("no label"));
    assert!(
        error(&"{".repeat(100)).contains("nest deeper") && error(&" ".repeat(MAX_PTX_BYTES)).contains("longer than")
    );
}
