//! What the names inside one function stand for: its registers, its frame and its parameters.

use super::Linker;
use crate::{
    error::{ParseError, Parsed},
    lane::{Input, Output, Slot},
    program::{Function, Passed},
    syntax::{self, Declaration, StateSpace},
};
use nvconform_machine::memory::{MAX_LOCAL_BYTES, PARAMETER_BASE, Space};
use rustc_hash::FxHashMap;

/// `element` is the size of an array's element.
#[derive(Clone, Copy, Debug)]
pub enum Symbol {
    /// The components of a vector follow each other.
    Register {
        slot: Slot,
        bits: u32,
        vector: u32,
    },
    Variable {
        space: Space,
        address: u64,
        element: u64,
    },
    DynamicShared {
        element: u64,
    },
    /// A local variable or a `.param` of a call.
    Frame {
        offset: u32,
        size: Option<u32>,
        element: u64,
    },
    Function(u64),
}

pub struct Locals<'f, 'a> {
    pub source: &'f syntax::Function<'a>,
    pub function: Function,
    pub entry: u32,
    /// By declaration, and by number for one that declares several.
    symbols: FxHashMap<(usize, u64), Symbol>,
    frame_addresses: FxHashMap<u32, Slot>,
    carry: Option<Slot>,
}

impl<'f, 'a> Locals<'f, 'a> {
    pub fn new(
        linker: &mut Linker<'_, 'a>,
        source: &'f syntax::Function<'a>,
        entry: u32,
        is_kernel: bool,
    ) -> Parsed<Self> {
        let function = Function { frame_alignment: 16, ..Function::default() };
        let (symbols, frame_addresses) = Default::default();
        let mut locals = Locals { source, function, entry, symbols, frame_addresses, carry: None };
        let mut declarations = source.declarations.iter().enumerate();
        if is_kernel {
            linker.program.linkage.bounds = source.bounds;
            for (index, declaration) in declarations.by_ref().take(source.results + source.parameters) {
                locals.symbols.insert((index, 0), kernel_parameter(linker, declaration)?);
            }
        }
        // An open array of arguments takes the end of the frame, so it gets its place after all else.
        let in_frame = declarations.filter(|(_, own)| matches!(own.space, StateSpace::Local | StateSpace::Parameter));
        let (sized, open): (Vec<_>, Vec<_>) = in_frame.partition(|(_, declaration)| declaration.size().is_some());
        for (index, declaration) in sized.into_iter().chain(open) {
            for number in 0..declaration.count.unwrap_or(1).min(MAX_LOCAL_BYTES.into()) {
                let symbol = locals.place_in_frame(declaration)?;
                locals.symbols.insert((index, number), symbol);
            }
        }
        for index in (0..source.results + source.parameters).filter(|_| !is_kernel) {
            let passed = locals.symbol(linker, (index, 0))?.passed();
            let passed = passed.ok_or_else(|| {
                ParseError::malformed(source.declarations[index].line, "a parameter is neither .param nor .reg")
            })?;
            if index < source.results { &mut locals.function.results } else { &mut locals.function.parameters }
                .push(passed);
        }
        Ok(locals)
    }

    fn place_in_frame(&mut self, declaration: &Declaration) -> Parsed<Symbol> {
        let offset = self.function.frame_bytes.next_multiple_of(declaration.alignment);
        let end = declaration.size().unwrap_or(0).saturating_add(offset.into());
        if end > MAX_LOCAL_BYTES.into() {
            return Err(ParseError::malformed(
                declaration.line,
                format!("local variables pass {MAX_LOCAL_BYTES} bytes"),
            ));
        }
        // A compiler may widen an aligned load over the end of a variable, as far as its alignment goes.
        self.function.frame_bytes = (end as u32).next_multiple_of(declaration.alignment);
        self.function.frame_alignment = self.function.frame_alignment.max(declaration.alignment);
        Ok(Symbol::Frame {
            offset,
            size: declaration.size().map(|size| size as u32),
            element: declaration.element_bytes(),
        })
    }

    fn registers(&mut self, linker: &mut Linker, count: u32, bits: u32) -> Slot {
        let slot = linker.rows(count, bits);
        self.function.registers.extend(slot..slot + count * bits.div_ceil(32));
        slot
    }

    /// A declared name gets its rows or its place when it is first used.
    fn symbol(&mut self, linker: &mut Linker<'_, 'a>, key: (usize, u64)) -> Parsed<Symbol> {
        if let Some(&symbol) = self.symbols.get(&key) {
            return Ok(symbol);
        }
        let declaration = &self.source.declarations[key.0];
        let symbol = match declaration.space {
            StateSpace::Register => {
                let (bits, vector) = (declaration.ty.bits, declaration.vector);
                Symbol::Register { slot: self.registers(linker, vector, bits), bits, vector }
            }
            _ => linker.place(declaration.clone())?,
        };
        self.symbols.insert(key, symbol);
        Ok(symbol)
    }

    /// What a name in a statement stands for, in this function or in the module.
    pub fn lookup(&mut self, linker: &mut Linker<'_, 'a>, statement: usize, name: &str) -> Parsed<Option<Symbol>> {
        match self.source.resolve(statement, name) {
            Some(key) => self.symbol(linker, key).map(Some),
            None => linker.symbol(name),
        }
    }

    /// A register that holds the local address of this offset in the frame.
    pub fn frame_address(&mut self, linker: &mut Linker, offset: u32) -> Input {
        let slot = self.frame_addresses.get(&offset).copied().unwrap_or_else(|| {
            let slot = self.registers(linker, 1, 64);
            self.frame_addresses.insert(offset, slot);
            self.function.frame_addresses.push((slot, offset));
            slot
        });
        Input::new(slot, 64)
    }

    /// The row of the carry flag, which no call preserves.
    pub fn carry(&mut self, linker: &mut Linker) -> Slot {
        let slot = self.carry.unwrap_or_else(|| self.registers(linker, 1, 1));
        *self.carry.insert(slot)
    }
}

fn kernel_parameter(linker: &mut Linker, declaration: &Declaration) -> Parsed<Symbol> {
    let malformed = |message: String| ParseError::malformed(declaration.line, message);
    let size = declaration.size().filter(|_| declaration.space == StateSpace::Parameter);
    let size = size.ok_or_else(|| malformed("a kernel takes only .param variables that have a size".into()))?;
    let start =
        linker.program.linkage.add_parameter(declaration.name, size, declaration.alignment).map_err(malformed)?;
    let address = u64::from(PARAMETER_BASE) + start as u64;
    Ok(Symbol::Variable { space: Space::Parameter, address, element: declaration.element_bytes() })
}

impl Symbol {
    /// Where it is as one side of a call, if it can be one.
    pub fn passed(self) -> Option<Passed> {
        match self {
            Symbol::Frame { offset, size, .. } => Some(Passed::Frame { offset, size }),
            Symbol::Register { slot, bits, vector } => {
                let components = (0..vector).map(|index| Output { slot: slot + index * bits.div_ceil(32), bits });
                Some(Passed::Rows(components.flat_map(Output::targets).collect()))
            }
            _ => None,
        }
    }
}
