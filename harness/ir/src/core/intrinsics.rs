//! LLVM's generic intrinsics that only compute.

use super::{
    float::{Float, NanRule},
    integer::{self, overflowing},
    pure::Computation,
    scalar::{Leeway, Scalar, Trace, mask, signed},
};
use crate::{Flag, Flags, IntegerOp, IntegerPredicate};
use nvconform_numerics::float::{Format, Operation};

pub type Evaluate = Box<dyn Fn(&Computation) -> Vec<Scalar> + Send + Sync>;

/// An operation on two scalars, which is also what a reduction and an `atomicrmw` repeat.
#[derive(Clone, Copy)]
pub enum Pairing {
    Integer(IntegerOp),
    /// The first operand if this holds, and otherwise the second.
    Pick(IntegerPredicate),
    Float(Operation),
    Extremum {
        is_max: bool,
        rule: NanRule,
    },
}

impl Pairing {
    pub fn named(name: &str) -> Option<Pairing> {
        let extremum = |rule| Pairing::Extremum { is_max: name.starts_with("max"), rule };
        Some(match name {
            "smax" => Pairing::Pick(IntegerPredicate::Sgt),
            "smin" => Pairing::Pick(IntegerPredicate::Slt),
            "umax" => Pairing::Pick(IntegerPredicate::Ugt),
            "umin" => Pairing::Pick(IntegerPredicate::Ult),
            "minnum" | "maxnum" => extremum(NanRule::Lenient),
            "minimum" | "maximum" => extremum(NanRule::NanWins),
            "minimumnum" | "maximumnum" => extremum(NanRule::NumberWins),
            _ => return None,
        })
    }

    /// By the name that it has in a reduction or an `atomicrmw`.
    pub fn combining(name: &str) -> Option<Pairing> {
        Some(match name {
            "add" => Pairing::Integer(IntegerOp::Add),
            "sub" => Pairing::Integer(IntegerOp::Sub),
            "mul" => Pairing::Integer(IntegerOp::Mul),
            "and" => Pairing::Integer(IntegerOp::And),
            "or" => Pairing::Integer(IntegerOp::Or),
            "xor" => Pairing::Integer(IntegerOp::Xor),
            "fadd" => Pairing::Float(Operation::Add),
            "fsub" => Pairing::Float(Operation::Sub),
            "fmul" => Pairing::Float(Operation::Mul),
            "max" | "min" => return Pairing::named(&format!("s{name}")),
            "fmax" | "fmin" => return Pairing::named(&format!("{}num", &name[1..])),
            _ => return Pairing::named(name.strip_prefix('f').unwrap_or(name)),
        })
    }

    pub fn apply(self, float: Float, width: u32, pair: [Scalar; 2]) -> Scalar {
        match self {
            Pairing::Integer(op) => integer::binary(op, Flags::default(), width, pair).expect("no pairing divides"),
            Pairing::Pick(predicate) => {
                integer::select(integer::compare(predicate, Flags::default(), width, pair), width, pair)
            }
            Pairing::Float(operation) => float.arithmetic(operation, &pair, false),
            Pairing::Extremum { is_max, rule } => float.extremum(&pair, is_max, rule),
        }
    }
}

/// An intrinsic's name without `llvm.` and the types that it is overloaded on.
pub fn stem(name: &str) -> Option<String> {
    let is_type = |part: &&str| {
        let rest = ["bf", "i", "f", "p", "s", "v"].iter().find_map(|prefix| part.strip_prefix(prefix));
        rest.is_some_and(|rest| rest.starts_with(|own: char| own.is_ascii_digit()))
    };
    Some(name.strip_prefix("llvm.")?.split('.').take_while(|part| !is_type(part)).collect::<Vec<_>>().join("."))
}

/// One that is applied to each element.
fn each<const N: usize>(
    compute: impl Fn(&Computation, [Scalar; N]) -> Scalar + Send + Sync + 'static,
) -> Option<Evaluate> {
    Some(Box::new(move |own| own.elementwise(|operands| compute(own, operands))))
}

/// One of floats, given the operation in its first operand's format.
fn of_floats<const N: usize>(
    compute: impl Fn(Float, [Scalar; N]) -> Scalar + Send + Sync + 'static,
) -> Option<Evaluate> {
    each(move |own, operands| compute(own.float(own.type_of(0)), operands))
}

/// One of integers, given their width.
fn of_integers<const N: usize>(compute: impl Fn(u32, [u128; N]) -> u128 + Send + Sync + 'static) -> Option<Evaluate> {
    of_some_integers(|_, _| false, compute)
}

