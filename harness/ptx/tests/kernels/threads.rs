use crate::{kernel, with_declarations};

const SHARED: &str = ".shared .align 8 .b64 m; .shared .align 4 .b32 s[128];";

#[test]
fn a_spin_lock_ends_among_lanes_warps_and_blocks() {
    let body = "spin: atom.acquire.gpu.global.cas.b32 a, [base], 0, 1; setp.ne.u32 q, a, 0; @q bra spin;
        ld.global.u32 d, [base+4]; add.u32 d, d, 1; st.global.u32 [base+4], d; st.release.gpu.global.u32 [base], 0;";
    kernel(40, body).blocks(3).gives([0, 120]);
}

#[test]
fn an_early_block_can_wait_for_a_later_one() {
    let body = "red.release.gpu.global.add.u32 [base], 1;
        spin: ld.acquire.gpu.global.u32 a, [base]; setp.lt.u32 q, a, 20; @q bra spin; st.global.u32 [own+4], a;";
    kernel(1, body).blocks(20).gives([20; 21]);
}

#[test]
fn a_cluster_may_work_between_its_arrival_and_its_wait() {
    let body =
        "setp.lt.u32 q, b, 32; barrier.cluster.arrive; @q bar.sync 1, 64; barrier.cluster.wait; @!q bar.sync 1, 64;
        st.global.u32 [own], 1;";
    kernel(64, body).cluster(2).gives([1; 128]);
    kernel(32, "barrier.cluster.wait;").cluster(2).stops("arriv");
}

#[test]
fn lanes_that_wait_let_the_other_lanes_signal() {
    let body = "setp.eq.u32 q, t, 31; @q mbarrier.init.shared.b64 [m], 1; bar.sync 0; @q bra signal;
        again: mbarrier.try_wait.parity.shared.b64 r, [m], 0; @!r bra again;
        ld.shared.u32 d, [s]; st.global.u32 [own], d; ret;
        signal: st.shared.u32 [s], 7; mbarrier.arrive.shared.b64 _, [m];";
    with_declarations(SHARED, 32, body).gives([7; 31]);
    with_declarations(SHARED, 32, &body.replace("[m], 1", "[m], 2")).stops("deadlock");
}

#[test]
fn named_barriers_count_and_reduce() {
    let body = "setp.lt.u32 q, t, 32; mov.u32 c, s; and.b32 a, t, 31; mad.lo.u32 c, a, 4, c;
        @q st.shared.u32 [c], t; @q bar.arrive 3, 64; @q ret;
        bar.sync 3, 64; ld.shared.u32 d, [c]; st.global.u32 [own+-128], d;";
    with_declarations(SHARED, 64, body).gives(0..32);
    kernel(96, "setp.lt.u32 q, t, 41; bar.red.popc.u32 d, 0, q; bar.red.and.pred r, 0, q; @!r st.global.u32 [own], d;")
        .gives([41; 96]);
    kernel(64, "setp.lt.u32 q, t, 32; selp.u32 a, 1, 2, q; bar.sync a, 64;").stops("deadlock");
}

#[test]
fn promises_of_uniformity_are_checked() {
    kernel(32, "setp.lt.u32 q, t, 16; @q bra.uni end; st.global.u32 [own], 1; end:").stops(".uni");
    kernel(64, "setp.lt.u32 q, t, 32; @q bra.uni end; st.global.u32 [own+-128], 1; end:").gives([1; 32]);
    kernel(32, "setp.lt.u32 q, t, 16; @q bar.sync 0;").stops("diverged warp");
    kernel(32, "setp.lt.u32 q, t, 16; @q barrier.sync 0; @!q barrier.sync 0; st.global.u32 [own], 1;").gives([1; 32]);
}

#[test]
fn an_unwritten_value_is_reported_where_it_matters() {
    let stored = kernel(1, "add.u32 c, d, 1;\nst.global.u32 [own], c;");
    let ending = stored.stops("unwritten register");
    assert!(
        stored.line(ending.site.line).starts_with("st.global")
            && stored.line(ending.origin.unwrap()).starts_with("add")
    );
    kernel(1, "@q ret;").stops("unwritten register");
    kernel(1, "ld.global.u32 d, [x];").stops("unwritten register");
    with_declarations(SHARED, 1, "ld.shared.u32 d, [s]; st.global.u32 [own], d;").stops("unwritten shared memory");
    // Compilers leave such values in what is never used.
    kernel(1, "and.b32 c, d, 0; setp.eq.u32 q, t, 0; selp.b32 a, 5, d, q; st.global.v2.u32 [own], {c, a};")
        .memory([1])
        .gives([0, 5]);
    kernel(1, "mov.b32 c, {7, h}; st.global.u16 [own], c;").gives([7]);
}

#[test]
fn an_endless_loop_is_a_fault_and_a_long_one_is_not() {
    kernel(33, "again: xor.b32 t, t, 1; bra again;").stops("endless loop");
    kernel(1, "again: ld.volatile.global.u32 a, [base]; setp.eq.u32 q, a, 0; @q bra again;").stops("endless loop");
    kernel(1, "again: add.u32 t, t, 1; setp.lt.u32 q, t, 50000; @q bra again; st.global.u32 [base], t;").gives([50000]);
}
