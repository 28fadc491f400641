//! Counting, finding and moving bits (ISA 9.7.1), and moving bytes with `prmt` (ISA 9.7.10).

use super::{
    Decoder,
    types::{IntegerType, for_types},
};
use crate::program::Op;
use nvconform_numerics::integer::{
    Computed, NOT_FOUND, PermuteMode, bfe, bfi, bfind, bfind_shiftamt, bmsk, brev, clz, fns, popc, prmt, prmt_mode,
    szext,
};

const PERMUTE_MODES: [(&str, PermuteMode); 6] = [
    ("f4e", PermuteMode::ForwardExtract),
    ("b4e", PermuteMode::BackwardExtract),
    ("rc8", PermuteMode::ReplicateByte),
    ("ecl", PermuteMode::EdgeClampLeft),
    ("ecr", PermuteMode::EdgeClampRight),
    ("rc16", PermuteMode::ReplicateHalf),
];

/// The result of a 64-bit `bfe` or `bfi`. The ISA restricts the position and the length to 0..=255. Beyond that, its
/// pseudocode and the code that ptxas emits disagree, so neither result can be called wrong.
fn wide_field<T>(value: T, position: u32, length: u32) -> Computed<T> {
    Computed { value, unspecified: position.max(length) > 255 }
}

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn bit_scan(&mut self, opcode: &str) -> Option<Op> {
        let ty = self.integer_type()?;
        match opcode {
            "popc" => for_types!(ty, [B32, B64], T => self.rare(popc::<T>)),
            "clz" => for_types!(ty, [B32, B64], T => self.rare(clz::<T>)),
            "brev" => for_types!(ty, [B32, B64], T => self.rare(brev::<T>)),
            "bfind" if self.has("shiftamt") => {
                for_types!(ty, [U32, U64, S32, S64], T => self.rare(bfind_shiftamt::<T>))
            }
            "bfind" => for_types!(ty, [U32, U64, S32, S64], T => self.rare(bfind::<T>)),
            "fns" if ty == IntegerType::B32 => self.partly_specified(|mask, base, offset| {
                let found = fns(mask, base, offset);
                Computed { value: found.unwrap_or(NOT_FOUND), unspecified: found.is_none() }
            }),
            _ => None,
        }
    }

    pub(super) fn bit_field(&mut self, opcode: &str) -> Option<Op> {
        match (opcode, self.integer_type()?, self.excess()) {
            ("bfe", IntegerType::U32, None) => self.common(bfe::<u32>),
            ("bfe", IntegerType::S32, None) => self.common(bfe::<i32>),
            ("bfe", ty, None) => for_types!(ty, [U64, S64], T => {
                self.partly_specified(|a: T, position, length| wide_field(bfe(a, position, length), position, length))
            }),
            ("bfi", IntegerType::B32, None) => self.common(bfi::<u32>),
            ("bfi", IntegerType::B64, None) => self.partly_specified(|field: u64, base, position, length| {
                wide_field(bfi(field, base, position, length), position, length)
            }),
            ("szext", ty, Some(excess)) => {
                for_types!(ty, [U32, S32], T => self.rare(move |a: T, length| szext(excess, a, length)))
            }
            ("bmsk", IntegerType::B32, Some(excess)) => {
                self.rare(move |position, length| bmsk(excess, position, length))
            }
            _ => None,
        }
    }

    pub(super) fn prmt(&mut self) -> Option<Op> {
        self.require(&["b32"])?;
        match self.choose(&PERMUTE_MODES) {
            Some(mode) => self.rare(move |a, b, selector| prmt_mode(mode, a, b, selector)),
            None => self.common(prmt),
        }
    }
}
