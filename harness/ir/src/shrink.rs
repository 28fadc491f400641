//! Makes a module smaller by edits that keep it valid IR, for as long as it keeps some property.

use crate::{
    Attributes, Block, Entity, Flag, Flags, Function, Instruction, Module, Name, Op, Operand, Parameter, Type, Value,
};
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::LazyLock;

/// What the text of one entity calls another.
static LABEL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"[@%!#](?:"[^"]*"|[-$.\w]+)"#).expect("it is valid"));

/// The attributes that decide what a function is or how it is called, and so stay.
const ESSENTIAL: [&str; 6] = ["ptx_kernel", "byval", "fastcc", "coldcc", "elementtype", "immarg"];

/// What takes the place of a value whose instruction goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Replacement {
    /// An operand of the same type, which shortens the way from a fault to the result.
    Operand,
    /// A new parameter, which shortens the way from the inputs to it.
    Input,
}

impl Module {
    /// A function with all that it names.
    pub fn pruned(&self, root: &str) -> Module {
        let labels: Vec<_> =
            self.entities.iter().map(|entity| entity.label().map(|label| label.replace('"', ""))).collect();
        let places: FxHashMap<_, _> =
            labels.iter().enumerate().filter_map(|(index, label)| Some((label.as_deref()?, index))).collect();
        // Named metadata says something of the whole module, though nothing names it.
        let is_root = |label: &str| {
            label.strip_prefix('@') == Some(root)
                || label.starts_with('!') && !label[1..].starts_with(|own: char| own.is_ascii_digit())
        };
        let mut open: Vec<_> =
            (0..labels.len()).filter(|&index| labels[index].as_deref().is_none_or(is_root)).collect();
        let mut is_needed = vec![false; labels.len()];
        while let Some(index) = open.pop() {
            if !std::mem::replace(&mut is_needed[index], true) {
                open.extend(
                    LABEL
                        .find_iter(&self.entities[index].to_string())
                        .filter_map(|found| places.get(&*found.as_str().replace('"', ""))),
                );
            }
        }
        Module {
            entities: self
                .entities
                .iter()
                .zip(is_needed)
                .filter(|&(_, is_needed)| is_needed)
                .map(|(entity, _)| entity.clone())
                .collect(),
        }
    }

    /// With `is_free`, the root's parameters and its result may change.
    pub fn shrunk(&self, root: &str, is_free: bool, keeps: &mut dyn FnMut(&Module) -> bool) -> Module {
        let mut shrinker = Shrinker { module: self.clone(), root, is_free, keeps, tried: FxHashSet::default() };
        shrinker.attempt(|module| module.functions_mut().for_each(Function::name_values));
        shrinker.drop_attributes();
        loop {
            let (before, names) = (shrinker.module.clone(), shrinker.defined());
            for name in &names {
                shrinker.fold_branches(name);
                shrinker.return_early(name);
                [Replacement::Operand, Replacement::Input]
                    .into_iter()
                    .for_each(|replacement| shrinker.drop_instructions(name, replacement));
            }
            if shrinker.module == before {
                break;
            }
        }
        shrinker.drop_attributes();
        shrinker.module
    }
}

