//! The forms of the survey, written from the syntax of the ISA in the language of [`super::pattern`].
//!
//! `in(type)` is an operand from the table and `out(type)` a result. `%global` and `%shared` point to the thread's own
//! 32 bytes, and `%t`, `%u`, `%x`, `%y` and `%p` are free. Nothing here may trap or wait without bound on any operand.

/// It stands before the instruction under test, unless that is the first.
pub const UNDER_TEST: &str = "=: ";

const INTEGERS: &str = "u16|u32|u64|s16|s32|s64";
const ALL_INTEGERS: &str = "u8|u16|u32|u64|s8|s16|s32|s64";
const BITS: &str = "b16|b32|b64";
const PACKED_INTEGERS: &str = "u16x2|s16x2|u8x4|s8x4";
const WIDENING: [(&str, &str); 4] = [("u16", "u32"), ("s16", "s32"), ("u32", "u64"), ("s32", "s64")];
const SCALAR_FLOATS: &str = "f16|bf16|f32|f64";
const FLOATS: &str = "f16|f16x2|bf16|bf16x2|f32|f32x2|f64";
const HALVES: &str = "f16|f16x2|bf16|bf16x2";
const ROUNDINGS: &str = ".rn|.rz|.rm|.rp";
const ORDERINGS: &str = "eq|ne|lt|le|gt|ge";
const FLOAT_COMPARISONS: &str = "eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan";

pub fn all() -> Vec<String> {
    [integers(), comparisons(), video(), floats(), conversions(), movement(), atomics(), cooperation()].concat()
}

fn integers() -> Vec<String> {
    let carry_in = "and.b32 %t, in(b32), 1; add.cc.u32 %t, %t, -1;";
    let carry_out = "addc.u32 out(u32), 0, 0;";
    let wide = WIDENING.into_iter().flat_map(|(narrow, wide)| {
        [
            format!("mul.wide.{narrow} out({wide}), in({narrow}), in({narrow});"),
            format!("mad.wide.{narrow} out({wide}), in({narrow}), in({narrow}), in({wide});"),
        ]
    });
    let others = [
        format!("<add|sub><|.sat>.<T={INTEGERS}|{PACKED_INTEGERS}> out($T), in($T), in($T);"),
        format!("<min|max><|.relu>.<T={INTEGERS}|{PACKED_INTEGERS}> out($T), in($T), in($T);"),
        format!("<mul.lo|mul.hi|mul24.lo|mul24.hi|div|rem>.<T={INTEGERS}> out($T), in($T), in($T);"),
        format!("<mad|mad24><.lo|.hi|.hi.sat>.<T={INTEGERS}> out($T), in($T), in($T), in($T);"),
        format!("<sad|clmad.lo|clmad.hi>.<T={INTEGERS}> out($T), in($T), in($T), in($T);"),
        "<abs|neg>.<T=s16|s32|s64|s8x4> out($T), in($T);".into(),
        "<popc|clz>.<T=b32|b64> out(u32), in($T);".into(),
        "bfind<|.shiftamt>.<T=u32|u64|s32|s64> out(u32), in($T);".into(),
        "brev.<T=b32|b64> out($T), in($T);".into(),
        format!("and.b32 %t, in(b32), 31; sub.s32 %u, in(amount), 16; {UNDER_TEST}fns.b32 out(b32), in(b32), %t, %u;"),
        "bfe.<T=u32|u64|s32|s64> out($T), in($T), in(amount), in(amount);".into(),
        "bfi.<T=b32|b64> out($T), in($T), in($T), in(amount), in(amount);".into(),
        "szext.<clamp|wrap>.<T=u32|s32> out($T), in($T), in(amount);".into(),
        "bmsk.<clamp|wrap>.b32 out(b32), in(amount), in(amount);".into(),
        "dp4a.<u32|s32>.<u32|s32> out(u32), in(u8x4), in(u8x4), in(u32);".into(),
        "dp2a.<lo|hi>.<u32|s32>.<u32|s32> out(u32), in(u16x2), in(u8x4), in(u32);".into(),
        format!("<add|sub>.cc.<T=u32|s32|u64|s64> out($T), in($T), in($T); {carry_out}"),
        format!("mad.<lo|hi>.cc.<T=u32|s32|u64|s64> out($T), in($T), in($T), in($T); {carry_out}"),
        format!("{carry_in} {UNDER_TEST}<addc|subc><|.cc>.<T=u32|s32|u64|s64> out($T), in($T), in($T); {carry_out}"),
        format!(
            "{carry_in} {UNDER_TEST}madc.<lo|hi><|.cc>.<T=u32|s32|u64|s64> out($T), in($T), in($T), in($T); {carry_out}"
        ),
        format!("<and|or|xor>.<T=pred|{BITS}> out($T), in($T), in($T);"),
        format!("<not|cnot>.<T=pred|{BITS}> out($T), in($T);"),
        "lop3.b32 out(b32), in(b32), in(b32), in(b32), <0x01|0x1E|0x80|0x96|0xCA|0xE8>;".into(),
        "lop3.<or|and>.b32 out(b32)|out(pred), in(b32), in(b32), in(b32), 0x80, in(pred);".into(),
        format!("<shl|shr>.<T={BITS}|{INTEGERS}> out($T), in($T), in(amount);"),
        "shf.<l|r>.<clamp|wrap>.b32 out(b32), in(b32), in(b32), in(amount);".into(),
        "prmt.b32<|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16> out(b32), in(u8x4), in(u8x4), in(u8x4);".into(),
    ];
    others.into_iter().chain(wide).collect()
}

