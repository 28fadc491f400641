//! A module as text, in the syntax that LLVM 21 and all later ones read.

use crate::{
    Access, Atomicity, Attributes, Entity, Flag, Flags, Function, Instruction, Module, Op, Operand, Type, Value,
    Variable, core::float::widen,
};
use nvconform_isa::Named;
use nvconform_numerics::float::Format;
use std::fmt::{self, Display, Formatter};

fn list<T: Display>(members: impl IntoIterator<Item = T>) -> String {
    members.into_iter().map(|member| member.to_string()).collect::<Vec<_>>().join(", ")
}

fn quoted(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| {
        if (b' '..=b'~').contains(&byte) && !b"\"\\".contains(&byte) {
            char::from(byte).into()
        } else {
            format!("\\{byte:02X}")
        }
    };
    format!("\"{}\"", bytes.iter().map(escape).collect::<String>())
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.entities.iter().try_for_each(|entity| writeln!(f, "{entity}"))
    }
}

impl Display for Entity {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Entity::Text(text) => f.write_str(&text.text),
            Entity::Function(function) => function.fmt(f),
            Entity::Variable(Variable { name, prefix, ty, initialiser, suffix }) => {
                write!(f, "@{name} ={prefix} {ty}")?;
                initialiser.iter().try_for_each(|value| write!(f, " {}", Typed(ty, value)))?;
                f.write_str(&suffix.to_string().replace(" , ", ", "))
            }
        }
    }
}

/// Each with a space before it.
impl Display for Attributes {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.0.iter().filter(|own| !own.text.is_empty()).try_for_each(|own| match &own.ty {
            Some(ty) => write!(f, " {}({ty})", own.name),
            None => write!(f, " {}", own.text),
        })
    }
}

impl Display for Flags {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Flag::ALL.iter().filter(|&&flag| self.has(flag)).try_for_each(|flag| write!(f, " {flag}"))
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Function { name, prefix, result, parameters, is_variadic, suffix, blocks } = self;
        let parameters = parameters.iter().map(|own| match self.is_defined() {
            true => format!("{}{} %{}", own.ty, own.attributes, own.name),
            false => format!("{}{}", own.ty, own.attributes),
        });
        let parameters = list(parameters.chain(is_variadic.then(|| "...".into())));
        write!(
            f,
            "{}{prefix} {result} @{name}({parameters}){suffix}",
            if self.is_defined() { "define" } else { "declare" }
        )?;
        for (index, block) in blocks.iter().enumerate() {
            writeln!(f, "{}{}:", if index == 0 { " {\n" } else { "" }, block.label)?;
            block.instructions.iter().try_for_each(|instruction| writeln!(f, "  {instruction}"))?;
        }
        f.write_str(if self.is_defined() { "}" } else { "" })
    }
}

/// A value, which needs its type in order to be written.
struct Typed<'a>(&'a Type, &'a Value);

impl Display for Typed<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match (self.1, self.0) {
            (Value::Local(name), _) => write!(f, "%{name}"),
            (Value::Global(name), _) => write!(f, "@{name}"),
            (Value::Bits(bits), Type::Int(1)) => write!(f, "{}", *bits == 1),
            (Value::Bits(bits), Type::Float(Format::F16)) => write!(f, "0xH{bits:04X}"),
            (Value::Bits(bits), Type::Float(Format::Bf16)) => write!(f, "0xR{bits:04X}"),
            (&Value::Bits(bits), &Type::Float(format)) => match widen(format, bits as u64) {
                _ if format == Format::F32 && format.is_nan(bits as u64) => {
                    write!(f, "0x{:016X}", bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7F_FFFF) << 29)
                }
                _ if format.is_nan(bits as u64) => write!(f, "0x{bits:016X}"),
                plain if plain.abs() < 1e6 && (plain * 16.0).fract() == 0.0 => write!(f, "{plain:?}"),
                other => write!(f, "0x{:016X}", other.to_bits()),
            },
            (&Value::Bits(bits), &Type::Int(width @ ..=128)) => {
                write!(f, "{}", (bits << (128 - width)) as i128 >> (128 - width))
            }
            (Value::Bits(bits), _) => write!(f, "{bits}"),
            (Value::Zero, Type::Pointer(_)) => write!(f, "null"),
            (Value::Zero, Type::Int(_) | Type::Float(_)) => Typed(self.0, &Value::Bits(0)).fmt(f),
            (Value::Zero, _) => write!(f, "zeroinitializer"),
            (Value::Undef, _) => write!(f, "undef"),
            (Value::Poison, _) => write!(f, "poison"),
            (Value::Members(members), Type::Vector(..)) => write!(f, "<{}>", list(members)),
            (Value::Members(members), Type::Struct { is_packed: true, .. }) => write!(f, "<{{ {} }}>", list(members)),
            (Value::Members(members), Type::Struct { .. }) => write!(f, "{{ {} }}", list(members)),
            (Value::Members(members), _) => write!(f, "[{}]", list(members)),
            (Value::Bytes(bytes), _) => write!(f, "c{}", quoted(bytes)),
            (Value::Splat(element), _) => write!(f, "splat ({element})"),
            (Value::Expression(expression), _) => {
                let Instruction { op, flags, operands, ty, .. } = &**expression;
                match op {
                    Op::Address(indexed) => write!(f, "getelementptr{flags} ({indexed}, {})", list(operands)),
                    Op::Cast(cast) => write!(f, "{cast} ({} to {ty})", operands[0]),
                    _ => write!(f, "{}{flags} ({})", op.word(), list(operands)),
                }
            }
            (Value::Assembly(own), _) => {
                write!(f, "asm{} {}, {}", own.attributes, quoted(&own.text), quoted(&own.constraints))
            }
            (Value::Other(text), _) => f.write_str(text),
        }
    }
}

