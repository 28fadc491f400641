//! A module as typed SSA.
//!
//! Every instruction has the same form: an operation, flags, and a list of typed operands. What has no bearing on a
//! result, such as debug information, is kept as text, so that a module prints back whole.

use crate::Type;
use nvconform_isa::named;
use std::sync::Arc;

/// As it is written after its sigil, with any quotes.
pub type Name = Arc<str>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    pub entities: Vec<Entity>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Entity {
    Variable(Variable),
    Function(Function),
    Text(Text),
}

/// Anything else at the top of a module.
#[derive(Clone, Debug, PartialEq)]
pub struct Text {
    /// What it defines, with its sigil: `%type`, `!7`, `#0`, or `@name` for an alias or what could not be read.
    pub label: Option<Name>,
    pub text: String,
    /// Why it could not be read, if it is a function or a variable.
    pub obstacle: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: Name,
    /// The words up to and with `global` or `constant`.
    pub prefix: Attributes,
    pub ty: Type,
    pub initialiser: Option<Value>,
    /// What follows, with its commas.
    pub suffix: Attributes,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub name: Name,
    /// The linkage, the calling convention and the result's attributes.
    pub prefix: Attributes,
    pub result: Type,
    pub parameters: Vec<Parameter>,
    pub is_variadic: bool,
    pub suffix: Attributes,
    /// A declaration has none.
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub ty: Type,
    pub attributes: Attributes,
    pub name: Name,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub label: Name,
    pub instructions: Vec<Instruction>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    pub result: Option<Name>,
    /// The type of the result.
    pub ty: Type,
    pub op: Op,
    pub flags: Flags,
    pub operands: Vec<Operand>,
    /// The blocks that a terminator goes to, or that a phi's operands come from. A switch has its default first.
    pub labels: Vec<Name>,
    /// Each kind, such as `range`, with its node as text.
    pub metadata: Vec<(Name, String)>,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Operand {
    pub ty: Type,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Local(Name),
    Global(Name),
    /// The bits of an integer or a float.
    Bits(u128),
    /// `null` or `zeroinitializer`
    Zero,
    Undef,
    Poison,
    Members(Vec<Operand>),
    Bytes(Vec<u8>),
    Splat(Box<Operand>),
    Expression(Box<Instruction>),
    Assembly(Box<Assembly>),
    /// A constant that can be printed and not run.
    Other(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Assembly {
    pub attributes: Attributes,
    pub text: Vec<u8>,
    pub constraints: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Integer(IntegerOp),
    Float(FloatOp),
    Negate,
    CompareIntegers(IntegerPredicate),
    CompareFloats(FloatPredicate),
    Cast(Cast),
    Select,
    Freeze,
    Phi,
    /// `getelementptr`, with the type that it indexes.
    Address(Type),
    ExtractElement,
    InsertElement,
    Shuffle,
    ExtractValue(Vec<u64>),
    InsertValue(Vec<u64>),
    Alloca {
        ty: Type,
        alignment: Option<u64>,
    },
    Load(Access),
    Store(Access),
    Modify(Modification, Access),
    /// With the ordering of a failure.
    CompareExchange(Access, Ordering),
    Fence(Atomicity),
    /// The callee is the last operand.
    Call(Box<Call>),
    NextArgument,
    Branch,
    Switch,
    Return,
    Unreachable,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    /// `tail` and the like.
    pub kind: Option<Name>,
    pub prefix: Attributes,
    /// The fixed parameters of a variadic callee.
    pub fixed: Option<Vec<Type>>,
    /// One for each argument.
    pub arguments: Vec<Attributes>,
    /// Attributes of the function, and operand bundles.
    pub suffix: Attributes,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Access {
    pub alignment: Option<u64>,
    pub atomicity: Option<Atomicity>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Atomicity {
    pub ordering: Ordering,
    /// The name in `syncscope`, which is empty for the whole system.
    pub scope: Name,
}

named! {
    pub enum Ordering {
        Unordered = "unordered",
        Monotonic = "monotonic",
        Acquire = "acquire",
        Release = "release",
        AcquireRelease = "acq_rel",
        Sequential = "seq_cst",
    }
}

macro_rules! words {
    ($($name:ident { $($variant:ident $word:literal)+ })+) => {$(named! { pub enum $name { $($variant = $word,)+ } })+};
}

words! {
    IntegerOp {
        Add "add" Sub "sub" Mul "mul" UDiv "udiv" SDiv "sdiv" URem "urem" SRem "srem"
        Shl "shl" LShr "lshr" AShr "ashr" And "and" Or "or" Xor "xor"
    }
    FloatOp { Add "fadd" Sub "fsub" Mul "fmul" Div "fdiv" Rem "frem" }
    IntegerPredicate { Eq "eq" Ne "ne" Ugt "ugt" Uge "uge" Ult "ult" Ule "ule" Sgt "sgt" Sge "sge" Slt "slt" Sle "sle" }
    FloatPredicate {
        False "false" Oeq "oeq" Ogt "ogt" Oge "oge" Olt "olt" Ole "ole" One "one" Ord "ord"
        Uno "uno" Ueq "ueq" Ugt "ugt" Uge "uge" Ult "ult" Ule "ule" Une "une" True "true"
    }
    Cast {
        Trunc "trunc" ZExt "zext" SExt "sext" FpTrunc "fptrunc" FpExt "fpext" FpToUi "fptoui" FpToSi "fptosi"
        UiToFp "uitofp" SiToFp "sitofp" PtrToInt "ptrtoint" PtrToAddr "ptrtoaddr" IntToPtr "inttoptr"
        Bitcast "bitcast" AddressSpace "addrspacecast"
    }
    Modification {
        Exchange "xchg" Add "add" Sub "sub" And "and" Nand "nand" Or "or" Xor "xor" Max "max" Min "min" UMax "umax"
        UMin "umin" FAdd "fadd" FSub "fsub" FMax "fmax" FMin "fmin" FMaximum "fmaximum" FMinimum "fminimum"
        FMaximumNum "fmaximumnum" FMinimumNum "fminimumnum" Increment "uinc_wrap" Decrement "udec_wrap"
        SubIfAtLeast "usub_cond" SubSaturating "usub_sat"
    }
    Flag {
        Weak "weak" Volatile "volatile" InBounds "inbounds" Nusw "nusw" Nuw "nuw" Nsw "nsw" Exact "exact"
        Disjoint "disjoint" NonNegative "nneg" SameSign "samesign" Reassociate "reassoc" NoNans "nnan"
        NoInfinities "ninf" NoSignedZeros "nsz" Reciprocal "arcp" Contract "contract" Approximate "afn"
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(u32);

impl Flags {
    /// What `fast` stands for: the flags from `reassoc` on.
    pub const FAST: Flags = Flags(0x7F << Flag::Reassociate as u32);

    pub fn has(self, flag: Flag) -> bool {
        self.0 >> flag as u32 & 1 == 1
    }

    pub fn with(self, other: impl Into<Flags>) -> Flags {
        Flags(self.0 | other.into().0)
    }

    pub fn without(self, flag: Flag) -> Flags {
        Flags(self.0 & !Flags::from(flag).0)
    }
}

impl From<Flag> for Flags {
    fn from(flag: Flag) -> Flags {
        Flags(1 << flag as u32)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attributes(pub Vec<Attribute>);

/// A word or a quoted key, with any argument.
#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    /// Without quotes.
    pub name: Name,
    /// What stands in its brackets, after its `=` or after `align`, without quotes.
    pub argument: Name,
    /// That, if it is a type.
    pub ty: Option<Type>,
    pub text: Name,
}

impl Attributes {
    pub fn get(&self, name: &str) -> Option<&Attribute> {
        self.0.iter().find(|attribute| *attribute.name == *name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.get(name)?.argument.trim().parse().ok()
    }

    /// The type that a pointer passes by value.
    pub fn by_value(&self) -> Option<&Type> {
        self.get("byval")?.ty.as_ref()
    }

    pub fn add(&mut self, word: &str) {
        self.0.push(Attribute { name: word.into(), argument: "".into(), ty: None, text: word.into() });
    }
}

impl Entity {
    /// The name by which other entities refer to it, with its sigil.
    pub fn label(&self) -> Option<String> {
        match self {
            Entity::Variable(Variable { name, .. }) | Entity::Function(Function { name, .. }) => {
                Some(format!("@{name}"))
            }
            Entity::Text(text) => text.label.as_deref().map(String::from),
        }
    }
}

impl Module {
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.entities
            .iter()
            .filter_map(|entity| if let Entity::Function(function) = entity { Some(function) } else { None })
    }

    pub fn functions_mut(&mut self) -> impl Iterator<Item = &mut Function> {
        self.entities
            .iter_mut()
            .filter_map(|entity| if let Entity::Function(function) = entity { Some(function) } else { None })
    }

    pub fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        self.functions_mut().flat_map(Function::instructions_mut)
    }

    /// By its name, with or without quotes.
    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions().find(|function| function.plain_name() == name.trim_matches('"'))
    }

    pub fn text(&self, label: &str) -> Option<&Text> {
        self.entities.iter().find_map(|entity| match entity {
            Entity::Text(text) if text.label.as_deref() == Some(label) => Some(text),
            _ => None,
        })
    }
}

impl Function {
    pub fn plain_name(&self) -> &str {
        self.name.trim_matches('"')
    }

    pub fn is_defined(&self) -> bool {
        !self.blocks.is_empty()
    }

    pub fn is_kernel(&self) -> bool {
        self.prefix.has("ptx_kernel")
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    pub fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        self.blocks.iter_mut().flat_map(|block| &mut block.instructions)
    }
}

impl Variable {
    pub fn address_space(&self) -> u32 {
        self.prefix.number("addrspace").unwrap_or(0) as u32
    }

    pub fn is_internal(&self) -> bool {
        self.prefix.has("internal") || self.prefix.has("private")
    }
}

impl Instruction {
    /// The name of the function that it calls directly.
    pub fn callee(&self) -> Option<&str> {
        match (&self.op, &self.operands.last()?.value) {
            (Op::Call(_), Value::Global(name)) => Some(name),
            _ => None,
        }
    }

    pub fn is_terminator(&self) -> bool {
        matches!(self.op, Op::Branch | Op::Switch | Op::Return | Op::Unreachable)
    }
}

impl Value {
    /// Calls `visit` with it and with each value inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Value)) {
        visit(self);
        let inner = match self {
            Value::Members(members) => &members[..],
            Value::Splat(element) => std::slice::from_ref(&**element),
            Value::Expression(expression) => &expression.operands,
            _ => &[],
        };
        inner.iter().for_each(|operand| operand.value.walk(visit));
    }
}
