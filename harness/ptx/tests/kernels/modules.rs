use crate::{Kernel, common::module, kernel, with_declarations};
use nvconform_machine::{Grid, Location};
use nvconform_ptx::{ErrorKind, Program};

#[test]
fn recursion_keeps_each_lanes_registers() {
    let fibonacci = ".func (.param .b32 result) fibonacci(.param .b32 n) {
        .reg .b32 %r<4>; .reg .pred %p; ld.param.u32 %r0, [n]; setp.lt.u32 %p, %r0, 2; @%p bra done;
        { .param .b32 in; .param .b32 out; sub.u32 %r1, %r0, 1; st.param.b32 [in], %r1; call (out), fibonacci, (in); ld.param.b32 %r2, [out]; }
        { .param .b32 in; .param .b32 out; sub.u32 %r1, %r0, 2; st.param.b32 [in], %r1; call (out), fibonacci, (in); ld.param.b32 %r3, [out]; }
        add.u32 %r0, %r2, %r3;
        done: st.param.b32 [result], %r0; ret; }";
    let body = ".param .b32 in; .param .b32 out; st.param.b32 [in], t; call (out), fibonacci, (in); ld.param.b32 d, [out]; st.global.u32 [own], d;";
    with_declarations(fibonacci, 11, body).gives([0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55]);
    with_declarations(".func again() { call again; }", 1, "call again;").stops("stack");
}

#[test]
fn indirect_calls_go_to_each_lanes_own_function() {
    let declarations = ".func (.reg .b32 r) twice(.reg .b32 v) { add.u32 r, v, v; }
        .func (.reg .b32 r) square(.reg .b32 v) { mul.lo.u32 r, v, v; }
        .global .u64 table[2] = {twice, square};";
    let body = "and.b32 a, t, 1; mov.u64 x, table; mad.wide.u32 x, a, 8, x; ld.global.u64 y, [x];
        shape: .callprototype (.reg .b32 _) _ (.reg .b32 _); call (d), y, (t), shape; st.global.u32 [own], d;";
    with_declarations(declarations, 6, body).gives([0, 1, 4, 9, 8, 25]);
    kernel(1, "shape: .callprototype _ (); call base, shape;").stops("no function");
}

#[test]
fn structs_and_open_arrays_pass_by_value() {
    let sum = ".func (.param .align 8 .b8 pair[16]) sum(.param .b32 count, .param .align 4 .b8 rest[]) {
        .reg .b32 n, v, total; .reg .b64 at; .reg .pred more; ld.param.u32 n, [count]; mov.u64 at, rest; mov.u32 total, 0;
        next: ld.local.u32 v, [at]; add.u32 total, total, v; add.u64 at, at, 4; sub.u32 n, n, 1; setp.ne.u32 more, n, 0; @more bra next;
        st.param.b32 [pair+8], total; }";
    let body = ".param .b32 count; .param .align 4 .b8 rest[12]; .param .align 8 .b8 pair[16];
        st.param.b32 [count], 3; st.param.b32 [rest], t; st.param.b32 [rest+4], 10; st.param.b32 [rest+8], 100;
        call (pair), sum, (count, rest); ld.param.b32 d, [pair+8]; st.global.u32 [own], d;";
    with_declarations(sum, 3, body).gives([110, 111, 112]);
}

#[test]
fn variables_start_with_their_initialisers() {
    let declarations = ".const .align 8 .u16 grid[2][3] = {{1, 2}, {4, 5, 6}}; .global .f32 scale = 1.5;
        .global .u32 plain[4] = {7, 8, 9}; .global .u64 pointers[] = {generic(plain)+8, generic(grid)};";
    let body = "ld.const.u32 a, [grid+4]; ld.global.u32 b, [scale]; ld.global.u64 x, [pointers]; ld.global.u64 y, [pointers+8];
        ld.u32 c, [x]; ld.u32 d, [y]; st.global.v4.u32 [base], {a, b, c, d}; ld.u32 a, [x+4]; st.global.u32 [base+16], a;";
    with_declarations(declarations, 1, body).memory([1; 5]).gives([0x4_0000, 1.5_f32.to_bits(), 9, 0x2_0001, 0]);
    with_declarations(declarations, 1, "ld.global.u32 a, [plain+16];").stops("outside every buffer");
    with_declarations(declarations, 1, "cvta.const.u64 x, grid; st.u32 [x], 1;").stops("a write to constants");
}

#[test]
fn local_memory_is_each_threads_own() {
    let body = ".local .align 4 .b8 slots[16]; cvta.local.u64 x, slots; st.u32 [x+4], t; alloca.u64 y, 8, 8;
        st.local.u32 [y], 100; ld.local.u32 a, [slots+4]; ld.local.u32 b, [y]; add.u32 d, a, b; st.global.u32 [own], d;";
    kernel(40, body).gives(100..140);
    let ending = kernel(1, ".local .u32 slot; ld.local.u32 d, [slot+4];").stops("local memory");
    assert!(matches!(ending.location, Some(Location::Local(_))));
}

#[test]
fn three_dimensions_and_clusters_number_their_threads() {
    let fold = |name: &str, size: &str| {
        ["z", "y", "x"]
            .map(|axis| format!("mov.u32 a, %{size}.{axis}; mov.u32 b, %{name}.{axis}; mad.lo.u32 t, t, a, b;"))
            .concat()
    };
    let body = format!(
        "mov.u32 t, 0; {}{} mad.wide.u32 own, t, 4, base;
        mov.u32 a, %cluster_ctarank; mov.u32 b, %laneid; mad.lo.u32 d, a, 100, b; st.global.u32 [own], d;",
        fold("ctaid", "nctaid"),
        fold("tid", "ntid")
    );
    let grid = Grid { blocks: [2, 4, 2], block: [3, 4, 3], cluster: Some([2, 2, 1]), ..Grid::default() };
    Kernel { grid, ..kernel(1, &body) }.gives((0..16 * 36).map(|thread| thread / 36 % 4 * 100 + thread % 36 % 32));
}

#[test]
fn scopes_comments_and_debug_directives_change_nothing() {
    let body = "mov.u32 d, 1; /* mov.u32 d, 2;\n } */ .loc 1 7 3\n { .reg .b32 d; mov.u32 d, 3; } .pragma \"nounroll\";
        st.global.u32 [own], d; // }";
    let mut kernel = with_declarations(".file 1 \"a // b.cu\"", 1, body);
    kernel.text += "\n.section .debug_info { .b32 4\n.b8 1, 2\nlabel: .b64 label }";
    kernel.gives([1]);
}

#[test]
fn what_is_wrong_is_told_from_what_is_unknown() {
    for (body, kind) in [
        ("mov.u32 missing, 1;", ErrorKind::Malformed),
        ("bra nowhere;", ErrorKind::Malformed),
        (".reg .b64 x; mov.u32 x, 1;", ErrorKind::Malformed),
        (".reg .b32 x; .reg .b64 y; suq.width.b32 x, [y];", ErrorKind::Unsupported),
        (".reg .b32 x; add.sideways.u32 x, x, x;", ErrorKind::Unsupported),
    ] {
        let error = Program::parse(&module("", body)).err().unwrap();
        assert_eq!((error.kind, error.line), (kind, 6), "{body}: {error}");
    }
}
