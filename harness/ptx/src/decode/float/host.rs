//! The forms that kernels use most, as vector loops on the host's own floats.
//!
//! Each method gives `None` for a form that has no such loop, and the caller then computes it in the general way. A
//! loop is only vectorised if its function is inlined and its operation is a constant. Flags such as `.ftz` need not be
//! constants where they only select between values.

use super::{
    Decoder,
    types::{BF16, BF16X2, F16, F16X2, F32, F32X2, F64, FloatType},
};
use crate::{
    lane::{Input, Lane, Output},
    program::Op,
};
use nvconform_numerics::float::{
    Arithmetic, Comparison, Conversion, Extremum, Format, Magnitudes, Mode,
    Number::{Float, Integer},
    Operation::{self, Add, Div, Fma, Mul, Rcp, Sqrt, Sub},
    Rounding::{self, Down, NearestEven, TowardZero, Up},
    Scaling,
    host::{self, double, single},
};

/// `compute`, with the function inlined into the loop however large it is.
macro_rules! vector_loop {
    ($decoder:ident, $d:ident, |$lane:ident| $body:expr) => {
        $decoder.compute(
            &[$d],
            #[inline(always)]
            move |$lane: Lane| $body,
        )
    };
}

/// Compiles `$body` once for each listed value, with `$name` as that constant, and evaluates the one for `$value`.
macro_rules! specialise {
    (const $name:ident: $type:ty = $value:expr, [$($constant:expr),+], $body:expr) => {
        match $value {
            $(value if value == $constant => {
                const $name: $type = $constant;
                $body
            })+
            _ => None,
        }
    };
}

