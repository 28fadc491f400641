//! The three printers, and the choice of each op's spelling for a toolchain.

mod blocks;
mod llvm;
mod mlir;
mod ptx;

pub use ptx::scaffolding_at;

use crate::{
    Program, Route,
    lang::{ONE_VECTOR, Value},
    op::{Call, MlirOp, Op},
};
use nvconform_isa::{Layer, Probe, Source, Support};

pub struct Printed {
    pub source: Source,
    /// Why the op's lowering may refuse it.
    pub limit: Option<&'static str>,
}

/// The toolchain has no way to write the op under test on this route.
#[derive(Debug)]
pub struct Unspellable;

#[derive(Clone, Copy)]
enum Spelling<'a> {
    Mlir(&'a MlirOp),
    Call(&'a Call),
    InlinePtx,
}

fn call_probe(call: &Call, results: &[Value], layer: Layer) -> Probe {
    let swap = |value: Value| if call.boxed == Some(value) { Value { ty: ONE_VECTOR, ..value } } else { value };
    let (call, results) = (call.substituted(swap), results.iter().map(|&result| swap(result).ty).collect::<Vec<_>>());
    match layer {
        Layer::Llvm => llvm::probe(&call, &results),
        _ => mlir::call_probe(&call, &results),
    }
}

/// Asks `support` about every spelling, and takes the first that works.
fn spell<'a>(op: &'a Op, route: Route, support: &mut dyn FnMut(Probe) -> Support) -> Result<Spelling<'a>, Unspellable> {
    let mut found = Vec::new();
    // Scaffolding uses MLIR ops only after lowering: some have no direct translation.
    if route == Route::Inline || (op.subject && route == Route::Mlir) {
        for candidate in &op.mlir {
            let mut present = |probe| support(probe) == Support::Present;
            let required = candidate
                .requires
                .as_ref()
                .map(|calls| calls.iter().filter(|call| present(call_probe(call, &op.results, Layer::Mlir))).count());
            if present(mlir::op_probe(candidate)) && required != Some(0) {
                found.push(Spelling::Mlir(candidate));
            }
        }
    }
    if !op.subject || route.spelling() == Layer::Llvm {
        let wanted = if op.subject && route == Route::Legacy { Support::Upgraded } else { Support::Present };
        let calls = op.calls.iter().filter(|call| support(call_probe(call, &op.results, route.layer())) == wanted);
        found.extend(calls.map(Spelling::Call));
    }
    found.first().copied().or((!op.subject).then_some(Spelling::InlinePtx)).ok_or(Unspellable)
}

impl Program {
    /// The questions that [`Program::print`] will ask.
    pub fn probes(&self, route: Route, mut ask: impl FnMut(Probe)) {
        for op in self.ops() {
            _ = spell(op, route, &mut |probe| {
                ask(probe);
                Support::Absent
            });
        }
    }

    pub fn print(&self, route: Route, mut support: impl FnMut(Probe) -> Support) -> Result<Printed, Unspellable> {
        let spellings =
            self.ops().into_iter().map(|op| spell(op, route, &mut support)).collect::<Result<Vec<_>, _>>()?;
        let limit =
            spellings.iter().find_map(|spelling| if let Spelling::Mlir(op) = spelling { op.limit } else { None });
        let source = match route.layer() {
            Layer::Llvm => blocks::print(self, &spellings, llvm::Llvm::default()),
            _ => blocks::print(self, &spellings, mlir::Mlir::default()),
        };
        Ok(Printed { source, limit })
    }
}
