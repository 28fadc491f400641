//! MLIR. Ops with properties are in generic form, the one that versions agree on.

use super::blocks::{Syntax, cast_name, commas};
use crate::{
    lang::{Expr, I1, Space, Type, Value},
    op::{Argument, Call, MlirOp},
};
use nvconform_isa::{
    KERNEL, Layer, MAP_BYTES, Probe, Source,
    launch::{CONSTANT_MAPS, CONSTANT_MAPS_BYTES, MAP_PARAMETER_ALIGNMENT},
};
use std::{
    collections::BTreeSet,
    fmt::{self, Write},
};

const ARENA: &str =
    "llvm.mlir.global external @arena() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>";

#[derive(Default)]
pub struct Mlir {
    /// The device functions that are complete.
    functions: String,
    text: String,
    parameter: usize,
    declarations: BTreeSet<String>,
    temporaries: usize,
}

struct Ty(Type);

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Type::Int(bits) => write!(f, "i{bits}"),
            Type::F32 => write!(f, "f32"),
            Type::Pointer(Space::Generic) => write!(f, "!llvm.ptr"),
            Type::Pointer(space) => write!(f, "!llvm.ptr<{}>", space.number()),
            Type::Vector { length, float } => write!(f, "vector<{length}x{}32>", if float { 'f' } else { 'i' }),
        }
    }
}

struct V(Value);

impl fmt::Display for V {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "%v{}", self.0.number)
    }
}

fn names(values: &[Value]) -> String {
    commas(values, |&value| V(value).to_string())
}

fn types(values: &[Value]) -> String {
    commas(values, |value| Ty(value.ty).to_string())
}

fn properties(op: &MlirOp, size: impl Fn(&Vec<Value>) -> usize) -> Vec<String> {
    let segments =
        || format!("operandSegmentSizes = array<i32: {}>", commas(&op.groups, |group| size(group).to_string()));
    op.properties.iter().cloned().chain(op.segmented.then(segments)).collect()
}

pub fn op_probe(op: &MlirOp) -> Probe {
    Probe::Op { name: op.name.into(), properties: properties(op, |_| 0) }
}

/// A function that only makes the call, on operands that it loads. An immediate out of range must not matter here.
pub fn call_probe(call: &Call, results: &[Type]) -> Probe {
    let mut mlir = Mlir::default();
    let record = Value { number: 0, ty: Type::Pointer(Space::Global) };
    let mut values = (1..).map(|number| move |ty| Value { number, ty });
    let mut fresh = |ty| values.next().expect("the numbers do not end")(ty);
    let arguments = call.arguments.iter().map(|&argument| match argument {
        Argument::Value(Value { ty, .. }) => {
            let value = fresh(ty);
            mlir.define(value, &Expr::Load(record, 0));
            Argument::Value(value)
        }
        // The size of a tensor map is the only immediate whose range lacks zero.
        Argument::Immediate(ty, value) => {
            Argument::Immediate(ty, if value == 128 && call.name.contains("fence") { value } else { 0 })
        }
    });
    let call = Call { name: call.name.clone(), arguments: arguments.collect(), boxed: None };
    mlir.call(&call, &results.iter().map(|&ty| fresh(ty)).collect::<Vec<_>>());
    Probe::Translates { function: mlir.finish(&[]).body }
}

impl Mlir {
    fn line(&mut self, line: fmt::Arguments) {
        _ = writeln!(self.text, "  {line}");
    }

    fn constant(&mut self, name: &str, ty: Type, value: i64) {
        match ty {
            I1 => self.line(format_args!("{name} = llvm.mlir.constant({}) : i1", value != 0)),
            _ => self.line(format_args!("{name} = llvm.mlir.constant({value} : {0}) : {0}", Ty(ty))),
        }
    }

    fn temporary(&mut self) -> String {
        self.temporaries += 1;
        format!("%t{}", self.temporaries)
    }

    fn generic(&mut self, results: &[Value], name: &str, operands: &[Value], properties: &str) {
        let assign = if results.is_empty() { String::new() } else { format!("{} = ", names(results)) };
        let properties = if properties.is_empty() { String::new() } else { format!(" <{{{properties}}}>") };
        self.line(format_args!(
            "{assign}\"{name}\"({}){properties} : ({}) -> ({})",
            names(operands),
            types(operands),
            types(results)
        ));
    }
}

impl Syntax for Mlir {
    fn define(&mut self, value: Value, expr: &Expr) {
        let (v, ty) = (V(value), Ty(value.ty));
        match *expr {
            Expr::Records => self.parameter = value.number,
            Expr::Constant(constant) => self.constant(&v.to_string(), value.ty, constant),
            Expr::Arena => {
                self.declarations.insert(ARENA.into());
                self.line(format_args!("{v} = llvm.mlir.addressof @arena : {ty}"));
            }
            Expr::ConstantMaps => {
                self.declarations.insert(format!(
                    "llvm.mlir.global external @{CONSTANT_MAPS}(dense<0> : tensor<{CONSTANT_MAPS_BYTES}xi8>) \
                     {{addr_space = 4 : i32, alignment = {MAP_BYTES} : i64, externally_initialized}} \
                     : !llvm.array<{CONSTANT_MAPS_BYTES} x i8>"
                ));
                self.line(format_args!("{v} = llvm.mlir.addressof @{CONSTANT_MAPS} : {ty}"));
            }
            Expr::Special(name) => self.line(format_args!("{v} = nvvm.read.ptx.sreg.{name} : i32")),
            Expr::Load(pointer, _) => {
                self.generic(&[value], "llvm.load", &[pointer], &format!("alignment = {} : i64", value.ty.alignment()))
            }
            Expr::Binary(operator, a, b) => self.line(format_args!("{v} = llvm.{operator} {}, {} : {ty}", V(a), V(b))),
            Expr::Compare(comparison, a, b) => {
                self.line(format_args!("{v} = llvm.icmp \"{comparison}\" {}, {} : {}", V(a), V(b), Ty(a.ty)))
            }
            Expr::Offset(a, b) => {
                self.line(format_args!("{v} = llvm.getelementptr {}[{}] : ({ty}, i32) -> {ty}, i8", V(a), V(b)))
            }
            Expr::Cast(a) => {
                self.line(format_args!("{v} = llvm.{} {} : {} to {ty}", cast_name(a.ty, value.ty), V(a), Ty(a.ty)))
            }
        }
    }

