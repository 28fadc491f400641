//! Inputs for a function that comes with none: edge values, the function's own constants, and buffers full of both.

use crate::{
    Entity, Entry, GENERIC, GLOBAL, Layout, Module, Op, Program, Type, Value,
    core::{float::narrow, scalar::mask},
    harness::ADDED_PREFIX,
};
use fastrand::Rng;
use nvconform_isa::{
    Invocation,
    invocation::{Contents, Reference},
};
use nvconform_numerics::float::Format;

/// The bytes of a buffer for each thread, and the least and the most in all.
const THREAD_BYTES: usize = 128;
const BUFFER_BYTES: [usize; 2] = [1 << 10, 1 << 15];

/// What every target gives a block without being asked.
const SHARED_BYTES: u32 = 48 << 10;

/// The parts of names which show that threads work together, or tell each other apart.
const COLLECTIVE: [&str; 12] =
    ["tid", "ctaid", "lane", "warp", "shfl", "vote", "match", "redux", "elect", "activemask", ".bar", "tcgen05"];

/// Grids and their blocks.
const SHAPES: [([u32; 3], [u32; 3]); 6] = [
    ([1, 1, 1], [1, 1, 1]),
    ([1, 1, 1], [32, 1, 1]),
    ([1, 1, 1], [32, 1, 1]),
    ([1, 1, 1], [64, 1, 1]),
    ([3, 1, 1], [64, 1, 1]),
    ([2, 3, 1], [8, 2, 2]),
];

/// Edge values break most functions that take a size or an index, so some data sets keep to harmless ones.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flavour {
    Edges,
    Small,
    Mixed,
    /// Integers are zeros, or multiples of 16.
    Aligned,
}

/// What is known of a kernel's inputs before any is drawn.
pub struct Inputs<'a> {
    program: &'a Program<'a>,
    entry: &'a Entry,
    layout: Layout,
    /// The leaves of all that it reads from memory, and of its constants.
    loaded: Vec<Type>,
    constants: Vec<(Type, u128)>,
    /// The parameters that name the lanes which take part in an operation.
    membermasks: Vec<usize>,
    /// The variables that the host or another module fills, with their sizes.
    variables: Vec<(String, usize)>,
    works_together: bool,
}

struct Drawing<'a> {
    inputs: &'a Inputs<'a>,
    rng: Rng,
    flavour: Flavour,
    threads: usize,
    /// The bytes by which some pointers are off the alignment of their buffers.
    skew: i64,
    invocation: Invocation,
}

impl<'a> Inputs<'a> {
    pub fn new(module: &Module, program: &'a Program<'a>, entry: &'a Entry, layout: Layout) -> Inputs<'a> {
        let (mut loaded, mut constants, mut works_together) = (Vec::new(), Vec::new(), false);
        let is_own = |name: &str| name == entry.function || !name.starts_with(ADDED_PREFIX);
        for instruction in program.functions().filter(|own| is_own(own.plain_name())).flat_map(|own| own.instructions())
        {
            let callee = match instruction.operands.last().map(|callee| &callee.value) {
                Some(Value::Assembly(assembly)) => String::from_utf8_lossy(&assembly.text).into_owned(),
                _ => instruction.callee().filter(|name| name.starts_with("llvm.nvvm.")).unwrap_or_default().into(),
            };
            works_together |= COLLECTIVE.iter().any(|part| callee.contains(part));
            let reads = !callee.is_empty()
                || matches!(instruction.op, Op::Load(_) | Op::Modify(..) | Op::CompareExchange(..) | Op::Float(_));
            loaded.extend(
                layout
                    .leaves(&instruction.ty)
                    .iter()
                    .filter(|leaf| reads && leaf.bits > 1)
                    .take(4)
                    .map(|leaf| leaf.ty.clone()),
            );
            for operand in &instruction.operands {
                operand.value.walk(&mut |value| {
                    if let Value::Bits(bits) = value {
                        constants.push((operand.ty.element().clone(), *bits))
                    }
                });
            }
        }
        loaded.extend(loaded.is_empty().then_some(Type::Int(32)));
        let parameters = module.function(&entry.function).map_or(&[][..], |function| &function.parameters);
        let membermasks = (0..parameters.len())
            .filter(|&index| program.membermasks().any(|value| *value == Value::Local(parameters[index].name.clone())))
            .collect();
        let variable = |entity: &Entity| match entity {
            Entity::Variable(own) if own.initialiser.is_none() || own.prefix.has("externally_initialized") => {
                program.linkage.variable(own.name.trim_matches('"'))
            }
            _ => None,
        };
        let variables = module
            .entities
            .iter()
            .filter_map(variable)
            .map(|own| (own.name.clone(), own.size.min(BUFFER_BYTES[1])))
            .collect();
        Inputs { program, entry, layout, loaded, constants, membermasks, variables, works_together }
    }

    /// Data set `number`. It depends on nothing but the function and the seed.
    pub fn draw(&self, seed: u64, number: u64) -> Invocation {
        let mut rng = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ number.wrapping_mul(0x9E37_79B9_7F4A_7C15));
        let flavour =
            [Flavour::Small, Flavour::Edges, Flavour::Mixed, Flavour::Edges, Flavour::Aligned, Flavour::Edges]
                [number as usize % 6];
        let (linkage, bounds) = (&self.program.linkage, self.program.linkage.bounds);
        // Threads that share their outputs race, so some data sets have only one. A wrapper tells them apart by x alone.
        let shapes: &[_] = match self.entry.records {
            _ if !self.works_together => &SHAPES[..1],
            Some(_) => &SHAPES[..4],
            None => &SHAPES,
        };
        let count = |sizes: [u32; 3]| sizes.into_iter().fold(1, u32::saturating_mul);
        let (grid, block) = shapes[rng.usize(..shapes.len())];
        let block =
            bounds.block.unwrap_or(bounds.most_threads.filter(|&most| count(most) < count(block)).unwrap_or(block));
        let grid = bounds.cluster.unwrap_or(grid);
        // A pointer is often no more aligned than its users say, which a compiler must not forget.
        let skew = [0, 0, 0, 0, 0, 0, 1, 2, 4, 4, 8, 16][rng.usize(..12)];
        let invocation = Invocation {
            kernel: Some(self.entry.kernel.clone()),
            grid,
            block: Some(block),
            dynamic_shared_bytes: if self.program.has_dynamic_shared {
                SHARED_BYTES.saturating_sub(linkage.static_shared_bytes)
            } else {
                0
            },
            ..Invocation::default()
        };
        let threads = count(block).saturating_mul(count(grid)).min(1024) as usize;
        let mut drawing = Drawing { inputs: self, rng, flavour, threads, skew, invocation };
        drawing.fill();
        drawing.invocation
    }
}

