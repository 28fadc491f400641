//! The floating-point instructions, through PTX text.

mod common;

use fastrand::Rng;
use nvconform_machine::memory::ALLOCATION_SPACING;
use nvconform_numerics::float::{
    self, Arithmetic, Comparison, Conversion, Extremum, Format, Mode, Number, Operation, Rounding,
};
use nvconform_ptx::{Emulator, Looseness, Program};

/// An instruction on `a`, `b` and so on. Values are in hex, and their digits give the widths of their registers.
/// `true` and `false` are predicates. If the text has no operands, they are `d, a, b, ...`.
struct Example {
    body: String,
    widths: Vec<u32>,
    operands: Vec<u64>,
    output: u32,
    result: u64,
}

fn statement(form: &str, operands: usize) -> String {
    if form.contains(' ') {
        format!("{form};")
    } else {
        format!("{form} d, {};", ["a", "b", "c", "e"][..operands].join(", "))
    }
}

impl Example {
    /// Reads `form <- operands = result`.
    fn parse(line: &str) -> Example {
        let value = |word: &str| match word.parse::<bool>() {
            Ok(flag) => (1, flag.into()),
            Err(_) => (4 * word.len() as u32, u64::from_str_radix(word, 16).unwrap()),
        };
        let (form, values) = line.split_once(" <- ").unwrap();
        let (operands, result) = values.split_once(" = ").unwrap();
        let ((widths, operands), (output, result)): ((Vec<_>, Vec<_>), _) =
            (operands.split(' ').map(value).unzip(), value(result));
        Example { body: statement(form, widths.len()), widths, operands, output, result }
    }

    fn is_approximate(&self) -> Option<bool> {
        let program = Program::parse(&common::row_kernel(&self.body, &self.widths, self.output)).unwrap();
        let row: Vec<u8> = self.operands.iter().flat_map(|operand| operand.to_le_bytes()).collect();
        let mut emulator = Emulator::default();
        let bytes = emulator.machine.global.allocate(ALLOCATION_SPACING, row.len());
        emulator.machine.global.image[bytes].copy_from_slice(&row);
        emulator.machine.parameters = ALLOCATION_SPACING.to_le_bytes().into();
        emulator.launch(&program, &common::grid(1, 1), &common::OPTIONS).unwrap();
        emulator.loose_results(&program).map(|(looseness, ..)| looseness != Looseness::Unspecified).next()
    }
}

