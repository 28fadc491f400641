//! Instructions that apply a Rust function to their operands. Its signature gives their number and their widths.
//!
//! A *common* form has its own loop over the lanes, which the compiler turns into vector code. Such loops are slow to
//! compile, so all *rare* forms share one, which calls the function through a pointer in each lane.

use super::Decoder;
use crate::{
    lane::{Input, Lane, Output},
    program::Op,
};
use nvconform_numerics::integer::{Computed, Int};

/// An operand as one of Rust's integers.
#[inline(always)]
pub fn value<T: Int>(lane: Lane, input: Input) -> T {
    T::truncate(if T::TYPE.bits > 32 { lane.u64(input) } else { lane.u32(input).into() })
}

/// A function of one to four integers, whose types are the tuple `Arguments`.
pub trait Function<Arguments, R>: Copy + Send + Sync + 'static {
    /// Takes an operand for each argument, and returns the function of a lane that applies this one to them.
    fn bind(self, decoder: &mut Decoder) -> Option<impl Fn(Lane) -> R + Copy + Send + Sync + 'static>;
}

macro_rules! function_of {
    ($($input:ident: $type:ident),+) => {
        impl<F, R, $($type: Int),+> Function<($($type,)+), R> for F
        where
            F: Fn($($type),+) -> R + Copy + Send + Sync + 'static,
        {
            fn bind(self, decoder: &mut Decoder) -> Option<impl Fn(Lane) -> R + Copy + Send + Sync + 'static> {
                $(let $input = decoder.input($type::TYPE.bits)?;)+
                Some(#[inline(always)] move |lane: Lane| self($(value(lane, $input)),+))
            }
        }
    };
}

function_of!(a: A);
function_of!(a: A, b: B);
function_of!(a: A, b: B, c: C);
function_of!(a: A, b: B, c: C, e: E);

impl Decoder<'_, '_, '_, '_> {
    /// The instruction `d = function(a, ...)`, in a form that compilers emit often.
    pub(super) fn common<Arguments, R: Int>(&mut self, function: impl Function<Arguments, R>) -> Option<Op> {
        let (d, function) = (self.output(R::TYPE.bits)?, function.bind(self)?);
        self.compute_common(d, function)
    }

    /// Does what [`Decoder::compute`] does for one integer result, in no more words than it has.
    pub(super) fn compute_common<R: Int>(
        &mut self,
        d: Output,
        function: impl Fn(Lane) -> R + Send + Sync + 'static,
    ) -> Option<Op> {
        // A function that is left as a call in the loop runs ten times slower.
        if const { R::TYPE.bits > 32 } {
            self.compute(
                &[d],
                #[inline(always)]
                move |lane| function(lane).bits(),
            )
        } else {
            self.compute(
                &[d],
                #[inline(always)]
                move |lane| function(lane).cast::<u32>(),
            )
        }
    }

    /// The instruction `d = function(a, ...)`, in any other form.
    pub(super) fn rare<Arguments, R: Int>(&mut self, function: impl Function<Arguments, R>) -> Option<Op> {
        let (d, function) = (self.output(R::TYPE.bits)?, function.bind(self)?);
        self.compute_rare(&[d], move |lane| function(lane).bits())
    }

    /// A rare form whose result the ISA leaves open for some operands.
    pub(super) fn partly_specified<Arguments, R: Int>(
        &mut self,
        function: impl Function<Arguments, Computed<R>>,
    ) -> Option<Op> {
        let (d, function) = (self.output(R::TYPE.bits)?, function.bind(self)?);
        self.mark_unspecified_if(move |lane| function(lane).unspecified);
        self.compute_rare(&[d], move |lane| function(lane).value.bits())
    }
}
