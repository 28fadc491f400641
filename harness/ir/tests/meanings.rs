//! The meanings of inline assembly and of intrinsics, as text and as run by the PTX core.

use nvconform_ir::{
    Layout, Module, Value,
    meanings::{Binding, Domain, Meaning},
};
use nvconform_isa::launch::{MapSpace, Shape};
use nvconform_ptx::{Emulator, Fragment, Program};

/// The meaning of a call, which is given without the word `call`.
fn meaning(call: &str) -> Result<Meaning, String> {
    let module = Module::read(&format!("define void @f() {{\ncall {call}\nret void\n}}"));
    let call = module.function("f").expect("the call is read").instructions().next().unwrap();
    match &call.operands.last().unwrap().value {
        Value::Assembly(assembly) => Meaning::of_assembly(assembly, call, Layout::default()),
        _ => Meaning::of_intrinsic(call, Layout::default()),
    }
}

/// The PTX of a call, with `aN` for the registers of an argument and `dN` for the result's from leaf `N` on.
fn text(call: &str) -> String {
    let Meaning { text, registers, .. } = meaning(call).unwrap();
    registers.iter().enumerate().rfold(text, |text, (index, binding)| {
        let name = binding.argument.map_or(format!("d{}", binding.leaves.start), |argument| format!("a{argument}"));
        text.replace(&Fragment::register(index), &name)
    })
}

/// Runs a call whose arguments and results have 16 to 64 bits, and gives the registers of its result.
fn run(call: &str, arguments: &[u64]) -> Vec<u64> {
    let Meaning { text, registers, .. } = meaning(call).unwrap();
    let (mut before, mut after, mut memory) = (String::new(), String::new(), Vec::new());
    for (index, Binding { argument, bits, .. }) in registers.iter().enumerate() {
        let (name, offset) = (Fragment::register(index), 8 * index);
        before += &format!(".reg .b{bits} {name};");
        match argument {
            Some(_) => before += &format!("ld.global.b{bits} {name}, [base+{offset}];"),
            None => after += &format!("st.global.b{bits} [base+{offset}], {name};"),
        }
        memory.extend(argument.map_or(0, |argument| arguments[argument]).to_le_bytes());
    }
    let kernel = format!(
        ".entry k(.param .u64 arena) {{ .reg .b64 base; ld.param.u64 base, [arena]; {before} {text} {after} }}"
    );
    let program = Program::link(&kernel, None).unwrap();
    let shape = Shape { blocks: 1, threads: 1, shared_bytes: 0 };
    Emulator::default().run_grid(&program, shape, 1, (MapSpace::Global, &[]), &mut memory).unwrap();
    let words = memory.chunks(8).map(|word| u64::from_le_bytes(word.try_into().unwrap()));
    words.zip(&registers).filter(|(_, binding)| binding.argument.is_none()).map(|(word, _)| word).collect()
}

#[test]
fn assembly_numbers_its_outputs_and_then_its_inputs() {
    let call = r#"{ <2 x half>, i8 } asm "op $1, ${0:r}, $2, $3;", "=&r,=c,b,N,~{memory}"(i1 %p, ptr %q)"#;
    assert_eq!(text(call), "op d2, d0, a0, a1;");
    let bindings = [(None, 0..2, 32), (None, 2..3, 16), (Some(0), 0..1, 1), (Some(1), 0..1, 64)];
    let bindings = bindings.map(|(argument, leaves, bits)| Binding { argument, leaves, bits });
    assert_eq!(meaning(call).unwrap().registers, bindings);
}

#[test]
fn assembly_prints_immediates_with_their_sign_and_replaces_escapes() {
    let call = r#"void asm "$$L${:uid}: op $0, ${0:n}, $1, $2, $3;", "n,i,rn,r"(i8 -3, i1 true, i32 %x, i32 7)"#;
    assert_eq!(text(call), "$L0: op -3, 3, 1, a2, a3;");
}

#[test]
fn a_tied_output_starts_as_its_input() {
    let call = r#"{ i32, i32 } asm "add.u32 $0, $2, $3;", "=r,=r,0,r,1"(i32 %a, i32 %b, i32 %c)"#;
    assert_eq!(run(call, &[5, 6, 7]), [11, 7]);
}

#[test]
fn a_pointer_in_a_narrow_register_is_cut() {
    let call = r#"i32 asm "mov.u32 $0, $1;", "=r,r"(ptr addrspace(3) %p)"#;
    assert_eq!(run(call, &[0x1_0000_0400]), [0x400]);
}

