//! The integer instructions, through PTX text: examples worked out from the ISA, and seeded comparisons with exact
//! arithmetic.

mod common;

use common::{OPTIONS, evaluate, grid, is_known, launch, module};
use nvconform_machine::memory::ALLOCATION_SPACING;
use nvconform_ptx::{Emulator, Looseness, Program};

/// The names that [`evaluate`] gives to the operands.
const OPERANDS: [&str; 6] = ["a", "b", "c", "e", "f", "g"];

const INTEGERS: [&str; 6] = ["u16", "s16", "u32", "s32", "u64", "s64"];

fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// The width of a type such as `s16`, or of one element of a type such as `s16x2`.
fn width(ty: &str) -> u32 {
    ty[1..].split('x').next().unwrap().parse().unwrap()
}

fn range(ty: &str) -> (i128, i128) {
    let lowest = if ty.starts_with('s') { -1 << (width(ty) - 1) } else { 0 };
    (lowest, lowest + i128::from(mask(width(ty))))
}

/// The number that the low bits stand for in a type.
fn exact(ty: &str, bits: u64) -> i128 {
    let lowest = range(ty).0;
    (i128::from(bits) - lowest).rem_euclid(1 << width(ty)) + lowest
}

fn saturated(ty: &str, value: i128) -> i128 {
    value.clamp(range(ty).0, range(ty).1)
}

/// Runs `body` on seeded operands of these widths, of which half lie where carries, signs and limits change.
fn check<const N: usize>(body: &str, inputs: [u32; N], output: u32, meaning: impl Fn([u64; N]) -> i128) {
    let mut rng = fastrand::Rng::with_seed(body.len() as u64);
    let mut draw = |bits: u32| {
        let (power, offset) = (1_u64 << rng.u32(..bits), rng.i64(-1..=1));
        let edges = [0, 1 << (bits - 1), power].map(|edge| edge.wrapping_add_signed(offset));
        [edges[0], edges[1], edges[2], rng.u64(..70), rng.u64(..), rng.u64(..)][rng.usize(..6)] & mask(bits)
    };
    let rows: Vec<[u64; N]> = (0..256).map(|_| inputs.map(&mut draw)).collect();
    for (row, result) in rows.iter().zip(evaluate(body, &inputs, output, &rows)) {
        assert_eq!(result, meaning(*row) as u64 & mask(output), "{body} on {row:x?}");
    }
}

/// `form d, a, b, ...;` with this many inputs.
fn instruction(form: &str, inputs: usize) -> String {
    format!("{form} d, {};", OPERANDS[..inputs].join(", "))
}

/// Checks an instruction whose operands all have one type, on the exact value of each element.
fn check_elements<const N: usize>(form: &str, ty: &str, meaning: impl Fn([i128; N]) -> i128) {
    let bits = if ty.contains('x') { 32 } else { width(ty) };
    check(&instruction(&format!("{form}.{ty}"), N), [bits; N], bits, |row| {
        let element = |position| meaning(row.map(|word| exact(ty, word >> position))) & i128::from(mask(width(ty)));
        (0..bits).step_by(width(ty) as usize).map(|position| element(position) << position).sum()
    });
}

/// Checks examples whose operands and results are all words.
fn check_examples(examples: &[(&str, &[u32], u32)]) {
    for &(text, operands, expected) in examples {
        let body = if text.ends_with(';') { text.into() } else { instruction(text, operands.len()) };
        let row: Vec<u64> = operands.iter().map(|&word| word.into()).collect();
        let result = evaluate(&body, &vec![32; row.len()], 32, &[row])[0];
        assert!(result == expected.into(), "{body} on {operands:x?} gives {result:x}, not {expected:x}");
    }
}

/// The upper half of a product, which for unsigned 64-bit factors may not fit in an `i128`.
fn high_product(ty: &str, a: i128, b: i128) -> i128 {
    a.wrapping_mul(b) >> width(ty)
}

