//! What `lli` cannot show: poison, undefined behaviour, and the leeway of floats. The answers are the LangRef's.

use crate::run::Run;
use nvconform_ir::Module;
use nvconform_isa::Fault;
use nvconform_machine::Stop;

/// What the functions of the tests may name.
const SURROUNDINGS: &str = "
    @fixed = constant i32 7
    @pair = global [2 x i32] [i32 1, i32 2]
    @shared = addrspace(3) global i32 undef
    define i32 @same(i32 %x) {
      ret i32 %x
    }
    define ptr @same_pointer(ptr %x) {
      ret ptr %x
    }
    define i64 @second(i32 %first, ...) {
      %list = alloca ptr
      call void @llvm.va_start.p0(ptr %list)
      %skipped = va_arg ptr %list, i32
      %x = va_arg ptr %list, i64
      ret i64 %x
    }";

/// Runs instructions that are separated by `;`, of which the last gives a value of type `ty` that is stored.
fn run(attributes: &str, ty: &str, code: &str) -> Result<Run, Stop> {
    let (before, last) = code.rsplit_once(';').unwrap_or(("", code));
    let body = format!("{}\n%result = {last}\nstore {ty} %result, ptr %io\nret void", before.replace(';', "\n"));
    let text = format!("{SURROUNDINGS}\ndefine void @f(ptr %io) {attributes} {{\n{body}\n}}");
    Run::of(&Module::read(&text), "f", &[0; 16])
}

fn is_undefined(ty: &str, code: &str) -> bool {
    matches!(run("", ty, code), Err(Stop::Fault(Fault::Undefined(_))))
}

/// Only poison survives being combined with zero.
fn is_poison(ty: &str, code: &str) -> bool {
    let (before, last) = code.rsplit_once(';').unwrap_or(("", code));
    let cast = if ty == "ptr" { "ptrtoint" } else { "bitcast" };
    let bits = match ty {
        "ptr" => "i64",
        "float" => "i32",
        _ => ty,
    };
    let code = format!("{before}; %value = {last}; %bits = {cast} {ty} %value to {bits}; and {bits} %bits, 0");
    run("", bits, &code).unwrap().allows(0, &[1])
}

#[test]
fn poison_starts_exactly_where_a_promise_is_broken() {
    for (ty, code, kept, broken) in [
        ("i8", "add nuw i8 200, X", "55", "56"),
        ("i8", "add nsw i8 100, X", "27", "28"),
        ("i8", "sub nuw i8 5, X", "5", "6"),
        ("i8", "sub nsw i8 -100, X", "28", "29"),
        ("i8", "mul nuw i8 15, X", "17", "18"),
        ("i8", "mul nsw i8 -16, X", "8", "-8"),
        ("i8", "shl nuw i8 3, X", "6", "7"),
        ("i8", "shl nsw i8 3, X", "5", "6"),
        ("i8", "shl i8 0, X", "7", "8"),
        ("i8", "lshr i8 0, X", "7", "8"),
        ("i8", "ashr i8 0, X", "7", "8"),
        ("i8", "lshr exact i8 12, X", "2", "3"),
        ("i8", "ashr exact i8 -12, X", "2", "3"),
        ("i8", "udiv exact i8 12, X", "4", "5"),
        ("i8", "sdiv exact i8 -12, X", "4", "5"),
        ("i8", "or disjoint i8 5, X", "2", "4"),
        ("i8", "trunc nuw i16 X to i8", "255", "256"),
        ("i8", "trunc nsw i16 X to i8", "-128", "128"),
        ("i16", "zext nneg i8 X to i16", "127", "-128"),
        ("float", "uitofp nneg i8 X to float", "127", "-128"),
        ("i1", "icmp samesign ult i8 1, X", "127", "-1"),
        ("i8", "fptosi float X to i8", "-128.5", "128.0"),
        ("i8", "fptoui float X to i8", "-0.5", "-1.0"),
        ("i8", "call i8 @llvm.abs.i8(i8 X, i1 true)", "-127", "-128"),
        ("i8", "call i8 @llvm.ctlz.i8(i8 X, i1 true)", "1", "0"),
        ("i8", "call i8 @llvm.ushl.sat.i8(i8 1, i8 X)", "7", "8"),
        ("i8", "call i8 @llvm.ushl.sat.i8(i8 1, i8 X)", "7", "undef"),
        ("i8", "call i8 @llvm.cttz.i8(i8 X, i1 true)", "1", "undef"),
        ("i8", "%x = xor i8 X, 1; call i8 @llvm.cttz.i8(i8 %x, i1 true)", "0", "undef"),
        ("i8", "call i8 @llvm.abs.i8(i8 X, i1 true)", "1", "undef"),
        ("i8", "call i8 @llvm.umin.i8(i8 0, i8 X)", "1", "poison"),
        ("i8", "extractelement <2 x i8> zeroinitializer, i32 X", "1", "2"),
        ("i8", "select i1 X, i8 1, i8 poison", "true", "false"),
        ("float", "fdiv nnan float 0.0, X", "1.0", "0.0"),
        ("float", "fdiv ninf float 1.0, X", "1.0", "0.0"),
        ("ptr", "getelementptr inbounds i8, ptr @pair, i64 X", "8", "9"),
        ("ptr", "getelementptr inbounds i8, ptr @pair, i64 X", "0", "-1"),
        ("ptr", "%p = getelementptr i8, ptr @pair, i64 4; getelementptr nuw i8, ptr %p, i64 X", "1", "-1"),
        ("ptr", "call nonnull ptr @same_pointer(ptr X)", "@pair", "null"),
        ("i32", "call range(i32 -2, 5) i32 @same(i32 X)", "-2", "5"),
    ] {
        assert!(!is_poison(ty, &code.replace('X', kept)), "{code} of {kept}");
        assert!(is_poison(ty, &code.replace('X', broken)), "{code} of {broken}");
    }
}

