//! Floating-point arithmetic.
//!
//! `sqrt.f` has no row, because its precision and its flushing are whatever the compiler's options say. Nor have
//! `ex2.approx.d` and `lg2.approx.d`, which name instructions that PTX lacks.

use super::{Row, row};

pub const ROWS: &[Row] = &[
    row("(add|mul|div)(.r[nzmp])(.ftz)?(.sat)?.(?:f|d|v2f16|b?f16(?:x2)?)", "<1><2><3><4>.<float> $d, $0, $1;"),
    row("fma(.r[nzmp])(.ftz)?(.sat|.relu)?.(?:f|d|b?f16(?:x2)?)", "fma<1><2><3>.<float> $d, $0, $1, $2;"),
    // Since LLVM 24 the rounding is an argument, numbered as in `llvm::RoundingMode`.
    row("f(add|mul)(.ftz)?(.sat)?", "<1>.<#2:rz|rn|rp|rm><2><3>.<float> $d, $0, $1;"),
    row("fma(.ftz)?(.sat|.relu)?", "fma.<#3:rz|rn|rp|rm><1><2>.<float> $d, $0, $1, $2;"),
    row("fma.rn.oob(.relu)?", "fma.rn.oob<1>.<float> $d, $0, $1, $2;"),
    row("(rcp|sqrt)(.r[nzmp])(.ftz)?.[fd]", "<1><2><3>.<float> $d, $0;"),
    row("f(min|max)(.ftz)?(.nan)?(.xorsign.abs)?.(?:f|d|b?f16(?:x2)?)", "<1><2><3:|.NaN><4>.<float> $d, $0, $1;"),
    row("fabs(.ftz)?(?:.[fd])?", "abs<1>.<float> $d, $0;"),
    row("(abs|neg).bf16(?:x2)?", "<1>.<float> $d, $0;"),
    row("floor(.ftz)?.[fd]", "cvt.rmi<1>.<float>.<float> $d, $0;"),
    row("ceil(.ftz)?.[fd]", "cvt.rpi<1>.<float>.<float> $d, $0;"),
    row("trunc(.ftz)?.[fd]", "cvt.rzi<1>.<float>.<float> $d, $0;"),
    // Unlike C's `round`, it takes ties to even: NVIDIA's libdevice defines `rint` by it.
    row("round(.ftz)?.[fd]", "cvt.rni<1>.<float>.<float> $d, $0;"),
    row("saturate(.ftz)?.[fd]", "cvt<1>.sat.<float>.<float> $d, $0;"),
    row("div.(approx|full)(.ftz)?(?:.f)?", "div.<1><2>.f32 $d, $0, $1;"),
    row("(sin|cos|lg2|sqrt).approx(.ftz)?.f", "<1>.approx<2>.f32 $d, $0;"),
    row("(rcp|rsqrt).approx(.ftz)?.[fd]", "<1>.approx<2>.<float> $d, $0;"),
    row("ex2.approx(.ftz)?(?:.f|.f16x2)?", "ex2.approx<1>.<float> $d, $0;"),
    row("tanh.approx.f32", "tanh.approx.f32 $d, $0;"),
];
