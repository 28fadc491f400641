use crate::{Kernel, kernel, with_declarations};

/// `c` is the shared address of the thread's word.
fn with_shared(threads: u32, body: &str) -> Kernel {
    let declarations = ".shared .align 16 .b8 s[256]; .shared .align 8 .b64 m;";
    with_declarations(declarations, threads, &format!("mov.u32 c, s; mad.lo.u32 c, b, 4, c;\n{body}")).memory(100..164)
}

const COPY: &str = "cp.async.ca.shared.global [c], [own], 4;";
const READ_BACK: &str = "ld.shared.u32 d, [c]; add.u32 d, d, 1; st.global.u32 [own+512], d; st.global.u32 [own], d;";

#[test]
fn a_thread_copy_is_there_only_after_its_wait() {
    with_shared(32, &format!("{COPY} cp.async.wait_all; {READ_BACK}")).gives(101..133);
    with_shared(
        32,
        &format!("{COPY} cp.async.commit_group; cp.async.commit_group; cp.async.wait_group 1; {READ_BACK}"),
    )
    .gives(101..133);
    with_shared(32, &format!("{COPY} cp.async.commit_group; cp.async.wait_group 1; {READ_BACK}"))
        .stops("not waited for");
    with_shared(32, &format!("{COPY} cp.async.wait_group 0; {READ_BACK}")).stops("not waited for");
    with_shared(64, &format!("{COPY} cp.async.wait_all; xor.b32 c, c, 128; ld.shared.u32 d, [c];")).stops("race");
}

#[test]
fn a_short_or_ignored_source_is_filled_with_zeros() {
    let run = |operand: &str| {
        let body = format!(
            "setp.eq.u32 q, t, 0; cp.async.cg.shared.global [s], [base], 16, {operand}; cp.async.wait_all;
            ld.shared.v4.u32 {{a, b, c, d}}, [s]; st.global.v4.u32 [base], {{a, b, c, d}};"
        );
        with_shared(1, &body)
    };
    run("8").gives([100, 101, 0, 0]);
    run("q").gives([0; 4]);
    run("!q").gives(100..104);
    run("20").stops("more bytes");
}

#[test]
fn an_mbarrier_can_track_thread_copies() {
    let body = format!(
        "setp.eq.u32 q, t, 0; @q mbarrier.init.shared.b64 [m], 64; bar.sync 0;
        {COPY} cp.async.mbarrier.arrive.noinc.shared.b64 [m];
        again: mbarrier.try_wait.parity.shared.b64 r, [m], 0; @!r bra again;
        xor.b32 c, c, 128; {READ_BACK}"
    );
    with_shared(64, &body).gives((133..165).chain(101..133));
}

#[test]
fn asynchronous_stores_reach_the_other_block_with_their_barrier() {
    let exchange = |store: &str, wait: &str| {
        let body = format!(
            "mbarrier.init.shared.b64 [m], 1; st.shared.u32 [s], 5; barrier.cluster.arrive; barrier.cluster.wait;
            mbarrier.arrive.expect_tx.shared.b64 _, [m], 4;
            xor.b32 d, t, 1; mapa.shared::cluster.u32 a, s, d; mapa.shared::cluster.u32 b, m, d;
            {store}.shared::cluster.mbarrier::complete_tx::bytes.u32 [a], t, [b];
            {wait} ld.shared.u32 d, [s]; st.global.u32 [own], d; barrier.cluster.arrive; barrier.cluster.wait;"
        );
        with_shared(1, &body).cluster(2)
    };
    let wait = "again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 r, [m], 0; @!r bra again;";
    exchange("st.async", wait).gives([1, 0]);
    exchange("red.async.relaxed.cluster.add", wait).gives([6, 5]);
    exchange("st.async", "").stops("race");
    kernel(1, "st.async.release.gpu.global.u32 [base], 3; red.async.release.gpu.global.add.u32 [base+4], 4;")
        .gives([3, 4]);
}

