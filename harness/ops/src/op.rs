//! An op in its three languages.
//!
//! LLVM changes its spellings from version to version, so MLIR and IR each get a list, newest first. Probes of the
//! toolchain choose among them.

use crate::lang::{I1, I32, Type, Value};

/// An MLIR op in generic form. Nothing checks its operands, so it can be ill-formed on purpose.
#[derive(Clone, Debug)]
pub struct MlirOp {
    pub name: &'static str,
    pub groups: Vec<Vec<Value>>,
    pub segmented: bool,
    pub properties: Vec<String>,
    /// An intrinsic that the toolchain has exactly if it knows this use of the op.
    pub requires: Option<Vec<Call>>,
    /// Why the op's lowering is documented to refuse this use.
    pub limit: Option<&'static str>,
    /// As [`Call::boxed`].
    pub boxed: Option<Value>,
}

impl MlirOp {
    pub fn new(name: &'static str, operands: impl IntoIterator<Item = Value>) -> MlirOp {
        MlirOp { segmented: false, ..MlirOp::segmented(name, &[&operands.into_iter().collect::<Vec<_>>()]) }
    }

    /// An op with `operandSegmentSizes`.
    pub fn segmented(name: &'static str, groups: &[&[Value]]) -> MlirOp {
        let groups = groups.iter().map(|group| group.to_vec()).collect();
        MlirOp { name, groups, segmented: true, properties: Vec::new(), requires: None, limit: None, boxed: None }
    }

    /// Adds `name` or `name = value`.
    pub fn with(self, property: impl Into<String>) -> MlirOp {
        self.with_if(true, property)
    }

    pub fn with_if(mut self, present: bool, property: impl Into<String>) -> MlirOp {
        self.properties.extend(present.then(|| property.into()));
        self
    }

    pub fn substituted(&self, swap: impl Fn(Value) -> Value) -> MlirOp {
        MlirOp {
            groups: self.groups.iter().map(|group| group.iter().copied().map(&swap).collect()).collect(),
            boxed: None,
            ..self.clone()
        }
    }

    pub fn limited_if(self, holds: bool, limit: &'static str) -> MlirOp {
        MlirOp { limit: holds.then_some(limit), ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Argument {
    Value(Value),
    Immediate(Type, i64),
}

impl Argument {
    pub fn ty(self) -> Type {
        match self {
            Argument::Value(Value { ty, .. }) | Argument::Immediate(ty, _) => ty,
        }
    }
}

/// A call of an intrinsic.
#[derive(Clone, Debug)]
pub struct Call {
    pub name: String,
    pub arguments: Vec<Argument>,
    /// A scalar operand or result that this spelling has as a vector of one.
    pub boxed: Option<Value>,
}

impl Call {
    /// `name` follows `llvm.nvvm.`.
    pub fn new(name: impl AsRef<str>, values: impl IntoIterator<Item = Value>) -> Call {
        Call { name: format!("llvm.nvvm.{}", name.as_ref()), arguments: Vec::new(), boxed: None }.values(values)
    }

    pub fn values(mut self, values: impl IntoIterator<Item = Value>) -> Call {
        self.arguments.extend(values.into_iter().map(Argument::Value));
        self
    }

    pub fn immediate(mut self, ty: Type, value: i64) -> Call {
        self.arguments.push(Argument::Immediate(ty, value));
        self
    }

    pub fn substituted(&self, swap: impl Fn(Value) -> Value) -> Call {
        let swap = |&argument: &Argument| {
            if let Argument::Value(value) = argument { Argument::Value(swap(value)) } else { argument }
        };
        Call { name: self.name.clone(), arguments: self.arguments.iter().map(swap).collect(), boxed: None }
    }

    pub fn number(self, value: i64) -> Call {
        self.immediate(I32, value)
    }

    pub fn flag(self, set: bool) -> Call {
        self.immediate(I1, set.into())
    }

    /// The value, or a zero that a flag will turn off.
    pub fn optional(self, value: Option<Value>, ty: Type) -> Call {
        match value {
            Some(value) => self.values([value]),
            None => self.immediate(ty, 0),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Op {
    /// With a [`Value`]'s placeholder for each operand and result; `$3.1` is element 1 of vector `$3`.
    pub ptx: String,
    pub mlir: Vec<MlirOp>,
    pub calls: Vec<Call>,
    pub results: Vec<Value>,
    /// MLIR ops take it as an operand. A call is put under it.
    pub predicate: Option<Value>,
    /// Whether it is under test, and not scaffolding.
    pub subject: bool,
    /// Whether it is a barrier. Inline PTX cannot be marked convergent, so an optimiser could copy it into branches.
    pub convergent: bool,
}

/// A part of [`Op::ptx`].
pub enum Piece<'a> {
    Text(&'a str),
    Value { number: usize, element: Option<u32> },
}

impl Op {
    pub fn new(ptx: impl Into<String>) -> Op {
        Op { ptx: ptx.into(), ..Op::default() }
    }

    pub fn mlir(self, op: MlirOp) -> Op {
        self.mlir_if(true, op)
    }

    pub fn mlir_if(mut self, applies: bool, op: MlirOp) -> Op {
        self.mlir.extend(applies.then_some(op));
        self
    }

    pub fn call(self, call: Call) -> Op {
        self.call_if(true, call)
    }

    pub fn call_if(mut self, applies: bool, call: Call) -> Op {
        self.calls.extend(applies.then_some(call));
        self
    }

    pub fn returning(self, results: impl Into<Vec<Value>>) -> Op {
        Op { results: results.into(), ..self }
    }

    pub fn under(self, predicate: Option<Value>) -> Op {
        Op { predicate, ..self }
    }

    pub fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        fn digits(text: &str) -> Option<(u32, &str)> {
            let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
            Some((text[..text.len() - rest.len()].parse().ok()?, rest))
        }
        let mut parts = self.ptx.split('$');
        parts.next().map(Piece::Text).into_iter().chain(parts.flat_map(|part| {
            let (number, rest) = digits(part).expect("a placeholder has a number");
            let element = rest.strip_prefix('.').and_then(digits);
            let value = Piece::Value { number: number as usize, element: element.map(|(element, _)| element) };
            [value, Piece::Text(element.map_or(rest, |(_, rest)| rest))]
        }))
    }

    /// The numbers of the values that any spelling mentions.
    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        let in_ptx = self.pieces().filter_map(|piece| match piece {
            Piece::Value { number, .. } => Some(number),
            Piece::Text(_) => None,
        });
        let in_calls = self.calls.iter().flat_map(|call| &call.arguments).filter_map(|argument| match argument {
            Argument::Value(value) => Some(value),
            Argument::Immediate(..) => None,
        });
        let in_mlir = self.mlir.iter().flat_map(|op| op.groups.iter().flatten());
        in_ptx.chain(in_calls.chain(in_mlir).chain(&self.predicate).map(|value| value.number))
    }
}

/// `{a, b}`, a PTX vector.
pub fn braces(values: &[Value]) -> String {
    format!("{{{}}}", values.iter().map(Value::to_string).collect::<Vec<_>>().join(", "))
}

/// `text` if `present`: an optional qualifier.
pub fn when(present: bool, text: &str) -> &str {
    if present { text } else { "" }
}

/// `, a` for each operand that is there.
pub fn trailing(values: &[Option<Value>]) -> String {
    values.iter().flatten().map(|value| format!(", {value}")).collect()
}