#[test]
fn arithmetic_is_exact_arithmetic_cut_to_the_type() {
    for ty in INTEGERS {
        check_elements("add", ty, |[a, b]| a + b);
        check_elements("sub", ty, |[a, b]| a - b);
        check_elements("mul.lo", ty, |[a, b]| a.wrapping_mul(b));
        check_elements("mul.hi", ty, |[a, b]| high_product(ty, a, b));
        check_elements("mad.lo", ty, |[a, b, c]| a.wrapping_mul(b).wrapping_add(c));
        check_elements("mad.hi", ty, |[a, b, c]| high_product(ty, a, b) + c);
        check_elements("sad", ty, |[a, b, c]| (a - b).abs() + c);
        check_elements("div", ty, |[a, b]| a.checked_div(b).unwrap_or(-1));
        check_elements("rem", ty, |[a, b]| a.checked_rem(b).unwrap_or(-1));
        check_elements("min", ty, |[a, b]| a.min(b));
        check_elements("max", ty, |[a, b]| a.max(b));
    }
    for ty in ["s16", "s32", "s64"] {
        check_elements("abs", ty, |[a]| a.abs());
        check_elements("neg", ty, |[a]| -a);
    }
}

#[test]
fn wide_and_24_bit_products_are_parts_of_the_exact_product() {
    for ty in ["u16", "s16", "u32", "s32"] {
        let (bits, product) = (width(ty), |a, b| exact(ty, a) * exact(ty, b));
        check(&format!("mul.wide.{ty} d, a, b;"), [bits; 2], 2 * bits, |[a, b]| product(a, b));
        let body = format!("mad.wide.{ty} d, a, b, c;");
        check(&body, [bits, bits, 2 * bits], 2 * bits, |[a, b, c]| product(a, b) + i128::from(c));
    }
    for (ty, factor) in [("u32", "u24"), ("s32", "s24")] {
        let product = |a, b| exact(factor, a as u64) * exact(factor, b as u64);
        check_elements("mul24.lo", ty, |[a, b]| product(a, b));
        check_elements("mul24.hi", ty, |[a, b]| product(a, b) >> 16);
        check_elements("mad24.lo", ty, |[a, b, c]| product(a, b) + c);
        check_elements("mad24.hi", ty, |[a, b, c]| (product(a, b) >> 16) + c);
        if ty == "s32" {
            check_elements("mad24.hi.sat", ty, |[a, b, c]| saturated(ty, (product(a, b) >> 16) + c));
            check_elements("mad.hi.sat", ty, |[a, b, c]| saturated(ty, high_product(ty, a, b) + c));
        }
    }
    // Without carries, (x^63 + x + 1)(x + 1) is x^64 + x^63 + x^2 + 1.
    let clmad = |half| evaluate(&format!("clmad.{half}.u64 d, a, b, c;"), &[64; 3], 64, &[[1 << 63 | 3, 3, 9]])[0];
    assert_eq!([clmad("lo"), clmad("hi")], [1 << 63 | 12, 8]);
}

#[test]
fn packed_and_saturating_forms_work_on_each_element() {
    for ty in ["u8x4", "s8x4", "u16x2", "s16x2"] {
        check_elements("add", ty, |[a, b]| a + b);
        check_elements("min", ty, |[a, b]| a.min(b));
        check_elements("max", ty, |[a, b]| a.max(b));
        check_elements("set.ge", ty, |[a, b]| -i128::from(a >= b));
    }
    for ty in ["u32", "s32", "u8x4", "s8x4", "u16x2", "s16x2"] {
        check_elements("add.sat", ty, |[a, b]| saturated(ty, a + b));
    }
    for ty in ["s32", "u8x4", "s8x4"] {
        check_elements("sub", ty, |[a, b]| a - b);
        check_elements("sub.sat", ty, |[a, b]| saturated(ty, a - b));
    }
    for ty in ["s32", "s8x4", "s16x2"] {
        check_elements("min.relu", ty, |[a, b]| a.min(b).max(0));
        check_elements("max.relu", ty, |[a, b]| a.max(b).max(0));
    }
    check_elements("neg", "s8x4", |[a]| -a);
    check_examples(&[
        ("dp4a.u32.u32", &[0xFF01_0203, 0x02FF_0405, 7], 510 + 255 + 8 + 15 + 7),
        ("dp4a.s32.u32", &[0xFF01_0203, 0x02FF_0405, 7], 255 - 2 + 8 + 15 + 7),
        ("dp4a.u32.s32", &[0xFF01_0203, 0x02FF_0405, 7], 510 - 1 + 8 + 15 + 7),
        ("dp2a.lo.s32.u32", &[0xFFFF_0100, 0x02FF_0405, 7], 256 * 5 - 4 + 7),
        ("dp2a.hi.u32.s32", &[0xFFFF_0100, 0x02FF_0405, 7], 65535 * 2 - 256 + 7),
    ]);
}