#[test]
fn cancelled_blocks_are_each_taken_over_once() {
    let body = ".reg .b128 response; mbarrier.init.shared.b64 [m], 1; mov.u32 c, 0;
        work: mad.wide.u32 own, t, 4, base; red.global.add.u32 [own], 1;
        mbarrier.arrive.expect_tx.shared.b64 _, [m], 16;
        clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [s], [m];
        again: mbarrier.try_wait.parity.shared.b64 r, [m], c; @!r bra again;
        xor.b32 c, c, 1; ld.shared.b128 response, [s];
        clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 q, response;
        @q clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 t, response; @q bra work;";
    with_shared(1, body).blocks(7).gives((101..108).chain([107]));
}

#[test]
fn hints_and_notices_change_nothing() {
    let body =
        "createpolicy.fractional.L2::evict_last.b64 x, 0.5; createpolicy.range.L2::evict_first.b64 y, [base], 128, 256;
        prefetchu.L1 [own]; prefetch.global.L2 [own]; applypriority.global.L2::evict_normal [base], 128;
        nanosleep.u32 10; pmevent 3; griddepcontrol.wait; griddepcontrol.launch_dependents;
        ld.global.L2::cache_hint.u32 d, [own], x; st.global.L2::cache_hint.u32 [own], d, y;";
    with_shared(32, body).gives(100..132);
    with_shared(1, &format!("st.bulk.shared::cta [s], 256, 0; {READ_BACK}")).gives([1]);
    kernel(1, "discard.global.L2 [base+64], 128;").stops("line of global memory");
}

#[test]
fn a_wait_that_is_not_retried_orders_nothing() {
    let fetch = |wait: &str, retry: &str| {
        let body = format!(
            "mbarrier.init.shared.b64 [m], 1; fence.proxy.async; mbarrier.arrive.expect_tx.shared.b64 _, [m], 16;
            cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [s], [base], 16, [m];
            again: mbarrier.{wait}.parity.shared.b64 r, [m], 0; {retry} {READ_BACK}"
        );
        with_shared(1, &body)
    };
    for wait in ["try_wait", "test_wait"] {
        fetch(wait, "@!r bra again;").gives([101]);
        fetch(wait, "").stops("not waited for");
    }

    // One look is enough only where something else has ordered the arrival before it, whichever warp runs first.
    let look_once = |writer: u32, between: &str| {
        let body = format!(
            "setp.eq.u32 q, t, {writer}; @q mbarrier.init.shared.b64 [m], 1; bar.sync 0;
            @q st.global.u32 [base], 7; @q mbarrier.arrive.shared.b64 _, [m]; {between}
            mbarrier.try_wait.parity.shared.b64 r, [m], 0; ld.global.u32 d, [base]; @r st.global.u32 [own+4], d;"
        );
        with_shared(64, &body)
    };
    for writer in [0, 32] {
        look_once(writer, "bar.sync 0;").gives([7; 65]);
        look_once(writer, "").stops("data race");
    }
}

#[test]
fn a_kernel_can_build_a_tensor_map_from_zeros() {
    let store = |last_edit: &str| {
        let edits =
            ["global_address.b64 [map], base", "box_dim.b32 [map], 0, 4", "global_dim.b32 [map], 0, 8", last_edit];
        let edits =
            edits.map(|edit| format!("@q tensormap.replace.tile.{};", edit.replacen('.', ".shared::cta.b1024.", 1)));
        let body = format!(
            "mov.u32 c, map; mad.lo.u32 c, t, 4, c; st.shared.u32 [c], 0; bar.warp.sync -1; setp.eq.u32 q, t, 0; {}
            tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [base+1024], [map], 128;
            @!q ret; add.u64 x, base, 1024; fence.proxy.tensormap::generic.acquire.gpu [x], 128;
            st.shared.v4.u32 [tile], {{1, 2, 3, 4}}; fence.proxy.async;
            cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [x, {{4}}], [tile];
            cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;",
            edits.concat()
        );
        with_declarations(".shared .align 128 .b8 map[128]; .shared .align 128 .b8 tile[16];", 32, &body)
    };
    store("elemtype.b32 [map], 2").gives([0, 0, 0, 0, 1, 2, 3, 4, 0]);
    store("rank.b32 [map], 6").stops("rank is above 5");
    store("swizzle_atomicity.b32 [map], 1").stops("swizzle_atomicity");
}