#[test]
fn undefined_behaviour_starts_exactly_where_a_rule_is_broken() {
    for (code, kept, broken) in [
        ("udiv i32 1, X", "1", "0"),
        ("urem i32 1, X", "1", "poison"),
        ("sdiv i32 X, -1", "-2147483647", "-2147483648"),
        ("srem i32 X, -1", "-2147483647", "-2147483648"),
        ("br i1 X, label %next, label %next; next:; add i32 0, 0", "true", "poison"),
        ("switch i8 X, label %next [ ]; next:; add i32 0, 0", "1", "undef"),
        ("br i1 X, label %next, label %never; never:; unreachable; next:; add i32 0, 0", "true", "false"),
        ("call void @llvm.assume(i1 X); add i32 0, 0", "true", "false"),
        ("%p = getelementptr i8, ptr @pair, i64 X; load i32, ptr %p, align 1", "4", "5"),
        ("%p = getelementptr i8, ptr @pair, i64 2; load i32, ptr %p, align X", "2", "4"),
        ("%p = alloca i32, align X; store i32 0, ptr %p, align 8; add i32 0, 0", "8", "4"),
        ("load i32, ptr X", "@fixed", "null"),
        ("store i32 7, ptr X; add i32 0, 0", "@pair", "@fixed"),
        ("call i32 @same(i32 noundef X)", "0", "undef"),
        ("call noundef range(i32 0, 5) i32 @same(i32 X)", "4", "5"),
        ("call ptr @same_pointer(ptr noundef nonnull X); add i32 0, 0", "@pair", "null"),
        ("call ptr @same_pointer(ptr dereferenceable(X) @pair); add i32 0, 0", "8", "9"),
        (
            "%p = getelementptr i8, ptr %io, i64 4; \
             call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %io, i64 X, i1 false); add i32 0, 0",
            "4",
            "5",
        ),
        (
            "%p = addrspacecast ptr X to ptr addrspace(1); load i32, ptr addrspace(1) %p",
            "%io",
            "addrspacecast (ptr addrspace(3) @shared to ptr)",
        ),
    ] {
        assert!(run("", "i32", &code.replace('X', kept)).is_ok(), "{code} of {kept}");
        assert!(is_undefined("i32", &code.replace('X', broken)), "{code} of {broken}");
    }
}

