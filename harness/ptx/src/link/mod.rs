//! From a module and the name of a kernel to a program: the functions and variables that the kernel reaches.

mod locals;
mod variables;

pub(crate) use locals::{Locals, Symbol};

use crate::{
    ItemKind, MAX_PTX_BYTES, Module, Program, decode,
    error::{ParseError, Parsed},
    flow, guess,
    lane::{Output, SINK, Slot, ZERO},
    program::{Control, Function, Instruction, Op, Preset},
    syntax::{Declaration, Item},
};
use nvconform_machine::{Linkage, memory::FUNCTION_ADDRESSES};
use rustc_hash::FxHashMap;

pub(crate) struct Linker<'m, 'a> {
    /// By name. A definition wins over a declaration.
    items: FxHashMap<&'a str, &'m Item<'a>>,
    pub program: Program,
    presets: FxHashMap<Vec<Preset>, Slot>,
    /// The module's names that have been met, and what each stands for.
    symbols: FxHashMap<&'a str, Symbol>,
    /// The item of each of the program's functions. Those past the one in hand are yet to be decoded.
    functions: Vec<&'m Item<'a>>,
    /// The variables whose initialisers are yet to be written, each with its index in the linkage.
    uninitialised: Vec<(Declaration<'a>, usize)>,
    dynamic_alignment: u32,
}

impl Program {
    /// The only kernel of a text.
    pub fn parse(text: &str) -> Result<Program, ParseError> {
        Program::link(text, None)
    }

    /// The kernel of this name, or with `None` the only one.
    pub fn link(text: &str, name: Option<&str>) -> Result<Program, ParseError> {
        if text.len() > MAX_PTX_BYTES {
            return Err(ParseError::malformed(1, format!("the text is longer than {MAX_PTX_BYTES} bytes")));
        }
        Program::link_into(&Module::parse(text), name, Linkage::default())
    }

    /// As [`Program::link`], with a linkage that may say where the variables are to lie.
    pub fn link_into(module: &Module, name: Option<&str>, linkage: Linkage) -> Result<Program, ParseError> {
        Program::link_with(module, name, linkage, &[])
    }

    /// The functions and variables that are `kept` follow the kernel in the program, whether or not it uses them.
    pub fn link_with(
        module: &Module,
        name: Option<&str>,
        linkage: Linkage,
        kept: &[String],
    ) -> Result<Program, ParseError> {
        let mut linker = Linker::new(module, linkage)?;
        let kernel = find_kernel(module, name)?;
        linker.program.linkage.name = kernel.name().into();
        linker.add_function(kernel);
        kept.iter().try_for_each(|name| linker.symbol(name).map(drop))?;
        let mut next = 0;
        while next < linker.functions.len() {
            linker.decode_function(next)?;
            linker.initialise_variables()?;
            next += 1;
        }
        linker.finish(kernel.line)
    }
}

/// The form of each statement in the module's functions, and whether it decodes.
pub(crate) fn decode_each(module: &Module) -> Vec<(String, bool)> {
    let mut forms = Vec::new();
    for (item, source) in module.functions().filter_map(|item| Some((item, item.function().ok()?))) {
        let mut parts = Linker::new(module, Linkage::default()).and_then(|mut linker| {
            linker.add_function(item);
            Ok((Locals::new(&mut linker, &source, 0, item.kind == ItemKind::Kernel)?, linker))
        });
        forms.extend(source.statements.iter().enumerate().map(|(index, statement)| {
            let decoded =
                parts.as_mut().is_ok_and(|(locals, linker)| decode::instruction(linker, locals, index).is_ok());
            (statement.form(), decoded)
        }));
    }
    forms
}

fn find_kernel<'m, 'a>(module: &'m Module<'a>, name: Option<&str>) -> Parsed<&'m Item<'a>> {
    let matching: Vec<_> = module.kernels().filter(|kernel| name.is_none_or(|name| kernel.name() == name)).collect();
    let all: Vec<_> = module.kernels().map(Item::name).take(20).collect();
    let message = match (&matching[..], name) {
        ([kernel], _) => return Ok(kernel),
        _ if all.is_empty() => "there is no kernel".into(),
        ([], Some(name)) => format!("there is no kernel `{name}`; there are {}", all.join(", ")),
        (_, Some(name)) => format!("the kernel `{name}` is defined twice"),
        (_, None) => format!("there are several kernels, so one must be named: {}", all.join(", ")),
    };
    Err(ParseError::malformed(matching.last().map_or(1, |kernel| kernel.line), message))
}

impl<'m, 'a> Linker<'m, 'a> {
    fn new(module: &'m Module<'a>, linkage: Linkage) -> Parsed<Linker<'m, 'a>> {
        let mut items = FxHashMap::default();
        for item in &module.items {
            let names = match item.kind {
                ItemKind::Unknown => {
                    let start: String = item.text.chars().take(24).flat_map(char::escape_debug).collect();
                    return Err(ParseError::malformed(item.line, format!("expected a directive, and found `{start}`")));
                }
                ItemKind::Header | ItemKind::Note => &[],
                ItemKind::Alias => item.names.get(..1).unwrap_or_default(),
                _ => &item.names[..],
            };
            let is_declaration = item.kind == ItemKind::Prototype || item.text.starts_with(".extern");
            for name in names.iter().copied() {
                if !is_declaration || !items.contains_key(name) {
                    items.insert(name, item);
                }
            }
        }
        if module.header("address_size").is_some_and(|size| size != "64") {
            return Err(ParseError::unsupported(1, "only `.address_size 64` is emulated"));
        }
        let mut program = Program {
            linkage,
            widths: vec![u32::MAX; SINK as usize + 1],
            presets: vec![(ZERO, Preset::Word(0))],
            ..Program::default()
        };
        program.linkage.target = module.header("target").and_then(|target| target.parse().ok());
        let (presets, symbols, functions, uninitialised) = Default::default();
        Ok(Linker { items, program, presets, symbols, functions, uninitialised, dynamic_alignment: 1 })
    }

