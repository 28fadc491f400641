//! A kernel: one value for each dimension of a family.

use crate::{
    Around, Broken, Class, Family, Generator, Operands, Program, Route,
    axis::{Axis, Choices},
    builder::Builder,
    dimension::{DEFAULT_VERSION, Function, MapOperand, Pointers, Predicate, Retyping, Style, is_common},
    families,
    family::Form,
    rules::Rules,
};
use nvconform_isa::{Feature, Layer, Named, PtxVersion, Target, serde_by_text};
use std::fmt;

pub(crate) const MAX_AXES: usize = 20;
pub(crate) type Values = [u8; MAX_AXES];

/// It displays as its id, which names every dimension but the added ones that are at their first value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kernel {
    family: usize,
    pub(crate) values: Values,
    target: Target,
    version: PtxVersion,
}

impl Kernel {
    /// `None` if these values do not go together.
    pub(crate) fn new(family: &Family, mut values: Values) -> Option<Kernel> {
        let choices = Choices { axes: &family.axes, values: &values };
        let rules = rules_of(family, choices)?;
        let usual = rules.usual_target()?;
        let target = choices.number("target").unwrap_or(usual);
        let lowest = rules.lowest_version(target);
        let unnamed = choices.text("ptx") == Some(DEFAULT_VERSION);
        let version = if unnamed { target.first_version() } else { choices.number("ptx").unwrap_or(lowest) };

        let route: Route = choices.get("route")?;
        let unmet = |needs: &[Feature]| Feature::unmet(needs, target, version).is_some();
        let (map, in_kernel) = (MapOperand::read(choices), choices.get("function") != Some(Function::Device));
        let mut scaffolding = rules.scaffolding.clone();
        scaffolding.retain(|&need| need != Feature::TensorMapFence || map == MapOperand::Global);
        let runs = classify(&rules, choices, target, version) == Class::Valid && !unmet(&scaffolding);
        // Only one thing is wrong at a time, and the op must be alone for the blame to be its own.
        let one_flaw = rules.broken.as_ref().is_none_or(|broken| {
            broken.layer == route.spelling()
                && !unmet(&rules.needs)
                && choices.get("operands") == Some(Operands::Loaded)
                && map == MapOperand::Global
                && in_kernel
        });
        // An op that never runs may be deleted, and a constant predicate can fail for reasons of its own.
        let constant = matches!(choices.get("predicate"), Some(Predicate::False | Predicate::True));
        let masked = constant && (rules.broken.is_some() || unmet(&rules.needs));
        if !target.exists_in(version) || !one_flaw || masked || (!runs && choices.get("around") != Some(Around::Bare)) {
            return None;
        }
        // One kernel has one spelling.
        values[family.axis("target")] *= u8::from(target != usual);
        values[family.axis("ptx")] *= u8::from(unnamed || version != lowest);
        Some(Kernel { family: family.index, values, target, version })
    }

    /// As [`Kernel::new`], but a kernel that cannot run becomes bare.
    pub(crate) fn settle(family: &Family, mut values: Values) -> Option<Kernel> {
        Kernel::new(family, values).or_else(|| {
            values[family.axis("around")] = 0;
            Kernel::new(family, values)
        })
    }

