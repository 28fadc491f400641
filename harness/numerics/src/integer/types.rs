//! Integer types, known either when Rust compiles ([`Int`]) or only at run time ([`Type`]).

use std::{
    fmt::Debug,
    ops::{BitAnd, BitOr, BitXor, Not},
};

/// How the top bit of an integer is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Unsigned,
    Signed,
}

/// An integer type of 1 to 64 bits, in two's complement if it is signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub sign: Sign,
    pub bits: u32,
}

impl Type {
    #[inline]
    pub const fn new(sign: Sign, bits: u32) -> Self {
        Self { sign, bits }
    }

    #[inline]
    pub const fn is_signed(self) -> bool {
        matches!(self.sign, Sign::Signed)
    }

    /// The bits that a value of this type occupies.
    #[inline]
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// The bit that counts negatively, or zero if the type is unsigned.
    #[inline]
    const fn sign_bit(self) -> u64 {
        (self.is_signed() as u64) << (self.bits - 1)
    }

    #[inline]
    pub const fn min(self) -> i128 {
        -(self.sign_bit() as i128)
    }

    #[inline]
    pub const fn max(self) -> i128 {
        self.mask() as i128 + self.min()
    }

    /// Whether every value of `other` is also a value of this type.
    pub const fn contains(self, other: Self) -> bool {
        self.min() <= other.min() && other.max() <= self.max()
    }

    /// Sign- or zero-extends the value in the low bits of `bits`. The bits above it are ignored.
    #[inline]
    pub const fn extend(self, bits: u64) -> u64 {
        (bits & self.mask() ^ self.sign_bit()).wrapping_sub(self.sign_bit())
    }

    /// The number that the low bits of `bits` stand for.
    #[inline]
    pub const fn value(self, bits: u64) -> i128 {
        (bits & self.mask() ^ self.sign_bit()) as i128 + self.min()
    }

    /// The value of this type that is nearest to `value`.
    #[inline]
    pub fn saturate(self, value: i128) -> i128 {
        value.max(self.min()).min(self.max())
    }

    /// One of the values of this type that are packed in `word`. Element 0 is in the lowest bits.
    #[inline]
    pub const fn element(self, word: u64, index: u32) -> i128 {
        self.value(word >> (index * self.bits))
    }

    /// `word`, with one of its elements replaced by the low bits of `value`.
    #[inline]
    pub const fn with_element(self, word: u32, index: u32, value: i128) -> u32 {
        let (mask, position) = (self.mask() as u32, index * self.bits);
        word & !(mask << position) | (value as u32 & mask) << position
    }
}

/// One of Rust's integer types of 8 to 64 bits. The methods that Rust also has keep their meaning.
pub trait Int:
    Copy
    + Debug
    + Ord
    + Send
    + Sync
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
    + 'static
{
    const TYPE: Type;
    const ZERO: Self;

    /// Keeps the low bits of `bits`.
    fn truncate(bits: u64) -> Self;

    /// The value, sign- or zero-extended to 64 bits.
    fn extended(self) -> u64;

    /// The value's own bits, with zeros above them whatever its sign.
    #[inline]
    fn bits(self) -> u64 {
        self.extended() & Self::TYPE.mask()
    }

    /// Converts as Rust's `as` does.
    #[inline]
    fn cast<To: Int>(self) -> To {
        To::truncate(self.extended())
    }

    /// The upper half of the exact product.
    fn high_product(self, other: Self) -> Self;

    fn saturating_add(self, other: Self) -> Self;
    fn saturating_sub(self, other: Self) -> Self;
    fn wrapping_div(self, other: Self) -> Self;
    fn wrapping_rem(self, other: Self) -> Self;
    fn unbounded_shl(self, amount: u32) -> Self;
    fn unbounded_shr(self, amount: u32) -> Self;
}

macro_rules! forward {
    ($($method:ident($argument:ty)),+) => {$(
        #[inline]
        fn $method(self, argument: $argument) -> Self {
            self.$method(argument)
        }
    )+};
}

macro_rules! int {
    ($sign:ident: $($type:ty => $twice:ty),+) => {$(
        impl Int for $type {
            const TYPE: Type = Type::new(Sign::$sign, Self::BITS);
            const ZERO: Self = 0;

            #[inline]
            fn truncate(bits: u64) -> Self {
                bits as Self
            }

            #[inline]
            fn extended(self) -> u64 {
                self as u64
            }

            #[inline]
            fn high_product(self, other: Self) -> Self {
                (<$twice>::from(self).wrapping_mul(other.into()) >> Self::BITS) as Self
            }

            forward!(saturating_add(Self), saturating_sub(Self), wrapping_div(Self), wrapping_rem(Self));
            forward!(unbounded_shl(u32), unbounded_shr(u32));
        }
    )+};
}

int!(Unsigned: u8 => u16, u16 => u32, u32 => u64, u64 => u128);
int!(Signed: i8 => i16, i16 => i32, i32 => i64, i64 => i128);
