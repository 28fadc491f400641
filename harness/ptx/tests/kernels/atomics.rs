use crate::{common::is_known, kernel, with_declarations};

#[test]
fn each_update_leaves_the_new_value_and_returns_the_old() {
    for (form, old, operands, new) in [
        ("add.u32", u32::MAX, "2", 1),
        ("min.s32", 3, "-1", u32::MAX),
        ("min.u32", 3, "-1", 3),
        ("max.s32", u32::MAX, "3", 3),
        ("inc.u32", 7, "7", 0),
        ("inc.u32", 6, "7", 7),
        ("dec.u32", 0, "7", 7),
        ("dec.u32", 9, "7", 7),
        ("and.b32", 6, "3", 2),
        ("or.b32", 6, "3", 7),
        ("xor.b32", 6, "3", 5),
        ("exch.b32", 6, "3", 3),
        ("cas.b32", 6, "6, 3", 3),
        ("cas.b32", 6, "5, 3", 6),
        ("add.f32", 0x3F80_0000, "0f40000000", 0x4040_0000),
        ("add.f32", 1, "0f00000001", 0),
        ("add.noftz.f32", 1, "0f00000001", 2),
        ("add.noftz.f16x2", 0x3C00_0001, "b", 0x4000_0002),
    ] {
        let body = format!("mov.b32 b, {old}; atom.global.{form} d, [base], {operands}; st.global.u32 [base+4], d;");
        kernel(1, &body).memory([old]).gives([new, old]);
    }
}

#[test]
fn a_float_addition_keeps_subnormals_in_shared_memory() {
    let body = "st.shared.u32 [s], 1; cvta.shared.u64 x, s; red.add.f32 [x], 0f00000001; ld.shared.u32 d, [s]; st.global.u32 [base], d;";
    with_declarations(".shared .u32 s;", 1, body).gives([2]);
}

#[test]
fn wide_and_vector_updates_cover_all_their_bytes() {
    kernel(1, "red.global.add.u64 [base], 1;").memory([u32::MAX]).gives([0, 1]);
    let floats = |values: [f32; 4]| values.map(f32::to_bits);
    let body = "ld.global.v4.f32 {a, b, c, d}, [base]; atom.global.add.v4.f32 {a, b, c, d}, [base], {d, c, b, b};";
    kernel(1, body).memory(floats([1., 2., 3., 4.])).gives(floats([5., 5., 5., 6.]));
    let body = ".reg .b128 old, new; ld.global.b128 old, [base]; ld.global.b128 new, [base+16];
        atom.global.cas.b128 new, [base], old, new; st.global.b128 [base+16], new;";
    kernel(1, body).memory(1..=8).gives([5, 6, 7, 8, 1, 2, 3, 4]);
    kernel(1, "mov.b16 h, 7; atom.global.cas.b16 h, [base+2], h, 9;").memory([0x0007_0007]).gives([0x0009_0007]);
}

#[test]
fn every_thread_of_a_grid_counts_once() {
    kernel(70, "red.global.add.u32 [base], 1; atom.global.max.u32 _, [base+4], t;").blocks(9).gives([630, 629]);
}

#[test]
fn forms_that_the_isa_lacks_are_unknown() {
    assert!(is_known("atom.global.add.u32 d, [a], b;", &[64, 32], 32));
    for form in
        ["add.b32", "and.u32", "inc.s32", "min.f32", "add.f16x2", "sc.add.u32", "local.add.u32", "add.noftz.u32"]
    {
        assert!(!is_known(&format!("atom.{form} d, [a], b;"), &[64, 32], 32), "{form}");
    }
    kernel(1, "atom.global.add.u32 d, [base+2], 1;").stops("misaligned");
}
