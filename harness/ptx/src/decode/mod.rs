//! Statements to instructions. Every qualifier and operand must be consumed, or the instruction is unknown.
//!
//! Each group of instructions has a file, named after its section of the ISA. A decoder takes qualifiers and operands
//! off the [`Decoder`], and returns what the instruction does, most often as a function of one lane's registers.

mod asynchronous;
mod atomic;
mod boolean;
mod bulk;
mod control;
mod float;
mod hints;
mod integer;
mod mbarrier;
mod memory;
mod movement;
mod operands;
mod sync;
mod tcgen05;
mod warp;

use crate::{
    Looseness, Repertoire,
    error::{ParseError, Parsed},
    lane::{Lane, Output, SINK, Slot, Target, Words, vectorise},
    link::{Linker, Locals},
    program::{Answered, Effect, Instruction, Notes, Op, Thread},
    syntax::{Operand, Statement, Type},
};
use nvconform_isa::Named;
use nvconform_machine::{Request, memory::Space};

pub fn instruction<'a>(linker: &mut Linker<'_, 'a>, locals: &mut Locals<'_, 'a>, index: usize) -> Parsed<Instruction> {
    let statement = &locals.source.statements[index];
    let mut decoder = Decoder {
        linker,
        locals,
        index,
        statement,
        qualifiers: statement.qualifiers.clone(),
        operands: statement.operands.iter(),
        reads: Vec::new(),
        notes: None,
        error: None,
    };
    decoder.instruction().ok_or_else(|| {
        let unknown = || match (statement.form(), Repertoire::of_missing(&statement.form())) {
            (form, Repertoire::Unknown) => format!("unknown instruction, qualifier or operand in `{form}`"),
            (form, group) => format!("{group} instructions, such as `{form}`, are not emulated"),
        };
        decoder.error.unwrap_or_else(|| ParseError::unsupported(statement.line, unknown()))
    })
}

/// What a rare form computes in one lane: up to four words of outputs.
type RareFunction = Box<dyn Fn(Lane) -> [u32; 4] + Send + Sync>;

struct Decoder<'d, 'm, 'f, 'a> {
    linker: &'d mut Linker<'m, 'a>,
    locals: &'d mut Locals<'f, 'a>,
    index: usize,
    statement: &'f Statement<'a>,
    /// Those that have not been consumed.
    qualifiers: Vec<&'a str>,
    operands: std::slice::Iter<'f, Operand<'a>>,
    reads: Vec<Slot>,
    notes: Option<Box<Notes>>,
    /// Why decoding failed, where that is more than an unknown form.
    error: Option<ParseError>,
}

impl Decoder<'_, '_, '_, '_> {
    fn instruction(&mut self) -> Option<Instruction> {
        let guard = match &self.statement.guard {
            Some(guard) => Some(self.read(guard, 1)?),
            None => None,
        };
        self.reads.clear();
        let op = self.op(self.statement.opcode)?;
        let (reads, notes) = (std::mem::take(&mut self.reads).into(), self.notes.take());
        let is_whole = self.qualifiers.is_empty() && self.operands.len() == 0;
        is_whole.then_some(Instruction { op, guard, reads, line: self.statement.line, notes })
    }

    fn op(&mut self, opcode: &str) -> Option<Op> {
        match opcode {
            "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" | "stacksave" | "stackrestore" | "alloca" => {
                self.control(opcode)
            }
            "mov" | "selp" | "cvta" | "isspacep" | "mapa" | "getctarank" => self.movement(opcode),
            "ld" | "ldu" => self.load(),
            "st" if self.has("bulk") => self.zero(),
            "st" | "red" if self.has("async") => self.asynchronous_store(opcode == "red"),
            "st" => self.store(),
            "atom" | "red" => self.atomic(opcode == "atom"),
            "cp" | "applypriority" if self.has("bulk") => self.bulk(),
            "cp" if self.has("async") => self.thread_copy(),
            "clusterlaunchcontrol" => self.launch_control(),
            "prefetch" | "prefetchu" | "applypriority" | "discard" => self.cache_operation(opcode),
            "createpolicy" => self.create_policy(),
            "nanosleep" | "pmevent" | "setmaxnreg" | "griddepcontrol" => self.notice(opcode),
            "shfl" | "vote" | "match" | "redux" | "elect" | "activemask" => self.warp_wide(opcode),
            "bar" if self.has("warp") => self.warp_wide(opcode),
            "bar" | "barrier" => self.barrier(),
            "fence" | "membar" => self.fence(),
            "mbarrier" => self.mbarrier(),
            "tensormap" => self.tensormap(),
            "tcgen05" => self.tcgen05(),
            _ if self.names_a_float() => self.float(opcode),
            _ => self.integer(opcode),
        }
    }

