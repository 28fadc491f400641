//! The types of generated values, and the bits that they start with.

use fastrand::Rng;
use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Integer(u32),
    Half,
    BFloat,
    Float,
    Double,
}

/// A scalar if it has one lane, and otherwise a vector.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Ty {
    pub element: Element,
    pub lanes: u32,
}

impl Ty {
    pub fn integer(bits: u32) -> Ty {
        Ty { element: Element::Integer(bits), lanes: 1 }
    }

    pub fn with(self, element: Element) -> Ty {
        Ty { element, ..self }
    }

    pub fn with_bits(self, bits: u32) -> Ty {
        self.with(Element::Integer(bits))
    }

    pub fn scalar(self) -> Ty {
        Ty { lanes: 1, ..self }
    }

    pub fn is_integer(self) -> bool {
        matches!(self.element, Element::Integer(_))
    }

    /// Of one element.
    pub fn bits(self) -> u32 {
        match self.element {
            Element::Integer(bits) => bits,
            Element::Half | Element::BFloat => 16,
            Element::Float => 32,
            Element::Double => 64,
        }
    }

    /// The type that holds it in memory with no undefined bits.
    pub fn widened(self) -> Ty {
        if self.is_integer() { self.with_bits(self.bits().next_power_of_two().max(8)) } else { self }
    }

    pub fn bytes(self) -> usize {
        (self.widened().bits() / 8 * self.lanes) as usize
    }

    /// The bits of one element, often at an edge.
    pub fn draw(self, rng: &mut Rng) -> u128 {
        let fraction = match self.element {
            Element::Integer(bits) => return draw_integer(rng, bits),
            Element::Half => 10,
            Element::BFloat => 7,
            Element::Float => 23,
            Element::Double => 52,
        };
        let highest = (1u128 << (self.bits() - 1 - fraction)) - 1;
        let exponent = match rng.u8(..16) {
            0 | 1 => rng.u128(..2),
            2 => highest - rng.u128(..2),
            3 | 4 => rng.u128(..highest),
            _ => highest / 2 + rng.u128(..10) - 3,
        };
        let digits = if rng.bool() { rng.u128(..8) << (fraction - 3) } else { draw_integer(rng, fraction) };
        u128::from(rng.u8(..3) == 0) << (self.bits() - 1) | exponent << fraction | digits
    }

    pub fn literal(self, bits: u128) -> String {
        match self.element {
            Element::Integer(_) => bits.to_string(),
            Element::Half => format!("0xH{bits:04X}"),
            // The x86 back end quiets a signalling NaN that is a constant of a phi, which the LangRef does not allow.
            Element::BFloat if bits & 0x7FFF > 0x7F80 => format!("0xR{:04X}", bits | 0x40),
            Element::BFloat => format!("0xR{bits:04X}"),
            Element::Float => format!("0x{:016X}", f64::from(f32::from_bits(bits as u32)).to_bits()),
            Element::Double => format!("0x{bits:016X}"),
        }
    }
}

fn draw_integer(rng: &mut Rng, bits: u32) -> u128 {
    let value = match rng.u8(..6) {
        0 => rng.u128(..8),
        1 => !rng.u128(..4),
        2 => (1u128 << (bits - 1)).wrapping_sub(rng.u128(..2)),
        3 => rng.u128(..) >> (127 - rng.u32(..bits)),
        _ => rng.u128(..),
    };
    value & u128::MAX >> (128 - bits)
}

impl fmt::Display for Ty {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.element {
            _ if self.lanes > 1 => write!(out, "<{} x {}>", self.lanes, self.scalar()),
            Element::Integer(bits) => write!(out, "i{bits}"),
            Element::Half => write!(out, "half"),
            Element::BFloat => write!(out, "bfloat"),
            Element::Float => write!(out, "float"),
            Element::Double => write!(out, "double"),
        }
    }
}
