//! Constants, the addresses of functions and variables, and the bytes of initialisers.

use super::{
    link::{Linked, Linker, require_runnable},
    memory::{pieces, to_bytes},
    program::{Object, Routine},
    pure::Computation,
    scalar::{Scalar, mask},
};
use crate::{CONSTANT, Entity, GENERIC, GLOBAL, Instruction, SHARED, Type, Value, Variable};
use nvconform_machine::memory::{FUNCTION_ADDRESSES, Space};

/// A compiler may raise a variable's alignment for wider loads, and it must then keep its address.
const LEAST_ALIGNMENT: u64 = 32;

impl<'m> Linker<'m> {
    pub fn constant(&mut self, ty: &'m Type, value: &'m Value) -> Linked<Vec<Scalar>> {
        require_runnable(ty)?;
        let layout = self.program.layout;
        let each = |leaf: fn(u32) -> Scalar| layout.leaves(ty).iter().map(|own| leaf(own.bits)).collect();
        Ok(match value {
            Value::Bits(bits) => vec![Scalar::exact(bits & mask(layout.bits(ty)))],
            Value::Zero => each(|_| Scalar::default()),
            Value::Undef => each(|width| Scalar::any(0, width)),
            Value::Poison => each(|width| Scalar::poison(0, width)),
            Value::Global(name) => vec![self.address_of(name)?],
            Value::Members(members) => {
                members.iter().map(|own| self.constant(&own.ty, &own.value)).collect::<Linked<Vec<_>>>()?.concat()
            }
            Value::Bytes(bytes) => bytes.iter().map(|&byte| Scalar::exact(byte)).collect(),
            Value::Splat(element) => self.constant(&element.ty, &element.value)?.repeat(ty.leaf_count() as usize),
            Value::Expression(instruction) => {
                let operands = instruction
                    .operands
                    .iter()
                    .map(|own| self.constant(&own.ty, &own.value))
                    .collect::<Linked<Vec<_>>>()?;
                let operands: Vec<_> = operands.iter().map(Vec::as_slice).collect();
                let computation =
                    Computation { instruction, operands: &operands, layout, environment: Default::default() };
                computation.evaluate(None).map_err(|fault| fault.to_string())?
            }
            Value::Local(_) | Value::Assembly(_) | Value::Other(_) => {
                return Err("the core lacks a kind of constant".into());
            }
        })
    }

    /// The answer to a question about the compilation, as NVPTX's user guide has it. What nobody has set is zero.
    pub fn reflect(&self, call: &Instruction) -> Option<u32> {
        let (mut name, chip) = (None, self.chip?);
        call.operands[0].value.walk(&mut |value| {
            if let Value::Global(own) = value {
                name = Some(own.trim_matches('"'))
            }
        });
        let Entity::Variable(Variable { initialiser: Some(Value::Bytes(question)), .. }) = self.entities.get(name?)?
        else {
            return None;
        };
        let flag = |name: &str| {
            self.module.entities.iter().find_map(|entity| match entity {
                Entity::Text(text) => {
                    text.text.split_once(&format!("!\"{name}\", i32 "))?.1.trim_end_matches('}').trim().parse().ok()
                }
                _ => None,
            })
        };
        Some(match question.strip_suffix(&[0])? {
            b"__CUDA_ARCH" => 10 * u32::from(chip),
            b"__CUDA_FTZ" => flag("nvvm-reflect-ftz").unwrap_or(0),
            // Only some releases take this one from the module.
            b"__CUDA_PREC_SQRT" if flag("nvvm-reflect-prec-sqrt").is_some() => return None,
            _ => 0,
        })
    }