impl Operand {
    fn bare(&self) -> Typed<'_> {
        Typed(&self.ty, &self.value)
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.bare())
    }
}

impl Display for Atomicity {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match &*self.scope {
            "" => write!(f, " {}", self.ordering),
            scope => write!(f, " syncscope(\"{scope}\") {}", self.ordering),
        }
    }
}

impl Op {
    /// Its opcode.
    pub fn word(&self) -> &'static str {
        match self {
            Op::Integer(op) => op.name(),
            Op::Float(op) => op.name(),
            Op::Cast(cast) => cast.name(),
            Op::Negate => "fneg",
            Op::CompareIntegers(_) => "icmp",
            Op::CompareFloats(_) => "fcmp",
            Op::Select => "select",
            Op::Freeze => "freeze",
            Op::Phi => "phi",
            Op::Address(_) => "getelementptr",
            Op::ExtractElement => "extractelement",
            Op::InsertElement => "insertelement",
            Op::Shuffle => "shufflevector",
            Op::ExtractValue(_) => "extractvalue",
            Op::InsertValue(_) => "insertvalue",
            Op::Alloca { .. } => "alloca",
            Op::Load(_) => "load",
            Op::Store(_) => "store",
            Op::Modify(..) => "atomicrmw",
            Op::CompareExchange(..) => "cmpxchg",
            Op::Fence(_) => "fence",
            Op::Call(_) => "call",
            Op::NextArgument => "va_arg",
            Op::Branch => "br",
            Op::Switch => "switch",
            Op::Return => "ret",
            Op::Unreachable => "unreachable",
        }
    }
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Instruction { result, ty, op, flags, operands, labels, metadata, .. } = self;
        result.iter().try_for_each(|name| write!(f, "%{name} = "))?;
        match op {
            Op::Call(call) if let Some(kind) = &call.kind => write!(f, "{kind} call{flags}")?,
            Op::Load(access) | Op::Store(access) if access.atomicity.is_some() => {
                write!(f, "{} atomic{flags}", op.word())?
            }
            _ => write!(f, "{}{flags}", op.word())?,
        }
        let aligned = |alignment: &Option<u64>| alignment.map_or(String::new(), |bytes| format!(", align {bytes}"));
        let ordered = |access: &Access| access.atomicity.as_ref().map_or(String::new(), Atomicity::to_string);
        let (all, pair) = (list(operands), || format!("{}, {}", operands[0], operands[1].bare()));
        match op {
            Op::Integer(_) | Op::Float(_) => write!(f, " {}", pair()),
            Op::CompareIntegers(predicate) => write!(f, " {predicate} {}", pair()),
            Op::CompareFloats(predicate) => write!(f, " {predicate} {}", pair()),
            Op::Cast(_) => write!(f, " {all} to {ty}"),
            Op::Phi => write!(
                f,
                " {ty} {}",
                list(operands.iter().zip(labels).map(|(own, label)| format!("[ {}, %{label} ]", own.bare())))
            ),
            Op::Address(indexed) => write!(f, " {indexed}, {all}"),
            Op::ExtractValue(indices) | Op::InsertValue(indices) => write!(f, " {all}, {}", list(indices)),
            Op::Alloca { ty: allocated, alignment } => {
                let space = ty
                    .address_space()
                    .filter(|&space| space != 0)
                    .map_or(String::new(), |space| format!(", addrspace({space})"));
                write!(
                    f,
                    " {}{}{space}",
                    list([allocated.to_string()].into_iter().chain(operands.iter().map(Operand::to_string))),
                    aligned(alignment)
                )
            }
            Op::Load(access) => write!(f, " {ty}, {all}{}{}", ordered(access), aligned(&access.alignment)),
            Op::Store(access) => write!(f, " {all}{}{}", ordered(access), aligned(&access.alignment)),
            Op::Modify(modification, access) => {
                write!(f, " {modification} {all}{}{}", ordered(access), aligned(&access.alignment))
            }
            Op::CompareExchange(access, failure) => {
                write!(f, " {all}{} {failure}{}", ordered(access), aligned(&access.alignment))
            }
            Op::Fence(atomicity) => atomicity.fmt(f),
            Op::Call(call) => {
                let signature = call
                    .fixed
                    .as_ref()
                    .map(|fixed| format!(" ({})", list(fixed.iter().map(Type::to_string).chain(["...".into()]))));
                let arguments = operands
                    .iter()
                    .zip(&call.arguments)
                    .map(|(own, attributes)| format!("{}{attributes} {}", own.ty, own.bare()));
                let callee = operands[operands.len() - 1].bare();
                write!(
                    f,
                    "{} {ty}{} {callee}({}){}",
                    call.prefix,
                    signature.unwrap_or_default(),
                    list(arguments),
                    call.suffix
                )
            }
            Op::NextArgument => write!(f, " {all}, {ty}"),
            Op::Branch => write!(
                f,
                " {}",
                list(
                    operands.iter().map(Operand::to_string).chain(labels.iter().map(|label| format!("label %{label}")))
                )
            ),
            Op::Switch => {
                let sides: Vec<_> =
                    operands.iter().zip(labels).map(|(own, label)| format!("{own}, label %{label}")).collect();
                write!(f, " {} [ {} ]", sides[0], sides[1..].join(" "))
            }
            Op::Return if operands.is_empty() => write!(f, " void"),
            Op::Unreachable => Ok(()),
            _ => write!(f, " {all}"),
        }?;
        metadata.iter().try_for_each(|(kind, node)| write!(f, ", !{kind} {node}"))
    }
}