fn comparisons() -> Vec<String> {
    let any = format!("{FLOAT_COMPARISONS}|lo|ls|hi|hs");
    let types = format!("{BITS}|{INTEGERS}|{SCALAR_FLOATS}");
    // The Boolean operation and the result's type do not depend on the comparison, so one stands for all.
    vec![
        format!("setp.<{any}><|.ftz>.<T={types}> out(pred), in($T), in($T);"),
        format!("setp.<{FLOAT_COMPARISONS}><|.ftz>.<T=f16x2|bf16x2> out(pred)|out(pred), in($T), in($T);"),
        format!(
            "setp.<ne|ltu>.<and|or|xor>.<T={types}|f16x2|bf16x2> out(pred)|out(pred), in($T), in($T), <|!>in(pred);"
        ),
        format!("set.<{any}><|.ftz>.u32.<T={types}|f16x2|bf16x2> out(u32), in($T), in($T);"),
        format!("set.<ne|ltu><|.ftz>.<D=u16|s16|s32|f32|{HALVES}>.<T={types}|f16x2|bf16x2> out($D), in($T), in($T);"),
        format!("set.ne.<and|or|xor>.<D=u32|f32|{HALVES}>.<T=s32|{FLOATS}> out($D), in($T), in($T), !in(pred);"),
        format!("selp.<T={BITS}|{INTEGERS}|f32|f64> out($T), in($T), in($T), in(pred);"),
        format!("slct<|.ftz>.<T={BITS}|{INTEGERS}|f32|f64>.<C=s32|f32> out($T), in($T), in($T), in($C);"),
    ]
}

