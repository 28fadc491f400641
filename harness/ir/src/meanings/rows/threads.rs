//! Special registers (ISA chapter 10), and what a thread tells the scheduler.

use super::{Row, row};

pub const ROWS: &[Row] = &[
    row("read.ptx.sreg.(n?(?:tid|ctaid|clusterid).[xyzw])", "mov.u32 $d, %<1>;"),
    row("read.ptx.sreg.cluster.(n?ctaid.[xyzw]|n?ctarank)", "mov.u32 $d, %cluster_<1>;"),
    row("read.ptx.sreg.lanemask.(eq|l[te]|g[te])", "mov.u32 $d, %lanemask_<1>;"),
    row("read.ptx.sreg.(laneid|n?warpid|n?smid|gridid|envreg[0-9]+|pm[0-7])", "mov.u32 $d, %<1>;"),
    row("read.ptx.sreg.(clock|clock64|globaltimer)", "mov.u<bits> $d, %<1>;"),
    row("read.ptx.sreg.globaltimer.lo", "mov.u32 $d, %globaltimer_lo;"),
    row("read.ptx.sreg.((?:total|aggr|dynamic)_smem_size)", "mov.u32 $d, %<1>;"),
    row("read.ptx.sreg.(reserved_smem_offset_(?:begin|end|cap|0|1))", "mov.u32 $d, %<1>;"),
    row("read.ptx.sreg.warpsize", "mov.u32 $d, WARP_SZ;"),
    row("is_explicit_cluster", "mov.pred $d, %is_explicit_cluster;"),
    row("exit", "exit;"),
    row("nanosleep", "nanosleep.u32 $0;"),
    row("pm.event.mask", "pmevent.mask #0;"),
    row("setmaxnreg.(inc|dec).sync.aligned.u32", "setmaxnreg.<1>.sync.aligned.u32 #0;"),
    row("griddepcontrol.wait", "griddepcontrol.wait;"),
    row("griddepcontrol.launch[._]dependents", "griddepcontrol.launch_dependents;"),
    row(
        "clusterlaunchcontrol.try_cancel.async(.multicast)?.shared",
        "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes\
         <1:|.multicast::cluster::all>.b128 [$0], [$1];",
    ),
    row(
        "clusterlaunchcontrol.query_cancel.is_canceled",
        "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 $d, $0;",
    ),
    row(
        "clusterlaunchcontrol.query_cancel.get_first_ctaid.([xyz])",
        "clusterlaunchcontrol.query_cancel.get_first_ctaid::<1>.b32.b128 $d, $0;",
    ),
];