fn put(contents: &mut Contents, offset: usize, own: Contents) {
    let length = own.bytes.len().min(contents.bytes.len().saturating_sub(offset));
    if length == own.bytes.len() || length > 0 && own.references.is_empty() {
        contents.bytes[offset..][..length].copy_from_slice(&own.bytes[..length]);
        contents.references.extend(own.references.into_iter().map(|own| Reference { at: offset + own.at, ..own }));
    }
}

impl Drawing<'_> {
    fn fill(&mut self) {
        let Inputs { program, entry, layout, .. } = *self.inputs;
        match &entry.records {
            Some([inputs, outputs]) => {
                self.invocation.buffers = vec![
                    ("arguments".into(), Contents::default()),
                    ("results".into(), vec![0; self.threads * outputs.stride()].into()),
                ];
                self.invocation.arguments = vec![Contents::reference(0, 0, None), Contents::reference(1, 0, None)];
                let mut records = Contents::from(vec![0; self.threads * inputs.stride()]);
                for slot in &inputs.slots {
                    let (first, is_uniform) = (self.argument(&slot.ty, slot.parameter), self.rng.bool());
                    for thread in 0..self.threads {
                        let own = match first.references[..] {
                            _ if is_uniform || thread == 0 => first.clone(),
                            [Reference { buffer, .. }] => {
                                Contents::reference(buffer, (thread * THREAD_BYTES / 2) as i64, None)
                            }
                            _ => self.argument(&slot.ty, slot.parameter),
                        };
                        put(&mut records, thread * inputs.stride() + slot.offset, own);
                    }
                }
                self.invocation.buffers[0].1 = records;
            }
            None => {
                for (index, (parameter, place)) in
                    program.kernel().parameters.iter().zip(&program.linkage.parameters).enumerate()
                {
                    let mut argument = Contents::from(vec![0; place.bytes.len()]);
                    for leaf in layout
                        .leaves(parameter.attributes.by_value().unwrap_or(&parameter.ty))
                        .iter()
                        .filter(|leaf| leaf.bit_offset % 8 == 0)
                    {
                        put(&mut argument, leaf.bit_offset as usize / 8, self.argument(leaf.ty, index));
                    }
                    self.invocation.arguments.push(argument);
                }
            }
        }
        for (name, size) in &self.inputs.variables {
            let contents = self.contents(*size, true);
            self.invocation.variables.push((name.clone(), contents));
        }
    }

    /// A leaf of a parameter. Each pointer has a buffer of its own, so that `noalias` holds.
    fn argument(&mut self, ty: &Type, parameter: usize) -> Contents {
        match ty {
            Type::Pointer(GENERIC | GLOBAL) => {
                let buffer = self.buffer(true);
                let middle = self.invocation.buffers[buffer].1.bytes.len() as i64 / 2;
                let offset = if self.rng.u8(..4) == 0 { middle } else { 0 };
                Contents::reference(buffer, offset + if self.rng.bool() { self.skew } else { 0 }, None)
            }
            Type::Int(32) if self.inputs.membermasks.contains(&parameter) => {
                (mask(self.threads.min(32) as u32) as u32).to_le_bytes().to_vec().into()
            }
            _ => self.bits(ty).to_le_bytes()[..self.inputs.layout.store_size(ty) as usize].to_vec().into(),
        }
    }

    fn buffer(&mut self, may_point: bool) -> usize {
        let contents = self.contents((self.threads * THREAD_BYTES).clamp(BUFFER_BYTES[0], BUFFER_BYTES[1]), may_point);
        self.invocation.buffers.push((format!("buffer{}", self.invocation.buffers.len()), contents));
        self.invocation.buffers.len() - 1
    }

    /// Values of a type that the function reads, or of several.
    fn contents(&mut self, size: usize, may_point: bool) -> Contents {
        let (loaded, layout, is_mixed) = (&self.inputs.loaded, self.inputs.layout, self.rng.u8(..4) == 0);
        let (mut contents, mut ty, mut pointee) =
            (Contents::from(Vec::with_capacity(size + 16)), &loaded[self.rng.usize(..loaded.len())], None);
        while contents.bytes.len() < size {
            let at = contents.bytes.len();
            if is_mixed && at % 16 == 0 {
                ty = &loaded[self.rng.usize(..loaded.len())];
            }
            if may_point && at + 8 <= size && matches!(ty, Type::Pointer(GENERIC | GLOBAL)) {
                let buffer = *pointee.get_or_insert_with(|| self.buffer(false));
                contents.append(Contents::reference(buffer, 16 * self.rng.i64(..).rem_euclid(16), None), 8);
            } else {
                contents.bytes.extend(&self.bits(ty).to_le_bytes()[..layout.size(ty) as usize]);
            }
        }
        contents.bytes.truncate(size);
        contents
    }

    fn bits(&mut self, ty: &Type) -> u128 {
        let is_edge = self.flavour == Flavour::Edges || self.flavour == Flavour::Mixed && self.rng.bool();
        let (rng, width, constants) = (&mut self.rng, self.inputs.layout.bits(ty), &self.inputs.constants);
        let constant =
            (is_edge && !constants.is_empty() && rng.u8(..5) == 0).then(|| &constants[rng.usize(..constants.len())]);
        let bits = match (constant.filter(|(own, _)| own.format() == ty.format()), ty.format()) {
            (Some((_, bits)), _) => bits.wrapping_add_signed(rng.i128(-1..=1)),
            (_, Some(format)) if is_edge => edge_float(rng, format).into(),
            (_, Some(format)) if rng.bool() => narrow(format, f64::from(rng.i8(-8..=8))).into(),
            (_, Some(format)) => narrow(format, rng.f64() * 8.0 - 2.0).into(),
            _ if is_edge => edge_integer(rng, width),
            _ if self.flavour == Flavour::Aligned => 16 * u128::from(rng.u8(..8).saturating_sub(3)),
            _ => rng.u8(..12).into(),
        };
        bits & mask(width)
    }
}

