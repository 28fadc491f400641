//! From a module to a [`Program`]: the functions that a kernel may reach, with their names resolved.

use super::{
    float::Environment,
    intrinsics::{generic, stem},
    program::{Action, Builtin, Edge, Program, Routine, Source, Step},
    promises::Promises,
    scalar::Scalar,
};
use crate::{
    Attributes, Entity, Flag, Function, Instruction, Layout, Module, Op, Operand, Type, Value, meanings::Meaning,
};
use nvconform_machine::{Bounds, Linkage, NO_JOIN, post_dominators};
use nvconform_ptx::{Fragment, Fragments};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The most integers, floats and pointers in one value, and in the registers of one function.
const MAX_LEAVES: u64 = 1 << 14;
const MAX_REGISTERS: usize = 1 << 20;

/// Why a kernel cannot be run.
pub(super) type Linked<T> = Result<T, String>;

/// What the options of a compiler change about the meaning of a module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dialect {
    pub layout: Layout,
    pub environment: Environment,
    /// The chip that reflection reports, such as 90, unless options change what it reports.
    pub chip: Option<u16>,
}

pub(super) struct Linker<'m> {
    pub module: &'m Module,
    pub program: Program<'m>,
    /// By name, without the sigil.
    pub entities: FxHashMap<&'m str, &'m Entity>,
    pub addresses: FxHashMap<&'m str, Scalar>,
    /// Dynamic shared memory follows all static variables, so a program that has it is linked a second time.
    pub dynamic_shared: u32,
    pub dynamic_alignment: Option<u32>,
    pub environment: Environment,
    pub chip: Option<u16>,
    fragments: Vec<Fragment>,
}

/// The registers of the function in hand, by name.
#[derive(Default)]
struct Locals<'m> {
    registers: FxHashMap<&'m str, Range<usize>>,
    count: usize,
}

pub(super) fn require_runnable(ty: &Type) -> Linked<()> {
    match ty {
        _ if !ty.is_runnable() => Err(format!("the core has no values of type {ty}")),
        _ if ty.leaf_count() > MAX_LEAVES => Err(format!("a value has more than {MAX_LEAVES} members")),
        _ => Ok(()),
    }
}

impl<'m> Locals<'m> {
    fn add(&mut self, name: &'m str, ty: &Type) -> Linked<Range<usize>> {
        require_runnable(ty)?;
        let registers = self.count..self.count + ty.leaf_count() as usize;
        self.count = registers.end;
        self.registers.insert(name, registers.clone());
        if self.count > MAX_REGISTERS {
            Err(format!("a function has more than {MAX_REGISTERS} values"))
        } else {
            Ok(registers)
        }
    }

    fn of_result(&self, instruction: &Instruction) -> Range<usize> {
        instruction.result.as_deref().and_then(|name| self.registers.get(name)).cloned().unwrap_or_default()
    }
}

fn bounds_of(attributes: &Attributes) -> Bounds {
    let sizes = |name: &str| {
        let mut sizes = attributes.get(name)?.argument.split(',').map(|size| size.trim().parse().unwrap_or(1));
        Some(std::array::from_fn(|_| sizes.next().unwrap_or(1)))
    };
    Bounds {
        most_threads: sizes("nvvm.maxntid"),
        block: sizes("nvvm.reqntid"),
        cluster: sizes("nvvm.cluster_dim").filter(|sizes: &[u32; 3]| sizes[0] != 0),
        ..Bounds::default()
    }
}

