//! Places for global, constant and shared variables, and the bytes that they start with.

use super::{Linker, Symbol};
use crate::{
    error::{ParseError, Parsed},
    syntax::{Constant, Declaration, Initialiser, Operand, StateSpace},
};
use nvconform_machine::memory::Space;

impl<'a> Linker<'_, 'a> {
    pub(super) fn place(&mut self, declaration: Declaration<'a>) -> Parsed<Symbol> {
        let Declaration { name, line, alignment, .. } = declaration;
        let element = declaration.element_bytes();
        let size = match (declaration.space, declaration.size(), declaration.is_external) {
            (StateSpace::Shared, None, _) | (StateSpace::Shared, _, true) => {
                self.dynamic_alignment = self.dynamic_alignment.max(alignment).max(16);
                return Ok(Symbol::DynamicShared { element });
            }
            (_, Some(size), false) => size,
            // Whoever placed the variable for an earlier stage has stood in for the module that defines it.
            _ if let Some(earlier) = self.program.linkage.namesake(name) => earlier.size as u64,
            _ => return Err(ParseError::unsupported(line, format!("`{name}` is defined in another module"))),
        };
        let space = match declaration.space {
            StateSpace::Global => Space::Global,
            StateSpace::Constant => Space::Constant,
            StateSpace::Shared if declaration.initialiser.is_none() => Space::Shared,
            StateSpace::Shared => {
                return Err(ParseError::malformed(line, "a shared variable cannot have an initialiser"));
            }
            _ => return Err(ParseError::unsupported(line, format!("`{name}` is local, and outside a function"))),
        };
        let index = self.program.linkage.variables.len();
        let address = self.program.linkage.add_variable(name, space, size, alignment);
        let address = address.map_err(|limit| ParseError::malformed(line, format!("with `{name}`, {limit}")))?;
        let symbol = Symbol::Variable { space, address, element };
        if declaration.initialiser.is_some() {
            self.uninitialised.push((declaration, index));
        }
        Ok(symbol)
    }

    /// An initialiser may name other variables and functions, which then join the program too.
    pub(super) fn initialise_variables(&mut self) -> Parsed<()> {
        while let Some((declaration, index)) = self.uninitialised.pop() {
            let (Some(initialiser), Some(size)) = (&declaration.initialiser, declaration.size()) else { continue };
            let mut shape: Vec<u64> = declaration.dimensions.iter().skip(1).flatten().copied().collect();
            shape.extend(
                (declaration.vector > 1 && !declaration.dimensions.is_empty()).then_some(u64::from(declaration.vector)),
            );
            let mut bytes = Vec::new();
            self.write_initialiser(&declaration, initialiser, (0..size, &shape), &mut bytes)?;
            self.program.linkage.variables[index].initial = bytes;
        }
        Ok(())
    }

    /// Writes the part of a variable that takes `room`. Each member of a list has the sizes `shape`.
    fn write_initialiser(
        &mut self,
        declaration: &Declaration,
        initialiser: &Initialiser,
        (room, shape): (std::ops::Range<u64>, &[u64]),
        bytes: &mut Vec<u8>,
    ) -> Parsed<()> {
        let Declaration { name, line, ty, .. } = *declaration;
        let misfit = || ParseError::malformed(line, format!("the initialiser of `{name}` does not fit its type"));
        let members = match initialiser {
            Initialiser::List(members) => members,
            Initialiser::Value(_) if room.end - room.start != u64::from(ty.bytes()) => return Err(misfit()),
            Initialiser::Value(value) => {
                let value = match *value {
                    Operand::Constant(Constant::Signed(value)) if ty.is_float && ty.bits >= 32 => {
                        Constant::Double(value as f64).bits(ty.bits)
                    }
                    Operand::Constant(constant) => constant.bits(ty.bits),
                    _ => self.address(value, line)?,
                };
                bytes.resize(room.start as usize, 0);
                bytes.extend(&u128::from(value.ok_or_else(misfit)?).to_le_bytes()[..ty.bytes() as usize]);
                return Ok(());
            }
        };
        let step = shape.iter().fold(ty.bytes().into(), |bytes: u64, &size| bytes.saturating_mul(size));
        if step.saturating_mul(members.len() as u64) > room.end - room.start {
            return Err(misfit());
        }
        let starts = (0..).map(|index| room.start + index * step);
        members.iter().zip(starts).try_for_each(|(member, start)| {
            self.write_initialiser(
                declaration,
                member,
                (start..start + step, shape.get(1..).unwrap_or_default()),
                bytes,
            )
        })
    }

    /// The value of an address in an initialiser (ISA 5.4.4).
    fn address(&mut self, operand: &Operand, line: u32) -> Parsed<Option<u64>> {
        let mut symbol = |name: &str| {
            self.symbol(name)?.ok_or_else(|| ParseError::malformed(line, format!("`{name}` is not declared")))
        };
        Ok(match operand {
            Operand::Constant(constant) => constant.integer(),
            Operand::Name(name, None) => match symbol(name)? {
                Symbol::Variable { address, .. } | Symbol::Function(address) => Some(address),
                _ => None,
            },
            Operand::Generic(inner) if let Operand::Name(name, None) = **inner => match symbol(name)? {
                Symbol::Variable { space, address, .. } => Some(space.window() + address),
                _ => None,
            },
            Operand::Offset(base, offset) => self.address(base, line)?.map(|base| base.wrapping_add(*offset)),
            Operand::Masked(mask, inner) => {
                self.address(inner, line)?.map(|address| (address & mask).unbounded_shr(mask.trailing_zeros()))
            }
            _ => None,
        })
    }
}
