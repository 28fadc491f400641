//! The values that operands take.
//!
//! Each type has a few *core* values, which two operands take in every combination, and many more *fine* ones, which
//! fill the other rows: the edges of narrower types, and the ties of every narrower precision with their neighbours.

use super::ROWS;
use nvconform_numerics::float::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Predicate,
    Integer,
    /// A shift, a position or a length in bits.
    Amount,
    Float(Format),
}

/// The type of an operand: `count` elements of `width` bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    class: Class,
    width: u32,
    count: u32,
}

impl Kind {
    /// From a type of PTX, or `amount`.
    pub fn named(name: &str) -> Kind {
        let (element, count) =
            name.split_once('x').map_or((name, 1), |(element, count)| (element, count.parse().expect("a count")));
        let (class, width) = match element {
            "pred" => (Class::Predicate, 1),
            "amount" => (Class::Amount, 32),
            "f64" => (Class::Float(Format::F64), 64),
            "f32" | "tf32" => (Class::Float(Format::F32), 32),
            "f16" => (Class::Float(Format::F16), 16),
            "bf16" => (Class::Float(Format::Bf16), 16),
            // The narrow formats have so few values that they take them all, as a byte does.
            "e2m1" => (Class::Integer, 4),
            "e5m2" | "e4m3" | "e3m2" | "e2m3" | "ue8m0" | "ue5m3" | "s2f6" => (Class::Integer, 8),
            _ => (Class::Integer, element[1..].parse().expect("a template names only known types")),
        };
        Kind { class, width, count }
    }

    pub fn bits(&self) -> u32 {
        self.width * self.count
    }

    /// For a float, the bits of one element and of its infinity.
    pub fn float_layout(&self) -> Option<(u32, u64)> {
        if let Class::Float(format) = self.class { Some((self.width, format.infinity())) } else { None }
    }

