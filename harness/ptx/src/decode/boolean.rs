//! The `.BoolOp` qualifier.

/// An operation on two predicates: an instruction of its own, or the `.BoolOp` of another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BooleanOp {
    And,
    Or,
    Xor,
}

impl BooleanOp {
    pub fn from_word(word: &str) -> Option<BooleanOp> {
        match word {
            "and" => Some(BooleanOp::And),
            "or" => Some(BooleanOp::Or),
            "xor" => Some(BooleanOp::Xor),
            _ => None,
        }
    }

    /// It has no branch, so that one vector loop serves all three operations.
    #[inline(always)]
    pub fn apply(self, a: bool, b: bool) -> bool {
        let (if_both, if_one) = (self != BooleanOp::Xor, self != BooleanOp::And);
        a & b & if_both | (a ^ b) & if_one
    }
}
