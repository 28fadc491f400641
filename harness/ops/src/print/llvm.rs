//! LLVM IR.

use super::blocks::{Syntax, cast_name, commas};
use crate::{
    lang::{Expr, I1, Space, Type, Value},
    op::{Argument, Call, MlirOp},
};
use nvconform_isa::{
    KERNEL, Layer, MAP_BYTES, Probe, Source, grid_constant_metadata,
    launch::{CONSTANT_MAPS, CONSTANT_MAPS_BYTES, MAP_PARAMETER_ALIGNMENT},
};
use rustc_hash::FxHashMap;
use std::{
    collections::BTreeSet,
    fmt::{self, Write},
};

#[derive(Default)]
pub struct Llvm {
    /// The device functions that are complete.
    functions: String,
    text: String,
    declarations: BTreeSet<String>,
    /// Values that IR writes in place: constants, the first parameter and variables.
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
            Expr::ConstantMaps => {
                self.declarations.insert(format!(
                    "@{CONSTANT_MAPS} = addrspace(4) externally_initialized global [{CONSTANT_MAPS_BYTES} x i8] \
                     zeroinitializer, align {MAP_BYTES}"
                ));
                return self.in_place(value, format!("@{CONSTANT_MAPS}"));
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

    fn call_function(&mut self, name: &str, arguments: &[Value]) {
        let arguments = commas(arguments, |&argument| self.typed(argument));
        self.line(format_args!("call void @{name}({arguments}) noinline"));
    }

    fn end_function(&mut self, name: &str, parameters: &[Value]) {
        let (parameters, text) =
            (commas(parameters, |&parameter| self.typed(parameter)), std::mem::take(&mut self.text));
        _ = write!(self.functions, "define void @{name}({parameters}) {{\nb0:\n{text}  ret void\n}}\n\n");
        self.block = 0;
    }

    fn finish(self, maps: &[Value]) -> Source {
        // LLVM 21 reads `grid_constant` from metadata, and later versions from the attribute. Each takes both.
        let by_value = |map: &Value| {
            let attributes =
                format!("byval([{MAP_BYTES} x i8]) align {MAP_PARAMETER_ALIGNMENT} \"nvvm.grid_constant\"");
            format!(", ptr {attributes} {}", self.name(*map))
        };
        let parameters: String = maps.iter().map(by_value).collect();
        let positions = commas(2..2 + maps.len(), |position| format!("i32 {position}"));
        let metadata = if maps.is_empty() { String::new() } else { grid_constant_metadata(&positions) };
        let Llvm { functions, text, .. } = self;
        Source {
            layer: Layer::Llvm,
            declarations: self.declarations.into_iter().collect(),
            body: format!(
                "{functions}define ptx_kernel void @{KERNEL}(ptr addrspace(1) %records{parameters}) {{\n\
                 b0:\n{text}  ret void\n}}\n{metadata}"
            ),
            whole: false,
        }
    }
}
