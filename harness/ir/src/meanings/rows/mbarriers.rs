//! Operations on mbarrier objects.

use super::{Row, row};

pub const ROWS: &[Row] = &[
    row("mbarrier.init(?:.shared)?", "mbarrier.init<#2:|.layout::v1><space 0>.b64 [$0], $1;"),
    row("mbarrier.inval(?:.shared)?", "mbarrier.inval<space 0>.b64 [$0];"),
    row("mbarrier.check_layout", "mbarrier.check_layout.layout::<#1:v0|v1><space 0>.b64 $d, [$0];"),
    row("mbarrier.pending.count", "mbarrier.pending_count.b64 $d, $0;"),
    row(
        "mbarrier.arrive(.drop)?(.noComplete)?(?:.shared)?",
        "mbarrier.arrive<1:|_drop><2><space 0>.b64 $d, [$0]<2:|, $1>;",
    ),
    row("mbarrier.test.wait(?:.shared)?", "mbarrier.test_wait<space 0>.b64 $d, [$0], $1;"),
    row(
        "mbarrier.(expect|complete).tx.scope.(cta|cluster).space.(cta|cluster)",
        "mbarrier.<1>_tx.relaxed.<2>.shared::<3><#3:|.multicast::cluster::32b>.b64 [$0], $1<#3:~2|, $2>;",
    ),
    // An arrival in the cluster's space gives no state back.
    row(
        "mbarrier.arrive(.drop)?(.expect.tx)?(.relaxed)?.scope.(cta|cluster).space.(?:(cluster)|cta)",
        "mbarrier.arrive<1:|_drop><2:|.expect_tx>.<3:release|relaxed>.<4>.shared::<5:cta|cluster>\
         <#3:|.multicast::cluster::32b>.b64 <5:$d|_>, [$0], $1<#3:~2|, $2>;",
    ),
    row(
        "mbarrier.(test|try).wait(.parity)?(.tl)?(.relaxed)?.scope.(cta|cluster).space.cta",
        "mbarrier.<1>_wait<2>.<4:acquire|relaxed>.<5>.shared::cta.b64 $d, [$0], $1<3:|, $2>;",
    ),
];
