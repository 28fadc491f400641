//! The types that integer instructions name, and the step from such a name to one of Rust's types.

use super::Decoder;
use nvconform_numerics::integer::{Int, Sign, Type};

macro_rules! integer_types {
    ($($name:ident = $word:literal of $element:ty),+ $(,)?) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum IntegerType {
            $($name),+
        }

        /// Rust's type for one element of each [`IntegerType`], under the same name.
        pub mod element {
            $(pub type $name = $element;)+
        }

        impl IntegerType {
            const WORDS: &[(&str, IntegerType)] = &[$(($word, IntegerType::$name)),+];

            /// The type of one element of a packed type, or else the type itself.
            pub fn element(self) -> Type {
                match self {
                    $(IntegerType::$name => element::$name::TYPE),+
                }
            }
        }
    };
}

integer_types! {
    B16 = "b16" of u16, B32 = "b32" of u32, B64 = "b64" of u64,
    U8 = "u8" of u8, U16 = "u16" of u16, U32 = "u32" of u32, U64 = "u64" of u64,
    S8 = "s8" of i8, S16 = "s16" of i16, S32 = "s32" of i32, S64 = "s64" of i64,
    U8x4 = "u8x4" of u8, U16x2 = "u16x2" of u16,
    S8x4 = "s8x4" of i8, S16x2 = "s16x2" of i16,
}

impl IntegerType {
    pub fn is_packed(self) -> bool {
        matches!(self, Self::U8x4 | Self::U16x2 | Self::S8x4 | Self::S16x2)
    }

    /// Whether it is a bit-size type, whose values have no sign and no order.
    pub fn is_untyped(self) -> bool {
        matches!(self, Self::B16 | Self::B32 | Self::B64)
    }
}

/// Evaluates an expression with `T` standing for Rust's type for one element of `$ty`. It gives `None` for a type that
/// is not listed, so the list also says which types the instruction has.
///
/// Some lists recur and have names: `integers` and `untyped`, of 16 to 64 bits, `scalars` for both, and `packed`.
macro_rules! for_types {
    ($ty:expr, integers, $($rest:tt)+) => { for_types!($ty, [U16, U32, U64, S16, S32, S64], $($rest)+) };
    ($ty:expr, untyped, $($rest:tt)+) => { for_types!($ty, [B16, B32, B64], $($rest)+) };
    ($ty:expr, scalars, $($rest:tt)+) => { for_types!($ty, [B16, B32, B64, U16, U32, U64, S16, S32, S64], $($rest)+) };
    ($ty:expr, packed, $($rest:tt)+) => { for_types!($ty, [U8x4, U16x2, S8x4, S16x2], $($rest)+) };
    ($ty:expr, [$($name:ident),+], $T:ident => $op:expr) => {
        match $ty {
            $(super::types::IntegerType::$name => {
                type $T = super::types::element::$name;
                $op
            })+
            _ => None,
        }
    };
}

pub(super) use for_types;

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn integer_type(&mut self) -> Option<IntegerType> {
        self.choose(IntegerType::WORDS)
    }

    /// Takes a `.u32` or an `.s32` that only says how the parts of a 32-bit register are read.
    pub(super) fn word_sign(&mut self) -> Option<Sign> {
        self.choose(&[("u32", Sign::Unsigned), ("s32", Sign::Signed)])
    }
}