/// One that gives poison for some operands. `may_be_poison` must hold if any choice of their open bits does.
fn of_some_integers<const N: usize>(
    may_be_poison: impl Fn(u32, [Scalar; N]) -> bool + Send + Sync + 'static,
    compute: impl Fn(u32, [u128; N]) -> u128 + Send + Sync + 'static,
) -> Option<Evaluate> {
    each(move |own, operands: [Scalar; N]| {
        let (bits, width) = (compute(own.width_of(0), operands.map(|own| own.bits)), own.width());
        Scalar::from_all(bits & mask(width), width, &operands)
            .poisoned_if(may_be_poison(own.width_of(0), operands), width)
    })
}

/// `sadd.with.overflow`, `ushl.sat` and their like.
fn of_overflow(name: &str) -> Option<Evaluate> {
    let (operation, kind) = name.split_once('.')?;
    let is_signed = operation.starts_with('s');
    let op = match operation.strip_prefix(['s', 'u'])? {
        "add" => IntegerOp::Add,
        "sub" => IntegerOp::Sub,
        "mul" => IntegerOp::Mul,
        "shl" => IntegerOp::Shl,
        _ => return None,
    };
    let is_too_far = move |width: u32, [_, b]: [Scalar; 2]| op == IntegerOp::Shl && b.bits | b.open >= width.into();
    match kind {
        "sat" => of_some_integers(is_too_far, move |width, [a, b]| {
            let (bits, wraps) = overflowing(op, width, a, b);
            let limit = match is_signed {
                true => mask(width - 1) + u128::from(signed(a, width) < 0),
                false if op == IntegerOp::Sub => 0,
                false => mask(width),
            };
            if wraps[usize::from(is_signed)] { limit } else { bits }
        }),
        "with.overflow" => Some(Box::new(move |own| {
            let (width, pairs) = (own.width_of(0), own.operands[0].iter().zip(own.operands[1]));
            let both = |(&a, &b): (&Scalar, &Scalar)| {
                let (bits, wraps) = overflowing(op, width, a.bits, b.bits);
                (
                    Scalar::from_all(bits, width, &[a, b]),
                    Scalar::from_all(wraps[usize::from(is_signed)].into(), 1, &[a, b]),
                )
            };
            let (results, flags): (Vec<_>, Vec<_>) = pairs.map(both).unzip();
            [results, flags].concat()
        })),
        _ => None,
    }
}

fn reduction(pairing: Pairing) -> Option<Evaluate> {
    Some(Box::new(move |own| {
        let (float, mut leaves) = (own.float(&own.instruction.ty), own.operands.concat());
        // The order is free under `reassoc`, as if the start had been computed.
        if own.instruction.flags.has(Flag::Reassociate) {
            leaves[0].trace = leaves[0].trace.max(Trace::Whole);
        }
        let result =
            leaves.iter().copied().reduce(|a, b| pairing.apply(float, own.width(), [a, b])).unwrap_or_default();
        // What a signalling NaN does to `minnum` depends on the order, which is free.
        let is_signalling = |own: &Scalar| Float::class_of(float.format, own.bits as u64) == 0 || own.open != 0;
        let is_open =
            matches!(pairing, Pairing::Extremum { rule: NanRule::Lenient, .. }) && leaves.iter().any(is_signalling);
        vec![if is_open && !result.is_poison() { Scalar::any(result.bits, own.width()) } else { result }]
    }))
}

fn rounding(name: &str) -> Option<fn(f64) -> f64> {
    Some(match name {
        "floor" => f64::floor,
        "ceil" => f64::ceil,
        "trunc" => f64::trunc,
        "round" => f64::round,
        "rint" | "nearbyint" | "roundeven" => f64::round_ties_even,
        _ => return None,
    })
}

fn library_function(name: &str) -> Option<fn(f64) -> f64> {
    Some(match name {
        "sin" => libm::sin,
        "cos" => libm::cos,
        "tan" => libm::tan,
        "tanh" => libm::tanh,
        "exp" => libm::exp,
        "exp2" => libm::exp2,
        "exp10" => libm::exp10,
        "log" => libm::log,
        "log2" => libm::log2,
        "log10" => libm::log10,
        _ => return None,
    })
}