#[test]
fn what_has_no_certain_meaning_is_refused() {
    for (call, reason) in [
        (r#"void asm "op $1;", "r"(i32 %x)"#, "the escape `$1`"),
        (r#"void asm "op $0;", "n"(i32 %x)"#, "the constraint `n`"),
        (r#"void asm "op $0;", "*m"(ptr %x)"#, "the constraint `*m`"),
        (r#"void asm "", "r"(i32 %x, i32 %y)"#, "an argument 1"),
        (r#"void asm "", "r,0"(i32 %x, i32 %y)"#, "not an output"),
        (r#"i32 asm "", "r,=r,r"(i32 %x)"#, "has no argument 1"),
        (r#"i64 asm "", "=r"()"#, "does not fit"),
        (r#"{ i32, i32 } asm "", "=r"()"#, "a result of type"),
        ("void @llvm.nvvm.nanosleep(i32 %x, i32 %y)", "an argument 1"),
        ("void @llvm.nvvm.cp.async.wait.group(i32 %x)", "needs a constant"),
        ("void @llvm.nvvm.st.async.sys.i8(ptr addrspace(1) %p, i8 %x, i1 true)", "no meaning with 1"),
        ("float @llvm.nvvm.fadd.f32(float %x, float %y, i32 4)", "no meaning with 4"),
        ("i32 @llvm.nvvm.ldu.global.i.i32.p0(ptr %p, i32 1)", "need not be aligned"),
        ("i32 @llvm.nvvm.reflect(ptr %p)", "has no row"),
        ("void @llvm.nvvm.wgmma.fence.sync.aligned()", "texture or matrix op"),
    ] {
        let error = meaning(call).unwrap_err();
        assert!(error.contains(reason), "{call}: {error}");
    }
}

#[test]
fn a_membermask_is_marked_wherever_it_stands() {
    let domains = |call| meaning(call).unwrap().domains;
    assert_eq!(domains("i32 @llvm.nvvm.vote.ballot.sync(i32 %m, i1 %p)"), [(0, Domain::Membermask)]);
    assert_eq!(domains("i32 @llvm.nvvm.redux.sync.add(i32 %x, i32 %m)"), [(1, Domain::Membermask)]);
}

#[test]
fn flags_choose_the_qualifiers_and_operands_of_a_copy() {
    let load = |flags: &str| {
        text(&format!(
            "void @llvm.nvvm.cp.async.bulk.tensor.g2s.im2col.3d(ptr addrspace(7) %to, ptr addrspace(3) %barrier, \
             ptr %map, i32 %x, i32 %y, i32 %z, i16 %offset, i16 %mask, i64 %hint, {flags})"
        ))
    };
    let opcode = "cp.async.bulk.tensor.3d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes";
    let operands = "[a0], [a2, {a3, a4, a5}], [a1], {a6}";
    assert_eq!(load("i1 true, i1 false"), format!("{opcode}.multicast::cluster {operands}, a7;"));
    assert_eq!(load("i1 false, i1 true, i32 2"), format!("{opcode}.L2::cache_hint.cta_group::2 {operands}, a8;"));
}

/// The rows that reorder their operands or take several instructions, against what the documentation says.
#[test]
fn rows_that_move_bits_follow_their_definitions() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..40 {
        let (wide, amount) = (rng.u64(..), rng.choice([0, 1, 13, 31, 32, 33, 63, 64, 100, u32::MAX]).unwrap());
        let (high, low, n) = (wide >> 32, wide & 0xFFFF_FFFF, u64::from(amount));
        for (call, arguments, expected) in [
            ("i64 @llvm.nvvm.rotate.b64(i64 %a, i32 %n)", &[wide, n][..], wide.rotate_left(amount)),
            ("i64 @llvm.nvvm.rotate.right.b64(i64 %a, i32 %n)", &[wide, n], wide.rotate_right(amount)),
            ("i32 @llvm.nvvm.rotate.b32(i32 %a, i32 %n)", &[low, n], (low as u32).rotate_left(amount).into()),
            ("i64 @llvm.nvvm.swap.lo.hi.b64(i64 %a)", &[wide], wide.rotate_left(32)),
            ("i32 @llvm.nvvm.fshl.clamp.i32(i32 %a, i32 %b, i32 %n)", &[high, low, n], wide << n.min(32) >> 32),
            ("i32 @llvm.nvvm.fshr.clamp.i32(i32 %a, i32 %b, i32 %n)", &[high, low, n], wide >> n.min(32) & 0xFFFF_FFFF),
            ("i32 @llvm.nvvm.prmt.rc8(i32 %a, i32 %n)", &[low, n], (low >> (n % 4 * 8) & 0xFF) * 0x0101_0101),
            ("double @llvm.nvvm.lohi.i2d(i32 %a, i32 %b)", &[low, high], wide),
            ("i32 @llvm.nvvm.d2i.lo(double %a)", &[wide], low),
            ("i32 @llvm.nvvm.d2i.hi(double %a)", &[wide], high),
        ] {
            assert_eq!(run(call, arguments), [expected], "{call} of {arguments:x?}");
        }
    }
}

#[test]
fn a_pair_of_four_bit_floats_is_the_low_byte_with_the_first_value_above() {
    let [one, minus_six] = [1_f32, -6.0].map(|value| value.to_bits().into());
    assert_eq!(run("i16 @llvm.nvvm.ff.to.e2m1x2.rn.satfinite(float %a, float %b)", &[one, minus_six]), [0x2F]);
    assert_eq!(run("<2 x half> @llvm.nvvm.e2m1x2.to.f16x2.rn(i16 %a)", &[0xAB2F]), [0x3C00_C600]);
}
