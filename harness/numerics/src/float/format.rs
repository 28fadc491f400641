//! The floating-point formats, and how to classify their bits.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    F64,
    /// The upper word of an f64, on which `rcp.approx.ftz.f64` and `rsqrt.approx.ftz.f64` work.
    F64Upper,
    F32,
    /// The upper 19 bits of an f32.
    Tf32,
    F16,
    Bf16,
    E5m2,
    E4m3,
    E3m2,
    E2m3,
    E2m1,
    Ue8m0,
    /// The ISA gives only the widths and the NaN. The bias of 15 and the subnormals are inferred from the other formats.
    Ue5m3,
}

/// What the largest exponent of a format encodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Specials {
    /// Infinity and NaNs, as in IEEE 754.
    InfinityAndNans,
    /// Numbers, but for the pattern of all ones, which is NaN.
    OneNan,
    /// Only numbers.
    None,
}

use Format::*;

impl Format {
    pub const ALL: [Format; 13] = [F64, F64Upper, F32, Tf32, F16, Bf16, E5m2, E4m3, E3m2, E2m3, E2m1, Ue8m0, Ue5m3];

    #[inline(always)]
    pub const fn exponent_bits(self) -> u32 {
        match self {
            F64 | F64Upper => 11,
            F32 | Tf32 | Bf16 | Ue8m0 => 8,
            F16 | E5m2 | Ue5m3 => 5,
            E4m3 => 4,
            E3m2 => 3,
            E2m3 | E2m1 => 2,
        }
    }

    #[inline(always)]
    pub const fn fraction_bits(self) -> u32 {
        match self {
            F64 => 52,
            F32 => 23,
            F64Upper => 20,
            Tf32 | F16 => 10,
            Bf16 => 7,
            E4m3 | E2m3 | Ue5m3 => 3,
            E5m2 | E3m2 => 2,
            E2m1 => 1,
            Ue8m0 => 0,
        }
    }

    /// The unused bits below the fraction.
    #[inline(always)]
    pub(super) const fn padding(self) -> u32 {
        match self {
            F64Upper => 32,
            Tf32 => 13,
            _ => 0,
        }
    }

    #[inline(always)]
    pub const fn is_signed(self) -> bool {
        !matches!(self, Ue8m0 | Ue5m3)
    }

    #[inline(always)]
    pub(super) const fn specials(self) -> Specials {
        match self {
            E4m3 | Ue8m0 | Ue5m3 => Specials::OneNan,
            E3m2 | E2m3 | E2m1 => Specials::None,
            _ => Specials::InfinityAndNans,
        }
    }

    /// In ue8m0 an exponent field of zero is one more power of two, so that format has no zero either.
    #[inline(always)]
    pub(super) const fn has_subnormals(self) -> bool {
        !matches!(self, Ue8m0)
    }

    #[inline(always)]
    pub(super) const fn bias(self) -> i32 {
        (1 << (self.exponent_bits() - 1)) - 1
    }

    /// The exponent of the smallest normal number.
    #[inline(always)]
    pub const fn min_exponent(self) -> i32 {
        self.has_subnormals() as i32 - self.bias()
    }

    /// The position of the exponent field's lowest bit.
    #[inline(always)]
    pub(super) const fn exponent_shift(self) -> u32 {
        self.fraction_bits() + self.padding()
    }

    /// The width of a value, padding included.
    #[inline(always)]
    pub const fn bits(self) -> u32 {
        self.is_signed() as u32 + self.exponent_bits() + self.exponent_shift()
    }

    /// Zero for an unsigned format.
    #[inline(always)]
    pub const fn sign_bit(self) -> u64 {
        (self.is_signed() as u64) << (self.bits() - 1)
    }

    /// Every bit of the exponent and the fraction.
    #[inline(always)]
    const fn magnitude_mask(self) -> u64 {
        ((1 << (self.exponent_bits() + self.fraction_bits())) - 1) << self.padding()
    }

    /// The NaN that NVIDIA's GPUs produce. In a format without NaN they produce these bits all the same, and there they
    /// are the largest number.
    #[inline(always)]
    pub const fn canonical_nan(self) -> u64 {
        self.magnitude_mask()
    }

    /// The fraction's highest bit, which marks a NaN as quiet.
    #[inline(always)]
    pub const fn quiet_bit(self) -> u64 {
        1 << self.exponent_shift() >> 1
    }

    #[inline(always)]
    pub const fn max_finite(self) -> u64 {
        match self.specials() {
            Specials::None => self.magnitude_mask(),
            _ => self.infinity() - (1 << self.padding()),
        }
    }

    /// Positive infinity or, in a format without it, what takes its place: the canonical NaN.
    #[inline(always)]
    pub const fn infinity(self) -> u64 {
        match self.specials() {
            Specials::InfinityAndNans => ((1 << self.exponent_bits()) - 1) << self.exponent_shift(),
            _ => self.canonical_nan(),
        }
    }

    #[inline(always)]
    pub const fn one(self) -> u64 {
        (self.bias() as u64) << self.exponent_shift()
    }

    #[inline(always)]
    pub const fn magnitude(self, bits: u64) -> u64 {
        bits & self.magnitude_mask()
    }

    #[inline(always)]
    pub const fn is_negative(self, bits: u64) -> bool {
        bits & self.sign_bit() != 0
    }

    #[inline(always)]
    pub const fn is_finite(self, bits: u64) -> bool {
        self.magnitude(bits) <= self.max_finite()
    }

    #[inline(always)]
    pub const fn is_infinite(self, bits: u64) -> bool {
        matches!(self.specials(), Specials::InfinityAndNans) && self.magnitude(bits) == self.infinity()
    }

    #[inline(always)]
    pub const fn is_nan(self, bits: u64) -> bool {
        !self.is_finite(bits) && !self.is_infinite(bits)
    }

    #[inline(always)]
    pub const fn is_subnormal(self, bits: u64) -> bool {
        let magnitude = self.magnitude(bits);
        self.has_subnormals() && magnitude != 0 && magnitude >> self.exponent_shift() == 0
    }

    /// An operand as an instruction sees it. With `flush`, which is `.ftz`, a subnormal is a zero of its sign.
    #[inline(always)]
    pub const fn read(self, bits: u64, flush: bool) -> u64 {
        bits & self.sign_bit() | if flush && self.is_subnormal(bits) { 0 } else { self.magnitude(bits) }
    }

    /// The result of an operation that passes on its operand `nan`. GPUs were recorded to quieten an f64 NaN and keep the
    /// rest of it, and to give the canonical NaN in f32. The narrower formats are inferred to follow f32.
    #[inline(always)]
    pub const fn propagate_nan(self, nan: u64) -> u64 {
        if matches!(self, F64) { nan | self.quiet_bit() } else { self.canonical_nan() }
    }

    /// The result of an invalid operation, such as 0/0, as recorded in f32 and f64.
    #[inline(always)]
    pub const fn invalid_nan(self) -> u64 {
        self.propagate_nan(self.sign_bit() | self.infinity())
    }
}
