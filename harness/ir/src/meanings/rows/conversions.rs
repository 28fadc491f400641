//! Conversions between numbers, and moves of their bits.
//!
//! `bf2h.rn.ftz` has no row, because PTX has `.ftz` only on conversions to or from `f32`.

use super::{Row, computed, row};
use crate::meanings::{
    site::{Outcome, Site},
    template::group,
};
use regex::Captures;

pub const ROWS: &[Row] = &[
    row("([fd])2(u?i|u?ll)(.r[nzmp])(.ftz)?", "cvt<3>i<4>.<type 2>.<type 1> $d, $0;"),
    row("(u?i|u?ll)2([fd])(.r[nzmp])", "cvt<3>.<type 2>.<type 1> $d, $0;"),
    row("d2f(.r[nzmp])(.ftz)?", "cvt<1><2>.f32.f64 $d, $0;"),
    row("f2h.rn(.ftz)?", "cvt.rn<1>.f16.f32 $d, $0;"),
    row("bf2h.rn", "cvt.rn.f16.bf16 $d, $0;"),
    row("h2f", "cvt.f32.f16 $d, $0;"),
    row("f2tf32(.rna|.r[nz])(.relu)?(.satfinite)?", "cvt<1><2><3>.tf32.f32 $d, $0;"),
    row("f2(b?f16)(.r[nz])(.relu)?(.satfinite)?", "cvt<2><3><4><#1:|.pzo>.<1>.f32 $d, $0;"),
    row("ff2(b?f16x2)(.r[nz])(.relu)?(.satfinite)?", "cvt<2><3><4><#2:|.pzo>.<1>.f32 $d, $0, $1;"),
    row("ff2(b?f16x2).rs(.relu)?(.satfinite)?", "cvt.rs<2><3>.<1>.f32 $d, $0, $1, $2;"),
    row("f32x4.to.(e[2-5]m[1-3]x4).rs(.relu)?.satfinite", "cvt.rs<2>.satfinite.<1>.f32 $d, {$0[*]}, $1;"),
    computed(
        "(ff|b?f16x2).to.(u?e[2-8]m[0-3]x2|s2f6x2)(.r[nzp])(.relu)?(.satfinite)?(?:.scale.(n[12]).ue8m0)?",
        narrow_pair,
    ),
    computed("(u?e[2-8]m[0-3]x2|s2f6x2).to.(b?f16x2)(?:.rn)?(.relu)?(.satfinite)?(.scale.n2.ue8m0)?", widen_pair),
    row("lohi.i2d", "mov.b64 $d, {$0, $1};"),
    row("d2i.(?:(lo)|hi)", ".reg .b32 other; mov.b64 {<1:other, $d|$d, other>}, $0;"),
    row("bitcast.(?:f2i|i2f|d2ll|ll2d)|move.(?:i16|i32|i64|float|double|ptr)", "mov.b<bits> $d, $0;"),
];

/// A pair of 4-bit floats is one byte in PTX, and the low byte of an `i16` in the IR.
const BYTE_PAIR: &str = "e2m1x2";

/// From two floats, or a pair of halves, to a pair of a format of 8 bits or fewer.
fn narrow_pair(name: &Captures, _: &mut Site) -> Outcome<String> {
    let (mut operands, mut count) = if &name[1] == "ff" { ("$0, $1".to_string(), 2) } else { ("$0".to_string(), 1) };
    // PTX has these conversions only with `.satfinite`, so the names of the first ones do not mention it.
    let finite = if name[2].starts_with('e') { ".satfinite" } else { "<5>" };
    let (mut before, mut scaled) = (String::new(), "");
    if let factors @ ("n1" | "n2") = group(name, 6) {
        scaled = ".scaled::<6>::ue8m0";
        if factors == "n1" {
            before = format!(".reg .b8 scale; cvt.u8.u16 scale, ${count}; ");
            operands += ", scale";
        } else {
            operands += &format!(", ${count}");
        }
        count += 1;
    }
    let instruction = format!("{before}cvt<3><4>{finite}<#{count}:|.pzo>{scaled}.<2>.<type 1>");
    Ok(match &name[2] {
        BYTE_PAIR => format!(".reg .b8 pair; {instruction} pair, {operands}; cvt.u16.u8 $d, pair;"),
        _ => format!("{instruction} $d, {operands};"),
    })
}

fn widen_pair(name: &Captures, _: &mut Site) -> Outcome<String> {
    let (before, source) =
        if &name[1] == BYTE_PAIR { (".reg .b8 pair; cvt.u8.u16 pair, $0; ", "pair") } else { ("", "$0") };
    Ok(format!("{before}cvt.rn<3><4><5:|.scaled::n2::ue8m0>.<2>.<1> $d, {source}<5:|, $1>;"))
}
