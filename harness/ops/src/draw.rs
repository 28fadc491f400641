//! Data as named choices.
//!
//! A family draws each choice from a range that the earlier ones fix, so whatever is drawn is valid. The same code
//! then serves random data, a stored case, and shrinking, which only has to lower one choice and draw again.

use arbitrary::Unstructured;
use nvconform_isa::Named;
use serde::{Deserialize, Serialize};
use std::{borrow::Cow, collections::BTreeMap, fmt, ops::RangeInclusive};

/// A choice or an operand, such as `hint` or `coordinate2`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Name {
    index: Option<u8>,
    pub(crate) stem: Cow<'static, str>,
}

impl From<&'static str> for Name {
    fn from(stem: &'static str) -> Name {
        Name { stem: stem.into(), index: None }
    }
}

impl From<(&'static str, usize)> for Name {
    fn from((stem, index): (&'static str, usize)) -> Name {
        Name { stem: stem.into(), index: Some(index as u8) }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.stem)?;
        self.index.map_or(Ok(()), |index| write!(f, "{index}"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a whole number or a word in quotes")]
pub enum Setting {
    Number(i64),
    Word(String),
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Setting::Number(number) => write!(f, "{number}"),
            Setting::Word(word) => write!(f, "{word}"),
        }
    }
}

/// The choices of one data set. One that is left out takes its simplest value.
pub type Data = BTreeMap<String, Setting>;

/// A choice that was made, with the simpler settings to try for it.
#[derive(Clone, Debug)]
pub struct Knob {
    pub name: String,
    pub setting: Setting,
    pub simpler: Vec<Setting>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("`{name}` {problem}")]
pub struct DataError {
    pub name: String,
    pub problem: String,
}

/// Where choices come from.
#[derive(Clone, Copy)]
pub enum Entropy<'a> {
    /// Two bytes for each choice; when they run out, the simplest values.
    Bytes(&'a [u8]),
    /// A setting that is out of range becomes the nearest one in range, and is reported.
    Stored(&'a Data),
}

pub struct Draw<'a> {
    bytes: Unstructured<'a>,
    stored: Option<&'a Data>,
    /// The values that the kernel has as constants.
    pins: Cow<'a, [(Name, i64)]>,
    pub(crate) knobs: Option<Vec<Knob>>,
    pub(crate) error: Option<DataError>,
}

/// The multiples of `step` in a range. `rarity` is how many draws it takes to leave the simplest one.
#[derive(Clone, Copy)]
pub struct Span {
    low: i64,
    count: i64,
    step: i64,
    rarity: u16,
}

impl From<RangeInclusive<i64>> for Span {
    fn from(range: RangeInclusive<i64>) -> Span {
        Span::multiples(1, range)
    }
}

impl Span {
    /// The range starts at a multiple.
    pub fn multiples(step: i64, range: RangeInclusive<i64>) -> Span {
        Span { low: *range.start(), count: (range.end() - range.start()).max(0) / step + 1, step, rarity: 1 }
    }

    pub fn one_in(rarity: u16, range: RangeInclusive<i64>) -> Span {
        Span { rarity, ..range.into() }
    }

    fn nth(self, index: i64) -> i64 {
        self.low + index * self.step
    }

    fn nearest(self, value: i64) -> i64 {
        (value.saturating_sub(self.low) / self.step).clamp(0, self.count - 1)
    }
}

impl<'a> Draw<'a> {
    pub(crate) fn new(entropy: Entropy<'a>, pins: &'a [(Name, i64)], record: bool) -> Draw<'a> {
        let (bytes, stored) = match entropy {
            Entropy::Bytes(bytes) => (bytes, None),
            Entropy::Stored(data) => (&[][..], Some(data)),
        };
        Draw { bytes: Unstructured::new(bytes), stored, pins: pins.into(), knobs: record.then(Vec::new), error: None }
    }

    pub fn pinned(&self, name: impl Into<Name>) -> Option<i64> {
        let name = name.into();
        self.pins.iter().find(|(pin, _)| *pin == name).map(|&(_, value)| value)
    }

    /// Fixes a later choice, because a constant of the kernel stands for it.
    pub fn pin(&mut self, name: impl Into<Name>, value: i64) {
        self.pins.to_mut().push((name.into(), value));
    }

    /// How far from the simplest of `count` choices to go.
    fn roll(&mut self, count: usize, rarity: u16) -> usize {
        let roll: u16 = self.bytes.arbitrary().unwrap_or(0);
        if roll % rarity == rarity - 1 { usize::from(roll / rarity) % count } else { 0 }
    }

    fn complain(&mut self, name: &Name, problem: String) {
        self.error.get_or_insert(DataError { name: name.to_string(), problem });
    }

    pub fn number(&mut self, name: impl Into<Name>, span: impl Into<Span>) -> i64 {
        self.distinct(name, span, &[])
    }

    /// A random value avoids `taken` if the span has room, so that two swapped operands show.
    pub fn distinct(&mut self, name: impl Into<Name>, span: impl Into<Span>, taken: &[i64]) -> i64 {
        let (name, span) = (name.into(), span.into());
        if let Some(value) = self.pinned(name.clone()) {
            return value;
        }
        let simplest = span.nearest(0);
        let index = match self.stored.map(|data| data.get(&name.to_string())) {
            None => {
                let start = simplest + self.roll(span.count as usize, span.rarity) as i64;
                let mut candidates = (start..start + span.count).map(|index| index % span.count);
                candidates.find(|&index| !taken.contains(&span.nth(index))).unwrap_or(start % span.count)
            }
            Some(None) => simplest,
            Some(Some(setting)) => {
                let index = if let Setting::Number(value) = setting { span.nearest(*value) } else { simplest };
                if *setting != Setting::Number(span.nth(index)) {
                    let steps = if span.step == 1 { String::new() } else { format!(" in steps of {}", span.step) };
                    self.complain(
                        &name,
                        format!(
                            "is {setting}, but here it must be {} to {}{steps}",
                            span.low,
                            span.nth(span.count - 1)
                        ),
                    );
                }
                index
            }
        };
        if let Some(knobs) = &mut self.knobs {
            let mut simpler = vec![simplest, simplest + (index - simplest) / 2, index - (index - simplest).signum()];
            simpler.retain(|&other| other != index);
            simpler.dedup();
            let setting = |index| Setting::Number(span.nth(index));
            knobs.push(Knob {
                name: name.to_string(),
                setting: setting(index),
                simpler: simpler.into_iter().map(setting).collect(),
            });
        }
        span.nth(index)
    }

    /// One of the `options` that is `allowed`; the first is the simplest. At least one must be.
    pub fn pick<T: Named>(&mut self, name: &'static str, rarity: u16, options: &[T], allowed: impl Fn(T) -> bool) -> T {
        let options = || options.iter().copied().filter(|&option| allowed(option));
        let word = |option: T| Setting::Word(option.name().into());
        let index = match self.stored.map(|data| data.get(name)) {
            None => self.roll(options().count(), rarity),
            Some(None) => 0,
            Some(Some(setting)) => options().position(|option| word(option) == *setting).unwrap_or_else(|| {
                let names: Vec<_> = options().map(T::name).collect();
                self.complain(&name.into(), format!("is {setting}, but here it must be one of {}", names.join(", ")));
                0
            }),
        };
        let choice = options().nth(index).expect("a family allows at least one option");
        if let Some(knobs) = &mut self.knobs {
            knobs.push(Knob {
                name: name.into(),
                setting: word(choice),
                simpler: options().take(index).map(word).collect(),
            });
        }
        choice
    }

    /// True about once in `rarity` draws.
    pub fn chance(&mut self, name: &'static str, rarity: u16) -> bool {
        self.number(name, Span::one_in((rarity / 2).max(1), 0..=1)) == 1
    }
}