impl Function {
    fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        self.instructions_mut().flat_map(|own| &mut own.operands)
    }

    /// Numbers must ascend through a function, and names need not.
    fn name_values(&mut self) {
        let rename = |name: &mut Name| {
            *name = if name.starts_with(|own: char| own.is_ascii_digit()) {
                format!("n.{name}").into()
            } else {
                name.clone()
            }
        };
        self.parameters
            .iter_mut()
            .map(|own| &mut own.name)
            .chain(self.blocks.iter_mut().map(|own| &mut own.label))
            .for_each(rename);
        self.instructions_mut().flat_map(|own| own.result.iter_mut().chain(&mut own.labels)).for_each(rename);
        self.operands_mut().for_each(|operand| {
            if let Value::Local(name) = &mut operand.value {
                rename(name)
            }
        });
    }

    fn replace(&mut self, name: &Name, value: &Value) {
        self.operands_mut()
            .filter(|own| matches!(&own.value, Value::Local(own) if own == name))
            .for_each(|own| own.value = value.clone());
    }

    fn used(&self) -> FxHashSet<Name> {
        let name = |operand: &Operand| if let Value::Local(name) = &operand.value { Some(name.clone()) } else { None };
        self.instructions().flat_map(|own| &own.operands).filter_map(name).collect()
    }

    /// How many of its parameters, and of the values that it loads or computes, nothing uses.
    pub fn unused_values(&self) -> usize {
        let (used, computed) = (self.used(), self.instructions().filter(|own| !matches!(own.op, Op::Call(_))));
        let names = self.parameters.iter().map(|own| &own.name).chain(computed.filter_map(|own| own.result.as_ref()));
        names.filter(|&name| !used.contains(name)).count()
    }

    /// Removes the instruction at a position, unless it ends a block.
    fn remove(&mut self, mut position: usize, replacement: Replacement, is_free: bool) {
        let Some(block) = self
            .blocks
            .iter_mut()
            .find(|block| position.checked_sub(block.instructions.len()).map(|rest| position = rest).is_none())
        else {
            return;
        };
        if block.instructions[position].is_terminator() {
            return;
        }
        let Instruction { result: Some(name), ty, op, operands, .. } = block.instructions.remove(position) else {
            return;
        };
        // The operand of a phi need not be defined on the other ways to its users.
        let is_usable = |own: &Operand| {
            own.ty == ty && (op != Op::Phi || !matches!(own.value, Value::Local(_))) && own.value != Value::Poison
        };
        let mut usable = operands.into_iter().filter(is_usable).map(|own| own.value).collect::<Vec<_>>();
        usable.sort_by_key(|value| !matches!(value, Value::Local(_)));
        match usable.first().filter(|_| replacement == Replacement::Operand) {
            Some(value) => self.replace(&name, value),
            None if is_free => self.parameters.push(Parameter { ty, attributes: Attributes::default(), name }),
            None => self.replace(&name, &Value::Zero),
        }
    }

    /// Removes the blocks that nothing leads to, and joins those that follow each other.
    fn tidy_blocks(&mut self) {
        let (mut reached, mut open) = (FxHashSet::default(), vec![self.blocks[0].label.clone()]);
        let successors = |block: &Block| block.instructions.last().map_or(Vec::new(), |last| last.labels.clone());
        while let Some(label) = open.pop() {
            open.extend(
                self.blocks
                    .iter()
                    .filter(|block| block.label == label && !reached.contains(&label))
                    .flat_map(successors),
            );
            reached.insert(label);
        }
        self.blocks.retain(|block| reached.contains(&block.label));
        let edges: Vec<_> = self
            .blocks
            .iter()
            .flat_map(|block| successors(block).into_iter().map(|to| (block.label.clone(), to)))
            .collect();
        let sources =
            |to: &Name| edges.iter().filter(|edge| edge.1 == *to).map(|edge| edge.0.clone()).collect::<Vec<_>>();
        for Block { label, instructions } in &mut self.blocks {
            for phi in instructions.iter_mut().filter(|own| own.op == Op::Phi) {
                let incoming =
                    |from: Name| Some((phi.operands[phi.labels.iter().position(|own| *own == from)?].clone(), from));
                (phi.operands, phi.labels) = sources(label).into_iter().filter_map(incoming).unzip();
            }
        }
        let is_straight = |(from, to): &&(Name, Name)| {
            from != to && sources(to).len() == 1 && edges.iter().filter(|edge| edge.0 == *from).count() == 1
        };
        let Some((from, to)) = edges.iter().find(is_straight) else { return };
        let joined = self.blocks.extract_if(.., |block| block.label == *to).flat_map(|block| block.instructions);
        let (phis, rest): (Vec<_>, Vec<_>) = joined.partition(|own| own.op == Op::Phi);
        if let Some(block) = self.blocks.iter_mut().find(|block| block.label == *from) {
            block.instructions.splice(block.instructions.len() - 1.., rest);
        }
        phis.iter()
            .filter_map(|phi| Some((phi.result.as_ref()?, phi.operands.first()?)))
            .for_each(|(name, own)| self.replace(name, &own.value));
        self.instructions_mut()
            .flat_map(|own| &mut own.labels)
            .filter(|label| *label == to)
            .for_each(|label| *label = from.clone());
        self.tidy_blocks();
    }

    /// Removes what is computed and never used.
    fn drop_dead(&mut self, is_free: bool) {
        let (used, count) = (self.used(), self.instructions().count());
        let is_dead = |own: &Instruction| {
            let has_effect = match &own.op {
                Op::Load(access) => access.atomicity.is_some() || own.flags.has(Flag::Volatile),
                op => matches!(op, Op::Call(_) | Op::Modify(..) | Op::CompareExchange(..) | Op::NextArgument),
            };
            !has_effect && own.result.as_ref().is_some_and(|name| !used.contains(name))
        };
        self.blocks.iter_mut().for_each(|block| block.instructions.retain(|own| !is_dead(own)));
        match self.instructions().count() {
            left if left < count => self.drop_dead(is_free),
            _ => self.parameters.retain(|own| !is_free || used.contains(&own.name)),
        }
    }
}

struct Shrinker<'a> {
    module: Module,
    root: &'a str,
    is_free: bool,
    keeps: &'a mut dyn FnMut(&Module) -> bool,
    /// Many edits come to the same text, and each try runs a compiler.
    tried: FxHashSet<String>,
}