fn video() -> Vec<String> {
    let (sign, word) = ("<u32|s32>", "in(u8x4)");
    let scalar = "<vadd|vsub|vabsdiff|vmin|vmax>";
    let simd = "<vadd|vsub|vavrg|vabsdiff|vmin|vmax>";
    vec![
        format!("{scalar}.{sign}.{sign}.{sign}<|.sat> out(b32), in(b32), in(b32);"),
        format!("{scalar}.{sign}.{sign}.s32<|.sat><.add|.min|.max> out(b32), in(b32), in(u16x2).h1, in(b32);"),
        format!("{scalar}.{sign}.s32.{sign}<|.sat> out(b32)<.b1|.h1>, {word}.b3, in(u16x2).h0, in(b32);"),
        format!("<vshl|vshr>.{sign}.{sign}.u32<|.sat><.clamp|.wrap> out(b32), in(b32), in(amount);"),
        format!("<vshl|vshr>.{sign}.s32.u32<|.sat>.clamp<.add|.min|.max> out(b32), {word}.b2, in(amount).b0, in(b32);"),
        format!("vmad.{sign}.{sign}.{sign}<|.po><|.sat><|.shr7|.shr15> out(b32), in(b32), in(b32), in(b32);"),
        format!("vmad.s32.{sign}.{sign}<|.sat> out(b32), <|->in(u16x2).h1, in(b32), <|->in(b32);"),
        format!("vset.{sign}.{sign}.<{ORDERINGS}> out(b32), in(b32), in(b32);"),
        format!("vset.{sign}.{sign}.lt<.add|.min|.max> out(b32), {word}.b1, in(u16x2).h1, in(b32);"),
        format!("{simd}2.{sign}.{sign}.{sign}<|.sat|.add> out(b32), in(u16x2), in(u16x2), in(b32);"),
        format!("{simd}4.{sign}.{sign}.{sign}<|.sat|.add> out(b32), {word}, {word}, in(b32);"),
        format!("{simd}2.s32.s32.u32<|.add> out(b32).h1, in(u16x2).h03, in(u16x2).h21, in(b32);"),
        format!("{simd}4.s32.s32.u32<|.add> out(b32).b20, {word}.b0716, {word}.b2534, in(b32);"),
        format!("vset2.{sign}.{sign}.<{ORDERINGS}><|.add> out(b32), in(u16x2), in(u16x2), in(b32);"),
        format!("vset4.{sign}.{sign}.<{ORDERINGS}><|.add> out(b32), {word}, {word}, in(b32);"),
    ]
}

fn floats() -> Vec<String> {
    let extremum = "<min|max><|.ftz><|.NaN>";
    vec![
        format!("<add|sub|mul><|{ROUNDINGS}><|.ftz><|.sat>.<T={FLOATS}> out($T), in($T), in($T);"),
        format!("<fma|mad><{ROUNDINGS}><|.ftz|.oob><|.sat|.relu>.<T={FLOATS}> out($T), in($T), in($T), in($T);"),
        format!("<add|sub><|{ROUNDINGS}><|.sat>.f32.<T=f16|bf16> out(f32), in($T), in(f32);"),
        format!("fma<{ROUNDINGS}><|.sat>.f32.<T=f16|bf16> out(f32), in($T), in($T), in(f32);"),
        format!("div<.approx|.full|{ROUNDINGS}><|.ftz>.<T=f32|f64> out($T), in($T), in($T);"),
        format!("<rcp|sqrt><{ROUNDINGS}><|.ftz>.<T=f32|f64> out($T), in($T);"),
        format!("<rcp|sqrt|rsqrt|sin|cos|lg2|ex2|tanh>.approx<|.ftz>.<T={FLOATS}> out($T), in($T);"),
        format!("<abs|neg><|.ftz>.<T={FLOATS}> out($T), in($T);"),
        format!("{extremum}<|.xorsign.abs>.<T={FLOATS}> out($T), in($T), in($T);"),
        format!("{extremum}<|.abs>.f32 out(f32), in(f32), in(f32), in(f32);"),
        "copysign.<T=f32|f64> out($T), in($T), in($T);".into(),
        "testp.<finite|infinite|number|notanumber|normal|subnormal>.<T=f32|f64> out(pred), in($T);".into(),
    ]
}

