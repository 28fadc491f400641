//! One kernel as each stage has it, linked so that its parameters and variables lie at the same addresses in all.

use crate::{Extent, Judgement, Texts};
use nvconform_ir::{Entry, Function, Program};
use nvconform_isa::{Invocation, Stage};
use nvconform_machine::Linkage;

/// A compiler may widen an aligned load past the end of an object, up to this size.
pub const WIDEST_LOAD: usize = 32;

pub enum Form<'a> {
    Ir(Box<Program<'a>>),
    Ptx(Box<nvconform_ptx::Program>),
}

pub struct Forms<'a> {
    pub entry: &'a Entry,
    pub input: Program<'a>,
    /// In the order of the stages.
    pub later: Vec<(Stage, Form<'a>)>,
    pub has_memory_model: bool,
    pub is_optimised: bool,
    pub most_steps: u64,
    /// Why MLIR's inline route is not among the later forms, though it differs from the direct one.
    pub route_obstacle: Option<String>,
    /// The names of the function's parameters.
    pub parameters: Vec<String>,
}

impl Form<'_> {
    pub fn linkage(&self) -> &Linkage {
        match self {
            Form::Ir(program) => &program.linkage,
            Form::Ptx(program) => &program.linkage,
        }
    }
}

impl<'a> Forms<'a> {
    pub fn link(texts: &Texts<'a>, entry: &'a Entry) -> Result<Forms<'a>, String> {
        let mut first = Linkage::default();
        first.padding = WIDEST_LOAD as u64;
        let mut input = Program::link(texts.input, &entry.kernel, texts.dialect, first)?;
        let ptx = nvconform_ptx::Program::link_into(texts.ptx, Some(&entry.kernel), input.linkage.successor());
        let ptx = ptx.map_err(|error| format!("the emulator cannot run its PTX: {}", error.message))?;

        // A driver passes arguments as the PTX declares them.
        let (layout, parameters) = (texts.dialect.layout, &ptx.linkage.parameters);
        let sizes =
            input.kernel().parameters.iter().map(|own| layout.store_size(own.attributes.by_value().unwrap_or(&own.ty)));
        if sizes.len() != parameters.len() || sizes.zip(parameters).any(|(size, own)| size > own.bytes.len() as u64) {
            return Err("its PTX has fewer or smaller parameters".into());
        }
        input.linkage.parameters.clone_from(parameters);

        let (mut later, mut route_obstacle) = (Vec::new(), None);
        for (stage, module) in texts.later {
            match Program::link(module, &entry.kernel, texts.dialect, input.linkage.successor()) {
                Ok(mut program) => {
                    program.linkage.parameters.clone_from(parameters);
                    later.push((*stage, Form::Ir(program.into())));
                }
                Err(reason) if *stage == Stage::Lower => route_obstacle = Some(reason),
                // Where the core lacks what an optimiser has brought in, the PTX still shows if the result is right.
                Err(_) => {}
            }
        }
        later.push((Stage::Llc, Form::Ptx(ptx.into())));
        let function = texts.input.function(&entry.function);
        let parameters = function.into_iter().flat_map(|own| &own.parameters).map(|own| own.name.to_string()).collect();
        Ok(Forms {
            entry,
            input,
            later,
            has_memory_model: texts.has_memory_model,
            is_optimised: texts.is_optimised,
            most_steps: texts.most_steps.unwrap_or(u64::MAX),
            route_obstacle,
            parameters,
        })
    }

    /// Whether MLIR's direct translation leaves more of the function's values unused than its inline route does.
    pub fn drops_an_operand(&self) -> bool {
        let unused = |program: &Program| {
            program.functions().find(|own| own.plain_name() == self.entry.function).map(Function::unused_values)
        };
        matches!(self.later.first(), Some((Stage::Lower, Form::Ir(inline))) if unused(&self.input) > unused(inline))
    }

    /// A user's launch as all forms can run it.
    pub fn fit(&self, launch: &Invocation) -> Result<Invocation, Judgement> {
        let buffer = |index: usize| launch.arguments.get(index)?.references.first().map(|own| own.buffer);
        let is_shared = |index: usize| {
            (0..launch.arguments.len())
                .any(|other| other != index && buffer(other).is_some() && buffer(other) == buffer(index))
        };
        let parameters = &self.input.kernel().parameters;
        if (0..parameters.len()).any(|index| parameters[index].attributes.has("noalias") && is_shared(index)) {
            return Err(Judgement::Sound(Extent::Compiled(
                "a `noalias` argument shares its buffer, and the core cannot check that promise".into(),
            )));
        }
        let mut launch = launch.clone();
        for (_, contents) in &mut launch.buffers {
            contents.bytes.resize(contents.bytes.len().next_multiple_of(WIDEST_LOAD), 0);
        }
        Ok(launch)
    }
}
