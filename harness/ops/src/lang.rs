//! The kernel language: typed values, structured control flow, and ops with several spellings.

use crate::{Interface, op::Op};
use nvconform_isa::{Named, named};
use std::fmt;

named! {
    pub enum Space {
        Generic = "generic",
        Global = "global",
        Shared = "shared",
        Constant = "constant",
        Local = "local",
        Tensor = "tensor",
        Cluster = "cluster",
        Param = "param",
    }
}

impl Space {
    /// LLVM's address-space number.
    pub fn number(self) -> u32 {
        [0, 1, 3, 4, 5, 6, 7, 101][self as usize]
    }

    /// As a qualifier in PTX, without the dot.
    pub fn qualifier(self) -> &'static str {
        if self == Space::Constant { "const" } else { self.name() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Int(u32),
    F32,
    Pointer(Space),
    /// Of `i32`, or of `f32` if `float`.
    Vector {
        length: u32,
        float: bool,
    },
}

pub const I1: Type = Type::Int(1);
pub const I16: Type = Type::Int(16);
pub const I32: Type = Type::Int(32);
pub const I64: Type = Type::Int(64);

pub const ONE_VECTOR: Type = Type::Vector { length: 1, float: false };

impl Type {
    /// `length` 32-bit registers; one is a scalar.
    pub fn registers(length: u32, float: bool) -> Type {
        match (length, float) {
            (1, false) => I32,
            (1, true) => Type::F32,
            _ => Type::Vector { length, float },
        }
    }

    /// What its loads and stores may assume.
    pub fn alignment(self) -> u32 {
        match self {
            Type::Int(bits) => bits / 8,
            Type::F32 => 4,
            Type::Pointer(_) => 8,
            Type::Vector { length, .. } => (4 << length.trailing_zeros()).min(16),
        }
    }
}

/// It displays as the placeholder that stands for it in PTX text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub number: usize,
    pub ty: Type,
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "${}", self.number)
    }
}

named! {
    /// By LLVM's names.
    pub enum Binary {
        Add = "add",
        Mul = "mul",
        And = "and",
        Shl = "shl",
        Shr = "lshr",
    }
}

named! {
    /// By LLVM's names.
    pub enum Comparison {
        Equal = "eq",
        NotEqual = "ne",
        Below = "ult",
    }
}

#[derive(Clone, Debug)]
pub enum Expr {
    Constant(i64),
    /// The kernel's first parameter.
    Records,
    /// The block's dynamic shared memory.
    Arena,
    /// The tensor maps in constant memory.
    ConstantMaps,
    /// A special register, such as `tid.x`.
    Special(&'static str),
    /// From a pointer plus a constant number of bytes.
    Load(Value, u32),
    Binary(Binary, Value, Value),
    Compare(Comparison, Value, Value),
    /// A pointer plus a 32-bit number of bytes.
    Offset(Value, Value),
    /// Between address spaces, integers of two widths, or an integer and a pointer.
    Cast(Value),
}

#[derive(Clone, Debug)]
pub enum Statement {
    Let(Value, Expr),
    Store {
        value: Value,
        pointer: Value,
        volatile: bool,
    },
    If(Value, Vec<Statement>),
    /// `for (index = start; index < end; index += step)`, unsigned.
    Loop {
        index: Value,
        start: Value,
        end: Value,
        step: Value,
        body: Vec<Statement>,
    },
    Op(Box<Op>),
    /// Of the program's device function with this index.
    Call(usize),
}

/// A function that the kernel calls. Each parameter has the number of the kernel's value that is passed for it.
#[derive(Clone, Debug)]
pub struct DeviceFunction {
    pub parameters: Vec<Value>,
    pub body: Vec<Statement>,
}

/// One kernel's code.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) body: Vec<Statement>,
    /// The generic addresses of the tensor maps that the kernel takes by value.
    pub(crate) map_parameters: Vec<Value>,
    pub(crate) functions: Vec<DeviceFunction>,
    /// By value number.
    pub(crate) types: Vec<Type>,
    pub interface: Interface,
    /// An immediate that LLVM annotates when it prints IR: the annotation's key, and the names of the values in order.
    pub annotation: Option<(&'static str, Vec<&'static str>)>,
}

impl Program {
    /// With its scaffolding as inline PTX, for a back end that refuses those intrinsics on the target.
    pub fn with_inline_scaffolding(mut self) -> Program {
        fn strip(body: &mut [Statement]) {
            for statement in body {
                match statement {
                    Statement::Op(op) if !op.subject && !op.convergent => (op.mlir, op.calls) = Default::default(),
                    Statement::If(_, body) | Statement::Loop { body, .. } => strip(body),
                    _ => {}
                }
            }
        }
        strip(&mut self.body);
        self
    }

    /// In the order in which they are printed.
    pub(crate) fn ops(&self) -> Vec<&Op> {
        fn collect<'a>(body: &'a [Statement], ops: &mut Vec<&'a Op>) {
            for statement in body {
                match statement {
                    Statement::Op(op) => ops.push(op),
                    Statement::If(_, body) | Statement::Loop { body, .. } => collect(body, ops),
                    Statement::Let(..) | Statement::Store { .. } | Statement::Call(_) => {}
                }
            }
        }
        let mut ops = Vec::new();
        self.functions.iter().for_each(|function| collect(&function.body, &mut ops));
        collect(&self.body, &mut ops);
        ops
    }
}

/// Drops the values that nothing uses, walking backwards.
pub fn prune(body: &mut Vec<Statement>, used: &mut [bool]) {
    body.reverse();
    body.retain_mut(|statement| {
        let inputs = match statement {
            Statement::Let(value, _) if !used[value.number] => return false,
            Statement::Let(_, Expr::Load(a, _) | Expr::Cast(a)) => vec![*a],
            Statement::Let(_, Expr::Binary(_, a, b) | Expr::Compare(_, a, b) | Expr::Offset(a, b)) => vec![*a, *b],
            Statement::Let(..) => vec![],
            Statement::Call(_) => unreachable!("ops move into device functions only after pruning"),
            Statement::Store { value, pointer, .. } => vec![*value, *pointer],
            Statement::If(condition, body) => {
                prune(body, used);
                vec![*condition]
            }
            Statement::Loop { start, end, step, body, .. } => {
                prune(body, used);
                vec![*start, *end, *step]
            }
            Statement::Op(op) => {
                op.inputs().for_each(|number| used[number] = true);
                vec![]
            }
        };
        inputs.iter().for_each(|input| used[input.number] = true);
        true
    });
    body.reverse();
}
