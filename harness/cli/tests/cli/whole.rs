//! What the toolchains make of a whole module: its options, each stage's text, and the pass at fault.

use crate::common::*;
use nvconform_isa::{Layer, PtxVersion, Source, Stage, Target};
use nvconform_toolchain::{Compiled, Limits, Options, Runner, Toolchain, Unit};
use std::sync::Arc;

const PAIR: &str = "\
define i32 @twice(i32 %x) noinline {
  %y = mul i32 %x, 2
  ret i32 %y
}
define ptx_kernel void @pair(ptr addrspace(1) %p) {
  %q = getelementptr i32, ptr addrspace(1) %p, i64 1
  %a = load i32, ptr addrspace(1) %p, align 8
  %b = load i32, ptr addrspace(1) %q, align 4
  %sum = add i32 %a, %b
  %r = call i32 @twice(i32 %sum)
  store i32 %r, ptr addrspace(1) %p
  ret void
}
";

fn toolchains() -> Vec<Toolchain> {
    let names = home().installed().into_iter().filter(|name| ["llvm-21", "llvm-22", "llvm-24"].contains(&&**name));
    names.map(|name| Toolchain::open(&name, home(), Arc::new(Runner::new(Limits::default(), None))).unwrap()).collect()
}

fn unit(layer: Layer, text: &str) -> Unit {
    let source = Source { layer, declarations: Vec::new(), body: text.into(), whole: true };
    Unit::new(source, Target::plain(80), PtxVersion(70))
}

fn compile(toolchain: &Toolchain, unit: &Unit) -> Compiled {
    toolchain.compile(std::slice::from_ref(unit)).unwrap().remove(0)
}

#[test]
fn each_stage_keeps_its_own_passes_and_the_first_bad_one_is_named() {
    let (plain, optimised) = (unit(Layer::Llvm, PAIR), Unit { optimise: true, ..unit(Layer::Llvm, PAIR) });
    let mut is_vectorised = |compiled: &Compiled| compiled.ptx.as_ref().unwrap().contains(".v2.");
    let mut is_shifted = |compiled: &Compiled| compiled.optimised.as_ref().unwrap().contains("shl ");
    for toolchain in toolchains() {
        let compiled = compile(&toolchain, &plain);
        assert!(is_vectorised(&compiled) && compiled.optimised.is_none(), "{}", toolchain.name);
        assert!(compile(&toolchain, &optimised).ptx.unwrap().contains("call.uni"), "{}", toolchain.name);
        let blame = |unit, stage, is_wrong: &mut dyn FnMut(&Compiled) -> bool| {
            toolchain.first_bad_pass(unit, stage, is_wrong).unwrap().map(|name| name.to_lowercase())
        };
        for unit in [&plain, &optimised] {
            assert!(blame(unit, Stage::Llc, &mut is_vectorised).unwrap().contains("vectorizer"), "{}", toolchain.name);
        }
        assert!(blame(&optimised, Stage::Opt, &mut is_shifted).unwrap().contains("instcombine"), "{}", toolchain.name);
        assert_eq!(blame(&optimised, Stage::Opt, &mut is_vectorised), None, "{}", toolchain.name);
    }
}

#[test]
fn translated_ir_has_the_functions_as_the_mlir_defines_them() {
    let mlir = "\
llvm.func internal fastcc @a.tenth() -> f32 attributes {no_inline} {
  %x = llvm.mlir.constant(0.1 : f32) : f32
  llvm.return %x : f32
}
llvm.func @k(%p: !llvm.ptr) attributes {nvvm.kernel} {
  %x = llvm.call fastcc @a.tenth() : () -> f32
  llvm.store %x, %p : f32, !llvm.ptr
  llvm.return
}
";
    for toolchain in toolchains() {
        for text in [mlir.to_string(), toolchain.normalise(&[mlir]).unwrap().remove(0).unwrap()] {
            let inner = nvconform_toolchain::operations(&text).iter().map(|op| op.text).collect::<String>();
            let compiled = compile(&toolchain, &unit(Layer::Mlir, if text == mlir { mlir } else { &inner }));
            let (ir, ptx) = (compiled.ir.unwrap().replace('"', ""), compiled.ptx.unwrap());
            assert!(
                ir.contains("define internal fastcc float @a.tenth()") && ir.contains("ptx_kernel void @k("),
                "{ir}"
            );
            assert!(!ir.contains("maxntid") && !ir.contains(" alwaysinline }"), "{ir}");
            assert!(
                ptx.matches(".entry").count() == 1 && ptx.contains("call.uni") && !ptx.contains("maxntid"),
                "{ptx}"
            );
            assert!(ptx.contains("3DCCCCCD") || ptx.contains("1036831949"), "{ptx}");
        }
    }
}

#[test]
fn options_reach_the_tools_and_the_recipe_or_are_refused() {
    let divide = "define float @f(float %a, float %b) {\n  %r = fdiv float %a, %b\n  ret float %r\n}\n";
    let flags = |text: &str| text.split(' ').map(|flag| flag.parse().unwrap()).collect();
    let options = Options { triple: "nvptx".parse().ok(), opt: flags("-O3"), llc: flags("-nvptx-prec-divf32=0") };
    let own = Unit { optimise: true, options, ..unit(Layer::Llvm, divide) };
    for toolchain in toolchains() {
        let unknown = Options { llc: flags("-nvptx-unheard-of"), ..Options::default() };
        let reason = toolchain.refuses_options(&Unit { options: unknown, ..unit(Layer::Llvm, divide) }).unwrap();
        assert_eq!(reason.unwrap(), "the toolchain does not take -nvptx-unheard-of");
        if let Some(reason) = toolchain.refuses_options(&own).unwrap() {
            assert!(toolchain.name == "llvm-24" && reason.contains("triple nvptx"), "{reason}");
            continue;
        }
        let ptx = compile(&toolchain, &own).ptx.unwrap();
        assert!(ptx.contains("div.approx") && ptx.contains(".address_size 32"), "{ptx}");
        let line = toolchain.recipe(&own, false, false).unwrap().run_lines.remove(0);
        assert!(line.contains("opt -O3 -S -mtriple=nvptx ") && line.contains("llc -nvptx-prec-divf32=0 "), "{line}");
    }
}
