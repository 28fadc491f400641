//! Tensor memory: its allocation, and moves between it and registers.

use super::{Row, computed, row};
use crate::meanings::site::{Outcome, Site};
use regex::Captures;

pub const ROWS: &[Row] = &[
    row(
        "tcgen05.alloc(?:.shared)?.cg([12])",
        "tcgen05.alloc<#2:|.exclusive>.cta_group::<1>.sync.aligned<space 0>.b32 [$0], $1;",
    ),
    row("tcgen05.dealloc.cg([12])", "tcgen05.dealloc<#2:|.exclusive>.cta_group::<1>.sync.aligned.b32 $0, $1;"),
    row("tcgen05.relinq.alloc.permit.cg([12])", "tcgen05.relinquish_alloc_permit.cta_group::<1>.sync.aligned;"),
    row("tcgen05.wait.(ld|st)", "tcgen05.wait::<1>.sync.aligned;"),
    row("tcgen05.fence.(before|after).thread.sync", "tcgen05.fence::<1>_thread_sync;"),
    row("tcgen05.ld.([0-9]+x[0-9]+b.x[0-9]+)", "tcgen05.ld.sync.aligned.<1><#1:|.pack::16b>.b32 {$d[*]}, [$0];"),
    row("tcgen05.st.([0-9]+x[0-9]+b.x[0-9]+)", "tcgen05.st.sync.aligned.<1><#2:|.unpack::16b>.b32 [$0], {$1[*]};"),
    row("tcgen05.ld.(16x32bx2.x[0-9]+)", "tcgen05.ld.sync.aligned.<1><#2:|.pack::16b>.b32 {$d[*]}, [$0], #1;"),
    // The declaration has the offset before the data, although `NVPTXUsage` shows it after.
    row("tcgen05.st.(16x32bx2.x[0-9]+)", "tcgen05.st.sync.aligned.<1><#3:|.unpack::16b>.b32 [$0], #1, {$2[*]};"),
    computed("tcgen05.ld.red.((?:32x32b|(16x32bx2)).x[0-9]+).(?:(f32)|i32)", reducing_load),
];

/// Its result is the vector that was loaded, followed by the reduction. `NVPTXUsage` gives `i32` no sign; it is taken
/// as unsigned, as in the family of tensor-memory accesses.
fn reducing_load(name: &Captures, site: &mut Site) -> Outcome<String> {
    let count = site.leaves(None)?.len().saturating_sub(1);
    let loaded = (0..count).map(|leaf| format!("$d[{leaf}]")).collect::<Vec<_>>().join(", ");
    let operation = if name.get(2).is_some() { 2 } else { 1 };
    let ty = match name.get(3) {
        Some(_) => format!("<#{}:|.abs><#{}:|.NaN>.f32", operation + 1, operation + 2),
        None => ".u32".into(),
    };
    Ok(format!("tcgen05.ld.red.sync.aligned.<1>.<#{operation}:min|max>{ty} {{{loaded}}}, $d[{count}], [$0]<2:|, #1>;"))
}