    /// Adds a function or a variable to the program when it is first named.
    pub fn address_of(&mut self, name: &str) -> Linked<Scalar> {
        let (&name, &entity) =
            self.entities.get_key_value(name.trim_matches('"')).ok_or_else(|| format!("`{name}` is not declared"))?;
        match entity {
            _ if self.addresses.contains_key(name) => {}
            Entity::Text(text) => return Err(text.obstacle.clone().unwrap_or("the core lacks aliases".into())),
            Entity::Function(source) => {
                self.addresses
                    .insert(name, Scalar::address(FUNCTION_ADDRESSES + 16 * self.program.routines.len() as u64, 1, 64));
                let (parameters, result) = Default::default();
                self.program.routines.push(Routine { source, entry: None, registers: 0, parameters, result });
            }
            Entity::Variable(variable) => self.add_variable(name, variable)?,
        }
        Ok(self.addresses[name])
    }

    fn add_variable(&mut self, name: &'m str, variable: &'m Variable) -> Linked<()> {
        let space = match variable.address_space() {
            GENERIC | GLOBAL => Space::Global,
            SHARED => Space::Shared,
            CONSTANT => Space::Constant,
            other => return Err(format!("the core lacks variables in address space {other}")),
        };
        let layout = self.program.layout;
        let alignment =
            variable.suffix.number("align").unwrap_or(layout.alignment(&variable.ty)).clamp(LEAST_ALIGNMENT, 1 << 20)
                as u32;
        let size = layout.size(&variable.ty);
        if space == Space::Shared && variable.initialiser.is_none() && size == 0 {
            self.dynamic_alignment = self.dynamic_alignment.max(Some(alignment));
            self.addresses.insert(name, Scalar::exact(self.dynamic_shared));
            return Ok(());
        }
        let (index, address) =
            (self.program.linkage.variables.len(), self.program.linkage.add_variable(name, space, size, alignment)?);
        let start = space.window() + address;
        self.addresses.insert(name, Scalar::exact(address));
        let is_constant = variable.prefix.has("constant") || space == Space::Constant;
        self.program.objects.push(Object {
            name: name.into(),
            addresses: start..start + size,
            needed: layout.store_size(&variable.ty),
            is_constant,
            is_visible: !variable.is_internal(),
        });
        if let Some(value) = variable.initialiser.as_ref().filter(|_| space != Space::Shared) {
            let mut initial = Vec::new();
            self.initialise(&mut initial, (start, 0), &variable.ty, value)?;
            self.program.linkage.variables[index].initial = initial;
        }
        Ok(())
    }

    /// Writes a constant at an offset from the start of a variable. An array may be far larger than any value.
    fn initialise(
        &mut self,
        bytes: &mut Vec<u8>,
        (start, offset): (u64, u64),
        ty: &'m Type,
        value: &'m Value,
    ) -> Linked<()> {
        let layout = self.program.layout;
        let mut write = |at: u64, own: &[u8]| {
            bytes.resize(bytes.len().max(at as usize + own.len()), 0);
            bytes[at as usize..][..own.len()].copy_from_slice(own);
        };
        match (value, ty) {
            (Value::Zero, _) => {}
            (Value::Undef | Value::Poison, _) => {
                self.program.undefined.push(start + offset..start + offset + layout.store_size(ty))
            }
            (Value::Bytes(own), _) => write(offset, own),
            (Value::Members(members), Type::Array(..) | Type::Struct { .. }) => {
                for (member, index) in members.iter().zip(0..) {
                    self.initialise(bytes, (start, offset + layout.offset(ty, index)), &member.ty, &member.value)?;
                }
            }
            _ => {
                let leaves = self.constant(ty, value)?;
                for piece in pieces(layout, ty)? {
                    let (value, at) = (piece.pack(&leaves), offset + piece.offset as u64);
                    write(at, &to_bytes(value, piece.bits).map(|byte| byte.value).collect::<Vec<_>>());
                    self.program.loose_values.extend((value.open != 0 || piece.bits % 8 != 0).then_some((
                        start + at,
                        piece.bits,
                        value,
                    )));
                }
            }
        }
        Ok(())
    }
}
