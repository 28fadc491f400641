use crate::kernel;

fn each_lane(body: &str, expected: impl Fn(u32) -> u32) {
    kernel(32, &format!("{body}\nst.global.u32 [own], d;")).gives((0..32).map(expected));
}

#[test]
fn shuffles_follow_their_mode_segment_and_clamp() {
    each_lane("shfl.sync.up.b32 d, t, 3, 0, -1;", |lane| if lane >= 3 { lane - 3 } else { lane });
    each_lane("shfl.sync.down.b32 d, t, 3, 31, -1;", |lane| if lane < 29 { lane + 3 } else { lane });
    each_lane("shfl.sync.bfly.b32 d, t, 5, 31, -1;", |lane| lane ^ 5);
    each_lane("shfl.sync.idx.b32 d, t, 2, 0x181F, -1;", |lane| lane / 8 * 8 + 2);
    each_lane("shfl.sync.down.b32 a|q, t, 1, 0x181F, -1; selp.b32 d, a, 99, q;", |lane| {
        if lane % 8 < 7 { lane + 1 } else { 99 }
    });
    each_lane("sub.u32 b, 31, t; shfl.sync.idx.b32 d, t, b, 31, -1;", |lane| 31 - lane);
}

#[test]
fn votes_matches_and_reductions_cover_their_members() {
    let odd = "and.b32 a, t, 1; setp.eq.u32 q, a, 1;";
    each_lane(&format!("{odd} vote.sync.ballot.b32 d, q, -1;"), |_| 0xAAAA_AAAA);
    each_lane(&format!("{odd} vote.sync.ballot.b32 d, !q, -1;"), |_| 0x5555_5555);
    for (mode, expected) in [("all", 0), ("any", 1), ("uni", 0)] {
        each_lane(&format!("{odd} vote.sync.{mode}.pred r, q, -1; selp.b32 d, 1, 0, r;"), |_| expected);
    }
    let halves = "setp.lt.u32 q, t, 16; selp.b32 c, 0xFFFF, 0xFFFF0000, q;";
    each_lane(&format!("{halves} redux.sync.add.u32 d, t, c;"), |lane| if lane < 16 { 120 } else { 376 });
    each_lane("sub.s32 a, t, 5; redux.sync.min.s32 d, a, -1;", |_| -5_i32 as u32);
    each_lane("sub.s32 a, t, 5; redux.sync.min.u32 d, a, -1;", |_| 0);
    each_lane("redux.sync.or.b32 d, t, -1;", |_| 31);
    each_lane("sub.s32 a, t, 20; cvt.rn.f32.s32 a, a; redux.sync.max.abs.f32 d, a, -1;", |_| 20_f32.to_bits());
    each_lane("shr.u32 a, t, 2; match.any.sync.b32 d, a, -1;", |lane| 0xF << (lane / 4 * 4));
    each_lane("match.all.sync.b64 d|q, base, -1;", |_| u32::MAX);
    each_lane("match.all.sync.b64 d, own, -1;", |_| 0);
    each_lane(&format!("{halves} elect.sync a|r, c; selp.b32 d, 99, a, r;"), |lane| {
        if lane % 16 == 0 { 99 } else { lane / 16 * 16 }
    });
}

#[test]
fn members_meet_from_both_sides_of_a_branch() {
    let body = "setp.lt.u32 q, t, 16; @q bra low;
        add.u32 a, t, 100; shfl.sync.bfly.b32 d, a, 16, 31, -1; bra done;
        low: shfl.sync.bfly.b32 d, t, 16, 31, -1;
        done:";
    each_lane(body, |lane| if lane < 16 { lane + 116 } else { lane - 16 });
}

#[test]
fn a_partial_warp_has_only_its_own_lanes() {
    kernel(37, "activemask.b32 a; redux.sync.add.u32 d, 1, a; st.global.u32 [own], d;")
        .gives([32; 32].into_iter().chain([5; 5]).chain([0]));
    kernel(5, "shfl.sync.down.b32 d, t, 1, 31, 31; st.global.u32 [own], d;").stops("shuffle");
    kernel(5, "shfl.sync.down.b32 d, t, 1, 31, 31; setp.lt.u32 q, t, 4; @q st.global.u32 [own], d;")
        .gives([1, 2, 3, 4, 0]);
}

#[test]
fn a_wrong_mask_is_reported() {
    kernel(32, "shfl.sync.bfly.b32 d, t, 1, 31, 0xFFFF;").stops("not in its membermask");
    kernel(32, "setp.lt.u32 q, t, 16; @q bar.warp.sync -1; @!q vote.sync.all.pred r, q, -1;").stops("deadlock");
}

#[test]
fn votes_and_reductions_pass_on_just_the_bits_that_are_undefined() {
    // Only the lower half of the warp has written `r`, and the upper half of `c` is unwritten everywhere.
    let run = |operation: &str, mask: u32| {
        let body = format!(
            ".reg .pred vote; setp.lt.u32 q, t, 16; @q setp.eq.u32 r, t, 1; shl.b32 c, c, 16; or.b32 c, c, t;
            {operation} and.b32 d, d, {mask}; st.global.u32 [own], d;"
        );
        kernel(32, &body)
    };
    let vote = |mode: &str, input: &str| format!("vote.sync.{mode}.pred vote, {input}, -1; selp.u32 d, 1, 0, vote;");
    for (operation, lower_half) in [
        ("vote.sync.ballot.b32 d, r, -1;", 2),
        ("redux.sync.add.u32 d, c, -1;", 496),
        ("redux.sync.or.b32 d, c, -1;", 31),
        ("redux.sync.and.b32 d, c, -1;", 0),
        ("redux.sync.xor.b32 d, c, -1;", 0),
    ] {
        run(operation, 0xFFFF).gives([lower_half; 32]);
        run(operation, 0x1_0000).stops("unwritten register");
    }
    for (mode, result) in [("any", 1), ("all", 0), ("uni", 0)] {
        run(&vote(mode, "r"), 1).gives([result; 32]);
        run(&vote(mode, "vote"), 1).stops("unwritten register");
    }
    for operation in ["redux.sync.min.u32 d, c, -1;", "match.any.sync.b32 d, c, -1;"] {
        run(operation, 0).gives([0; 32]);
        run(operation, 1).stops("unwritten register");
    }
}
