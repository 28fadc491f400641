use crate::{Kernel, kernel, with_declarations};
use nvconform_machine::{Location, memory::ALLOCATION_SPACING};

/// Thread 0 writes a word and sets a flag, and thread `reader` of the grid waits for the flag and copies the word.
fn message(reader: u32, publish: &str, observe: &str, then: &str) -> Kernel {
    let body = format!(
        "setp.eq.u32 q, t, 0; @!q bra other;
        st.global.u32 [base], 7;
        {publish} [base+4], 1; ret;
        other: setp.ne.u32 q, t, {reader}; @q ret;
        spin: {observe} a, [base+4]; setp.eq.u32 q, a, 0; @q bra spin; {then}
        ld.global.u32 d, [base];
        st.global.u32 [base+8], d;"
    );
    kernel(64, &body).blocks(2)
}

#[test]
fn a_message_needs_a_release_and_an_acquire_in_a_scope_that_has_both_threads() {
    for (reader, scope) in [(1, "cta"), (32, "cta"), (64, "gpu"), (64, "sys")] {
        let (release, acquire) = (format!("st.release.{scope}.u32"), format!("ld.acquire.{scope}.u32"));
        let (store, load, fence) =
            (format!("st.relaxed.{scope}.u32"), format!("ld.relaxed.{scope}.u32"), format!("fence.acq_rel.{scope};"));
        message(reader, &release, &acquire, "").gives([7, 1, 7]);
        message(reader, &format!("{fence} {store}"), &load, &fence).gives([7, 1, 7]);
        message(reader, &format!("{fence} st.volatile.u32"), "ld.volatile.u32", &fence).gives([7, 1, 7]);
        message(reader, &release, &load, "").stops("data race");
        message(reader, &store, &acquire, "").stops("data race");
        message(reader, "st.volatile.u32", "ld.volatile.u32", "").stops("data race");
    }
    message(64, "st.release.cta.u32", "ld.acquire.gpu.u32", "").stops("data race");
    message(64, "fence.acq_rel.cta; st.relaxed.gpu.u32", "ld.acquire.gpu.u32", "").stops("data race");
    message(64, "st.release.cluster.u32", "ld.acquire.cluster.u32", "").stops("data race");
    message(64, "st.release.cluster.u32", "ld.acquire.cluster.u32", "").cluster(2).gives([7, 1, 7]);
}

#[test]
fn a_race_names_both_accesses() {
    let racy = message(65, "st.relaxed.gpu.u32", "ld.relaxed.gpu.u32", "");
    let ending = racy.stops("a read follows another thread's write");
    let other = ending.other.unwrap();
    assert!(
        racy.line(ending.site.line).contains("ld.global.u32 d")
            && racy.line(other.site.line).contains("[base], 7")
            && other.writes
    );
    let names = [ending.site, other.site].map(|site| site.thread.unwrap().to_string());
    assert_eq!(names, ["thread (1, 0, 0) of block (1, 0, 0)", "thread (0, 0, 0) of block (0, 0, 0)"]);
    assert_eq!(ending.location, Some(Location::Global(ALLOCATION_SPACING)));
}

#[test]
fn barriers_order_just_the_threads_that_take_part() {
    let exchange = |distance: u32, barrier: &str| {
        let body = format!(
            "st.global.u32 [own+512], t; {barrier} xor.b32 a, t, {distance}; mad.wide.u32 x, a, 4, base;
            ld.global.u32 d, [x+512]; st.global.u32 [own], d;"
        );
        kernel(64, &body).cluster(2)
    };
    let cluster = "barrier.cluster.arrive; barrier.cluster.wait;";
    for (distance, enough, too_little) in
        [(1, "bar.warp.sync -1;", ""), (32, "bar.sync 0;", "bar.warp.sync -1;"), (64, cluster, "bar.sync 0;")]
    {
        exchange(distance, enough).gives((0..128).map(|thread| thread ^ distance));
        exchange(distance, too_little).stops("data race");
    }
    exchange(64, "barrier.cluster.arrive.relaxed; barrier.cluster.wait;").stops("data race");
}

#[test]
fn order_passes_through_a_third_thread() {
    // The last block to finish sums what every thread of every block wrote.
    let body = "st.global.u32 [own+8], 1; bar.sync 0; setp.ne.u32 q, b, 0; @q ret;
        membar.gl; atom.global.add.u32 a, [base], 1; setp.ne.u32 q, a, 4; @q ret; membar.gl; mov.u32 d, 0; mov.u64 x, base;
        next: ld.global.u32 a, [x+8]; add.u32 d, d, a; add.u64 x, x, 4; setp.lt.u32 q, d, 200; @q bra next;
        st.global.u32 [base+4], d;";
    kernel(40, body).blocks(5).gives([5, 200]);
    kernel(40, &body.replacen("membar.gl;", "", 1)).blocks(5).stops("data race");
}

#[test]
fn neighbouring_bytes_and_equal_stores_are_no_race() {
    kernel(64, "cvt.u64.u32 x, t; add.u64 x, x, base; st.global.u8 [x], 1;").blocks(2).gives([0x0101_0101; 32]);
    kernel(64, "st.global.u32 [base], 5;").gives([5]);
    kernel(64, "st.global.u32 [base], t;").stops("data race");
    kernel(1, "atom.cta.global.add.u32 a, [base], 1;").blocks(2).stops("data race");
    with_declarations(".shared .u32 s;", 1, "st.shared.u32 [s], t; ld.shared.u32 d, [s]; st.global.u32 [own], d;")
        .blocks(3)
        .gives(0..3);
}