#[test]
fn carry_chains_compute_on_numbers_of_two_words() {
    for ty in ["u32", "s32", "u64", "s64"] {
        let bits = width(ty);
        let join = |low: u64, high: u64| (u128::from(high) << bits | u128::from(low)) << (128 - 2 * bits);
        let split = |(sum, overflows): (u128, bool)| [sum >> (128 - 2 * bits), sum >> (128 - bits), overflows.into()];
        // Each chain leaves its low word, its high word, and its carry or borrow. One of them at a time is `d`.
        for (word, [low, high, flag]) in [["d", "x", "x"], ["x", "d", "x"], ["x", "x", "d"]].into_iter().enumerate() {
            let chain = |text: String, meaning: &dyn Fn([u64; 4]) -> (u128, bool)| {
                check(&format!(".reg .b{bits} x; {text}"), [bits; 4], bits, |row| split(meaning(row))[word] as i128);
            };
            let carry = format!("addc.{ty} {flag}, 0, 0;");
            chain(format!("add.cc.{ty} {low}, a, c; addc.cc.{ty} {high}, b, e; {carry}"), &|[a, b, c, e]| {
                join(a, b).overflowing_add(join(c, e))
            });
            let borrow = format!("subc.{ty} {flag}, 0, 0; and.b{bits} {flag}, {flag}, 1;");
            chain(format!("sub.cc.{ty} {low}, a, c; subc.cc.{ty} {high}, b, e; {borrow}"), &|[a, b, c, e]| {
                join(a, b).overflowing_sub(join(c, e))
            });
            chain(format!("mad.lo.cc.{ty} {low}, a, b, c; madc.hi.cc.{ty} {high}, a, b, e; {carry}"), &|[
                a,
                b,
                c,
                e,
            ]| {
                ((exact(ty, a).wrapping_mul(exact(ty, b)) as u128) << (128 - 2 * bits)).overflowing_add(join(c, e))
            });
        }
    }
}

#[test]
fn only_cc_changes_the_carry_flag_and_only_in_its_own_threads() {
    let body = "add.cc.u32 d, a, b; addc.u32 d, 0, 0; add.u32 a, a, a; @c add.cc.u32 d, 0, 0; addc.u32 d, d, d;";
    check(body, [32, 32, 1], 32, |[a, b, c]| if c == 1 { 0 } else { 3 * i128::from((a + b) >> 32) });
    check_examples(&[
        // A subtraction sets the flag where it does not borrow.
        ("sub.cc.u32 d, a, b; addc.u32 d, 0, 0;", &[2, 1], 1),
        ("add.cc.u32 d, a, a; addc.sat.s32 d, b, 0;", &[1 << 31, 0x7FFF_FFFF], 0x7FFF_FFFF),
    ]);
    let unset = common::row_kernel("addc.u32 d, a, a;", &[32], 32);
    let ending = launch(&unset, &grid(1, 32), &OPTIONS, &[0; 256]).unwrap_err();
    assert!(format!("{ending:?}").contains("unwritten register"), "{ending:?}");
}