fn conversions() -> Vec<String> {
    let whole = ".rni|.rzi|.rmi|.rpi";
    let narrow = "e4m3x2|e5m2x2|e2m3x2|e3m2x2|e2m1x2|ue8m0x2|ue5m3x2|s2f6x2";
    let clamps = "<|.relu><|.satfinite>";
    vec![
        format!("cvt<|.sat>.<D={ALL_INTEGERS}>.<S={ALL_INTEGERS}> out($D), in($S);"),
        format!("cvt<{whole}><|.ftz><|.sat>.<D={ALL_INTEGERS}>.<S={SCALAR_FLOATS}> out($D), in($S);"),
        format!("cvt<{ROUNDINGS}><|.ftz><|.sat>.<D={SCALAR_FLOATS}>.<S={ALL_INTEGERS}> out($D), in($S);"),
        format!("cvt<|{ROUNDINGS}|{whole}><|.ftz><|.sat>.<D={SCALAR_FLOATS}>.<S={SCALAR_FLOATS}> out($D), in($S);"),
        "cvt<.rn|.rz><.relu|.satfinite|.relu.satfinite>.<D=f16|bf16>.f32 out($D), in(f32);".into(),
        format!("cvt<.rn|.rz|.rna>{clamps}.tf32.f32 out(tf32), in(f32);"),
        format!("cvt<.rn|.rz|.rp>{clamps}.<D=f16x2|bf16x2|{narrow}>.f32 out($D), in(f32), in(f32);"),
        format!("cvt<.rn|.rz|.rp>{clamps}.<D={narrow}>.<S=f16x2|bf16x2> out($D), in($S);"),
        format!("cvt.rn{clamps}.<D=f16x2|bf16x2>.<S={narrow}> out($D), in($S);"),
        format!("cvt.rn{clamps}.scaled::n2::ue8m0.bf16x2.<S={narrow}> out(bf16x2), in($S), in(ue8m0x2);"),
        format!("cvt.rs{clamps}.<D=f16x2|bf16x2>.f32 out($D), in(f32), in(f32), in(u16x2);"),
        format!(
            "cvt.rs{clamps}.<D=e4m3x4|e5m2x4|e2m3x4|e3m2x4|e2m1x4>.f32 out($D), {{in(f32), in(f32), in(f32), in(f32)}}, in(u8x4);"
        ),
        "cvt.pack.sat.<u16|s16>.s32 out(b32), in(s32), in(s32);".into(),
        "cvt.pack.sat.<u2|s2|u4|s4|u8|s8>.s32.b32 out(b32), in(s32), in(s32), in(b32);".into(),
    ]
}

fn movement() -> Vec<String> {
    let registers = "%laneid|%lanemask_eq|%lanemask_le|%lanemask_lt|%lanemask_ge|%lanemask_gt|%ntid.x|%ntid.y|%nctaid.x|%tid.z|\
                     %dynamic_smem_size|%cluster_ctarank|%cluster_nctarank|%clusterid.x|%nclusterid.x|%cluster_nctaid.x";
    let copied = "ld.shared.v2.b64 {out(b64), out(b64)}, [%shared];";
    let filled = "st.global.v2.b64 [%global], {in(b64), in(b64)}; st.shared.v2.b64 [%shared], {-1, -1};";
    vec![
        format!("mov.<T=pred|{BITS}|b128|f32|f64> out($T), in($T);"),
        "mov.<b16 out(b16), {in(b8), in(b8)}|b32 out(b32), {in(b16), in(b16)}|b64 out(b64), {in(b32), in(b32)}>;"
            .into(),
        "mov.<b32 {out(b16), out(b16)}, in(b32)|b64 {out(b16), out(b16), out(b16), out(b16)}, in(b64)>;".into(),
        "mov.b128 <out(b128), {in(b64), in(b64)}|{out(b64), out(b64)}, in(b128)>;".into(),
        format!("mov.u32 out(u32), <{registers}>;"),
        format!(
            "st.<S=global|shared>.b64 [%$S], in(b64); {UNDER_TEST}ld.$S.<{ALL_INTEGERS}|f32> out(<{BITS}>), [%$S];"
        ),
        format!(
            "st.<S=global|shared>.b64 [%$S], -1; {UNDER_TEST}st.$S.<{ALL_INTEGERS}> [%$S], in(<{BITS}>); ld.$S.b64 out(b64), [%$S];"
        ),
        format!(
            "cvta.<S=global|shared>.u64 %x, %$S; {UNDER_TEST}isspacep.<global|shared|shared::cluster|local|const> out(pred), %x;"
        ),
        format!(
            "{filled} {UNDER_TEST}cp.async.<ca|cg>.shared.global [%shared], [%global], <4|8|16><|, in(pred)>; cp.async.wait_all; {copied}"
        ),
        format!(
            "{filled} and.b32 %t, in(amount), 3; {UNDER_TEST}cp.async.<ca|cg>.shared.global [%shared], [%global], <4|8|16>, %t; \
             cp.async.commit_group; cp.async.wait_group 0; {copied}"
        ),
    ]
}

