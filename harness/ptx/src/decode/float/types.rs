//! The floating-point types that an instruction can name (ISA 5.2).

use nvconform_numerics::float::{Format, Packing};

/// One value of a format, or several packed in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatType {
    pub format: Format,
    pub packing: Packing,
}

pub const F16: FloatType = FloatType::dense(Format::F16, 1);
pub const F16X2: FloatType = FloatType::dense(Format::F16, 2);
pub const BF16: FloatType = FloatType::dense(Format::Bf16, 1);
pub const BF16X2: FloatType = FloatType::dense(Format::Bf16, 2);
pub const F32: FloatType = FloatType::dense(Format::F32, 1);
pub const F32X2: FloatType = FloatType::dense(Format::F32, 2);
pub const F64: FloatType = FloatType::dense(Format::F64, 1);

impl FloatType {
    const fn dense(format: Format, count: u32) -> FloatType {
        FloatType { format, packing: Packing { count, stride: format.bits() } }
    }

    const fn in_bytes(format: Format, count: u32) -> FloatType {
        FloatType { format, packing: Packing { count, stride: 8 } }
    }

    pub fn from_word(word: &str) -> Option<FloatType> {
        let (name, count) = match word.split_once('x') {
            None => (word, 1),
            Some((name, "2")) => (name, 2),
            Some((name, "4")) => (name, 4),
            Some(_) => return None,
        };
        Some(match (name, count) {
            ("f64", 1) => F64,
            ("tf32", 1) => FloatType::dense(Format::Tf32, 1),
            ("f32", 1 | 2) => FloatType::dense(Format::F32, count),
            ("f16", 1 | 2) => FloatType::dense(Format::F16, count),
            ("bf16", 1 | 2) => FloatType::dense(Format::Bf16, count),
            ("e5m2", 2 | 4) => FloatType::in_bytes(Format::E5m2, count),
            ("e4m3", 2 | 4) => FloatType::in_bytes(Format::E4m3, count),
            ("e3m2", 2 | 4) => FloatType::in_bytes(Format::E3m2, count),
            ("e2m3", 2 | 4) => FloatType::in_bytes(Format::E2m3, count),
            ("e2m1", 2 | 4) => FloatType::dense(Format::E2m1, count),
            ("e2m1p4", 4) => FloatType::in_bytes(Format::E2m1, count),
            ("ue8m0", 2 | 4) => FloatType::in_bytes(Format::Ue8m0, count),
            ("ue5m3", 2) => FloatType::in_bytes(Format::Ue5m3, count),
            _ => return None,
        })
    }

    pub fn bits(self) -> u32 {
        self.packing.bits()
    }

    /// Whether it is f16 or bf16, alone or in a pair.
    pub fn is_half(self) -> bool {
        matches!(self.format, Format::F16 | Format::Bf16)
    }

    /// Whether `abs`, `neg`, `min`, `max` and the comparisons take it.
    pub fn is_comparable(self) -> bool {
        self.is_half() || matches!(self, F32 | F64)
    }

    /// Whether most instructions on it take `.ftz`.
    pub fn can_flush(self) -> bool {
        matches!(self.format, Format::F16 | Format::F32)
    }

    /// The element at `index` in the low bits, with the later ones above it.
    pub fn element(self, packed: u64, index: u32) -> u64 {
        self.packing.element(packed, index)
    }
}