    pub fn family(&self) -> &'static Family {
        &families()[self.family]
    }

    fn choices(&self) -> Choices<'_> {
        Choices { axes: &self.family().axes, values: &self.values }
    }

    fn common<T: Named>(&self, axis: &str) -> T {
        self.choices().get(axis).expect("every family has the common axes")
    }

    fn form(&self) -> Box<dyn Form> {
        (self.family().definition.form)(self.choices()).expect("a kernel's form exists")
    }

    pub(crate) fn rules(&self) -> Rules {
        rules_of(self.family(), self.choices()).expect("a kernel's form exists")
    }

    pub fn target(&self) -> Target {
        self.target
    }

    pub fn version(&self) -> PtxVersion {
        self.version
    }

    pub fn route(&self) -> Route {
        self.common("route")
    }

    pub fn around(&self) -> Around {
        self.common("around")
    }

    pub fn operands(&self) -> Operands {
        self.common("operands")
    }

    pub fn optimised(&self) -> bool {
        self.choices().text("opt") == Some("O2")
    }

    pub fn short_pointers(&self) -> bool {
        self.choices().flag("short")
    }

    /// Whether the compiler is told the PTX version. If not, [`Kernel::version`] is the first that has the target.
    pub fn names_version(&self) -> bool {
        self.choices().text("ptx") != Some(DEFAULT_VERSION)
    }

    /// Whether the compilers get its program [outlined](Program::outlined).
    pub fn calls_device_function(&self) -> bool {
        self.choices().get("function") == Some(Function::Device)
    }

    /// Whether it has a value that the first release lacked.
    pub fn has_addition(&self) -> bool {
        self.family().axes.iter().zip(self.values).any(|(axis, value)| value >= axis.original)
    }

    /// Whether it has the code to run on data.
    pub fn runs(&self) -> bool {
        self.around() != Around::Bare
    }

    /// How many data sets it is worth. Under a false predicate, all are alike.
    pub fn data_sets(&self) -> usize {
        if self.choices().get("predicate") == Some(Predicate::False) { 1 } else { self.family().definition.data_sets }
    }

    pub fn class(&self) -> Class {
        classify(&self.rules(), self.choices(), self.target, self.version)
    }

    /// The MLIR op's name or, for what MLIR cannot say, the intrinsic's.
    pub fn op(&self) -> &'static str {
        let (mlir, intrinsic) = self.form().names();
        if self.rules().broken.is_some_and(|broken| broken.layer == Layer::Llvm) {
            intrinsic
        } else {
            mlir.unwrap_or(intrinsic)
        }
    }

    /// The same kernel with one value changed, if it exists.
    pub fn with(&self, axis: &str, value: &str) -> Option<Kernel> {
        let (family, mut values) = (self.family(), self.values);
        values[family.axis(axis)] = family.axes[family.axis(axis)].position(value)?;
        Kernel::new(family, values)
    }

    /// What kernels with the same reference have in common: this one without its way through the compilers.
    pub fn reference_key(&self) -> Kernel {
        let mut values = self.values;
        for (value, axis) in values.iter_mut().zip(&self.family().axes) {
            *value *= u8::from(!["route", "opt", "short", "function"].contains(&axis.name));
        }
        Kernel { values, ..*self }
    }

    fn described(&self, keep: impl Fn(&Axis, u8) -> bool) -> Vec<(&'static str, String)> {
        let kept = self.family().axes.iter().zip(self.values).filter(|&(axis, value)| keep(axis, value));
        kept.map(|(axis, value)| match axis.name {
            "target" => (axis.name, self.target.to_string()),
            "ptx" if self.names_version() => (axis.name, self.version.to_string()),
            _ => (axis.name, axis.values[usize::from(value)].clone()),
        })
        .collect()
    }

    pub fn dimensions(&self) -> Vec<(&'static str, String)> {
        self.described(|_, _| true)
    }

    /// The dimensions that are not at their simplest.
    pub fn essentials(&self) -> Vec<(&'static str, String)> {
        self.described(|_, value| value != 0)
    }

    /// The op's own form and its flaw, as in an id.
    pub fn form_id(&self) -> String {
        join(&self.described(|axis, value| axis.forms > 0 || (axis.name == "flaw" && value != 0)))
    }

    fn style(&self) -> Style {
        Style::new(self.choices(), self.family().retyping(self.choices())).expect("every family has the common axes")
    }

    pub fn program(&self) -> Program {
        Builder::build(&*self.form(), self.style())
    }

    /// Whether it tests several ops together.
    pub fn is_composite(&self) -> bool {
        !self.form().parts().is_empty()
    }

    /// The kernels of other families that test this one's steps alone, in the same way.
    pub fn parts(&self) -> Vec<Kernel> {
        let common = join(&self.described(|axis, value| is_common(axis.name) || (axis.is_added && value != 0)));
        self.form().parts().into_iter().filter_map(|part| format!("{part},{common}").parse().ok()).collect()
    }

    /// The kernel without the op under test.
    pub fn control(&self) -> Program {
        Builder::build(&*self.form(), Style { control: true, ..self.style() })
    }

    /// What makes this kernel's data, for a program with that interface.
    pub fn generator(&self, interface: crate::Interface) -> Generator {
        Generator::new(self.form(), interface, self.style().maps, self.target)
    }

    /// Another way to the same result, in older instructions, with the lowest target and version that run it.
    /// On the data of `original`'s generator, it must leave the same memory.
    pub fn twin(&self, original: &crate::Interface) -> Option<(Program, Generator, Target, PtxVersion)> {
        let form = self.form().twin()?;
        let style = Style { operands: Operands::Loaded, pointers: Pointers::Loaded, ..self.style() };
        let program = Builder::build(&*form, style);
        let rules = form.rules();
        let target = rules.usual_target()?;
        let version = rules.lowest_version(target);
        let interface = crate::Interface { pins: original.pins.clone(), ..program.interface.clone() };
        Some((program, Generator::new(form, interface, style.maps, target), target, version))
    }
}

fn rules_of(family: &Family, choices: Choices) -> Option<Rules> {
    let form = (family.definition.form)(choices)?;
    let rules = form.rules();
    match family.retyping(choices) {
        None => Some(rules),
        Some(retyping) if rules.broken.is_some() || !form.has_operand(retyping.operand) => None,
        Some(retyping) => Some(rules.broken(Some(Broken::in_mlir(Retyping::rule(retyping)).tolerable()))),
    }
}

fn classify(rules: &Rules, choices: Choices, target: Target, version: PtxVersion) -> Class {
    match (&rules.broken, Feature::unmet(&rules.needs, target, version)) {
        (Some(broken), _) => Class::IllFormed(broken.clone()),
        _ if rules.cannot_run || choices.get("operands") == Some(Operands::Forbidden) => Class::BadConstant,
        (_, Some(unmet)) => Class::WrongTarget(unmet),
        (_, None) => Class::Valid,
    }
}

fn join(dimensions: &[(&str, String)]) -> String {
    dimensions.iter().map(|(axis, value)| format!("{axis}={value}")).collect::<Vec<_>>().join(",")
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.family().name(), join(&self.described(|axis, value| !axis.is_added || value != 0)))
    }
}

serde_by_text!(Kernel);
