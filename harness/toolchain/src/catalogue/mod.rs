//! The NVVM ops and intrinsics that a toolchain defines, read from its own files.

mod signatures;
mod tblgen;
mod types;
mod wheel;

pub use types::{UNKNOWN_TYPE, type_of, types_described};

use crate::{Toolchain, locate::Kind};
use anyhow::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Operand,
    Result,
    Attribute,
    /// An intrinsic's operand that must be a constant.
    Immediate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    One,
    Optional,
    Many,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub role: Role,
    pub arity: Arity,
    /// In MLIR's syntax: types for an operand or a result, and otherwise attributes.
    pub choices: Vec<String>,
    /// Constants just outside an immediate's range.
    pub beyond: Vec<String>,
    /// The earlier field whose type this one shares.
    pub tied: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    pub fields: Vec<Field>,
    /// Whether the op has `operandSegmentSizes`.
    pub segmented: bool,
    /// Why no call can be written.
    pub obstacle: Option<String>,
}

impl Definition {
    fn new(name: &str, fields: Vec<Field>) -> Definition {
        Definition { name: name.into(), fields, segmented: false, obstacle: None }
    }

    pub fn is_intrinsic(&self) -> bool {
        self.name.starts_with("llvm.")
    }
}

impl Field {
    fn new(name: &str, role: Role, arity: Arity, choices: Vec<String>) -> Field {
        Field { name: name.into(), role, arity, choices, beyond: Vec::new(), tied: None }
    }

    /// Whether it is an immediate whose value no layer promises to check.
    pub fn is_unchecked(&self) -> bool {
        self.role == Role::Immediate && self.beyond.is_empty() && !self.choices[0].ends_with("i1")
    }

    /// Makes an integer operand an immediate. The range's end is not in it.
    fn make_immediate(&mut self, range: Option<(i64, i64)>) {
        let integer = type_of(&self.choices[0]).to_string();
        let values = match range {
            Some((start, end)) if end - start <= 16 => (start..end).collect(),
            Some((start, end)) => vec![start, end - 1],
            None if integer == "i1" => vec![0, 1],
            None => vec![1, 32, 128],
        };
        let beyond = range.filter(|_| integer != "i1").into_iter().flat_map(|(start, end)| [start - 1, end]);
        let constant = |value| format!("{value} : {integer}");
        (self.role, self.beyond) = (Role::Immediate, beyond.map(constant).collect());
        self.choices = values.into_iter().map(constant).collect();
    }
}

/// The attributes to try for a kind that is no enum, by its name in ODS.
fn attribute_choices(kind: &str) -> Vec<String> {
    let words = |words: &str| words.split(' ').map(String::from).collect();
    let integers = |bits: &str| [16, 1, 0, 2, 4, 8, 32, 128].map(|value| format!("{value} : i{bits}")).into();
    match kind.rsplit('_').next().unwrap_or(kind) {
        "BoolAttr" | "I1Attr" => words("false true"),
        "UnitAttr" => words("unit"),
        "TypeAttr" => words("f8E4M3FN f8E5M2 f8E8M0FNU f8E5M3FNU f6E2M3FN f6E3M2FN f4E2M1FN f16 bf16 f32 i32"),
        "StrAttr" => words("\"membar.gl;\""),
        "IntegerAttr" => integers("32"),
        "MMAShapeAttr" => {
            let shapes = [(16, 8), (8, 8), (64, 8)].into_iter();
            let shapes = shapes.flat_map(|(m, n)| [16, 4, 8, 32, 64, 128, 256].map(|k| (m, n, k)));
            shapes.map(|(m, n, k)| format!("#nvvm.shape<m = {m}, n = {n}, k = {k}>")).collect()
        }
        "LdStMatrixShapeAttr" => [(8, 8), (8, 16), (16, 8), (16, 16)]
            .map(|(m, n)| format!("#nvvm.ld_st_matrix_shape<m = {m}, n = {n}>"))
            .into(),
        other => crate::pattern!(r"^I(\d+)Attr$").captures(other).map_or(Vec::new(), |found| integers(&found[1])),
    }
}

impl Toolchain {
    /// The ops and intrinsics that are `wanted`, by name.
    pub fn catalogue(&self, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Definition>> {
        let mut definitions = match &self.kind {
            Kind::Folder(_) => tblgen::read(self)?,
            Kind::Wheel(_) => [wheel::ops(self)?, signatures::learn(self, wheel::intrinsics(self, wanted)?)?].concat(),
        };
        definitions.retain(|definition| wanted(&definition.name));
        definitions.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(definitions)
    }
}