    pub fn bytes(&self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    /// The core values of an element, and the fine ones.
    fn values(self, rng: &mut fastrand::Rng) -> [Vec<u128>; 2] {
        let lists = match self.class {
            Class::Predicate => [vec![0, 1], vec![0, 1]],
            Class::Amount => [
                vec![0, 1, 7, 8, 15, 16, 17, 24, 31, 32, 33, 63, 64, 65, 255, 256, 1 << 31, u128::MAX],
                (0..72).collect(),
            ],
            Class::Integer => integers(self.width, rng),
            Class::Float(format) => floats(format, rng),
        };
        lists.map(|list| {
            let mut seen = std::collections::HashSet::new();
            list.into_iter()
                .map(|value| value & u128::MAX >> (128 - self.width))
                .filter(|&value| seen.insert(value))
                .collect()
        })
    }
}

fn integers(width: u32, rng: &mut fastrand::Rng) -> [Vec<u128>; 2] {
    let top = 1 << (width - 1);
    let core = [0, 1, 2, 3, 0x7F, 0x80, 0xFF, 0x7FFF, 0x8000, 0xFFFF, 0x80_0000, top - 1, top, top + 1, u128::MAX / 3];
    let core = core
        .into_iter()
        .chain([1, 2, 3, 0x81, 0x8001].map(u128::wrapping_neg))
        .chain([rng.u128(..), rng.u128(..)])
        .collect();
    if width <= 8 {
        return [core, (0..256).collect()];
    }
    // A conversion to a float has its ties that many bits below the leading one.
    let ties = |power: u32| [8, 11, 24, 53].into_iter().filter_map(move |precision| power.checked_sub(precision));
    let rounding = (0..width)
        .rev()
        .step_by(5)
        .flat_map(|power| ties(power).flat_map(move |tie| [1_u128, 3].map(|odd| 1 << power | odd << tie)));
    let around =
        (0..width).map(|power| 1 << power).chain(rounding).flat_map(|value: u128| [value - 1, value, value + 1]);
    [core, around.flat_map(|value| [value, value.wrapping_neg()]).chain((0..64).map(|_| rng.u128(..))).collect()]
}

fn floats(format: Format, rng: &mut fastrand::Rng) -> [Vec<u128>; 2] {
    let (fraction_bits, bias) = (format.fraction_bits(), (1 << (format.exponent_bits() - 1)) - 1);
    let (unit, sign) = (1_u128 << fraction_bits, u128::from(format.sign_bit()));
    let power = |exponent: i32| (exponent + bias).clamp(0, 2 * bias) as u128 * unit;
    let (one, infinity) = (power(0), u128::from(format.infinity()));
    let signed =
        [0, 1, unit - 1, unit, one - 1, one, one + 1, power(1) + unit / 2, infinity - 1, infinity, infinity + unit / 2];
    let others = [infinity + 1, power(-1), power(-1 - fraction_bits as i32)];
    let core = signed.into_iter().flat_map(|value| [value, value | sign]).chain(others).collect();

    // Where integers and the narrower formats overflow, and where those turn subnormal and vanish.
    let exponents = [
        -150, -149, -134, -127, -126, -25, -24, -17, -15, -14, -10, -7, -6, -3, -2, -1, 0, 1, 2, 4, 6, 7, 8, 14, 15,
        16, 23, 30, 31, 32, 62, 63, 64, 126, 127, 128,
    ];
    let mut fine = Vec::new();
    for exponent in exponents {
        fine.extend([
            power(exponent),
            power(exponent) + 1,
            power(exponent) + unit - 1,
            power(exponent) + rng.u128(..unit),
        ]);
        for tie in [0, 1, 2, 3, 7, 10, 23].into_iter().filter_map(|kept| fraction_bits.checked_sub(kept + 1)) {
            // The bits that are kept are even, or all ones, so that rounding up carries into the exponent.
            let at = power(exponent) + if rng.bool() { 1 << tie } else { unit - (1 << tie) };
            fine.extend([at, at + rng.u128(..2) * 2 - 1]);
        }
    }
    let fine = fine.into_iter().map(|value| value | if rng.u8(..3) == 0 { sign } else { 0 }).collect();
    [core, fine]
}

/// The columns for operands of these kinds.
pub fn table(kinds: &[Kind]) -> Vec<u8> {
    let (mut rng, mut table) = (fastrand::Rng::with_seed(0), Vec::new());
    let values: Vec<_> = kinds.iter().map(|kind| kind.values(&mut rng)).collect();
    let combinations: usize = values.iter().take(2).map(|[core, _]| core.len()).product();
    for (position, (kind, [core, fine])) in kinds.iter().zip(&values).enumerate() {
        for row in 0..ROWS {
            let lowest = match (position, row.checked_sub(combinations)) {
                (0, None) => core[row % core.len()],
                (1, None) => core[row / values[0][0].len()],
                (_, None) => core[rng.usize(..core.len())],
                (0, Some(later)) if kinds.len() == 1 && later < fine.len() => fine[later],
                _ => fine[rng.usize(..fine.len())],
            };
            let mut any = || [core, fine].map(|list| list[rng.usize(..list.len())])[rng.usize(..2)];
            let packed = (1..kind.count).fold(lowest, |packed, index| packed | any() << (index * kind.width));
            table.extend(&packed.to_le_bytes()[..kind.bytes()]);
        }
    }
    table
}

#[test]
fn two_operands_meet_in_every_pair_of_core_values() {
    let table = table(&[Kind::named("f32"); 2]);
    let rows: std::collections::HashSet<_> = (0..ROWS).map(|row| super::row_of(&[4, 4], &table, row)).collect();
    let special = [0, 1, 0x3F80_0000, 0x7F80_0000, 0x7FC0_0000].into_iter().flat_map(|bits| [bits, bits | 1 << 31]);
    for (a, b) in special.clone().flat_map(|a| special.clone().map(move |b| (a, b))) {
        assert!(rows.contains(&vec![a, b]), "{a:x} {b:x}");
    }
}
