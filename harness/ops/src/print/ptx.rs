//! The reference: PTX that never passes through LLVM, with every operand in a register.

use super::blocks::commas;
use crate::{
    Program,
    lang::{Binary, Comparison, Expr, I1, Space, Statement, Type, Value},
    op::{Op, Piece},
};
use nvconform_isa::{
    KERNEL, MAP_BYTES, PtxVersion, Target,
    launch::{CONSTANT_MAPS, CONSTANT_MAPS_BYTES, MAP_PARAMETER_ALIGNMENT},
};
use std::fmt::{self, Write};

const SCAFFOLDING: &str = " // scaffolding: ";

/// The intrinsic or instruction on a line of a reference, counted from 1, if it is scaffolding.
pub fn scaffolding_at(reference: &str, line: u32) -> Option<&str> {
    Some(reference.lines().nth(line as usize - 1)?.split_once(SCAFFOLDING)?.1)
}

impl Program {
    pub fn reference(&self, target: Target, version: PtxVersion) -> String {
        let mut printer = Printer { types: &self.types, ..Printer::default() };
        self.map_parameters.iter().zip(1..).for_each(|(&map, position)| printer.map_parameter(map, position));
        printer.body(&self.body);
        let Printer { parameters, declarations, text, has_constant_maps, .. } = printer;
        let constants = match has_constant_maps {
            true => format!(".visible .const .align {MAP_BYTES} .b8 {CONSTANT_MAPS}[{CONSTANT_MAPS_BYTES}];\n"),
            false => String::new(),
        };
        format!(
            ".version {version}\n.target {target}\n.address_size 64\n\n.extern .shared .align 1024 .b8 arena[];\n{constants}\n\
             .visible .entry {KERNEL}(.param .u64 {KERNEL}_param_0{parameters})\n{{\n\t.reg .pred %more;\n\t.reg .b64 %wide;\n\
             {declarations}\n{text}\tret;\n}}\n"
        )
    }
}

/// The width of a value's registers.
fn bits(ty: Type) -> u32 {
    match ty {
        Type::Int(bits) => bits,
        Type::Pointer(Space::Shared | Space::Cluster | Space::Tensor) | Type::F32 | Type::Vector { .. } => 32,
        Type::Pointer(_) => 64,
    }
}

struct R(Value);

impl fmt::Display for R {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "%v{}", self.0.number)
    }
}

fn elements(number: usize, range: std::ops::Range<u32>) -> String {
    format!("{{{}}}", commas(range, |i| format!("%v{number}_{i}")))
}

#[derive(Default)]
struct Printer<'a> {
    types: &'a [Type],
    /// Those after the first.
    parameters: String,
    has_constant_maps: bool,
    declarations: String,
    text: String,
    labels: usize,
}