    fn field(&mut self, value: Value, pointer: Value, offset: u32) {
        self.line(format_args!(
            "{} = llvm.getelementptr {}[{offset}] : ({2}) -> {2}, i8",
            V(value),
            V(pointer),
            Ty(value.ty)
        ));
    }

    fn store(&mut self, value: Value, pointer: Value, volatile: bool) {
        let properties =
            format!("alignment = {} : i64{}", value.ty.alignment(), if volatile { ", volatile_" } else { "" });
        self.generic(&[], "llvm.store", &[value, pointer], &properties);
    }

    fn label(&mut self, block: usize) {
        _ = writeln!(self.text, "^b{block}:");
    }

    fn header(&mut self, block: usize, index: Value, _: Value, _: Value, _: usize) {
        _ = writeln!(self.text, "^b{block}({}: i32):", V(index));
    }

    fn jump(&mut self, block: usize, argument: Option<Value>) {
        let argument = argument.map_or(String::new(), |value| format!("({} : i32)", V(value)));
        self.line(format_args!("llvm.br ^b{block}{argument}"));
    }

    fn branch(&mut self, condition: Value, then: usize, otherwise: usize) {
        self.line(format_args!("llvm.cond_br {}, ^b{then}, ^b{otherwise}", V(condition)));
    }

    fn op(&mut self, op: &MlirOp, results: &[Value]) {
        self.generic(results, op.name, &op.groups.concat(), &properties(op, Vec::len).join(", "));
    }

    fn call(&mut self, call: &Call, results: &[Value]) {
        let arguments = commas(&call.arguments, |&argument| match argument {
            Argument::Value(value) => V(value).to_string(),
            Argument::Immediate(ty, value) => {
                let name = self.temporary();
                self.constant(&name, ty, value);
                name
            }
        });
        let parameters = commas(&call.arguments, |argument| Ty(argument.ty()).to_string());
        let call = format!("llvm.call_intrinsic \"{}\"({arguments}) : ({parameters})", call.name);
        match *results {
            [] => self.line(format_args!("{call} -> ()")),
            [result] => self.line(format_args!("{} = {call} -> {}", V(result), Ty(result.ty))),
            _ => {
                let (whole, ty) = (self.temporary(), format!("!llvm.struct<({})>", types(results)));
                self.line(format_args!("{whole} = {call} -> {ty}"));
                for (i, &result) in results.iter().enumerate() {
                    self.line(format_args!("{} = llvm.extractvalue {whole}[{i}] : {ty}", V(result)));
                }
            }
        }
    }

    fn inline_ptx(&mut self, text: &str, constraints: &str, inputs: &[Value], result: Option<Value>) {
        let properties = format!("asm_string = \"{text}\", constraints = \"{constraints}\", has_side_effects");
        self.generic(result.as_slice(), "llvm.inline_asm", inputs, &properties);
    }

    fn call_function(&mut self, name: &str, arguments: &[Value]) {
        self.line(format_args!("llvm.call @{name}({}) {{no_inline}} : ({}) -> ()", names(arguments), types(arguments)));
    }

    fn end_function(&mut self, name: &str, parameters: &[Value]) {
        let parameters = commas(parameters, |&parameter| format!("{}: {}", V(parameter), Ty(parameter.ty)));
        let text = std::mem::take(&mut self.text);
        _ = write!(self.functions, "llvm.func @{name}({parameters}) {{\n{text}  llvm.return\n}}\n");
    }

    fn finish(self, maps: &[Value]) -> Source {
        let Mlir { functions, text, parameter, declarations, .. } = self;
        let by_value = |&map: &Value| {
            format!(
                ", {}: !llvm.ptr {{llvm.align = {MAP_PARAMETER_ALIGNMENT} : i64, \
                 llvm.byval = !llvm.array<{MAP_BYTES} x i8>, nvvm.grid_constant}}",
                V(map)
            )
        };
        let parameters: String = maps.iter().map(by_value).collect();
        // The verifier takes `grid_constant` only with this attribute, whatever the calling convention.
        let attributes = if maps.is_empty() { "" } else { " attributes {nvvm.kernel}" };
        Source {
            layer: Layer::Mlir,
            declarations: declarations.into_iter().collect(),
            body: format!(
                "{functions}llvm.func ptx_kernelcc @{KERNEL}(%v{parameter}: !llvm.ptr<1>{parameters}){attributes} {{\n\
                 {text}  llvm.return\n}}\n"
            ),
            whole: false,
        }
    }
}