fn atomics() -> Vec<String> {
    let operations = "add|min|max|inc|dec|and|or|xor|exch";
    let types = "b32|b64|u32|u64|s32|s64|f32|f64";
    let mut templates = Vec::new();
    for (opcode, old) in [("atom", "out($T), "), ("red", "")] {
        // Memory holds a first operand before the instruction, and is a result after it.
        let around = |width: &str, instruction: String| {
            format!(
                "st.<S=global|shared>.{width} [%$S], in($T); {UNDER_TEST}{opcode}{instruction} ld.$S.{width} out($T), [%$S];"
            )
        };
        let scalar = |qualifiers: &str, operands: &str| format!(".$S.{qualifiers} {old}[%$S], {operands};");
        templates.extend([
            around("$T", scalar(&format!("<{operations}>.<T={types}|b128>"), "in($T)")),
            around("b16", scalar("add.noftz.<T=f16|bf16>", "in($T)")),
            around("b32", scalar("add.noftz.<T=f16x2|bf16x2|f32>", "in($T)")),
            around("$T", scalar("<relaxed|acquire|release|acq_rel>.<cta|cluster|gpu|sys>.add.<T=u32>", "in($T)")),
        ]);
        templates
            .extend((opcode == "atom").then(|| around("$T", scalar("cas.<T=b16|b32|b64|b128>", "in($T), in($T)"))));
        for (count, width, types) in [
            (2, 16, "f16|bf16"),
            (4, 16, "f16|bf16"),
            (8, 16, "f16|bf16"),
            (2, 32, "f32|f16x2|bf16x2"),
            (4, 32, "f32|f16x2|bf16x2"),
        ] {
            let [inputs, outputs] =
                ["in($T)", "out($T)"].map(|member| format!("{{{}}}", vec![member; count].join(", ")));
            let old = if old.is_empty() { String::new() } else { format!("{outputs}, ") };
            let update =
                format!("{opcode}.global.<add|min|max><|.noftz>.v{count}.<T={types}> {old}[%global], {inputs};");
            // Memory has no vector of eight halves, so both accesses go element by element.
            let elements = |access: &dyn Fn(usize) -> String| {
                (0..count).map(|index| access(index * width / 8)).collect::<String>()
            };
            let before = elements(&|offset| format!("st.global.b{width} [%global+{offset}], in($T); "));
            let after = elements(&|offset| format!(" ld.global.b{width} out($T), [%global+{offset}];"));
            templates.push(format!("{before}{UNDER_TEST}{update}{after}"));
        }
    }
    templates
}