fn edge_integer(rng: &mut Rng, width: u32) -> u128 {
    let top = rng.u32(..width);
    let magnitude = match rng.u8(..8) {
        0 => rng.u128(..3),
        1 => (1u128 << (width - 1)).wrapping_add_signed(rng.i128(-1..=1)),
        2 => (1u128 << top).wrapping_add_signed(rng.i128(-1..=1)),
        3 => rng.u128(..=2 * u128::from(width)),
        // It lies just beside a tie for the significand of some float.
        4 | 6 => {
            let (top, significands) = (top.max(rng.u32(..width)), [8, 11, 24, 53]);
            let significand = significands[rng.usize(..significands.partition_point(|&bits| bits < width).max(1))];
            (1u128 << top | 1 << top.saturating_sub(significand)).wrapping_add_signed(rng.i128(-1..=1))
        }
        5 => rng.u128(..) & mask(top),
        _ => rng.u128(..),
    };
    if rng.u8(..3) == 0 { magnitude.wrapping_neg() } else { magnitude }
}

fn edge_float(rng: &mut Rng, format: Format) -> u64 {
    let least_normal = 1 << format.fraction_bits();
    let magnitude = match rng.u8(..10) {
        0 => [0, format.infinity(), format.one()][rng.usize(..3)],
        1 => [format.infinity() | format.quiet_bit(), format.infinity() | 1, format.max_finite()][rng.usize(..3)],
        2 => [1, least_normal - 1, least_normal, rng.u64(..least_normal)][rng.usize(..4)],
        // Halves are the ties of rounding to a whole number, and powers of two the limits of the integers.
        3 => narrow(format, f64::from(rng.u8(..16)) / 2.0).saturating_add_signed(rng.i64(-1..=1)),
        4 => narrow(format, 2f64.powi(rng.i32(-2..66))).saturating_add_signed(rng.i64(-1..=1)),
        5 => format.one() | edge_integer(rng, format.fraction_bits()) as u64 & (least_normal - 1),
        6 | 7 => narrow(format, rng.f64() * 2f64.powi(rng.i32(-4..34))),
        _ => rng.u64(..),
    };
    format.magnitude(magnitude) | if rng.u8(..3) == 0 { format.sign_bit() } else { 0 }
}
