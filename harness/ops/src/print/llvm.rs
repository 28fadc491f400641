//! LLVM IR.

use super::blocks::{Syntax, cast_name, commas};
use crate::{
    lang::{Expr, I1, Space, Type, Value},
    op::{Argument, Call, MlirOp},
};
use nvconform_isa::{KERNEL, Layer, Probe, Source};
use rustc_hash::FxHashMap;
use std::{
    collections::BTreeSet,
    fmt::{self, Write},
};

#[derive(Default)]
pub struct Llvm {
    text: String,
    declarations: BTreeSet<String>,
    /// Values that IR writes in place: constants, the parameter and the arena.
    in_place: FxHashMap<usize, String>,
    block: usize,
}

fn ty(ty: Type) -> String {
    match ty {
        Type::Int(bits) => format!("i{bits}"),
        Type::F32 => "float".into(),
        Type::Pointer(Space::Generic) => "ptr".into(),
        Type::Pointer(space) => format!("ptr addrspace({})", space.number()),
        Type::Vector { length, float } => format!("<{length} x {}>", if float { "float" } else { "i32" }),
    }
}

fn result_type(results: &[Type]) -> String {
    match *results {
        [] => "void".into(),
        [result] => ty(result),
        _ => format!("{{ {} }}", commas(results, |&result| ty(result))),
    }
}

fn literal(ty: Type, value: i64) -> String {
    if ty == I1 { (value != 0).to_string() } else { value.to_string() }
}

pub fn probe(call: &Call, results: &[Type]) -> Probe {
    let parameters = call.arguments.iter().map(|argument| ty(argument.ty())).collect();
    Probe::Intrinsic { name: call.name.clone(), result: result_type(results), parameters }
}

impl Llvm {
    fn line(&mut self, line: fmt::Arguments) {
        _ = writeln!(self.text, "  {line}");
    }

    fn name(&self, value: Value) -> String {
        self.in_place.get(&value.number).cloned().unwrap_or_else(|| format!("%v{}", value.number))
    }

    fn typed(&self, value: Value) -> String {
        format!("{} {}", ty(value.ty), self.name(value))
    }

    fn in_place(&mut self, value: Value, text: String) {
        self.in_place.insert(value.number, text);
    }
}

impl Syntax for Llvm {
    fn define(&mut self, value: Value, expr: &Expr) {
        let text = match *expr {
            Expr::Constant(constant) => return self.in_place(value, literal(value.ty, constant)),
            Expr::Records => return self.in_place(value, "%records".into()),
            Expr::Arena => {
                self.declarations.insert("@arena = external addrspace(3) global [0 x i8], align 1024".into());
                return self.in_place(value, "@arena".into());
            }
            Expr::Special(name) => return self.call(&Call::new(format!("read.ptx.sreg.{name}"), []), &[value]),
            Expr::Load(pointer, _) => {
                format!("load {}, {}, align {}", ty(value.ty), self.typed(pointer), value.ty.alignment())
            }
            Expr::Binary(operator, a, b) => format!("{operator} {}, {}", self.typed(a), self.name(b)),
            Expr::Compare(comparison, a, b) => format!("icmp {comparison} {}, {}", self.typed(a), self.name(b)),
            Expr::Offset(a, b) => format!("getelementptr i8, {}, {}", self.typed(a), self.typed(b)),
            Expr::Cast(a) => format!("{} {} to {}", cast_name(a.ty, value.ty), self.typed(a), ty(value.ty)),
        };
        self.line(format_args!("%v{} = {text}", value.number));
    }

    fn field(&mut self, value: Value, pointer: Value, offset: u32) {
        let pointer = self.typed(pointer);
        self.line(format_args!("%v{} = getelementptr i8, {pointer}, i32 {offset}", value.number));
    }

    fn store(&mut self, value: Value, pointer: Value, volatile: bool) {
        let (operands, volatile) =
            (commas([value, pointer], |value| self.typed(value)), if volatile { " volatile" } else { "" });
        self.line(format_args!("store{volatile} {operands}, align {}", value.ty.alignment()));
    }

    fn label(&mut self, block: usize) {
        self.block = block;
        _ = writeln!(self.text, "b{block}:");
    }

    fn header(&mut self, block: usize, index: Value, first: Value, next: Value, latch: usize) {
        let (before, first) = (self.block, self.name(first));
        self.label(block);
        self.line(format_args!(
            "%v{} = phi i32 [ {first}, %b{before} ], [ %v{}, %b{latch} ]",
            index.number, next.number
        ));
    }

    fn jump(&mut self, block: usize, _: Option<Value>) {
        self.line(format_args!("br label %b{block}"));
    }

    fn branch(&mut self, condition: Value, then: usize, otherwise: usize) {
        self.line(format_args!("br {}, label %b{then}, label %b{otherwise}", self.typed(condition)));
    }

    fn op(&mut self, _: &MlirOp, _: &[Value]) {
        unreachable!("no route to LLVM IR chooses an MLIR spelling");
    }

    fn call(&mut self, call: &Call, results: &[Value]) {
        let returned = result_type(&results.iter().map(|result| result.ty).collect::<Vec<_>>());
        let parameters = commas(&call.arguments, |argument| ty(argument.ty()));
        self.declarations.insert(format!("declare {returned} @{}({parameters})", call.name));
        let arguments = commas(&call.arguments, |&argument| match argument {
            Argument::Value(value) => self.typed(value),
            Argument::Immediate(kind, value) => format!("{} {}", ty(kind), literal(kind, value)),
        });
        let call = format!("call {returned} @{}({arguments})", call.name);
        match *results {
            [] => self.line(format_args!("{call}")),
            [result] => self.line(format_args!("%v{} = {call}", result.number)),
            [first, ..] => {
                self.line(format_args!("%all{} = {call}", first.number));
                for (i, result) in results.iter().enumerate() {
                    self.line(format_args!("%v{} = extractvalue {returned} %all{}, {i}", result.number, first.number));
                }
            }
        }
    }

    fn inline_ptx(&mut self, text: &str, constraints: &str, inputs: &[Value], result: Option<Value>) {
        let head = result.map_or("call void".into(), |result| format!("%v{} = call {}", result.number, ty(result.ty)));
        let inputs = commas(inputs, |&input| self.typed(input));
        self.line(format_args!("{head} asm sideeffect \"{text}\", \"{constraints}\"({inputs})"));
    }

    fn finish(self) -> Source {
        Source {
            layer: Layer::Llvm,
            declarations: self.declarations.into_iter().collect(),
            body: format!(
                "define ptx_kernel void @{KERNEL}(ptr addrspace(1) %records) {{\nb0:\n{}  ret void\n}}\n",
                self.text
            ),
            whole: false,
        }
    }
}
