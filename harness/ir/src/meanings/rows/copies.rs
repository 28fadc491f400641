//! Asynchronous copies, and the tensor maps that describe some of them.

use super::{Row, computed, row};
use crate::{
    Type,
    meanings::{
        site::{Outcome, Site},
        template::group,
    },
};
use nvconform_isa::Mode;
use regex::Captures;
use std::ops::RangeFrom;

pub const ROWS: &[Row] = &[
    row("cp.async.(c[ag]).shared.global.(4|8|16)(.s)?", "cp.async.<1>.shared.global [$0], [$1], <2><3:|, $2>;"),
    row("cp.async.mbarrier.arrive(.noinc)?(?:.shared)?", "cp.async.mbarrier.arrive<1><space 0>.b64 [$0];"),
    row("cp.async(.bulk)?.commit.group", "cp.async<1>.commit_group;"),
    row("cp.async(.bulk)?.wait.group(.read)?", "cp.async<1>.wait_group<2> #0;"),
    row("cp.async.wait.all", "cp.async.wait_all;"),
    computed("cp.async.bulk.global.to.shared.(cta|cluster)(.relaxed)?", bulk_load),
    row(
        "cp.async.bulk.shared.cta.to.global(.bytemask)?",
        "cp.async.bulk.global.shared::cta.bulk_group<#4:|.L2::cache_hint><1:|.cp_mask> \
         [$0], [$1], $2<#4:~3|, $3><1:|, $5>;",
    ),
    row(
        "cp.async.bulk.shared.cta.to.cluster",
        "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [$0], [$2], $3, [$1];",
    ),
    row("cp.async.bulk.prefetch.L2", "cp.async.bulk.prefetch.L2.global<#3:|.L2::cache_hint> [$0], $1<#3:~2|, $2>;"),
    row("cp.async.bulk.prefetch.evict.priority", "cp.async.bulk.prefetch.L2.global<#2:|.L2::evict_last> [$0], $1;"),
    row(
        "applypriority.async.bulk.evict.priority",
        "applypriority.async.bulk.global.bulk_group<#2:.L2::evict_normal> [$0], $1;",
    ),
    computed(
        "(?:cp.async.bulk.tensor.(?<verb>g2s.cta|g2s|s2g|reduce|prefetch|prefetch.evict.priority)\
         (?:.(?<reduction>add|min|max|inc|dec|and|or|xor))?|applypriority.async.bulk.tensor.evict.priority)\
         .(?<mode>tile(?:.gather4|.scatter4)?|im2col(?:.w|.w.128)?)\
         (?<address>.override.addr(?<sizes>.dim(?:.stride)?)?)?.(?<rank>[1-5])d",
        tensor_copy,
    ),
    row("tensormap.replace.global.address", "tensormap.replace.tile.global_address<space 0>.b1024.b64 [$0], $1;"),
    row("tensormap.replace.rank", "tensormap.replace.tile.rank<space 0>.b1024.b32 [$0], $1;"),
    row(
        "tensormap.replace.(global|box|element).(dim|stride)",
        "tensormap.replace.tile.<1>_<2><space 0>.b1024.b<bits 2> [$0], #1, $2;",
    ),
    row(
        "tensormap.replace.(elemtype|interleave|swizzle|fill)(?:.(layout|mode|atomicity))?",
        "tensormap.replace.tile.<1><2:|_<2>><space 0>.b1024.b32 [$0], #1;",
    ),
];

/// The qualifiers of the `flag_valid_pattern` argument.
const REPORTS: &str = "|.mbarrier::report::validity::per_16bytes::80000000\
    |.mbarrier::report::validity::per_16bytes::8000|.mbarrier::report::validity::per_16bytes::80\
    |.mbarrier::report::validity::per_16bytes::8|.mbarrier::report::validity::per_element::ff";

/// The template of a bulk copy, which is written while its arguments are taken in order.
struct BulkCopy {
    arguments: RangeFrom<usize>,
    /// The qualifiers that flags choose.
    qualifiers: String,
    /// The optional operands at the end, each after its comma.
    operands: String,
}

impl BulkCopy {
    fn starting_at(argument: usize) -> BulkCopy {
        BulkCopy { arguments: argument.., qualifiers: String::new(), operands: String::new() }
    }

    fn take(&mut self) -> usize {
        self.arguments.next().expect("the range has no end")
    }

    /// Takes several arguments as a vector, which follows another operand.
    fn vector(&mut self, count: usize) -> String {
        let members: Vec<_> = (0..count).map(|_| format!("${}", self.take())).collect();
        if count == 0 { String::new() } else { format!(", {{{}}}", members.join(", ")) }
    }

    /// Takes a flag that numbers one of some qualifiers.
    fn choose(&mut self, choices: &str) {
        let flag = self.take();
        self.qualifiers += &format!("<#{flag}:{choices}>");
    }

    /// Takes a flag that says whether an earlier argument is an operand, with a qualifier.
    fn option(&mut self, qualifier: &str, value: usize) {
        self.operands += &format!("<#{}:~{value}|, ${value}>", self.arguments.start);
        self.choose(&format!("|{qualifier}"));
    }

    fn cache_hint(&mut self) {
        let hint = self.take();
        self.option(".L2::cache_hint", hint);
    }

    /// Both values come before both flags.
    fn multicast_and_cache_hint(&mut self, site: &Site) -> Outcome<()> {
        let (mask, hint) = (self.take(), self.take());
        let is_wide = *site.ty(Some(mask))? == Type::Int(32);
        self.option(if is_wide { ".multicast::cluster::32b" } else { ".multicast::cluster" }, mask);
        self.option(".L2::cache_hint", hint);
        Ok(())
    }
}

