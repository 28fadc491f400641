//! Seeded programs that mean the same for NVPTX and for a 64-bit little-endian host.
//!
//! A program takes one buffer. It loads its inputs from there, and stores every value that it computes, so that a
//! difference shows at the instruction that causes it. Some programs have undefined behaviour.

mod arithmetic;
mod control;
mod memory;
mod types;

use fastrand::Rng;
use std::ops::Range;
use types::{Element, Ty};

const STATEMENTS: usize = 6;

pub struct Case {
    pub name: String,
    /// Every global name in it starts with `name`, so that the texts of cases can be joined.
    pub text: String,
    pub memory: Vec<u8>,
    pub outputs: Vec<Output>,
}

pub struct Output {
    pub bytes: Range<usize>,
    /// The instruction whose result it is.
    pub source: String,
}

struct Builder {
    rng: Rng,
    case: Case,
    body: String,
    names: usize,
    block: String,
    /// The values that dominate the next instruction.
    values: Vec<(Ty, String)>,
    /// How many branches and loops enclose it.
    depth: u32,
}

impl Case {
    pub fn generate(seed: u64) -> Case {
        let case = Case { name: format!("p{seed}"), text: String::new(), memory: Vec::new(), outputs: Vec::new() };
        let (rng, block) = (Rng::with_seed(seed), "entry".into());
        let mut builder = Builder { rng, case, body: String::new(), names: 0, block, values: Vec::new(), depth: 0 };
        (0..STATEMENTS).for_each(|_| builder.statement());
        let Builder { mut case, body, .. } = builder;
        // Without this, the x86 back end takes `arcp` for leave to approximate, which only `afn` gives.
        let attribute = r#""reciprocal-estimates"="none""#;
        case.text += &format!("define void @{}(ptr %io) {attribute} {{\nentry:\n{body}  ret void\n}}\n", case.name);
        case
    }
}

impl Builder {
    fn statement(&mut self) {
        let ty = self.any_type();
        match self.rng.u8(..20) {
            0..9 if ty.is_integer() => self.integer_operation(ty),
            0..2 => self.float_chain(ty),
            2..9 => self.float_operation(ty),
            9..13 => self.cast(ty),
            13..15 => self.rearrangement(ty),
            15 if self.depth < 2 => self.control_flow(ty),
            _ => self.memory_operation(ty),
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// One of the words of a text.
    fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split_whitespace().collect::<Vec<_>>())
    }

    /// Few of some flags, since most of them make poison of most operands.
    fn flags(&mut self, words: &str) -> String {
        words.split_whitespace().filter(|_| self.rng.u8(..6) == 0).map(|word| format!("{word} ")).collect()
    }

    fn any_element(&mut self) -> Element {
        match self.rng.u8(..5) {
            0 => Element::Integer(self.rng.u32(1..=128)),
            1 | 2 => Element::Integer(self.pick(&[1, 8, 16, 32, 64, 128])),
            _ => self.pick(&[Element::Half, Element::BFloat, Element::Float, Element::Double]),
        }
    }

    /// Often the type of an earlier value, so that operations feed each other.
    fn any_type(&mut self) -> Ty {
        if !self.values.is_empty() && self.rng.bool() {
            return self.values[self.rng.usize(..self.values.len())].0;
        }
        let ty = Ty { element: self.any_element(), lanes: 1 };
        Ty { lanes: if ty.bits() > 64 { 1 } else { self.pick(&[1, 1, 1, 1, 1, 1, 2, 2, 3, 4]) }, ..ty }
    }

    fn fresh_name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    fn global_name(&mut self) -> String {
        let name = self.fresh_name();
        format!("@{}.{name}", self.case.name)
    }

    fn emit(&mut self, instruction: String) {
        self.body += &format!("  {instruction}\n");
    }

    fn assign(&mut self, instruction: String) -> String {
        let name = format!("%{}", self.fresh_name());
        self.emit(format!("{name} = {instruction}"));
        name
    }

    /// Appends bytes to the buffer, and returns a pointer to them that is aligned to 16 bytes.
    fn slot(&mut self, bytes: &[u8]) -> String {
        let offset = self.case.memory.len().next_multiple_of(16);
        self.case.memory.resize(offset, 0);
        self.case.memory.extend(bytes);
        self.assign(format!("getelementptr inbounds i8, ptr %io, i64 {offset}"))
    }

    fn drawn_slot(&mut self, ty: Ty) -> String {
        let element = |_| ty.draw(&mut self.rng).to_le_bytes().into_iter().take(ty.scalar().bytes());
        let bytes: Vec<_> = (0..ty.lanes).flat_map(element).collect();
        self.slot(&bytes)
    }

    fn constant_of(&mut self, ty: Ty, mut draw: impl FnMut(&mut Rng) -> u128) -> String {
        let mut literal = || ty.literal(draw(&mut self.rng));
        if ty.lanes == 1 {
            return literal();
        }
        format!("<{}>", (0..ty.lanes).map(|_| format!("{} {}", ty.scalar(), literal())).collect::<Vec<_>>().join(", "))
    }

    fn constant(&mut self, ty: Ty) -> String {
        self.constant_of(ty, |rng| ty.draw(rng))
    }

    /// A value that no optimiser knows.
    fn input(&mut self, ty: Ty) -> String {
        let (pointer, wide) = (self.drawn_slot(ty), ty.widened());
        let loaded = self.assign(format!("load {wide}, ptr {pointer}, align 16"));
        if wide == ty { loaded } else { self.assign(format!("trunc {wide} {loaded} to {ty}")) }
    }

    fn operand(&mut self, ty: Ty) -> String {
        let earlier: Vec<_> = self.values.iter().filter(|own| own.0 == ty).map(|own| own.1.clone()).collect();
        match self.rng.u8(..4) {
            0 | 1 if !earlier.is_empty() => self.rng.choice(earlier).unwrap(),
            2 if self.rng.u8(..12) == 0 => self.word("undef poison").into(),
            2 => self.constant(ty),
            _ => self.input(ty),
        }
    }

    /// Operands with their types, as a list.
    fn operands(&mut self, types: &[Ty]) -> String {
        types.iter().map(|&ty| format!("{ty} {}", self.operand(ty))).collect::<Vec<_>>().join(", ")
    }

    /// Adds an instruction whose result is an output, and an operand for later ones.
    fn result(&mut self, ty: Ty, instruction: String) {
        let name = self.assign(instruction.clone());
        self.publish(ty, name, instruction);
    }

    fn publish(&mut self, ty: Ty, name: String, source: String) {
        let wide = ty.widened();
        let stored = if wide == ty { name.clone() } else { self.assign(format!("zext {ty} {name} to {wide}")) };
        let pointer = self.slot(&vec![0; ty.bytes()]);
        self.emit(format!("store {wide} {stored}, ptr {pointer}, align 16"));
        let end = self.case.memory.len();
        self.case.outputs.push(Output { bytes: end - ty.bytes()..end, source: format!("{name} = {source}") });
        self.values.push((ty, name));
    }
}