fn cooperation() -> Vec<String> {
    // In every second warp the lanes have one predicate, or else few votes would be unanimous.
    let voting = "and.b32 %t, %row, 32; and.b32 %u, %row, 64; setp.ne.and.u32 %p, %t, 0, in(pred); setp.ne.or.u32 %p, %u, 0, %p;";
    let halves = "and.b32 %t, %row, 16; shl.b32 %u, 0xFFFF, %t;";
    let pending = "mbarrier.init.shared.b64 [%shared], 3;";
    let meet = "barrier.cluster.arrive; barrier.cluster.wait;";
    let exchange = |instruction: &str| {
        format!(
            "st.shared.$T [%shared], in($T); mbarrier.init.shared.b64 [%shared+16], 1; {meet} \
             mbarrier.arrive.expect_tx.shared.b64 _, [%shared+16], $N; mov.u32 %t, %cluster_ctarank; xor.b32 %t, %t, 1; \
             mapa.shared::cluster.u64 %x, %shared, %t; \
             {UNDER_TEST}{instruction}.shared::cluster.mbarrier::complete_tx::bytes.$T [%x], in($T), [%x+16]; mov.u32 %u, 0; \
             again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 %p, [%shared+16], 0, 1000; add.u32 %u, %u, 1; \
             setp.lt.and.u32 %p, %u, 10000, !%p; @%p bra again; ld.shared.$T out($T), [%shared]; {meet}"
        )
    };
    let tracked = [("4", "u32|s32|b32"), ("8", "u64|b64")].into_iter().flat_map(|(bytes, types)| {
        ["st.async", "red.async.relaxed.cluster.<add|min|max|inc|dec|and|or|xor>"]
            .map(|instruction| exchange(instruction).replacen("$T", &format!("<T={types}>"), 1).replace("$N", bytes))
    });
    let others = [
        "shfl.sync.<up|down|bfly|idx>.b32 out(b32)|out(pred), in(b32), in(amount), <0|31|0x101F|0x1C00|in(u8x4)>, -1;"
            .into(),
        format!("{voting} {UNDER_TEST}vote.sync.<all|any|uni>.pred out(pred), <|!>%p, -1;"),
        format!("{halves} {UNDER_TEST}vote.sync.ballot.b32 out(b32), in(pred), <-1|%u>;"),
        format!("{voting} {UNDER_TEST}<bar|barrier>.red.<and|or>.pred out(pred), 0, <|!>%p;"),
        "<bar|barrier>.red.popc.u32 out(u32), 0, <|!>in(pred);".into(),
        format!("{halves} {UNDER_TEST}match.any.sync.<T=b32|b64> out(b32), in($T), <-1|%u>;"),
        format!(
            "{voting} selp.b32 %t, 1, 2, %p; cvt.u64.u32 %x, %t; {UNDER_TEST}match.all.sync.<T=b32|b64> out(b32)|out(pred), <%t|%x>, -1;"
        ),
        format!("{halves} {UNDER_TEST}redux.sync.<add|min|max|and|or|xor>.<T=u32|s32|b32> out($T), in($T), <-1|%u>;"),
        "redux.sync.<min|max><|.abs><|.NaN>.f32 out(f32), in(f32), -1;".into(),
        format!("{halves} {UNDER_TEST}elect.sync out(u32)|out(pred), <-1|%u>;"),
        "activemask.b32 out(b32);".into(),
        format!(
            "{pending} mbarrier.arrive.noComplete.shared.b64 %x, [%shared], <1|2>; {UNDER_TEST}mbarrier.pending_count.b64 out(u32), %x;"
        ),
        format!(
            "{pending} and.b32 %t, in(amount), 1; add.u32 %t, %t, 1; mbarrier.<arrive|arrive_drop>.shared.b64 %x, [%shared], 1; \
             mbarrier.arrive.shared.b64 _, [%shared], %t; \
             {UNDER_TEST}mbarrier.test_wait<.shared.b64 out(pred), [%shared], %x|.parity.shared.b64 out(pred), [%shared], 0>;"
        ),
    ];
    others.into_iter().chain(tracked).collect()
}