#[test]
fn read_only_data_may_not_have_been_written() {
    kernel(32, "ld.global.nc.u32 d, [own]; st.global.u32 [own+128], d;").memory(1..33).gives((1..33).chain(1..33));
    kernel(32, "st.global.u32 [own], 1; ld.global.nc.u32 d, [own];").stops(".nc");
}

/// Random accesses with barriers between them, against a checker that remembers every access of every phase.
#[test]
fn random_programs_race_just_when_two_threads_conflict_between_barriers() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut racy_programs = 0;
    for _ in 0..300 {
        let (mut body, mut phase, mut is_racy) = (String::new(), Vec::new(), false);
        for step in 1..rng.u32(2..10) {
            if rng.u32(..4) == 0 {
                body += "bar.sync 0;\n";
                phase.clear();
            }
            let (thread, size, writes) = (rng.u32(..3) * 20, 1_u32 << rng.u32(..3), rng.u32(..3) == 0);
            let start = rng.u32(..8 / size) * size;
            let access = if writes {
                format!("st.global.u{} [base+{start}], {step}", 8 * size)
            } else {
                format!("ld.global.u{} d, [base+{start}]", 8 * size)
            };
            body += &format!("setp.eq.u32 q, t, {thread}; @q {access};\n");
            is_racy |= phase.iter().any(|&(other, from, to, wrote)| {
                other != thread && (writes || wrote) && from < start + size && start < to
            });
            phase.push((thread, start, start + size, writes));
        }
        racy_programs += u32::from(is_racy);
        assert_eq!(kernel(64, &body).run(rng.u64(..)).is_err(), is_racy, "{body}");
    }
    assert!((50..250).contains(&racy_programs), "{racy_programs}");
}

#[test]
fn a_plain_load_may_race_only_as_the_first_guess_of_a_swap() {
    let count = |before: &str, address: &str, after: &str| {
        let body = format!(
            "ld.global.u32 a, [base]; {before} bra.uni again;
            again: add.u32 c, a, 1; atom.global.cas.b32 d, [{address}], a, c; {after}
            setp.ne.u32 q, d, a; @!q st.global.u32 [own+8], a; mov.u32 a, d; @q bra again;"
        );
        kernel(40, &body).blocks(2)
    };
    count("", "base", "").gives([80]);
    count("fence.sc.gpu;", "base", "").gives([80]);
    count("st.global.u32 [own+512], a;", "base", "").stops("data race");
    count("", "base", "st.global.u32 [own+512], c;").stops("data race");
    count("setp.eq.u32 q, a, 999; @q ret;", "base", "").stops("data race");
    count("mov.u32 a, 0;", "base", "").stops("data race");
    count("red.global.add.u32 [base], 1;", "base+4", "").stops("data race");
    count("setp.eq.u32 q, t, 50; @q st.global.u32 [base], 0;", "base", "").stops("data race");
}

#[test]
fn a_sequential_fence_orders_nothing_without_a_flag() {
    let body = "setp.eq.u32 q, t, 0; @q st.global.u32 [base], 7; membar.gl; @!q ld.global.u32 d, [base];";
    kernel(1, body).blocks(2).stops("data race");
    kernel(64, &body.replace("membar.gl", "fence.sc.cta")).stops("data race");

    // Two blocks take Peterson's lock, and add to a plain word under it.
    let peterson = "xor.b32 c, t, 1; mad.wide.u32 x, c, 4, base;
        st.relaxed.gpu.u32 [own+8], 1; fence.sc.gpu; st.relaxed.gpu.u32 [base+4], c; fence.sc.gpu;
        spin: ld.relaxed.gpu.u32 a, [x+8]; ld.relaxed.gpu.u32 b, [base+4];
        setp.eq.u32 q, a, 1; setp.eq.and.u32 q, b, c, q; @q bra spin; membar.gl;
        ld.global.u32 d, [base]; add.u32 d, d, 1; st.global.u32 [base], d;
        fence.sc.gpu; st.relaxed.gpu.u32 [own+8], 0;";
    kernel(1, peterson).blocks(2).gives([2]);
    kernel(1, &peterson.replace("membar.gl;", "")).blocks(2).stops("data race");
}

#[test]
fn a_peer_must_be_sure_to_run_while_its_shared_memory_is_accessed() {
    let visit = |before: &str, after: &str| {
        let body = format!(
            "mov.u32 c, s; mad.lo.u32 c, b, 4, c; mapa.shared::cluster.u32 c, c, 1; setp.lt.u32 q, t, 64;
            {before} @q st.shared::cluster.u32 [c], t; {after}"
        );
        with_declarations(".shared .u32 s[64];", 64, &body).cluster(2)
    };
    let (arrive, wait) = ("barrier.cluster.arrive.relaxed;", "barrier.cluster.wait;");
    let barrier = format!("{arrive} {wait}");
    visit(&barrier, &barrier).gives([]);
    visit("", &barrier).stops("may not have started");
    visit(arrive, &format!("{wait} {barrier}")).stops("may not have started");
    visit(&barrier, "").stops("exited");
    visit(&barrier, arrive).stops("exited");
    visit(&format!("{barrier} {arrive}"), wait).stops("exited");
    let by_flag = "@q red.release.gpu.add.u32 [base], 1; @q ret;
        spin: ld.acquire.gpu.u32 a, [base]; setp.lt.u32 r, a, 64; @r bra spin;";
    visit(&barrier, by_flag).gives([64]);
}