impl Printer<'_> {
    fn line(&mut self, line: fmt::Arguments) {
        _ = writeln!(self.text, "\t{line};");
    }

    fn declare(&mut self, value: Value) {
        _ = match value.ty {
            I1 => writeln!(self.declarations, "\t.reg .pred {};", R(value)),
            Type::Vector { length, .. } => writeln!(self.declarations, "\t.reg .b32 {}_<{length}>;", R(value)),
            ty => writeln!(self.declarations, "\t.reg .b{} {};", bits(ty), R(value)),
        };
    }

    fn map_parameter(&mut self, map: Value, position: usize) {
        let name = format!("{KERNEL}_param_{position}");
        _ = write!(self.parameters, ", .param .align {MAP_PARAMETER_ALIGNMENT} .b8 {name}[{MAP_BYTES}]");
        self.declare(map);
        self.line(format_args!("mov.u64 %wide, {name}"));
        self.line(format_args!("cvta.param.u64 {}, %wide", R(map)));
    }

    fn body(&mut self, body: &[Statement]) {
        for statement in body {
            self.labels += usize::from(matches!(statement, Statement::If(..) | Statement::Loop { .. }));
            let label = self.labels;
            match *statement {
                Statement::Let(value, ref expr) => self.define(value, expr),
                Statement::Store { value, pointer, volatile } => {
                    self.access(if volatile { "st.volatile" } else { "st" }, value, pointer, 0)
                }
                Statement::If(condition, ref body) => {
                    self.line(format_args!("@!{} bra after{label}", R(condition)));
                    self.body(body);
                    _ = writeln!(self.text, "after{label}:");
                }
                Statement::Loop { index, start, end, step, ref body } => {
                    self.declare(index);
                    self.line(format_args!("mov.b32 {}, {}", R(index), R(start)));
                    _ = writeln!(self.text, "loop{label}:");
                    self.line(format_args!("setp.lt.u32 %more, {}, {}", R(index), R(end)));
                    self.line(format_args!("@!%more bra after{label}"));
                    self.body(body);
                    self.line(format_args!("add.u32 {0}, {0}, {1}", R(index), R(step)));
                    self.line(format_args!("bra loop{label}"));
                    _ = writeln!(self.text, "after{label}:");
                }
                Statement::Op(ref op) => self.op(op),
                Statement::Call(_) => unreachable!("a reference is printed from a program that is not outlined"),
            }
        }
    }

    fn op(&mut self, op: &Op) {
        op.results.iter().for_each(|&result| self.declare(result));
        self.text.push('\t');
        if let Some(predicate) = op.predicate {
            _ = write!(self.text, "@{} ", R(predicate));
        }
        for piece in op.pieces() {
            _ = match piece {
                Piece::Text(text) => write!(self.text, "{text}"),
                Piece::Value { number, element: Some(element) } => write!(self.text, "%v{number}_{element}"),
                Piece::Value { number, .. } => match self.types[number] {
                    Type::Vector { length, .. } => write!(self.text, "{}", elements(number, 0..length)),
                    _ => write!(self.text, "%v{number}"),
                },
            };
        }
        let name = op
            .calls
            .first()
            .map(|call| call.name.as_str())
            .or(op.ptx.split_whitespace().find(|word| word.contains('.') && !word.starts_with('.')));
        _ = match op.subject {
            true => writeln!(self.text, " // under test"),
            false => writeln!(self.text, "{SCAFFOLDING}{}", name.unwrap_or_default()),
        };
    }

    fn access(&mut self, verb: &str, value: Value, pointer: Value, start: u32) {
        let space = match pointer.ty {
            Type::Pointer(Space::Global) => ".global",
            Type::Pointer(Space::Shared) => ".shared",
            _ => "",
        };
        let mut piece = |shape: String, register: String, offset: u32| {
            let address = format!("[{}+{}]", R(pointer), start + offset);
            let (first, second) = if verb == "ld" { (register, address) } else { (address, register) };
            self.line(format_args!("{verb}{space}{shape} {first}, {second}"));
        };
        match value.ty {
            Type::Vector { length, .. } => {
                let width = length.min(4);
                (0..length)
                    .step_by(4)
                    .for_each(|i| piece(format!(".v{width}.b32"), elements(value.number, i..i + width), 4 * i));
            }
            ty => piece(format!(".b{}", bits(ty)), R(value).to_string(), 0),
        }
    }

    fn define(&mut self, value: Value, expr: &Expr) {
        self.declare(value);
        let (v, n) = (R(value), bits(value.ty));
        match *expr {
            Expr::Constant(constant) if value.ty == I1 => self.line(format_args!("setp.ne.u32 {v}, {constant}, 0")),
            Expr::Constant(constant) => {
                self.line(format_args!("mov.b{n} {v}, {:#x}", constant as u64 & u64::MAX >> (64 - n)))
            }
            Expr::Records => self.line(format_args!("ld.param.u64 {v}, [{KERNEL}_param_0]")),
            Expr::Arena => self.line(format_args!("mov.u32 {v}, arena")),
            Expr::ConstantMaps => {
                self.has_constant_maps = true;
                self.line(format_args!("mov.u64 {v}, {CONSTANT_MAPS}"));
            }
            Expr::Special(name) => self.line(format_args!("mov.u32 {v}, %{name}")),
            Expr::Load(pointer, offset) => self.access("ld", value, pointer, offset),
            Expr::Binary(operator, a, b) => {
                let opcode = match operator {
                    Binary::Add => "add.u",
                    Binary::Mul => "mul.lo.u",
                    Binary::And => "and.b",
                    Binary::Shl => "shl.b",
                    Binary::Shr => "shr.u",
                };
                self.line(format_args!("{opcode}{n} {v}, {}, {}", R(a), R(b)));
            }
            Expr::Compare(comparison, a, b) => {
                let comparison = if comparison == Comparison::Below { "lt".into() } else { comparison.to_string() };
                self.line(format_args!("setp.{comparison}.u{} {v}, {}, {}", bits(a.ty), R(a), R(b)));
            }
            Expr::Offset(a, b) if n == 32 => self.line(format_args!("add.u32 {v}, {}, {}", R(a), R(b))),
            Expr::Offset(a, b) => self.line(format_args!("mad.wide.s32 {v}, {}, 1, {}", R(b), R(a))),
            Expr::Cast(a) => match (a.ty, value.ty) {
                (Type::Pointer(Space::Generic), Type::Pointer(space)) => {
                    self.line(format_args!("cvta.to.{}.u64 %wide, {}", space.qualifier(), R(a)));
                    self.line(format_args!("cvt.u{n}.u64 {v}, %wide"));
                }
                (Type::Pointer(space), Type::Pointer(Space::Generic)) => {
                    self.line(format_args!("cvt.u64.u{} %wide, {}", bits(a.ty), R(a)));
                    self.line(format_args!("cvta.{}.u64 {v}, %wide", space.qualifier()));
                }
                _ => self.line(format_args!("cvt.u{n}.u{} {v}, {}", bits(a.ty), R(a))),
            },
        }
    }
}