#[test]
fn comparisons_order_the_exact_values() {
    let orders = [("eq", "=="), ("ne", "<>"), ("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">=")];
    let unsigned_orders = [("lo", "<"), ("ls", "<="), ("hi", ">"), ("hs", ">=")];
    for ty in INTEGERS.into_iter().chain(["b16", "b32", "b64"]) {
        let count = [("b", 2), ("s", 6), ("u", 10)].iter().find(|(kind, _)| ty.starts_with(kind)).unwrap().1;
        for (name, signs) in orders.iter().chain(&unsigned_orders).take(count) {
            let holds = |a, b| signs.contains(['<', '=', '>'][(exact(ty, a).cmp(&exact(ty, b)) as isize + 1) as usize]);
            check(&format!("setp.{name}.{ty} d, a, b;"), [width(ty); 2], 1, |[a, b]| holds(a, b).into());
            check(&format!("set.{name}.s32.{ty} d, a, b;"), [width(ty); 2], 32, |[a, b]| -i128::from(holds(a, b)));
        }
        let bits = width(ty);
        check(&format!("slct.{ty}.s32 d, a, b, c;"), [bits, bits, 32], bits, |[a, b, c]| {
            if exact("s32", c) >= 0 { a.into() } else { b.into() }
        });
    }
}

type Bitwise = fn(u64, u64) -> u64;

const BITWISE: [(&str, Bitwise); 3] = [("and", |a, b| a & b), ("or", |a, b| a | b), ("xor", |a, b| a ^ b)];

#[test]
fn a_boolean_operation_applies_to_both_results_of_a_comparison() {
    check("setp.lt.u32 _|d, a, b;", [32, 32], 1, |[a, b]| (a >= b).into());
    for (name, operation) in BITWISE {
        let inputs = [32, 32, 1];
        check(&format!("setp.lt.{name}.u32 d, a, b, c;"), inputs, 1, |[a, b, c]| operation((a < b).into(), c).into());
        // The second result must see `c` as it was before the first replaced it.
        let body = format!("setp.lt.{name}.u32 c|d, a, b, !c;");
        check(&body, inputs, 1, |[a, b, c]| operation((a >= b).into(), c ^ 1).into());
        let body = format!("set.lt.{name}.u32.u32 d, a, b, !c;");
        check(&body, inputs, 32, |[a, b, c]| -i128::from(operation((a < b).into(), c ^ 1)));
    }
}

#[test]
fn logic_works_on_bits_and_on_predicates() {
    for (ty, bits) in [("pred", 1), ("b16", 16), ("b32", 32), ("b64", 64)] {
        for (name, operation) in BITWISE {
            check(&format!("{name}.{ty} d, a, b;"), [bits; 2], bits, |[a, b]| operation(a, b).into());
        }
        check(&format!("not.{ty} d, a;"), [bits], bits, |[a]| (!a).into());
    }
    check("and.pred d, !a, 1;", [1], 1, |[a]| (!a).into());
    for ty in ["b16", "b32", "b64"] {
        check_elements("cnot", ty, |[a]| (a == 0).into());
    }
    check("lop3.b32 d, a, b, c, (0xF0 & 0xCC | ~0xAA) ^ 0xF0;", [32; 3], 32, |[a, b, c]| ((a & b | !c) ^ a).into());
    check("lop3.or.b32 d|e, a, b, c, 0x40, e;", [32, 32, 32, 1], 32, |[a, b, c, _]| (a & b & !c).into());
    for (name, operation) in &BITWISE[..2] {
        check(&format!("lop3.{name}.b32 _|d, a, b, c, 0x40, !e;"), [32, 32, 32, 1], 1, |[a, b, c, e]| {
            operation((a & b & !c != 0).into(), e ^ 1).into()
        });
    }
}

#[test]
fn shifts_clamp_their_amount() {
    for ty in INTEGERS.into_iter().chain(["b16", "b32", "b64"]) {
        let bits = width(ty);
        check(&format!("shr.{ty} d, a, b;"), [bits, 32], bits, |[a, b]| exact(ty, a) >> b.min(64));
        check(&format!("shl.b{bits} d, a, b;"), [bits, 32], bits, |[a, b]| i128::from(a) << b.min(64));
    }
    for (mode, clamps) in [("clamp", true), ("wrap", false)] {
        let amount = |c: i128| if clamps { c.min(32) } else { c % 32 };
        check_elements(&format!("shf.l.{mode}"), "b32", |[a, b, c]| b << amount(c) | a >> (32 - amount(c)));
        check_elements(&format!("shf.r.{mode}"), "b32", |[a, b, c]| b << (32 - amount(c)) | a >> amount(c));
    }
}

#[test]
fn bits_are_counted_found_and_moved() {
    for bits in [32, 64] {
        let highest = |a: i128| (0..bits).rfind(|bit| (a >> bit & 1 == 1) != (a < 0)).map(i128::from);
        let top = i128::from(bits - 1);
        check(&format!("popc.b{bits} d, a;"), [bits], 32, |[a]| a.count_ones().into());
        check(&format!("clz.b{bits} d, a;"), [bits], 32, |[a]| top - highest(a.into()).unwrap_or(-1));
        check_elements("brev", &format!("b{bits}"), |[a]| {
            (0..bits).map(|bit| (a >> bit & 1) << (bits - 1 - bit)).sum()
        });
        for ty in ["u", "s"].map(|sign| format!("{sign}{bits}")) {
            check(&format!("bfind.{ty} d, a;"), [bits], 32, |[a]| highest(exact(&ty, a)).unwrap_or(-1));
            let body = format!("bfind.shiftamt.{ty} d, a;");
            check(&body, [bits], 32, |[a]| highest(exact(&ty, a)).map_or(-1, |bit| top - bit));
            let field = format!("{}9", &ty[..1]);
            check(&format!("bfe.{ty} d, a, 27, 9;"), [bits], bits, |[a]| exact(&field, (exact(&ty, a) >> 27) as u64));
        }
        let body = format!("bfi.b{bits} d, a, b, 28, 8;");
        check(&body, [bits; 2], bits, |[a, b]| (b & !(0xFF << 28) | (a & 0xFF) << 28).into());
    }
    check_examples(&[
        ("bfe.s32", &[0x0000_0A00, 0x108, 0x204], 0xFFFF_FFFA),
        ("bfe.s32", &[0xFFFF_FFFF, 4, 0], 0),
        ("bfi.b32", &[0xF, 0, 32, 4], 0),
        ("fns.b32", &[0xAAAA_AAAA, 3, 1], 3),
        ("fns.b32", &[0xAAAA_AAAA, 2, 2], 5),
        ("fns.b32 d, a, b, -1;", &[0xAAAA_AAAA, 2], 1),
        ("fns.b32", &[0xAAAA_AAAA, 2, 0], 0xFFFF_FFFF),
        ("szext.wrap.s32", &[0x1234_5678, 36], 0xFFFF_FFF8),
        ("szext.wrap.u32", &[0x1234_5678, 36], 8),
        ("szext.clamp.s32", &[0x1234_5678, 36], 0x1234_5678),
        ("bmsk.wrap.b32", &[33, 34], 6),
        ("bmsk.clamp.b32", &[1, 34], 0xFFFF_FFFE),
        ("bmsk.clamp.b32", &[33, 2], 0),
    ]);
}

#[test]
fn prmt_picks_the_bytes_of_the_isas_table() {
    // Each byte holds its own index.
    let (a, b) = (0x0302_0100, 0x0706_0504);
    check_examples(&[
        ("prmt.b32", &[a, b, 0xFFFF_4703], 0x0407_0003),
        ("prmt.b32", &[0x0000_7F80, 0, 0x0198], 0x807F_00FF),
        ("prmt.b32.f4e", &[a, b, 5], 0x0403_0201),
        ("prmt.b32.b4e", &[a, b, 5], 0x0607_0001),
        ("prmt.b32.rc8", &[a, b, 5], 0x0101_0101),
        ("prmt.b32.ecl", &[a, b, 5], 0x0302_0101),
        ("prmt.b32.ecr", &[a, b, 5], 0x0101_0100),
        ("prmt.b32.rc16", &[a, b, 5], 0x0302_0302),
    ]);
}

#[test]
fn conversions_wrap_or_saturate_and_fill_a_wider_register() {
    let types = || INTEGERS.into_iter().chain(["u8", "s8"]);
    for (to, from) in types().flat_map(|to| types().map(move |from| (to, from))) {
        let always_fits = range(to).0 <= range(from).0 && range(from).1 <= range(to).1;
        for (output, input) in [(width(to), width(from)), (width(to).max(32), 64), (64, width(from).max(16))] {
            check(&format!("cvt.{to}.{from} d, a;"), [input], output, |[a]| exact(to, exact(from, a) as u64));
            let saturating = format!("cvt.sat.{to}.{from} d, a;");
            assert_eq!(is_known(&saturating, &[input], output), !always_fits, "{saturating}");
            if !always_fits {
                check(&saturating, [input], output, |[a]| saturated(to, exact(from, a)));
            }
        }
    }
    check(".reg .b128 q; cvt.s16.u32 q, a; mov.b128 {_, d}, q;", [32], 64, |[a]| exact("s16", a) >> 64);
    for to in ["u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"] {
        let (bits, part) = (width(to), |word| saturated(to, exact("s32", word)) & i128::from(mask(width(to))));
        let rest = if bits == 16 { " d, a, b;" } else { ".b32 d, a, b, c;" };
        check(&format!("cvt.pack.sat.{to}.s32{rest}"), [32; 3], 32, |[a, b, c]| {
            (i128::from(c) << bits | part(a)) << bits | part(b)
        });
    }
}

#[test]
fn scalar_video_instructions_select_saturate_and_merge() {
    let words: &[u32] = &[0x80FF_7F02, 0xFFFE_0310, 0x1122_3344];
    check_examples(&[
        ("vadd.s32.u32.s32 d, a.b2, b.h1;", words, 255 - 2),
        ("vadd.s32.u32.s32.sat d.b1, a.b2, b.h1, c;", words, 0x1122_7F44),
        ("vsub.u32.s32.u32.sat d.h1, a.b3, b.b0, c;", words, 0x0000_3344),
        ("vsub.u32.s32.u32 d.h1, a.b3, b.b0, c;", words, 0xFF70_3344),
        ("vabsdiff.u32.s32.u32.add d, a.b3, b.b3, c;", words, 0x1122_3344 + 128 + 255),
        ("vmin.s32.s32.u32.min d, a, b, c;", words, 0x80FF_7F02),
        ("vmax.u32.s32.u32.max d, a, b, c;", words, 0xFFFE_0310),
        ("vshl.u32.u32.u32.sat.clamp d, a.b0, 31;", words, 0xFFFF_FFFF),
        ("vshl.u32.u32.u32.wrap d, a.b0, b.h0;", words, 2 << 16),
        ("vshr.s32.s32.u32.clamp d, a, b.h0;", words, 0xFFFF_FFFF),
        ("vset.s32.u32.lt d.b3, a.h1, b.b1, c;", words, 0x0122_3344),
        ("vset.u32.u32.gt.add d, a.h1, b.b1, c;", words, 0x1122_3345),
        ("vmad.s32.s32.u32 d, a.b3, b.b0, c;", words, 0x1122_3344 - 128 * 16),
        ("vmad.s32.u32.u32 d, -a.b3, b.b0, c;", words, 0x1122_3344 - 128 * 16),
        ("vmad.s32.u32.u32 d, -a.b3, -b.b0, -c;", words, (128_u32 * 16).wrapping_sub(0x1122_3344)),
        ("vmad.u32.u32.u32.po.shr7 d, a.b1, b.b0, 15;", words, 16),
        ("vmad.u32.u32.u32.shr15 d, a.h1, b.h1, 0;", words, (0x80FF * 0xFFFE) >> 15),
        ("vmad.s32.s32.s32.sat d, a, b, c;", words, 0x7FFF_FFFF),
    ]);
}

#[test]
fn simd_video_instructions_select_mask_and_accumulate() {
    let words: &[u32] = &[0x80FF_7F02, 0xFFFE_0310, 0x1122_3344];
    check_examples(&[
        ("vadd2.u32.u32.u32", words, 0x80FD_8212),
        ("vadd2.s32.s32.s32.sat", words, 0x80FD_7FFF),
        ("vsub2.u32.u32.u32 d.h1, a.h20, b.h03, c;", words, 0x840E_3344),
        ("vavrg2.s32.s32.s32", words, 0xC07E_4109),
        ("vmax2.u32.s32.u32.add d.h10, a, b, c;", words, 0x1122_3344 + 0xFFFE + 0x7F02),
        ("vset2.s32.u32.lt", words, 0x0001_0000),
        ("vadd4.u32.u32.u32.sat", words, 0xFFFF_8212),
        ("vmin4.s32.s32.s32 d.b310, a.b0123, b.b4444, c;", words, 0x0222_FF80),
        ("vabsdiff4.u32.u32.u32.add d.b20, a, b, c;", words, 0x1122_3344 + 1 + 14),
        ("vset4.u32.u32.ge", words, 0x0001_0100),
        ("vset4.s32.s32.ne.add", words, 0x1122_3348),
    ]);
}

#[test]
fn a_sparse_vector_keeps_the_preferred_elements_of_each_group() {
    // As signed bytes from the lowest up, the groups are 1, -128, 3, 2 and 5, 4, -1, 7. Descriptor 5 keeps the
    // greatest magnitudes, and 4 the greatest values.
    let compress = ".reg .b32 m, k, x; spcompress.b8.b2.sp::2:4.x1 {m}, {k}, {a, b}, c;";
    let expand = |dense| format!("{compress} spdecompress.b8.b2.sp::2:4.x2 {dense}, {{m}}, {{k}};");
    let (by_magnitude, by_value) = ([0x0203_8001, 0x07FF_0405, 5], [0x0203_8001, 0x07FF_0405, 4]);
    check_examples(&[
        (&format!("{compress} mov.b32 d, m;"), &by_magnitude, 0b11_00_10_01),
        (&format!("{compress} mov.b32 d, k;"), &by_magnitude, 0x0705_0380),
        (&expand("{d, x}"), &by_value, 0x0203_0000),
        (&expand("{x, d}"), &by_value, 0x0700_0005),
        (".reg .b32 x; spdecompress.b16.b4.sp::1:4.x1 {x, d}, {a}, {b};", &[3, 0xABCD_1234], 0x1234_0000),
    ]);
}

/// Whether a launch of one thread reports an unspecified result.
fn is_unspecified(body: &str) -> bool {
    let registers = ".reg .b16 h; .reg .b32 r<5>; .reg .b64 w; mov.b32 r0, 0; mov.b32 r1, 0x04030201; mov.b32 r2, r1;";
    let program = Program::parse(&module("", &format!("{registers} {body}"))).unwrap();
    let mut emulator = Emulator::default();
    emulator.machine.parameters = ALLOCATION_SPACING.to_le_bytes().into();
    emulator.launch(&program, &grid(1, 1), &OPTIONS).unwrap();
    emulator.loose_results(&program).any(|(looseness, ..)| looseness == Looseness::Unspecified)
}

#[test]
fn a_result_is_unspecified_only_for_operands_that_the_isa_leaves_open() {
    let compress = |outputs, inputs, descriptor| {
        format!("mov.b32 r0, {descriptor}; spcompress.b8.b2.sp::2:4.x1 {outputs}, {inputs}, r0;")
    };
    let no_tie = compress("{r3}, {r4}", "{r1, r2}", 0);
    for (open, settled) in [
        ("div.s32 r3, 1, r0;", "div.s32 r3, 0, r1;"),
        ("rem.u16 h, 1, 0;", "rem.s16 h, -7, 2;"),
        ("fns.b32 r3, r1, 32, 1;", "fns.b32 r3, r1, 31, 1;"),
        ("bfe.u64 w, 1, r1, 1;", "bfe.u32 r3, 1, r1, 1;"),
        ("bfi.b64 w, 1, 1, 1, r1;", "bfi.b64 w, 1, 1, 255, 255;"),
        ("clmad.lo.s64 w, 1, 1, 1;", "clmad.lo.u64 w, 1, 1, 1;"),
        ("add.cc.u32 r3, 1, 1; addc.u16 h, 1, 1;", "add.cc.u32 r3, 1, 1; addc.u32 r3, 1, 1;"),
        (&format!("mov.b32 r1, 0; {no_tie}"), &no_tie),
        (&compress("{r3}, {r4}", "{r1, r2}", 32), &no_tie),
        (&compress("{r3}, {r1}", "{r1, r2}", 0), &no_tie),
        ("spdecompress.b16.b4.sp::1:2.x1 {r3}, {4}, {r1};", "spdecompress.b16.b4.sp::1:2.x1 {r3}, {r1}, {r2};"),
    ] {
        assert!(is_unspecified(open) && !is_unspecified(settled), "{open} against {settled}");
    }
}

#[test]
fn combinations_that_the_isa_lacks_stay_unknown() {
    let of_two = "add.b32 add.cc.sat.s32 add.relu.s32 sub.sat.u32 sub.s16x2 mul.s32 mul.lo.hi.s32 mul.hi.sat.s32 \
        mul24.wide.u32 min.relu.u32 max.sat.s32 div.b32 and.u32 shl.s32 shr.clamp.u32 szext.u32 bmsk.wrap.u32 \
        set.lo.u32.s32 set.lt.u32.b32 set.eq.b32.u32 set.eq.u32 cvt.pack.u16.s32 cvt.pack.sat.s32.s16 \
        vadd.u32.u32 vavrg.u32.u32.u32 vshl.u32.u32.u32 vshl.u32.u32.s32.wrap vset.u32.u32.lo vset.u32.u32.lt.sat";
    let of_three = "mad.lo.sat.s32 mad.hi.sat.u32 mad24.lo.sat.s32 madc.u32 madc.lo.sat.s32 dp2a.u32.u32 \
        dp4a.lo.u32.u32 shf.l.b32 shf.wrap.b32 prmt.b32.f4e.b4e bfe.b32 slct.u32.u32 cvt.pack.sat.u8.s32 \
        vadd2.u32.u32.u32.sat.add vadd4.u32.u32.u32.min vshl2.u32.u32.u32.wrap vadd24.u32.u32.u32";
    let of_one = "abs.u32 neg.s16x2 popc.u32 clz.shiftamt.b32 bfind.b32 cvt.b32.u32 cvt.rn.u32.s32";
    let forms = [of_one, of_two, of_three].into_iter().zip(1..);
    let bodies = forms.flat_map(|(forms, inputs)| forms.split(' ').map(move |form| instruction(form, inputs)));
    for body in bodies.chain(
        [
            ".reg .pred q; lop3.xor.b32 d|q, a, b, c, 1, q;",
            ".reg .pred q; lop3.b32 d|q, a, b, c, 1;",
            "vadd.u32.u32.u32.add d.b0, a, b, c;",
            "vadd.u32.u32.u32 d.b0, a, b;",
            "vadd.u32.u32.u32 d, a.h2, b;",
            "vadd.u32.u32.u32 d, -a, b;",
            "vmad.u32.u32.u32 d, -a, b, -c;",
            "vmad.u32.u32.u32.po d, a, b, -c;",
            "vadd2.u32.u32.u32 d.h01, a, b, c;",
            "vadd2.u32.u32.u32 d, a.h40, b, c;",
            "vadd4.u32.u32.u32 d.b4, a, b, c;",
            "vadd4.u32.u32.u32 d, a.b10, b, c;",
            "spdecompress.b8.b2.sp::1:2.x1 {d}, {a}, {b};",
        ]
        .map(String::from),
    ) {
        assert!(!is_known(&body, &[32; 3], 32), "{body}");
    }
}
