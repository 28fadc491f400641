//! Barriers and fences.

use super::{Row, row};

pub const ROWS: &[Row] = &[
    row("barrier.cta.sync(.aligned)?.all", "barrier.cta.sync<1> $0;"),
    row("barrier.cta.(sync|arrive)(.aligned)?.count", "barrier.cta.<1><2> $0, $1;"),
    row("barrier.cta.red.(?:(popc)|(and|or))(.aligned)?.all", "barrier.cta.red.<1><2><3>.<1:pred|u32> $d, $0, $1;"),
    row(
        "barrier.cta.red.(?:(popc)|(and|or))(.aligned)?.count",
        "barrier.cta.red.<1><2><3>.<1:pred|u32> $d, $0, $1, $2;",
    ),
    row("barrier.cluster.(arrive(?:.relaxed)?|wait)(.aligned)?", "barrier.cluster.<1><2>;"),
    // The retired names of the barriers.
    row("barrier0", "bar.sync 0;"),
    row("barrier.n|bar.sync", "bar.sync $0;"),
    row("barrier", "bar.sync $0, $1;"),
    row("barrier.sync(.cnt)?", "barrier.sync $0<1:|, $1>;"),
    row("barrier0.popc", ".reg .pred vote; setp.ne.u32 vote, $0, 0; bar.red.popc.u32 $d, 0, vote;"),
    row(
        "barrier0.(and|or)",
        ".reg .pred vote, outcome; setp.ne.u32 vote, $0, 0; bar.red.<1>.pred outcome, 0, vote; \
         selp.u32 $d, 1, 0, outcome;",
    ),
    row("membar.(cta|gl|sys)", "membar.<1>;"),
    row("fence.(sc.cluster|mbarrier_init.release.cluster)", "fence.<1>;"),
    row(
        "fence(.proxy.async[._]generic)?.(acquire|release).sync_restrict.space.(cluster|cta).scope.cluster",
        "fence<1:|.proxy.async::generic>.<2>.sync_restrict::shared::<3>.cluster;",
    ),
    row("fence.proxy.(alias|async|async.global)", "fence.proxy.<1>;"),
    row("fence.proxy.async.shared_(cta|cluster)", "fence.proxy.async.shared::<1>;"),
    row("fence.proxy.tensormap_generic.release.(cta|cluster|gpu|sys)", "fence.proxy.tensormap::generic.release.<1>;"),
    row(
        "fence.proxy.tensormap_generic.acquire.(cta|cluster|gpu|sys)",
        "fence.proxy.tensormap::generic.acquire.<1> [$0], #1;",
    ),
];
