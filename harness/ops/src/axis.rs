//! A dimension and its values.

use crate::dimension::{Function, MapOperand, Predicate};
use nvconform_isa::Named;

/// The first value is the simplest: shrinking moves towards it, and an id that omits the axis means it.
#[derive(Clone, Debug)]
pub struct Axis {
    pub name: &'static str,
    pub values: Vec<String>,
    /// How many of its first values make forms of the op, whose combinations are all tested. The rest go in pairs.
    pub forms: u8,
    /// How many of its first values the first release had. The rest are additions, which must not change what a stored
    /// id or fuzzer input means: they are planned in a pass of their own, and drawn from bytes of their own.
    pub original: u8,
    /// Whether the whole axis is an addition. An id names it only at another value than its first.
    pub is_added: bool,
}

impl Axis {
    pub fn new<T: ToString>(name: &'static str, values: impl IntoIterator<Item = T>) -> Axis {
        let values: Vec<_> = values.into_iter().map(|value| value.to_string()).collect();
        Axis { name, original: values.len() as u8, values, forms: u8::MAX, is_added: false }
    }

    pub fn of<T: Named>(name: &'static str) -> Axis {
        Axis::new(name, T::ALL.iter().map(|case| case.name()))
    }

    pub fn flag(name: &'static str) -> Axis {
        Axis::new(name, ["no", "yes"])
    }

    pub fn pairwise(self) -> Axis {
        Axis { forms: 0, ..self }
    }

    /// With and without a predicate are forms; a constant one is a way for an operand to arrive.
    pub fn predicate() -> Axis {
        Axis { forms: 2, ..Axis::of::<Predicate>("predicate") }
    }

    /// An axis that the first release lacked. Its first value must be what kernels did until then.
    pub fn added(self) -> Axis {
        Axis { original: 1, is_added: true, ..self.pairwise() }
    }

    /// With one more value, which the first release lacked.
    pub fn with_addition(mut self, value: &str) -> Axis {
        self.values.push(value.into());
        self
    }

    /// For an op that takes a tensor map in these ways.
    pub fn map(ways: &[MapOperand]) -> Axis {
        Axis::new("map", ways).added()
    }

    /// For an op without results, which can be moved into a device function.
    pub fn function() -> Axis {
        Axis::of::<Function>("function").added()
    }

    pub fn position(&self, value: &str) -> Option<u8> {
        self.values.iter().position(|own| own == value).map(|index| index as u8)
    }
}

/// One value for each axis, as a family reads them.
#[derive(Clone, Copy)]
pub struct Choices<'a> {
    pub(crate) axes: &'a [Axis],
    pub(crate) values: &'a [u8],
}

impl<'a> Choices<'a> {
    pub fn text(&self, name: &str) -> Option<&'a str> {
        let index = self.axes.iter().position(|axis| axis.name == name)?;
        Some(&self.axes[index].values[usize::from(self.values[index])])
    }

    /// `None` if the family lacks the axis, or its value is no case of `T`.
    pub fn get<T: Named>(&self, name: &str) -> Option<T> {
        T::from_name(self.text(name)?)
    }

    pub fn number<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.text(name)?.parse().ok()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.text(name) == Some("yes")
    }
}
