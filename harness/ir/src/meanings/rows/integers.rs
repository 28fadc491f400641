//! Integer arithmetic, and operations on bits.

use super::{Row, row};

pub const ROWS: &[Row] = &[
    row("mulhi.(u?(?:s|i|ll))", "mul.hi.<type 1> $d, $0, $1;"),
    row("mul24.(u?i)", "mul24.lo.<type 1> $d, $0, $1;"),
    row("sad.(u?(?:s|i|ll))", "sad.<type 1> $d, $0, $1, $2;"),
    row("idp4a.([su]).([su])", "dp4a.<1>32.<2>32 $d, $0, $1, $2;"),
    row("idp2a.([su]).([su])", "dp2a.<#2:lo|hi>.<1>32.<2>32 $d, $0, $1, $3;"),
    row("prmt(.f4e|.b4e)?", "prmt.b32<1> $d, $0, $1, $2;"),
    // These modes select no byte of the second source.
    row("prmt(.rc8|.rc16|.ecl|.ecr)", "prmt.b32<1> $d, $0, 0, $1;"),
    // The intrinsic takes the high word first, and the instruction the low one.
    row("fsh([lr]).clamp", "shf.<1>.clamp.b32 $d, $1, $0, $2;"),
    row("flo.([su])", "bfind<#1:|.shiftamt>.<1><bits 0> $d, $0;"),
    row("(?:(s)|z)ext.(wrap|clamp)", "szext.<2>.<1:u|s>32 $d, $0, $1;"),
    row("bmsk.(wrap|clamp)", "bmsk.<1>.b32 $d, $0, $1;"),
    row("fns", "fns.b32 $d, $0, $1, $2;"),
    // The rest are retired in favour of plain IR.
    row("abs.(i|ll)", "abs.<type 1> $d, $0;"),
    row("(min|max).(u?(?:s|i|ll))", "<1>.<type 2> $d, $0, $1;"),
    row("(clz|popc).(?:i|ll)", "<1>.b<bits 0> $d, $0;"),
    row("brev(32|64)", "brev.b<1> $d, $0;"),
    row("rotate.b32", "shf.l.wrap.b32 $d, $0, $0, $1;"),
    row(
        "rotate(.right)?.b64",
        ".reg .b32 amount; .reg .b64 kept, wrapped; and.b32 amount, $1, 63; <1:shl|shr>.b64 kept, $0, amount; \
         sub.u32 amount, 64, amount; <1:shr|shl>.b64 wrapped, $0, amount; or.b64 $d, kept, wrapped;",
    ),
    row("swap.lo.hi.b64", ".reg .b32 low, high; mov.b64 {low, high}, $0; mov.b64 $d, {high, low};"),
];
