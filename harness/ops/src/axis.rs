//! A dimension and its values.

use crate::dimension::Predicate;
use nvconform_isa::Named;

/// The first value is the simplest: shrinking moves towards it, and an id that omits the axis means it.
#[derive(Clone, Debug)]
pub struct Axis {
    pub name: &'static str,
    pub values: Vec<String>,
    /// How many of its first values make forms of the op, whose combinations are all tested. The rest go in pairs.
    pub forms: u8,
}

impl Axis {
    pub fn new<T: ToString>(name: &'static str, values: impl IntoIterator<Item = T>) -> Axis {
        Axis { name, values: values.into_iter().map(|value| value.to_string()).collect(), forms: u8::MAX }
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
