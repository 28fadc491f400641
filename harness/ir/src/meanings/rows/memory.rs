//! Addresses, loads, stores, atomics, and hints to the caches.
//!
//! `atomic.min.gen.i` and `atomic.max.gen.i` have no row, because nothing says whether they are signed.

use super::{Row, computed, row};
use crate::{
    GENERIC, GLOBAL,
    meanings::site::{Outcome, Site},
};
use regex::Captures;

pub const ROWS: &[Row] = &[
    row("isspacep.(const|global|local|shared)(.cluster)?", "isspacep.<1><2:|::cluster> $d, $0;"),
    row("mapa(.shared.cluster)?", "mapa<1:|.shared::cluster>.u64 $d:64, $0:64, $1;"),
    row("getctarank(.shared.cluster)?", "getctarank<1:|.shared::cluster>.u64 $d, $0:64;"),
    row("ptr.gen.to.(global|shared|const|local|param)(?:ant)?", "cvta.to.<1>.u64 $d:64, $0;"),
    row("ptr.(global|shared|const|local|param)(?:ant)?.to.gen", "cvta.<1>.u64 $d, $0:64;"),
    computed("ld([ug]).global.[ifp]", read_only_load),
    row("st.bulk(?:.shared.cta)?", "st.bulk.weak<space 0> [$0], $1, #2;"),
    row("st.async", "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b<bits 1> [$0], $1, [$2];"),
    // The flag asks for a store to a multimem address, so only zero has a meaning here.
    row("st.async(.mmio)?.(gpu|sys)", "st.async<1>.release.<2><#2:>.global.b<bits 1> [$0], $1;"),
    row("atomic.(add|inc|dec).gen.i.(cta|sys)", "atom.<2><space 0>.<1>.u<bits> $d, [$0], $1;"),
    row("atomic.(and|or|xor|exch).gen.i.(cta|sys)", "atom.<2><space 0>.<1>.b<bits> $d, [$0], $1;"),
    row("atomic.cas.gen.i.(cta|sys)", "atom.<1><space 0>.cas.b<bits> $d, [$0], $1, $2;"),
    computed("atomic.add.gen.f.(cta|sys)", |_, site| {
        let keeps_subnormals = if site.layout.bits(site.result) == 16 { ".noftz" } else { "" };
        Ok(format!("atom.<1><space 0>.add{keeps_subnormals}.<float> $d, [$0], $1;"))
    }),
    row("atomic.load.add.f(32|64)", "atom<space 0>.add.f<1> $d, [$0], $1;"),
    row("atomic.load.(inc|dec).32", "atom<space 0>.<1>.u32 $d, [$0], $1;"),
    row("(prefetch(?:.global|.local)?.L[12]|prefetchu.L1)", "<1> [$0];"),
    row("prefetch.global.L2.evict.(last|normal)", "prefetch.global.L2::evict_<1> [$0];"),
    row("prefetch.L1.32B.valid_addr", "prefetch<space 0>.L1::32B.valid_addr [$0];"),
    row("prefetch.tensormap", "prefetch<space 0>.tensormap [$0];"),
    row("applypriority(.global)?.L2.evict.normal", "applypriority<1>.L2::evict_normal [$0], #1;"),
    row("discard(.global)?.L2", "discard<1>.L2 [$0], #1;"),
];

/// `ldu` or `ldg`. The second argument promises an alignment, which may be less than a whole vector needs, so each
/// element is loaded by itself.
fn read_only_load(name: &Captures, site: &mut Site) -> Outcome<String> {
    let (alignment, bits) = (site.constant(1)?, site.layout.bits(site.result));
    if alignment != 0 && alignment < u128::from(bits / 8) {
        return Err("loads from an address that need not be aligned".into());
    }
    let promised = if alignment == 0 { site.layout.alignment(site.result) } else { alignment as u64 };
    site.restrict(0, crate::meanings::Domain::Aligned(promised));
    let (before, address) = match site.ty(Some(0))?.address_space() {
        Some(GLOBAL) => ("", "$0"),
        Some(GENERIC) => (".reg .b64 address; cvta.to.global.u64 address, $0; ", "address"),
        _ => return Err("loads from outside global memory".into()),
    };
    let opcode = if &name[1] == "u" { "ldu.global" } else { "ld.global.nc" };
    let load = |leaf: usize| format!("{opcode}.b{bits} $d[{leaf}], [{address}+{}]; ", leaf * bits as usize / 8);
    Ok(before.to_string() + &site.leaves(None)?.map(load).collect::<String>())
}