    /// New rows, one after the other, for `count` values of this width.
    pub fn rows(&mut self, count: u32, bits: u32) -> Slot {
        let slot = self.program.widths.len() as Slot;
        self.program.widths.extend((0..count).flat_map(|_| Output { slot, bits }.targets()).map(|target| target.mask));
        slot
    }

    /// Rows that start with these values and keep them.
    pub fn preset(&mut self, words: &[Preset]) -> Slot {
        if let Some(&slot) = self.presets.get(words) {
            return slot;
        }
        let slot = self.rows(words.len() as u32, 32);
        self.program.presets.extend((slot..).zip(words.iter().copied()));
        self.presets.insert(words.to_vec(), slot);
        slot
    }

    fn add_function(&mut self, item: &'m Item<'a>) -> Symbol {
        self.functions.push(item);
        self.program.functions.push(Function { name: item.name().into(), ..Function::default() });
        Symbol::Function(FUNCTION_ADDRESSES + 16 * (self.functions.len() as u64 - 1))
    }

    /// What a name at the module's level stands for. From now on it is part of the program.
    pub fn symbol(&mut self, name: &str) -> Parsed<Option<Symbol>> {
        let mut found = self.items.get_key_value(name);
        if let Some((_, alias)) = found.filter(|(_, item)| item.kind == ItemKind::Alias) {
            found = alias.names.get(1).and_then(|name| self.items.get_key_value(name));
        }
        let Some((&name, &item)) = found else { return Ok(None) };
        if let Some(&symbol) = self.symbols.get(name) {
            return Ok(Some(symbol));
        }
        let symbol = match item.kind {
            ItemKind::Variable => match item.declarations()?.into_iter().find(|own| own.name == name) {
                Some(declaration) => self.place(declaration)?,
                None => return Ok(None),
            },
            _ => self.add_function(item),
        };
        self.symbols.insert(name, symbol);
        Ok(Some(symbol))
    }

    fn decode_function(&mut self, index: usize) -> Parsed<()> {
        let item = self.functions[index];
        // Another kernel can only be launched, which the emulator does not do.
        if !item.has_body() || index > 0 && item.kind == ItemKind::Kernel {
            return Ok(());
        }
        let (source, entry) = (item.function()?, self.program.instructions.len() as u32);
        let mut locals = Locals::new(self, &source, entry, index == 0)?;
        for statement in 0..source.statements.len() {
            let instruction = decode::instruction(self, &mut locals, statement)?;
            self.program.instructions.push(instruction);
        }
        let end = if index == 0 { Control::Exit } else { Control::Return { is_uniform: false } };
        let (op, line) = (Op::Control(Box::new(end)), source.last_line);
        self.program.instructions.push(Instruction { op, guard: None, reads: Box::default(), line, notes: None });
        flow::find_joins(&mut self.program.instructions[entry as usize..], entry);
        guess::mark_guesses(&mut self.program.instructions[entry as usize..], entry);
        self.program.functions[index] = Function { name: item.name().into(), entry: Some(entry), ..locals.function };
        self.program.lines = self.program.lines.max(line);
        Ok(())
    }

    fn finish(mut self, line: u32) -> Parsed<Program> {
        let end = self.program.linkage.place_dynamic_shared(self.dynamic_alignment);
        let end = end.map_err(|limit| ParseError::malformed(line, limit))?;
        for (_, preset) in &mut self.program.presets {
            if let Preset::DynamicShared(offset) = *preset {
                *preset = Preset::Word(end.wrapping_add(offset));
            }
        }
        Ok(self.program)
    }
}