impl<'m> Program<'m> {
    /// `linkage` is empty, or says where an earlier stage's form of the kernel had its variables.
    pub fn link(module: &'m Module, kernel: &str, dialect: Dialect, linkage: Linkage) -> Result<Program<'m>, String> {
        let mut linker = Linker::new(module, dialect, linkage.clone(), 0).run(kernel)?;
        if let Some(alignment) = linker.dynamic_alignment {
            let start = linker.program.linkage.place_dynamic_shared(alignment)?;
            linker = Linker::new(module, dialect, linkage, start).run(kernel)?;
            linker.program.linkage.place_dynamic_shared(alignment)?;
        }
        let Linker { mut program, fragments, .. } = linker;
        if !fragments.is_empty() {
            program.fragments = Some(Fragments::link(&fragments).map_err(|error| error.message)?);
        }
        program.objects.sort_by_key(|object| object.addresses.start);
        Ok(program)
    }
}

impl<'m> Linker<'m> {
    fn new(
        module: &'m Module,
        Dialect { layout, environment, chip }: Dialect,
        linkage: Linkage,
        dynamic_shared: u32,
    ) -> Linker<'m> {
        let name = |entity: &'m Entity| match entity {
            Entity::Function(function) => Some(function.plain_name()),
            Entity::Variable(variable) => Some(variable.name.trim_matches('"')),
            Entity::Text(text) => Some(text.label.as_deref()?.strip_prefix('@')?.trim_matches('"')),
        };
        let program = Program {
            linkage,
            has_dynamic_shared: dynamic_shared != 0,
            layout,
            routines: Vec::new(),
            steps: Vec::new(),
            fragments: None,
            objects: Vec::new(),
            loose_values: Vec::new(),
            undefined: Vec::new(),
            keeps_traces: false,
            lines: 0,
        };
        let entities = module.entities.iter().filter_map(|entity| Some((name(entity)?, entity))).collect();
        Linker {
            module,
            program,
            entities,
            addresses: FxHashMap::default(),
            dynamic_shared,
            dynamic_alignment: None,
            environment,
            chip,
            fragments: Vec::new(),
        }
    }

    fn run(mut self, kernel: &str) -> Linked<Self> {
        self.address_of(kernel)?;
        let kernel = self
            .program
            .routines
            .first()
            .filter(|own| own.source.is_defined())
            .ok_or_else(|| format!("`{kernel}` is not defined"))?
            .source;
        let (layout, linkage) = (self.program.layout, &mut self.program.linkage);
        (linkage.name, linkage.bounds) = (kernel.plain_name().into(), bounds_of(&kernel.suffix));
        for parameter in &kernel.parameters {
            let ty = parameter.attributes.by_value().unwrap_or(&parameter.ty);
            let alignment = parameter
                .attributes
                .by_value()
                .and(parameter.attributes.number("align"))
                .unwrap_or(1)
                .max(layout.alignment(ty));
            linkage.add_parameter(&parameter.name, layout.size(ty), alignment.min(1 << 16) as u32)?;
        }
        let mut next = 0;
        while next < self.program.routines.len() {
            self.link_routine(next)?;
            next += 1;
        }
        Ok(self)
    }

    fn source(&mut self, operand: &'m Operand, locals: &Locals) -> Linked<Source> {
        match &operand.value {
            Value::Local(name) => Ok(Source::Registers(
                locals.registers.get(&**name).ok_or_else(|| format!("`%{name}` is not defined"))?.clone(),
            )),
            value => self.constant(&operand.ty, value).map(Source::Constant),
        }
    }

    fn next_pc(&self) -> u32 {
        Fragments::HOST_CODE + self.program.steps.len() as u32
    }

    fn link_routine(&mut self, index: usize) -> Linked<()> {
        let (function, mut locals) = (self.program.routines[index].source, Locals::default());
        if !function.is_defined() {
            return Ok(());
        }
        let parameters = function
            .parameters
            .iter()
            .map(|own| Ok((locals.add(&own.name, &own.ty)?, Promises::of([&own.attributes]))));
        let parameters = parameters.collect::<Linked<_>>()?;
        function
            .instructions()
            .filter_map(|own| Some((own.result.as_deref()?, &own.ty)))
            .try_for_each(|(name, ty)| locals.add(name, ty).map(drop))?;
        let (environment, entry) = (self.environment.within(&function.suffix), Some(self.next_pc()));
        self.program.routines[index] = Routine {
            source: function,
            entry,
            registers: locals.count,
            parameters,
            result: Promises::of([&function.prefix]),
        };

        let (mut starts, mut ends) = (Vec::new(), Vec::new());
        for block in &function.blocks {
            starts.push(self.next_pc());
            block
                .instructions
                .iter()
                .filter(|own| own.op != Op::Phi)
                .try_for_each(|own| self.link_instruction(own, &locals, environment))?;
            let is_closed = block.instructions.last().is_some_and(Instruction::is_terminator);
            ends.push(
                self.program.steps.len().checked_sub(1).filter(|_| is_closed).ok_or("a block has no terminator")?,
            );
        }
        self.link_edges(function, &locals, &starts, &ends)
    }

    /// `starts` has the first instruction of each block, and `ends` the step of its terminator.
    fn link_edges(&mut self, function: &'m Function, locals: &Locals, starts: &[u32], ends: &[usize]) -> Linked<()> {
        let numbers: FxHashMap<&str, usize> = function.blocks.iter().map(|block| &*block.label).zip(0..).collect();
        let number =
            |label: &crate::Name| numbers.get(&**label).copied().ok_or_else(|| format!("there is no block `%{label}`"));
        let successors =
            ends.iter().map(|&end| self.program.steps[end].instruction.labels.iter().map(number).collect());
        let successors: Vec<Vec<usize>> = successors.collect::<Linked<_>>()?;
        let exit = successors.len();
        let joins = post_dominators(exit, |block| {
            successors[block].iter().copied().chain(successors[block].is_empty().then_some(exit))
        });
        for (block, targets) in successors.iter().enumerate().filter(|(_, targets)| !targets.is_empty()) {
            let mut edges = Vec::new();
            for &target in targets {
                let phis = function.blocks[target].instructions.iter().filter(|own| own.op == Op::Phi).map(|phi| {
                    let position = phi.labels.iter().position(|label| *label == function.blocks[block].label);
                    Ok((
                        phi,
                        locals.of_result(phi),
                        self.source(&phi.operands[position.ok_or("a phi lacks a predecessor")?], locals)?,
                    ))
                });
                edges.push(Edge { target: starts[target], phis: phis.collect::<Linked<_>>()? });
            }
            self.program.steps[ends[block]].action =
                Action::Jump { edges, join: joins[block].map_or(NO_JOIN, |join| starts[join]) };
        }
        Ok(())
    }

    fn link_instruction(
        &mut self,
        instruction: &'m Instruction,
        locals: &Locals,
        mut environment: Environment,
    ) -> Linked<()> {
        let mut operands = &instruction.operands[..];
        let mut promises = Promises::default();
        let action = match &instruction.op {
            Op::Alloca { .. }
            | Op::Load(_)
            | Op::Store(_)
            | Op::Modify(..)
            | Op::CompareExchange(..)
            | Op::Fence(_)
            | Op::NextArgument => Action::Memory,
            // A branch gets its edges once all blocks have their places.
            Op::Branch | Op::Switch | Op::Unreachable => Action::Unreachable,
            Op::Return => Action::Return,
            Op::Call(call) => {
                let declaration =
                    instruction.callee().and_then(|name| match self.entities.get(name.trim_matches('"')) {
                        Some(Entity::Function(function)) => Some(&function.prefix),
                        _ => None,
                    });
                promises = Promises::of([&call.prefix].into_iter().chain(declaration));
                let action = self
                    .special_call(instruction)?
                    .unwrap_or_else(|| Action::Call(call.arguments.iter().map(|own| Promises::of([own])).collect()));
                operands = match action {
                    Action::Call(_) => operands,
                    Action::Builtin(Builtin::Nothing) => &[],
                    _ => &operands[..operands.len() - 1],
                };
                action
            }
            _ => Action::Compute,
        };
        require_runnable(&instruction.ty)?;
        if instruction.metadata.iter().any(|(kind, _)| **kind == *"fpmath") {
            environment.flags = environment.flags.with(Flag::Approximate);
        }
        let flags = environment.flags.with(instruction.flags);
        self.program.keeps_traces |=
            [Flag::Contract, Flag::Reassociate, Flag::Reciprocal].into_iter().any(|flag| flags.has(flag));
        self.program.lines = self.program.lines.max(instruction.line);
        let operands = operands.iter().map(|operand| self.source(operand, locals)).collect::<Linked<_>>()?;
        let (promises, result) = (promises.with_metadata(instruction, self.module), locals.of_result(instruction));
        let resume = match action {
            Action::Enter(fragment, _) => Some(Step {
                instruction,
                action: Action::Resume(fragment),
                operands: Vec::new(),
                result: result.clone(),
                promises: promises.clone(),
                environment,
            }),
            _ => None,
        };
        self.program
            .steps
            .extend([Step { instruction, action, operands, result, promises, environment }].into_iter().chain(resume));
        Ok(())
    }

    /// What a call does, if it is to an intrinsic or to inline assembly.
    fn special_call(&mut self, call: &'m Instruction) -> Linked<Option<Action<'m>>> {
        let meaning = match (call.callee(), &call.operands[call.operands.len() - 1].value) {
            (_, Value::Assembly(assembly)) => Meaning::of_assembly(assembly, call, self.program.layout)?,
            // It is the generic square root, under whatever options the compiler has.
            (Some("llvm.nvvm.sqrt.f"), _) => return Ok(generic("sqrt").map(Action::Intrinsic)),
            (Some(name), _) if name.starts_with("llvm.nvvm.") => Meaning::of_intrinsic(call, self.program.layout)?,
            (Some("__nvvm_reflect" | "__nvvm_reflect_ocl" | "llvm.nvvm.reflect"), _) => {
                let answer =
                    Scalar::exact(self.reflect(call).ok_or("the core cannot tell what `__nvvm_reflect` gives")?);
                return Ok(Some(Action::Intrinsic(Box::new(move |_| vec![answer]))));
            }
            (Some(name), _) if let Some(stem) = stem(name) => {
                let action =
                    Builtin::named(&stem).map(Action::Builtin).or_else(|| generic(&stem).map(Action::Intrinsic));
                return action.map(Some).ok_or_else(|| format!("the core lacks `llvm.{stem}`"));
            }
            _ => return Ok(None),
        };
        let registers = meaning.registers.iter().map(|binding| binding.bits).collect();
        self.fragments.push(Fragment {
            text: meaning.text.clone(),
            registers,
            line: call.line,
            resume: self.next_pc() + 1,
        });
        Ok(Some(Action::Enter(self.fragments.len() - 1, meaning)))
    }
}