impl Shrinker<'_> {
    fn defined(&self) -> Vec<String> {
        self.module.functions().filter(|own| own.is_defined()).map(|own| own.plain_name().into()).collect()
    }

    fn size(&self, name: &str) -> usize {
        self.module.function(name).map_or(0, |function| function.instructions().count())
    }

    fn attempt(&mut self, edit: impl FnOnce(&mut Module)) -> bool {
        let mut candidate = self.module.clone();
        edit(&mut candidate);
        let candidate = candidate.pruned(self.root);
        let is_kept = candidate != self.module && self.tried.insert(candidate.to_string()) && (self.keeps)(&candidate);
        if is_kept {
            self.module = candidate;
        }
        is_kept
    }

    /// `edit` is told whether the function's type may change.
    fn attempt_in(&mut self, name: &str, edit: impl FnOnce(&mut Function, bool)) -> bool {
        let is_free = self.is_free && name == self.root;
        self.attempt(|module| {
            if let Some(function) = module.functions_mut().find(|own| own.plain_name() == name) {
                edit(function, is_free);
                function.drop_dead(is_free);
            }
        })
    }

    /// Each kind in all of the module at once.
    fn drop_attributes(&mut self) {
        let keep_essential = |attributes: &mut Attributes| attributes.0.retain(|own| ESSENTIAL.contains(&&*own.name));
        let edits: [&dyn Fn(&mut Module); 5] = [
            &|module| {
                module.entities.retain(|entity| !matches!(entity, Entity::Text(text) if text.text.starts_with("source_filename") || text.text.starts_with("!llvm.") || text.text.starts_with("!nvvm")));
                module.instructions_mut().for_each(|own| own.metadata.clear());
                for function in module.functions_mut() {
                    function.suffix.0.retain(|own| !own.text.starts_with('!'));
                }
            },
            &|module| module.functions_mut().for_each(|own| keep_essential(&mut own.suffix)),
            &|module| {
                module
                    .functions_mut()
                    .flat_map(|own| own.parameters.iter_mut().map(|own| &mut own.attributes).chain([&mut own.prefix]))
                    .for_each(keep_essential)
            },
            &|module| module.instructions_mut().for_each(|own| own.flags = Flags::default()),
            &|module| {
                module.entities.retain(
                    |entity| !matches!(entity, Entity::Text(text) if text.text.starts_with("target datalayout")),
                )
            },
        ];
        if !self.attempt(|module| edits.iter().for_each(|edit| edit(module))) {
            edits.iter().for_each(|edit| _ = self.attempt(edit));
        }
    }

    fn fold_branches(&mut self, name: &str) {
        for block in (0..self.module.function(name).map_or(0, |function| function.blocks.len())).rev() {
            let last = self.module.function(name).and_then(|own| own.blocks.get(block)?.instructions.last());
            (0..last.map_or(0, |last| last.labels.len())).any(|side| {
                self.attempt_in(name, |function, _| {
                    let last = function.blocks.get_mut(block).and_then(|block| block.instructions.last_mut());
                    if let Some(last) = last.filter(|last| last.labels.len() > 1) {
                        (last.op, last.operands, last.labels, last.metadata) =
                            (Op::Branch, Vec::new(), vec![last.labels[side].clone()], Vec::new());
                    }
                    function.tidy_blocks();
                })
            });
            // Folding may leave a loop with no way out, which only a return undoes.
            self.attempt_in(name, |function, _| {
                let last = function.blocks.get_mut(block).and_then(|block| block.instructions.last_mut());
                if let Some(last) = last.filter(|last| !last.labels.is_empty()) {
                    let zero = Operand { ty: function.result.clone(), value: Value::Zero };
                    let operands = Vec::from_iter((zero.ty != Type::Void).then_some(zero));
                    (last.op, last.operands, last.labels, last.metadata) =
                        (Op::Return, operands, Vec::new(), Vec::new());
                }
                function.tidy_blocks();
            });
        }
    }

    /// Searches for the first value of the entry block that can be the result.
    fn return_early(&mut self, name: &str) {
        let Some(function) = self.module.function(name).filter(|_| self.is_free && name == self.root) else { return };
        let values: Vec<_> = function.blocks[0].instructions.iter().filter_map(|own| own.result.clone()).collect();
        let (mut first, mut end) = (0, values.len());
        while first < end {
            let middle = first.midpoint(end);
            let is_kept = self.attempt_in(name, |function, _| {
                let instructions = &mut function.blocks[0].instructions;
                let Some(position) = instructions.iter().position(|own| own.result.as_ref() == Some(&values[middle]))
                else {
                    return;
                };
                let Instruction { ty, line, .. } = instructions[position].clone();
                let (operands, (flags, labels, metadata)) =
                    (vec![Operand { ty: ty.clone(), value: Value::Local(values[middle].clone()) }], Default::default());
                instructions.splice(
                    position + 1..,
                    [Instruction {
                        result: None,
                        ty: Type::Void,
                        op: Op::Return,
                        flags,
                        operands,
                        labels,
                        metadata,
                        line,
                    }],
                );
                (function.result, function.prefix) = (ty, Attributes::default());
                function.tidy_blocks();
            });
            if is_kept { end = middle } else { first = middle + 1 }
        }
    }

    /// In runs that get shorter, and from the end, since what a dropped user alone needed goes with it.
    fn drop_instructions(&mut self, name: &str, replacement: Replacement) {
        let mut length = self.size(name).div_ceil(2);
        while length > 0 {
            let mut end = self.size(name);
            while end > 0 {
                let start = end.saturating_sub(length);
                self.attempt_in(name, |function, is_free| {
                    (start..end).rev().for_each(|position| function.remove(position, replacement, is_free))
                });
                end = start.min(self.size(name));
            }
            length = length.min(self.size(name)) / 2;
        }
    }
}