/// By its [`stem`].
pub fn generic(name: &str) -> Option<Evaluate> {
    let is_signed = name.starts_with('s') || name.starts_with("fptos");
    let is_strict_zero = |_, [a, is_strict]: [Scalar; 2]| is_strict.bits == 1 && a.allows(0);
    match name {
        "abs" => of_some_integers(
            |width, [a, is_strict]| is_strict.bits == 1 && a.allows(1 << (width - 1)),
            |width, [a, _]| signed(a, width).unsigned_abs(),
        ),
        "ctpop" => of_integers(|_, [a]| a.count_ones().into()),
        "ctlz" => of_some_integers(is_strict_zero, |width, [a, _]| (a.leading_zeros() - (128 - width)).into()),
        "cttz" => of_some_integers(is_strict_zero, |width, [a, _]| a.trailing_zeros().min(width).into()),
        "bswap" => each(|own, [a]| a.moved(own.width(), |bits| bits.swap_bytes() >> (128 - own.width()))),
        "bitreverse" => each(|own, [a]| a.moved(own.width(), |bits| bits.reverse_bits() >> (128 - own.width()))),
        "fshl" => of_integers(|width, [a, b, by]| {
            a << (by % u128::from(width)) | b.unbounded_shr(width - (by % u128::from(width)) as u32)
        }),
        "fshr" => of_integers(|width, [a, b, by]| {
            a.unbounded_shl(width - (by % u128::from(width)) as u32) | b >> (by % u128::from(width))
        }),
        "scmp" => of_integers(|width, [a, b]| signed(a, width).cmp(&signed(b, width)) as i128 as u128),
        "ucmp" => of_integers(|_, [a, b]| a.cmp(&b) as i128 as u128),
        "ptrmask" => each(|own, [pointer, kept]| {
            let result =
                Pairing::Integer(IntegerOp::And).apply(own.float(own.type_of(0)), own.width(), [pointer, kept]);
            let stays_placed = pointer.leeway == Leeway::Address && kept.open == 0 && pointer.open & !kept.bits == 0;
            if stays_placed { Scalar { leeway: Leeway::Address, ..result } } else { result }
        }),
        "expect" | "expect.with.probability" | "ssa.copy" | "launder.invariant.group" | "strip.invariant.group" => {
            each(|_, [a]| a)
        }
        "arithmetic.fence" => each(|_, [a]| Scalar { trace: Trace::Fresh, ..a }),
        "sqrt" => of_floats(|float, own: [_; 1]| float.arithmetic(Operation::Sqrt, &own, false)),
        "fma" => of_floats(|float, own: [_; 3]| float.arithmetic(Operation::Fma, &own, false)),
        "fmuladd" => of_floats(|float, own: [_; 3]| float.arithmetic(Operation::Fma, &own, true)),
        "fabs" => of_floats(|float, own: [_; 1]| float.with_sign(&own, |_, _| false)),
        "copysign" => of_floats(|float, own: [_; 2]| float.with_sign(&own, |_, is_negative| is_negative)),
        "canonicalize" => of_floats(|float, own: [_; 1]| float.exact_function(&own, |a, _| a)),
        "pow" => of_floats(|float, own: [_; 2]| float.library_function(&own, libm::pow)),
        "ldexp" => each(|own, [a, power]| {
            let power_of_two = signed(power.bits, own.width_of(1)).clamp(-4096, 4096) as i32;
            let float = own.float(own.type_of(0));
            let result = float.exact_function(&[a], |a, _| libm::scalbn(a, power_of_two));
            if power.open == 0 { result } else { float.opened(result.poisoned_if(power.is_poison(), own.width())) }
        }),
        "is.fpclass" => of_floats(|float, [a, classes]| float.is_in_classes(a, classes.bits)),
        "fptosi.sat" | "fptoui.sat" => {
            each(move |own, [a]| own.float(own.type_of(0)).to_integer(a, (own.width(), is_signed), true, f64::trunc))
        }
        "convert.to.fp16" => of_floats(|float, [a]| float.convert(Format::F16, a)),
        "convert.from.fp16" => each(|own, [a]| {
            let result = own.float(&own.instruction.ty);
            Float { format: Format::F16, ..result }.convert(result.format, a)
        }),
        _ if let Some(pairing) = Pairing::named(name) => {
            each(move |own, pair| pairing.apply(own.float(own.type_of(0)), own.width(), pair))
        }
        _ if let Some(name) = name.strip_prefix("vector.reduce.") => reduction(Pairing::combining(name)?),
        _ if let Some(round) = rounding(name) => {
            of_floats(move |float, own: [_; 1]| float.exact_function(&own, |a, _| round(a)))
        }
        _ if let Some(function) = library_function(name) => {
            of_floats(move |float, own: [_; 1]| float.library_function(&own, |a, _| function(a)))
        }
        "lrint" | "llrint" | "lround" | "llround" => {
            let round = rounding(name.trim_start_matches('l'))?;
            each(move |own, [a]| own.float(own.type_of(0)).to_integer(a, (own.width(), true), false, round))
        }
        _ => of_overflow(name),
    }
}