#[test]
fn values_pass_through_variable_arguments_and_address_spaces() {
    for code in [
        "call i64 (i32, ...) @second(i32 1, i32 2, i64 42)",
        "store i32 42, ptr addrspace(3) @shared; %p = addrspacecast ptr addrspace(3) @shared to ptr; \
         %x = load i32, ptr %p; zext i32 %x to i64",
        "%p = alloca i64; store i64 42, ptr %p; %q = addrspacecast ptr %p to ptr addrspace(5); \
         load i64, ptr addrspace(5) %q",
    ] {
        let run = run("", "i64", code).unwrap();
        assert!(run.memory[..8] == 42u64.to_le_bytes() && run.is_exact(0..8), "{code}");
    }
}

#[test]
fn a_float_may_differ_only_as_its_flags_and_denormal_mode_allow() {
    const SIGN: u32 = 1 << 31;
    const ONE: u32 = 1f32.to_bits();
    let (preserve, positive) = (r#""denormal-fp-math"="preserve-sign""#, r#""denormal-fp-math"="positive-zero""#);
    let least_negative = "fmul float 0xB6A0000000000000, 1.0";
    // The square of 1 + 2^-12 loses 2^-24 when it is rounded.
    let (factor, square) = ("float 0x3FF0010000000000", "float 0xBFF0020000000000");
    let [fma, fmuladd] =
        ["fma", "fmuladd"].map(|name| format!("call float @llvm.{name}.f32({factor}, {factor}, {square})"));
    let contracted = format!("%x = fmul contract {factor}, 0x3FF0010000000000; fadd contract {square}, %x");
    let lost = 2f32.powi(-24).to_bits();
    for (attributes, code, allowed, refused) in [
        ("", least_negative, &[SIGN | 1][..], &[SIGN, 0][..]),
        (preserve, least_negative, &[SIGN | 1, SIGN], &[0, 1]),
        (positive, least_negative, &[SIGN | 1, 0], &[SIGN]),
        (r#""denormal-fp-math-f32"="preserve-sign""#, least_negative, &[SIGN], &[0]),
        ("", "fadd float -0.0, -0.0", &[SIGN], &[0]),
        ("", "fadd nsz float -0.0, -0.0", &[SIGN, 0], &[1]),
        ("", "fdiv float 0.0, 0.0", &[0x7FC0_0000, 0xFFFF_FFFF], &[0x7F80_0000, 0]),
        ("", "fdiv float 5.0, 3.0", &[0x3FD5_5555], &[0x3FD5_5556]),
        ("", "fdiv arcp float 5.0, 3.0", &[0x3FD5_5555, 0x3FD5_5556], &[0x3FD5_5557]),
        ("", "fdiv afn float 3.0, 3.0", &[ONE, ONE - 2], &[2f32.to_bits()]),
        // The quotient overflows, and the reciprocal that may replace it does not.
        (
            "",
            "%x = fdiv arcp float 0x47E0000000000000, 0.25; fdiv arcp float 0x47E0000000000000, %x",
            &[0, 0.25f32.to_bits()],
            &[],
        ),
        ("", &fma, &[lost], &[0]),
        ("", &fmuladd, &[lost, 0], &[ONE]),
        ("", &contracted, &[lost, 0], &[]),
        ("", &contracted.replace("contract ", ""), &[0], &[lost]),
        ("", "call float @llvm.minnum.f32(float 0.0, float -0.0)", &[SIGN, 0], &[ONE]),
        ("", "call float @llvm.minimum.f32(float 0.0, float -0.0)", &[SIGN], &[0]),
        // The sign of a NaN is open, and `copysign` shows it.
        ("", "%x = fdiv float 0.0, 0.0; call float @llvm.copysign.f32(float 1.0, float %x)", &[ONE, SIGN | ONE], &[0]),
    ] {
        let run = run(attributes, "float", code).unwrap();
        let allows = |bits: &u32| run.allows(0, &bits.to_le_bytes());
        assert!(allowed.iter().all(allows) && !refused.iter().any(allows), "{attributes} {code}");
    }
}

#[test]
fn the_end_of_one_object_may_be_the_start_of_another() {
    for (offset, other, may_be_equal) in [(3, "%b", false), (4, "%b", true), (4, "%a", false), (4, "null", false)] {
        let code = format!(
            "%a = alloca i32; %b = alloca i32; %p = getelementptr i8, ptr %a, i64 {offset}; icmp eq ptr %p, {other}"
        );
        assert_eq!(run("", "i1", &code).unwrap().allows(0, &[1]), may_be_equal, "{code}");
    }
}