/// Whether a mode differs from the default in nothing but its rounding and `.ftz`.
fn only_rounds(mode: Mode) -> bool {
    mode == Mode { flush: mode.flush, ..mode.rounding.into() }
}

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn host_arithmetic(
        &mut self,
        Arithmetic { operation, result, operands, mode }: Arithmetic,
        ty: FloatType,
        d: Output,
        [a, b, c]: [Input; 3],
    ) -> Option<Op> {
        if operands != [result; 3] || mode.rounding != NearestEven || !only_rounds(mode) {
            return None;
        }
        let flush = mode.flush;
        let scalar = specialise!(const OPERATION: Operation = operation, [Add, Sub, Mul, Fma, Div, Rcp, Sqrt], {
            match (ty, flush) {
                (F32, false) => vector_loop!(self, d, |lane| {
                    single::arithmetic(OPERATION, [lane.u32(a), lane.u32(b), lane.u32(c)])
                }),
                (F32, true) => vector_loop!(self, d, |lane| {
                    single::flushing_arithmetic(OPERATION, [lane.u32(a), lane.u32(b), lane.u32(c)])
                }),
                (F64, false) => vector_loop!(self, d, |lane| {
                    double::arithmetic(OPERATION, [lane.u64(a), lane.u64(b), lane.u64(c)])
                }),
                _ => None,
            }
        });
        scalar.or_else(|| {
            specialise!(const OPERATION: Operation = operation, [Add, Sub, Mul, Fma], match ty {
                F32X2 if !flush => vector_loop!(self, d, |lane| {
                    let (a, b, c) = (lane.u64(a), lane.u64(b), lane.u64(c));
                    let low = single::arithmetic(OPERATION, [a as u32, b as u32, c as u32]);
                    [low, single::arithmetic(OPERATION, [(a >> 32) as u32, (b >> 32) as u32, (c >> 32) as u32])]
                }),
                // A lone half shares the loop of a pair, and its register drops the second result.
                F16 | F16X2 | BF16 | BF16X2 => specialise!(const FORMAT: Format = result, [Format::F16, Format::Bf16], {
                    vector_loop!(self, d, |lane| {
                        let [a, b, c]: [u64; 3] = [lane.u32(a).into(), lane.u32(b).into(), lane.u32(c).into()];
                        let low = host::widened_arithmetic(OPERATION, FORMAT, flush, [a, b, c]);
                        let high = host::widened_arithmetic(OPERATION, FORMAT, flush, [a >> 16, b >> 16, c >> 16]);
                        (high << 16 | low) as u32
                    })
                }),
                _ => None,
            })
        })
    }

    pub(super) fn host_sign(&mut self, negates: bool, ty: FloatType, flush: bool, d: Output, a: Input) -> Option<Op> {
        match (ty, negates) {
            (F32, true) => vector_loop!(self, d, |lane| single::neg(read(lane, flush, a))),
            (F32, false) => vector_loop!(self, d, |lane| single::abs(read(lane, flush, a))),
            (F64, true) => vector_loop!(self, d, |lane| double::neg(lane.u64(a))),
            (F64, false) => vector_loop!(self, d, |lane| double::abs(lane.u64(a))),
            _ => None,
        }
    }

    pub(super) fn host_extremum(
        &mut self,
        Extremum { max, flush, nan_wins, magnitudes }: Extremum,
        ty: FloatType,
        d: Output,
        [a, b]: [Input; 2],
        c: Option<Input>,
    ) -> Option<Op> {
        specialise!(const MAX: bool = max, [false, true], match (ty, magnitudes) {
            (F32, Magnitudes::No) => specialise!(const NAN_WINS: bool = nan_wins, [false, true], match c {
                None => vector_loop!(self, d, |lane| {
                    single::extremum(MAX, NAN_WINS, read(lane, flush, a), read(lane, flush, b))
                }),
                Some(c) => vector_loop!(self, d, |lane| {
                    let of_two = single::extremum(MAX, NAN_WINS, read(lane, flush, a), read(lane, flush, b));
                    single::extremum(MAX, NAN_WINS, of_two, read(lane, flush, c))
                }),
            }),
            (F64, _) => vector_loop!(self, d, |lane| double::extremum(MAX, false, lane.u64(a), lane.u64(b))),
            _ => None,
        })
    }

    /// `setp` with one result and no predicate to combine it with.
    pub(super) fn host_comparison(
        &mut self,
        comparison: Comparison,
        ty: FloatType,
        flush: bool,
        p: Output,
        [a, b]: [Input; 2],
    ) -> Option<Op> {
        match ty {
            F32 => vector_loop!(self, p, |lane| {
                single::compare(comparison, read(lane, flush, a), read(lane, flush, b))
            }),
            F64 => vector_loop!(self, p, |lane| double::compare(comparison, lane.u64(a), lane.u64(b))),
            _ => None,
        }
    }

    /// `sources` has the operand for the lowest element first.
    pub(super) fn host_conversion(&mut self, conversion: Conversion, d: Output, sources: &[Input]) -> Option<Op> {
        let Conversion { to, from, mode: mode @ Mode { rounding, flush, .. }, integral, scaling } = conversion;
        if scaling != Scaling::None || !only_rounds(mode) {
            return None;
        }
        match (to, from, sources) {
            (Float(Format::F32), Float(Format::F32), &[a]) if integral => {
                specialise!(const ROUNDING: Rounding = rounding, [NearestEven, TowardZero, Down, Up], {
                    vector_loop!(self, d, |lane| host::integral(ROUNDING, read(lane, flush, a)))
                })
            }
            // These two roundings make zero of a subnormal, so flushing changes nothing.
            (Integer { bits: 32, signed }, Float(Format::F32), &[a]) => match rounding {
                TowardZero => vector_loop!(self, d, |lane| host::truncate(signed, lane.u32(a))),
                NearestEven => {
                    vector_loop!(self, d, |lane| host::truncate(signed, host::integral(NearestEven, lane.u32(a))))
                }
                _ => None,
            },
            _ if rounding != NearestEven => None,
            (Float(to), Integer { bits: 32, signed }, &[a]) => match (to, signed) {
                (Format::F32, true) => vector_loop!(self, d, |lane| (lane.u32(a) as i32 as f32).to_bits()),
                (Format::F32, false) => vector_loop!(self, d, |lane| (lane.u32(a) as f32).to_bits()),
                (Format::F64, true) => vector_loop!(self, d, |lane| f64::from(lane.u32(a) as i32).to_bits()),
                (Format::F64, false) => vector_loop!(self, d, |lane| f64::from(lane.u32(a)).to_bits()),
                _ => None,
            },
            (Float(to), Float(from), _) if !flush => self.host_resizing(to, from, d, sources),
            _ => None,
        }
    }

    /// From one float format to another, to nearest even.
    fn host_resizing(&mut self, to: Format, from: Format, d: Output, sources: &[Input]) -> Option<Op> {
        use Format::{Bf16, F16, F32, F64, Tf32};
        match (to, from, sources) {
            (F32, F16, &[a]) => vector_loop!(self, d, |lane| single::widen(F16, false, lane.u32(a)).to_bits()),
            (F32, Bf16, &[a]) => vector_loop!(self, d, |lane| lane.u32(a) << 16),
            (F32, F64, &[a]) => vector_loop!(self, d, |lane| host::double_to_single(lane.u64(a))),
            (F64, F32, &[a]) => vector_loop!(self, d, |lane| host::single_to_double(lane.u32(a))),
            (Tf32, F32, &[a]) => vector_loop!(self, d, |lane| host::shorten(Tf32, lane.u32(a))),
            (Bf16, F32, &[a]) => vector_loop!(self, d, |lane| host::shorten(Bf16, lane.u32(a))),
            (Bf16, F32, &[low, high]) => vector_loop!(self, d, |lane| {
                host::shorten(Bf16, lane.u32(high)) << 16 | host::shorten(Bf16, lane.u32(low))
            }),
            (F16, F32, &[a]) => vector_loop!(self, d, |lane| to_f16(lane, a)),
            (F16, F32, &[low, high]) => vector_loop!(self, d, |lane| to_f16(lane, high) << 16 | to_f16(lane, low)),
            _ => None,
        }
    }
}

/// An f32 operand, flushed if the instruction has `.ftz`.
#[inline(always)]
fn read(lane: Lane, flush: bool, a: Input) -> u32 {
    single::read(flush, lane.u32(a))
}

#[inline(always)]
fn to_f16(lane: Lane, a: Input) -> u32 {
    single::narrow(Format::F16, false, f32::from_bits(lane.u32(a)))
}