/// Runs one example on each line, and checks its result and how that is marked.
/// `None` stands for results that are not marked as loose at all.
fn check_marked(is_approximate: Option<bool>, examples: &str) {
    let lines = examples.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//"));
    let misses: Vec<_> = lines
        .filter_map(|line| {
            let example @ Example { body, widths, operands, output, result } = &Example::parse(line);
            let ours = (common::evaluate(body, widths, *output, &[operands])[0], example.is_approximate());
            (ours != (*result, is_approximate)).then(|| format!("{line}, but the emulator gives {ours:x?}"))
        })
        .collect();
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

fn check(examples: &str) {
    check_marked(None, examples);
}

#[test]
fn singles_and_doubles_round_as_asked() {
    check(
        "// 1 + 2^-24 is a tie.
        add.f32 <- 3f800000 33800000 = 3f800000
        add.rp.f32 <- 3f800000 33800000 = 3f800001
        add.rm.f32 <- bf800000 b3800000 = bf800001
        add.rz.f32 <- 7f7fffff 7f7fffff = 7f7fffff
        sub.rm.f32 <- 3f800000 3f800000 = 80000000
        add.f32 d, a, 1.5 <- 3f800000 = 40200000
        add.rp.f64 <- 3ff0000000000000 0000000000000001 = 3ff0000000000001
        mul.rn.f64 d, a, 0d4000000000000000 <- 4008000000000000 = 4018000000000000
        // (1 + 2^-23)^2 - (1 + 2^-22) is 2^-46, which only a fused operation finds.
        fma.rn.f32 <- 3f800001 3f800001 bf800002 = 28800000
        mad.rz.f32 <- 3f800001 3f800001 bf800002 = 28800000
        mad.rn.f64 <- 4000000000000000 4008000000000000 3ff0000000000000 = 401c000000000000
        div.rn.f32 <- 3f800000 40400000 = 3eaaaaab
        div.rz.f32 <- 3f800000 40400000 = 3eaaaaaa
        rcp.rp.f64 <- 4008000000000000 = 3fd5555555555556
        sqrt.rn.f32 <- 40000000 = 3fb504f3
        sqrt.rp.f32 <- 40000000 = 3fb504f4
        sqrt.rm.f64 <- 4000000000000000 = 3ff6a09e667f3bcc
        add.rp.f32x2 <- 3f80000040000000 3380000040000000 = 3f80000140800000
        fma.rn.f32x2 <- 4000000040400000 4000000040400000 3f80000000000000 = 40a0000041100000",
    );
}

#[test]
fn flushing_saturation_and_nans_follow_the_recordings() {
    check(
        "mul.rn.f32 <- 00800000 3f7fffff = 00800000
        mul.rn.ftz.f32 <- 00800000 3f7fffff = 00000000
        mul.rp.ftz.f32 <- 80800000 3f000000 = 80000000
        add.ftz.f32x2 <- 0000000180000001 0000000180000001 = 0000000080000000
        add.sat.f32 <- 3f800000 3f000000 = 3f800000
        mul.sat.f32 <- bf800000 3f000000 = 00000000
        fma.rn.sat.f32 <- 7fc00000 3f800000 3f800000 = 00000000
        add.f32 <- ffc12345 3f800000 = 7fffffff
        div.rn.f32 <- 00000000 00000000 = 7fffffff
        add.f64 <- 7ff0000000000001 3ff0000000000000 = 7ff8000000000001",
    );
}

#[test]
fn halves_compute_alone_and_in_pairs() {
    check(
        "add.f16 <- 3c00 3c00 = 4000
        sub.rn.f16x2 <- 44003c00 3c004000 = 4200bc00
        mul.f16 <- 0400 3800 = 0200
        mul.ftz.f16 <- 8400 3800 = 8000
        add.sat.f16x2 <- 3c00bc00 3c003800 = 3c000000
        mul.bf16x2 <- 40004040 40004040 = 40804110
        fma.rn.bf16 <- 4000 4040 3f80 = 40e0
        fma.rn.relu.f16x2 <- bc007e00 3c003c00 00000000 = 00007fff
        fma.rn.oob.f16x2 <- 7ff77ff6 3c003c00 3c003c00 = 00007fff
        fma.rn.oob.relu.bf16 <- 3f80 7ff7 3f80 = 0000",
    );
}

#[test]
fn mixed_precision_takes_each_operand_in_its_own_type() {
    check(
        "add.f32.f16 <- 3c00 40000000 = 40400000
        sub.rm.f32.bf16 <- 3f80 00000001 = 3f7fffff
        fma.rn.sat.f32.f16 <- 3800 3800 3e800000 = 3f000000
        add.f32x2.f16x2.f32x2 <- 40003c00 3f8000003f800000 = 4040000040000000
        fma.rn.f32x2.bf16x2.f32x2.f32x2 <- 40003f80 4040000040400000 3f8000003f800000 = 40e0000040800000
        add.rz.bf16x2.f32x2.f32x2 <- 3f80ffff40000000 0000000040000000 = 3f804080
        mul.ftz.rz.f16x2.f32x2.f32x2 <- 47800000c0000000 4780000040000000 = 7bffc400
        mul.f16x2.f16x2.bf16x2 <- 40004200 40403f00 = 46003e00
        mul.bf16x2.bf16x2.f16x2 <- 40004040 42003800 = 40c03fc0",
    );
}

#[test]
fn alternate_formats_compute_on_four_values() {
    check(
        "// In e2m1, 7421 is 6, 2, 1 and 0.5. In e4m3, 38 is 1.
        add.e4m3x4.e2m1x4 <- 7421 38383838 = 4e44403c
        add.rn.e4m3x4.e2m1p4x4 <- 07040201 38383838 = 4e44403c
        sub.e5m2x4.ue8m0x4 <- 7f808182 3c3c3c3c = 003c4247
        // 448 + 448 overflows.
        add.e4m3x4.e4m3x4 <- 7efe0000 7efe0000 = 7f7f0000
        add.e4m3x4.e4m3x4.satfinite <- 7efe0000 7efe0000 = 7efe0000
        mul.e5m2x4.e3m2x4.e2m1x4 <- 0c0c0c2c 7421 = 46403cb8
        fma.rn.e4m3x4.ue8m0x4.e2m3x4 <- 7f80817e 08080808 38383838 = 40444a3c",
    );
}

#[test]
fn signs_and_extrema() {
    check(
        "neg.f32 <- 00000001 = 80000001
        neg.ftz.f32 <- 00000001 = 80000000
        abs.f64 <- bff0000000000000 = 3ff0000000000000
        abs.ftz.f16x2 <- 8001bc00 = 00003c00
        neg.bf16 <- 3f80 = bf80
        copysign.f32 <- 80000000 7fc12345 = ffc12345
        copysign.f64 <- 0000000000000001 c000000000000000 = 4000000000000000
        min.f32 <- 00000000 80000000 = 80000000
        max.f32 <- 7f800001 bf800000 = bf800000
        max.NaN.f32 <- 7f800001 bf800000 = 7fffffff
        min.f64 <- 7ff0000000000001 7ff0000000000002 = 7ff8000000000002
        max.xorsign.abs.f32 <- c0000000 3f800000 = c0000000
        min.xorsign.abs.f16x2 <- c000c000 bc003c00 = 3c00bc00
        max.NaN.bf16x2 <- 7fc03f80 3f804000 = 7fff4000
        min.f32 <- 40000000 7fc00000 bf800000 = bf800000
        max.abs.f32 <- 3f800000 40000000 c0400000 = 40400000
        min.ftz.NaN.f32 <- 3f800000 40000000 7fc00000 = 7fffffff",
    );
}

#[test]
fn comparisons_and_selections() {
    check(
        "setp.ne.f32 <- 7fc00000 3f800000 = false
        setp.neu.f32 <- 7fc00000 3f800000 = true
        setp.eq.f64 <- 8000000000000000 0000000000000000 = true
        setp.gt.ftz.f32 <- 00000001 00000000 = false
        setp.num.bf16 <- 7f80 3f80 = true
        setp.nan.f16 <- 7c01 3c00 = true
        setp.lt.xor.f32 d, a, b, !c <- 3f800000 40000000 false = false
        setp.lt.or.f32 _|d, a, b, c <- 40000000 3f800000 false = true
        setp.lt.f16x2 d|_, a, b <- 3c004000 40003c00 = false
        setp.lt.f16x2 _|d, a, b <- 3c003c00 40004000 = true
        set.le.u32.f32 <- 3f800000 3f800000 = ffffffff
        set.geu.f32.f64 <- 7ff8000000000000 0000000000000000 = 3f800000
        set.lt.f32.s16 <- ffff 0001 = 3f800000
        set.lo.f16.u16 <- ffff 0001 = 0000
        set.ne.and.bf16.b64 <- 0000000100000000 0000000000000000 true = 3f80
        set.gt.s32.f16 <- 4000 3c00 = ffffffff
        set.gt.u16.bf16 <- 4000 3f80 = ffff
        set.lt.f16x2.f16x2 <- 3c004000 40003c00 = 3c000000
        set.gt.u32.bf16x2 <- 3f804000 40003f80 = 0000ffff
        slct.u16.f32 <- 0001 0002 80000000 = 0001
        slct.b32.f32 <- 00000001 00000002 7fc00000 = 00000002
        slct.f32.f32 <- 00000001 00000002 80000001 = 00000002
        slct.ftz.f32.f32 <- 00000001 00000002 80000001 = 00000001
        slct.f64.s32 <- 1000000000000001 2000000000000002 80000000 = 2000000000000002
        testp.normal.f32 <- 00000000 = true
        testp.subnormal.f64 <- 8000000000000001 = true
        testp.finite.f32 <- 7f800000 = false
        testp.infinite.f32 <- ff800000 = true
        testp.number.f32 <- 7f800001 = false
        testp.notanumber.f64 <- 7ff0000000000001 = true",
    );
}

#[test]
fn scalar_conversions() {
    check(
        "cvt.rni.s32.f32 <- 40200000 = 00000002
        cvt.rmi.s32.f32 <- 80000001 = ffffffff
        cvt.rmi.ftz.s32.f32 <- 80000001 = 00000000
        cvt.rzi.sat.s32.f32 <- c0200000 = fffffffe
        cvt.rzi.u8.f16 <- 7bff = ff
        // A wider register takes the sign of a signed result, and gives only its low bits.
        cvt.rzi.s8.f32 <- c4000000 = ffffff80
        cvt.rzi.s32.f32 <- bf800000 = ffffffffffffffff
        cvt.rn.f32.s8 <- 000001ff = bf800000
        cvt.f32.f16 <- ffff3c00 = 3f800000
        cvt.rzi.s32.f32 <- 7fc00000 = 00000000
        cvt.rzi.s32.f64 <- 7ff8000000000000 = 80000000
        cvt.rzi.u64.f32 <- 7fc00000 = 8000000000000000
        cvt.rz.f32.u64 <- ffffffffffffffff = 5f7fffff
        cvt.rn.f16.u16 <- ffff = 7c00
        cvt.rpi.f32.f32 <- bf000000 = 80000000
        cvt.rni.f16.f16 <- 4100 = 4000
        cvt.f16.f16 <- 7c01 = 7fff
        cvt.sat.f64.f32 <- 40000000 = 3ff0000000000000
        cvt.bf16.f16 <- 3c0c = 3f82
        cvt.rz.bf16.f16 <- 3c0c = 3f81
        // Rounding 1 + 2^-11 + 2^-40 by way of f32 would give 3c00.
        cvt.rn.f16.f64 <- 3ff0020000001000 = 3c01
        cvt.rp.ftz.f16.f32 <- 00000001 = 0001
        cvt.rp.ftz.bf16.f32 <- 00000001 = 0000
        cvt.rn.satfinite.f16.f32 <- ff800000 = fbff
        cvt.rz.relu.bf16.f32 <- bf800000 = 0000
        cvt.rn.pzo.f16.f32 <- 80000001 = 0000
        cvt.rna.tf32.f32 <- 3f801000 = 3f802000
        cvt.rn.tf32.f32 <- 3f801000 = 3f800000
        cvt.rna.tf32.f32 <- 7f800001 = 7f800000
        cvt.rz.tf32.f32 <- 7f800001 = 7fffe000",
    );
}

#[test]
fn packed_conversions() {
    check(
        "cvt.rn.f16x2.f32 <- 3f800000 40000000 = 3c004000
        cvt.rz.relu.bf16x2.f32 <- 3f80ffff bf800000 = 3f800000
        cvt.rn.satfinite.e4m3x2.f32 <- 7fc00000 ff800000 = 7ffe
        cvt.rz.satfinite.e5m2x2.f16x2 <- 3cffbcff = 3cbc
        cvt.rn.satfinite.e2m1x2.bf16x2 <- 7fc0bf80 = 7a
        cvt.rn.satfinite.pzo.e2m3x2.f32 <- 80000000 bf800000 = 0028
        cvt.rn.relu.f16x2.e3m2x2 <- 2c0c = 00003c00
        cvt.rn.bf16x2.e2m1x2 <- 7a = 40c0bf80
        cvt.rn.satfinite.bf16x2.e5m2x2 <- fc3c = ff7f3f80
        cvt.rp.ue8m0x2.bf16x2 <- 3f81bf80 = 807f
        cvt.rn.bf16x2.ue8m0x2 <- ff00 = 7fff0040
        cvt.rp.ue5m3x2.f32 <- 3f800001 40000000 = 7980
        cvt.rn.f16x2.ue5m3x2 <- 7980 = 3c804000
        cvt.rn.satfinite.s2f6x2.f32 <- bf800000 40000000 = c07f
        cvt.rn.bf16x2.s2f6x2 <- 8020 = c0003f00
        // As scale factors, 80 is 2 and 7e is 0.5.
        cvt.rn.satfinite.scaled::n1::ue8m0.e4m3x2.f32 <- 40000000 40800000 80 = 3840
        cvt.rn.satfinite.scaled::n1::ue8m0.e4m3x2.f16x2 <- 00014400 70 = 007e
        cvt.rn.scaled::n2::ue8m0.bf16x2.e4m3x2 <- 3838 807e = 40003f00
        cvt.rn.satfinite.scaled::n2::ue8m0.s2f6x2.bf16x2 <- 3f803f00 807e = 2040
        // A tie rounds away if its random bits are at least a half.
        cvt.rs.f16x2.f32 <- 3f801000 3f801000 10000fff = 3c013c00
        cvt.rs.bf16x2.f32 <- 3f808000 3f808000 7fff8000 = 3f803f81
        cvt.rs.satfinite.e4m3x4.f32 d, {a, a, a, b}, c <- 3f880000 40000000 ffff0000 = 39393840
        cvt.rs.satfinite.e2m1x4.f32 d, {b, a, a, a}, c <- 3fa00000 40c00000 00ff00ff = 7233",
    );
}

#[test]
fn approximations_are_close_and_say_that_they_are_approximate() {
    check_marked(
        Some(true),
        "div.approx.f32 <- 40c00000 40000000 = 40400000
        div.approx.f32 <- 7f000000 7f000000 = 00000000
        div.full.f32 <- 7f000000 7f000000 = 3f800000
        rcp.approx.ftz.f32 <- 80000001 = ff800000
        sqrt.approx.f32 <- 40800000 = 40000000
        rsqrt.approx.f32 <- 40800000 = 3f000000
        sin.approx.f32 <- 3fc90fdb = 3f800000
        cos.approx.ftz.f32 <- 40490fdb = bf800000
        lg2.approx.f32 <- 41000000 = 40400000
        ex2.approx.f32 <- c3020000 = 00080000
        ex2.approx.ftz.f32 <- c3020000 = 00000000
        tanh.approx.f32 <- ff800000 = bf800000
        ex2.approx.f16x2 <- 4200bc00 = 48003800
        ex2.approx.ftz.bf16 <- 4040 = 4100
        tanh.approx.bf16x2 <- 7f808000 = 3f808000
        rsqrt.approx.f64 <- 4010000000000000 = 3fe0000000000000
        rcp.approx.ftz.f64 <- 40080000ffffffff = 3fd5555500000000
        rsqrt.approx.ftz.f64 <- 7ff8000000000000 = 7fffffff00000000",
    );
}

#[test]
fn results_that_the_isa_does_not_fix_say_so() {
    check_marked(
        Some(false),
        "mul.bf16x2.bf16x2.f16x2 <- 3f803f80 3c003c01 = 3f803f80
        cvt.rs.f16x2.f32 <- 3f800000 3f800000 00002000 = 3c003c00
        fma.rp.bf16 <- 3f80 3f80 0001 = 3f80
        rcp.rn.ftz.f64 <- 7fe0000000000000 = 0008000000000000
        cvt.rn.ftz.pzo.bf16.f32 <- 80000000 = 8000",
    );
}

#[test]
fn a_qualifier_is_known_only_where_it_is_legal() {
    // Each form is legal without its part in brackets, or with its part in braces, and not otherwise.
    let forms = "add[.ftz].f64 d64, d64, d64
        add[.sat].bf16 d16, d16, d16
        add[.rz].f16 d16, d16, d16
        add[.sat].f32x2 d64, d64, d64
        add[.relu].f16 d16, d16, d16
        add.rn[.rz].f32 d32, d32, d32
        add[.ftz].f32.f16 d32, d16, d32
        add.rz{.ftz}.f16x2.f32x2.f32x2 d32, d64, d64
        mul[.rz].e4m3x4.e4m3x4.e4m3x4 d32, d32, d32
        fma{.rn}.f32 d32, d32, d32, d32
        fma.rn.sat[.relu].f16 d16, d16, d16, d16
        fma.rn.oob[.ftz].f16 d16, d16, d16, d16
        div{.full}.f32 d32, d32, d32
        div.approx[.rn].f32 d32, d32, d32
        sin{.approx}.f32 d32, d32
        tanh.approx[.ftz].f32 d32, d32
        ex2.approx{.ftz}.bf16 d16, d16
        rcp.approx{.ftz}.f64 d64, d64
        min{.xorsign}.abs.f32 d32, d32, d32
        min[.xorsign].abs.f32 d32, d32, d32, d32
        min.f16 d16, d16, d16[, d16]
        max[.NaN].f64 d64, d64, d64
        testp{.finite}.f32 d, d32
        setp.lt.f16 d[|d], d16, d16
        setp.lt{.and}.f32 d, d32, d32, d
        set.lt[u].f32.s32 d32, d32, d32
        set.lt[.ftz].bf16.f32 d16, d32, d32
        slct[.ftz].f32.s32 d32, d32, d32, d32
        cvt{.rn}.f32.f64 d32, d64
        cvt[.rn].f64.f32 d64, d32
        cvt.rz{i}.s32.f32 d32, d32
        cvt.rn[.ftz].f16.f64 d16, d64
        cvt.rn[.sat].bf16.f32 d16, d32
        cvt.rn.relu[.ftz].f16.f32 d16, d32
        cvt.rna[.relu].tf32.f32 d32, d32
        cvt.rn{.satfinite}.e4m3x2.f32 d16, d32, d32
        cvt.rz[.relu].ue8m0x2.f32 d16, d32, d32
        cvt.rn[.satfinite].f16x2.e5m2x2 d32, d16
        cvt.rn{.scaled::n2::ue8m0}.bf16x2.e5m2x2 d32, d16, d16";
    let is_known =
        |form: String| common::is_known(&format!(".reg .b16 d16; .reg .b32 d32; .reg .b64 d64; {form};"), &[32], 1);
    for form in forms.lines() {
        let [before, part, after] = form.split(['[', ']', '{', '}']).collect::<Vec<_>>()[..] else { panic!("{form}") };
        let needs_part = form.contains('{');
        assert_eq!(is_known([before, part, after].concat()), needs_part, "{form}");
        assert_eq!(is_known([before, after].concat()), !needs_part, "{form}");
    }
}

/// Bits whose top and bottom are often runs of zeros or ones, which makes extreme exponents, ties and carries.
fn edgy(rng: &mut Rng, bits: u32) -> u64 {
    let mut part = |width: u32| {
        [0, 1, 2, !0, !1, !0 >> (65 - width), 1 << (width - 1), rng.u64(..)][rng.usize(..8)] & !0 >> (64 - width)
    };
    let (exponent, fraction) = match bits {
        16 => (5, 10),
        32 => (8, 23),
        _ => (11, 52),
    };
    let shaped = part(exponent) << fraction | part(fraction) | rng.u64(..2) << (bits - 1);
    if rng.u32(..4) == 0 { rng.u64(..) >> (64 - bits) } else { shaped }
}

/// Holds a form that has a vector loop to the general routine of `numerics`, on seeded operands.
fn agree(form: &str, widths: &[u32], output: u32, general: impl Fn(&[u64]) -> u64) {
    let mut rng = Rng::with_seed(0);
    let rows: Vec<Vec<_>> = (0..4096).map(|_| widths.iter().map(|&bits| edgy(&mut rng, bits)).collect()).collect();
    for (row, ours) in rows.iter().zip(common::evaluate(&statement(form, widths.len()), widths, output, &rows)) {
        assert_eq!(ours, general(row) & u64::MAX >> (64 - output), "{form} {row:x?}");
    }
}

const SINGLES_AND_DOUBLES: [(&str, Format, bool); 3] =
    [("f32", Format::F32, false), ("ftz.f32", Format::F32, true), ("f64", Format::F64, false)];

#[test]
fn vector_arithmetic_gives_the_general_result() {
    use Operation::{Add, Div, Fma, Mul, Rcp, Sqrt, Sub};
    let operations =
        [("add", Add), ("sub", Sub), ("mul", Mul), ("fma", Fma), ("div", Div), ("rcp", Rcp), ("sqrt", Sqrt)];
    let arithmetic = |(opcode, operation): (&str, Operation), (ty, format, flush): (&str, Format, bool), count: u32| {
        let (general, bits) = (Arithmetic::new(operation, format, Mode { flush, ..Mode::default() }), format.bits());
        let packing = float::Packing { count, stride: bits };
        agree(&format!("{opcode}.rn.{ty}"), &vec![count * bits; operation.operands()], count * bits, |row| {
            packing
                .pack(|index| general.apply([0, 1, 2].map(|operand| packing.element(row[operand % row.len()], index))))
        });
    };
    for operation in operations {
        SINGLES_AND_DOUBLES.into_iter().for_each(|ty| arithmetic(operation, ty, 1));
    }
    for &operation in &operations[..4] {
        arithmetic(operation, ("f32x2", Format::F32, false), 2);
        for (ty, format, flush) in
            [("f16", Format::F16, false), ("ftz.f16", Format::F16, true), ("bf16", Format::Bf16, false)]
        {
            arithmetic(operation, (ty, format, flush), 1);
            arithmetic(operation, (&format!("{ty}x2"), format, flush), 2);
        }
    }
}

#[test]
fn vector_signs_extrema_and_comparisons_give_the_general_result() {
    for (ty, format, flush) in SINGLES_AND_DOUBLES {
        let bits = format.bits();
        agree(&format!("neg.{ty}"), &[bits], bits, |row| float::neg(format, flush, row[0]));
        agree(&format!("abs.{ty}"), &[bits], bits, |row| float::abs(format, flush, row[0]));
        for (name, comparison) in [("le", Comparison::LESS_OR_EQUAL), ("gtu", Comparison::GREATER.or_unordered())] {
            let holds = |row: &[u64]| comparison.holds(format, flush, row[0], row[1]).into();
            agree(&format!("setp.{name}.{ty}"), &[bits; 2], 1, holds);
        }
        let extrema = [("min", 2), ("max", 2), ("min.NaN", 2), ("max", 3), ("max.NaN", 3)];
        for &(name, count) in if bits == 32 { &extrema[..] } else { &extrema[..2] } {
            let extremum =
                Extremum { max: name.contains("max"), nan_wins: name.contains("NaN"), flush, ..Extremum::default() };
            agree(&format!("{name}.{ty}"), &vec![bits; count], bits, |row| {
                row[1..].iter().fold(row[0], |a, &b| extremum.apply(format, a, b))
            });
        }
    }
}

#[test]
fn vector_conversions_give_the_general_result() {
    let [f16, bf16, tf32, f32, f64] =
        [Format::F16, Format::Bf16, Format::Tf32, Format::F32, Format::F64].map(Number::Float);
    let [s32, u32] = [true, false].map(|signed| Number::Integer { bits: 32, signed });
    let convert = |form: &str, general: Conversion| {
        agree(&format!("cvt.{form}"), &[general.from.bits()], general.to.bits(), |row| general.apply(row[0], 0));
    };
    for (form, to, from) in [
        ("f32.f16", f32, f16),
        ("f32.bf16", f32, bf16),
        ("f64.f32", f64, f32),
        ("rn.f32.f64", f32, f64),
        ("rn.f16.f32", f16, f32),
        ("rn.bf16.f32", bf16, f32),
        ("rn.tf32.f32", tf32, f32),
        ("rn.f32.s32", f32, s32),
        ("rn.f32.u32", f32, u32),
        ("rn.f64.s32", f64, s32),
        ("rn.f64.u32", f64, u32),
    ] {
        convert(form, Conversion::new(to, from, Mode::default()));
    }
    for (ty, half) in [("f16x2", f16), ("bf16x2", bf16)] {
        let general = Conversion::new(half, f32, Mode::default());
        agree(&format!("cvt.rn.{ty}.f32"), &[32; 2], 32, |row| {
            general.apply(row[0], 0) << 16 | general.apply(row[1], 0)
        });
    }
    let roundings =
        [("rni", Rounding::NearestEven), ("rzi", Rounding::TowardZero), ("rmi", Rounding::Down), ("rpi", Rounding::Up)];
    for (name, rounding) in roundings {
        for (ty, to) in [("f32", f32), ("s32", s32), ("u32", u32)] {
            for (ftz, flush) in [("", false), (".ftz", true)] {
                let general = Conversion::new(to, f32, Mode { flush, ..rounding.into() });
                convert(&format!("{name}{ftz}.{ty}.f32"), Conversion { integral: to == f32, ..general });
            }
        }
    }
}