    /// Whether any type among the qualifiers is a floating or fixed-point one.
    fn names_a_float(&self) -> bool {
        let prefixes =
            ["f16", "f32", "f64", "bf16", "tf32", "e2m", "e3m", "e4m", "e5m", "ue4m", "ue5m", "ue8m", "s2f6"];
        self.qualifiers.iter().any(|word| prefixes.iter().any(|prefix| word.starts_with(prefix)))
    }

    /// Takes a qualifier if it is there. ptxas takes them in many orders, so the position does not matter.
    fn has(&mut self, qualifier: &str) -> bool {
        self.first(|word| (word == qualifier).then_some(())).is_some()
    }

    fn require(&mut self, qualifiers: &[&str]) -> Option<()> {
        qualifiers.iter().all(|qualifier| self.has(qualifier)).then_some(())
    }

    /// Takes the first qualifier that `read` understands.
    fn first<T>(&mut self, read: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (index, value) = self.qualifiers.iter().enumerate().find_map(|(i, word)| Some((i, read(word)?)))?;
        self.qualifiers.remove(index);
        Some(value)
    }

    fn one_of(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        self.first(|word| choices.iter().copied().find(|choice| *choice == word))
    }

    /// Takes the first qualifier that a table has, and gives its value there.
    fn choose<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        self.first(|word| table.iter().find(|(name, _)| *name == word).map(|&(_, value)| value))
    }

    fn named<T: Named>(&mut self) -> Option<T> {
        self.first(T::from_name)
    }

    fn ty(&mut self) -> Option<Type> {
        self.first(Type::from_word)
    }

    fn space(&mut self) -> Space {
        let space = self.first(|word| match word {
            "global" => Some(Space::Global),
            "shared" | "shared::cta" => Some(Space::Shared),
            "shared::cluster" => Some(Space::Cluster),
            "local" => Some(Space::Local),
            "const" => Some(Space::Constant),
            "param" | "param::entry" | "param::func" => Some(Space::Parameter),
            _ => None,
        });
        space.unwrap_or(Space::Generic)
    }

    fn notes(&mut self) -> &mut Notes {
        let statement = self.statement;
        self.notes.get_or_insert_with(|| Box::new(Notes { form: statement.form(), ..Notes::default() }))
    }

    /// Says that the whole warp must execute the instruction together.
    fn align(&mut self) {
        self.notes().is_aligned = true;
    }

    /// Says that a GPU may give other bits.
    fn mark(&mut self, looseness: Looseness) {
        self.notes().looseness = Some(looseness);
    }

    /// Says that the ISA leaves the result unspecified for some operands, such as a divisor of zero.
    fn mark_unspecified_if(&mut self, holds: impl Fn(Lane) -> bool + Send + Sync + 'static) {
        self.mark(Looseness::Unspecified);
        self.notes().is_loose = Some(Box::new(holds));
    }

    /// An instruction that is a function of one lane's registers. The function's words go to the outputs' words in
    /// order, cut to each register's width. Words past the last output are dropped, so a `u64` suits any one output.
    fn compute<const N: usize, W: Words<N>>(
        &mut self,
        outputs: &[Output],
        function: impl Fn(Lane) -> W + Send + Sync + 'static,
    ) -> Option<Op> {
        let targets: Box<[Target]> = outputs.iter().flat_map(|output| output.targets()).collect();
        let padded = std::array::from_fn(|word| targets.get(word).copied().unwrap_or(Target { slot: SINK, mask: 0 }));
        (targets.len() <= N).then(|| Op::Compute { kernel: vectorise(padded, function), targets })
    }

    /// Does what [`Decoder::compute`] does, for a form that is too rare or too slow for a vector loop of its own.
    /// All such forms share one loop, which keeps the crate quick to compile.
    fn compute_rare<const N: usize, W: Words<N>>(
        &mut self,
        outputs: &[Output],
        function: impl Fn(Lane) -> W + Send + Sync + 'static,
    ) -> Option<Op> {
        let padded: RareFunction = Box::new(move |lane| {
            let mut words = [0; 4];
            words[..N].copy_from_slice(&function(lane).words());
            words
        });
        self.compute(outputs, padded)
    }

    fn effect(&mut self, request: impl Fn(Thread) -> Request + Send + Sync + 'static) -> Effect {
        let is_uniform = self.notes.as_ref().is_some_and(|notes| notes.is_aligned);
        let (answered, stored, loaded) = Default::default();
        Effect { request: Box::new(request), first: None, is_uniform, answered, stored, loaded }
    }

    /// An instruction that is a request to the machine.
    fn request(&mut self, request: impl Fn(Thread) -> Request + Send + Sync + 'static) -> Option<Op> {
        self.answered(Answered::default(), request)
    }

    /// A request whose answers go to registers.
    fn answered(
        &mut self,
        answered: Answered,
        request: impl Fn(Thread) -> Request + Send + Sync + 'static,
    ) -> Option<Op> {
        Effect { answered, ..self.effect(request) }.into()
    }
}

impl From<Effect> for Option<Op> {
    fn from(effect: Effect) -> Option<Op> {
        Some(Op::Effect(Box::new(effect)))
    }
}