/// From global to shared memory. The arguments start with the destination, the barrier, the source and the size.
fn bulk_load(name: &Captures, site: &mut Site) -> Outcome<String> {
    let (mut copy, mut ignored) = (BulkCopy::starting_at(4), String::new());
    if &name[1] == "cluster" {
        copy.multicast_and_cache_hint(site)?;
    } else if *site.ty(Some(4))? == Type::Int(32) {
        // Newer releases put the counts of bytes to ignore before the cache hint, and their flag after its flag.
        let (left, right) = (copy.take(), copy.take());
        copy.cache_hint();
        ignored = format!("<#{}:~{left}~{right}|, ${left}, ${right}>", copy.arguments.start);
        copy.choose("|.ignore_oob");
    } else {
        copy.cache_hint();
    }
    let ordering = match group(name, 2) {
        "" => String::new(),
        _ => format!(".relaxed.<#{}:cta|cluster|gpu|sys>", copy.take()),
    };
    copy.choose(REPORTS);
    let BulkCopy { qualifiers, operands, .. } = copy;
    Ok(format!(
        "cp.async.bulk{ordering}.shared::<1>.global.mbarrier::complete_tx::bytes{qualifiers}<2:|.b128> \
         [$0], [$2], $3{ignored}, [$1]{operands};"
    ))
}

fn tensor_mode(word: &str, stores: bool) -> (Mode, &'static str) {
    match (word, stores) {
        ("tile.gather4", _) => (Mode::FourRows, "tile::gather4"),
        ("tile.scatter4", _) => (Mode::FourRows, "tile::scatter4"),
        ("im2col", false) => (Mode::Im2col, "im2col"),
        ("im2col", true) => (Mode::Im2col, "im2col_no_offs"),
        ("im2col.w", false) => (Mode::Wide, "im2col::w"),
        ("im2col.w", true) => (Mode::Wide, "im2col_no_offs::w"),
        ("im2col.w.128", _) => (Mode::Wide128, "im2col::w::128"),
        _ => (Mode::Tile, "tile"),
    }
}

/// Every instruction that takes a tensor map and coordinates. After any pointers to shared memory, the arguments are
/// the map, what overrides it, the coordinates, the im2col offsets, the optional operands and the flags.
fn tensor_copy(name: &Captures, site: &mut Site) -> Outcome<String> {
    let part = |group: &str| name.name(group).map_or("", |part| part.as_str());
    let (verb, rank) = (part("verb"), usize::from(part("rank").as_bytes()[0] - b'0'));
    let (loads, stores) = (verb.starts_with("g2s"), matches!(verb, "s2g" | "reduce"));
    let (mode, mode_word) = tensor_mode(part("mode"), stores);
    if !mode.has_rank(rank) || verb != "reduce" && !part("reduction").is_empty() {
        return Err("names no instruction".into());
    }

    let mut copy = BulkCopy::starting_at(if loads { 2 } else { usize::from(stores) });
    let (mut tensor, mut overrides) = (format!("${}", copy.take()), String::new());
    if !part("address").is_empty() {
        tensor += &format!(", ${}", copy.take());
        overrides += ".override::global_address";
    }
    if !part("sizes").is_empty() {
        tensor += &copy.vector(rank);
        overrides += ".override::global_dim";
    }
    if part("sizes").ends_with(".stride") {
        tensor += &format!("{}, ${}", copy.vector(rank - 1), copy.take());
        overrides += "_stride";
    }
    tensor += &copy.vector(mode.coordinates(rank));
    let offsets = copy.vector(if stores { 0 } else { mode.offsets(rank) });

    let mut reduction = String::new();
    match verb {
        "g2s" => {
            copy.multicast_and_cache_hint(site)?;
            copy.choose("|.cta_group::1|.cta_group::2");
        }
        "reduce" => {
            // The operation was part of the name before it became a flag between the hint and the hint's flag.
            let hint = copy.take();
            reduction = match part("reduction") {
                "" => format!(".<#{}:add|min|max|inc|dec|and|or|xor>", copy.take()),
                named => format!(".{named}"),
            };
            copy.option(".L2::cache_hint", hint);
        }
        "g2s.cta" | "s2g" | "prefetch" => copy.cache_hint(),
        "prefetch.evict.priority" => copy.choose("|.L2::evict_last"),
        _ => copy.choose(".L2::evict_normal"),
    }
    if loads {
        copy.choose(REPORTS);
    }

    let (opcode, spaces, completion) = match verb {
        "g2s" => ("cp.async.bulk", "shared::cluster.global", ".mbarrier::complete_tx::bytes"),
        "g2s.cta" => ("cp.async.bulk", "shared::cta.global", ".mbarrier::complete_tx::bytes"),
        "s2g" => ("cp.async.bulk", "global.shared::cta", ".bulk_group"),
        "reduce" => ("cp.reduce.async.bulk", "global.shared::cta", ".bulk_group"),
        "" => ("applypriority.async.bulk", "global", ".bulk_group"),
        _ => ("cp.async.bulk.prefetch", "L2.global", ""),
    };
    let addresses = match (loads, stores) {
        (true, _) => format!("[$0], [{tensor}], [$1]"),
        (_, true) => format!("[{tensor}], [$0]"),
        _ => format!("[{tensor}]"),
    };
    let BulkCopy { qualifiers, operands, .. } = copy;
    Ok(format!(
        "{opcode}.tensor.{rank}d.{spaces}{reduction}.{mode_word}{completion}{qualifiers}{overrides} \
         {addresses}{offsets}{operands};"
    ))
}
