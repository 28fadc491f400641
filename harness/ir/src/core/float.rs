//! Floating point as the LangRef has it: IEEE 754, with the leeway that NaNs, denormal modes and fast-math flags give.

use super::scalar::{Leeway, Scalar, Trace, mask, signed};
use crate::{Attributes, Flag, Flags, FloatPredicate};
use nvconform_numerics::float::{Arithmetic, Conversion, Format, Mode, Number, Operation, Rounding};

fn convert(to: Format, from: Format, bits: u64) -> u64 {
    Conversion::new(Number::Float(to), Number::Float(from), Mode::default()).apply(bits, 0)
}

pub fn widen(format: Format, bits: u64) -> f64 {
    f64::from_bits(convert(Format::F64, format, bits))
}

pub fn narrow(format: Format, value: f64) -> u64 {
    convert(format, Format::F64, value.to_bits())
}

/// What a subnormal may be taken for, besides itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Flush {
    to_signed_zero: bool,
    to_positive_zero: bool,
}

/// A denormal mode only allows flushing, since a target need not have it for every operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Denormals {
    output: Flush,
    input: Flush,
}

impl Denormals {
    /// From the output's mode and the input's, as in `preserve-sign,ieee` or `preservesign|ieee`.
    pub fn parse(modes: &str) -> Denormals {
        let flush = |mode: &str| Flush {
            to_signed_zero: mode.contains("preserve") || mode.contains("dynamic"),
            to_positive_zero: mode.contains("positive") || mode.contains("dynamic"),
        };
        let (output, input) = modes.split_once([',', '|']).unwrap_or((modes, modes));
        Denormals { output: flush(output), input: flush(input) }
    }
}

/// What a function's attributes, or the options of its compiler, allow each operation in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Environment {
    pub flags: Flags,
    pub denormals: Denormals,
    /// Those of `float`, where they differ.
    pub single_denormals: Option<Denormals>,
}

impl Environment {
    /// Takes in one of the old function attributes, which `llc` also has as options. Says whether it is one.
    pub fn set(&mut self, name: &str, value: &str) -> bool {
        let flags = match name {
            "denormal-fp-math" | "denormal-fp-math-f32" => {
                let denormals = Denormals::parse(value);
                if name.ends_with("f32") {
                    self.single_denormals = Some(denormals)
                } else {
                    self.denormals = denormals
                }
                return true;
            }
            "unsafe-fp-math" => Flags::FAST.without(Flag::NoNans).without(Flag::NoInfinities),
            "fp-contract" => Flag::Contract.into(),
            "no-nans-fp-math" => Flag::NoNans.into(),
            "no-infs-fp-math" => Flag::NoInfinities.into(),
            "no-signed-zeros-fp-math" => Flag::NoSignedZeros.into(),
            "approx-func-fp-math" => Flag::Approximate.into(),
            _ => return false,
        };
        self.flags = if ["false", "0"].contains(&value) { self.flags } else { self.flags.with(flags) };
        true
    }

    pub fn within(mut self, attributes: &Attributes) -> Environment {
        for attribute in &attributes.0 {
            self.set(&attribute.name, &attribute.argument);
        }
        for modes in attributes.get("denormal_fpenv").into_iter().flat_map(|own| own.argument.split(',')) {
            match modes.split_once("float:") {
                Some((_, single)) => self.set("denormal-fp-math-f32", single),
                None => self.set("denormal-fp-math", modes),
            };
        }
        self
    }

    fn denormals_of(self, format: Format) -> Denormals {
        self.single_denormals.filter(|_| format == Format::F32).unwrap_or(self.denormals)
    }
}

impl Flush {
    fn zeros(self, format: Format, bits: u64) -> impl Iterator<Item = u64> {
        [self.to_signed_zero.then_some(bits & format.sign_bit()), self.to_positive_zero.then_some(0)]
            .into_iter()
            .flatten()
    }
}

/// Which of two operands an extremum takes if one is a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NanRule {
    /// `minnum`: the number, but a signalling NaN may win, and zeros are unordered.
    Lenient,
    /// `minimumnum`
    NumberWins,
    /// `minimum`
    NanWins,
}

/// Makes a result whose choices cannot be listed, from this execution's bits and its width.
type Unlisted = fn(u128, u32) -> Scalar;

/// One operation on operands of one format.
#[derive(Clone, Copy)]
pub struct Float {
    pub format: Format,
    pub environment: Environment,
}

impl Float {
    fn has(self, flag: Flag) -> bool {
        self.environment.flags.has(flag)
    }

    /// Whether `nnan` or `ninf` makes poison of these bits.
    fn forbids(self, bits: u64) -> bool {
        self.has(Flag::NoNans) && self.format.is_nan(bits)
            || self.has(Flag::NoInfinities) && self.format.is_infinite(bits)
    }

    /// Adds what may stand for each of some floats. Hardware may flush a result that only rounds up to a normal one.
    fn loosen(self, choices: &mut Vec<u64>, flush: Flush, is_result: bool) {
        let format = self.format;
        for index in 0..choices.len() {
            let own = choices[index];
            if format.is_subnormal(own) || is_result && format.magnitude(own) == 1 << format.fraction_bits() {
                choices.extend(flush.zeros(format, own));
            }
        }
        if self.has(Flag::NoSignedZeros) && choices.iter().any(|&own| format.magnitude(own) == 0) {
            choices.extend([0, format.sign_bit()]);
        }
    }

    /// All that an operation may take an operand for, unless that is too much to list.
    fn readings(self, operand: Scalar) -> Option<Vec<u64>> {
        let format = self.format;
        let mut choices = match operand.leeway {
            _ if operand.open == 0 => vec![operand.bits as u64],
            Leeway::Either(own, choices) if own == format && choices.iter().any(|&own| format.is_nan(own)) => {
                [&choices[..], &[format.infinity() | 1, format.canonical_nan() | format.sign_bit()]].concat()
            }
            Leeway::Either(own, choices) if own == format => choices.into(),
            _ => return None,
        };
        choices.dedup();
        self.loosen(&mut choices, self.environment.denormals_of(format).input, false);
        Some(choices)
    }

    /// What `compute` gives for every reading of the operands. An error holds what else the result is, given this
    /// execution's bits and its width.
    fn each<T>(self, operands: &[Scalar], compute: impl Fn([u64; 3], &mut Vec<T>)) -> Result<Vec<T>, (T, Unlisted)> {
        let mut results = Vec::new();
        let readings: Option<Vec<_>> = operands.iter().map(|&own| self.readings(own)).collect();
        let is_poison = operands.iter().any(|own| own.is_poison())
            || match &readings {
                Some(readings) => readings.iter().flatten().any(|&own| self.forbids(own)),
                None => self.has(Flag::NoNans) || self.has(Flag::NoInfinities),
            };
        let Some(readings) = readings.filter(|_| !is_poison) else {
            compute(std::array::from_fn(|index| operands.get(index).map_or(0, |own| own.bits as u64)), &mut results);
            return Err((results.swap_remove(0), if is_poison { Scalar::poison } else { Scalar::any }));
        };
        let of = |index: usize| readings.get(index).map_or(&[0][..], Vec::as_slice);
        for &a in of(0) {
            of(1).iter().for_each(|&b| of(2).iter().for_each(|&c| compute([a, b, c], &mut results)));
        }
        Ok(results)
    }

    /// An operation whose result is a float of the format `to`.
    fn giving(self, to: Format, operands: &[Scalar], compute: impl Fn([u64; 3], &mut Vec<u64>)) -> Scalar {
        let result = Float { format: to, ..self };
        match self.each(operands, compute) {
            Err((bits, kind)) => kind(bits.into(), to.bits()),
            Ok(mut choices) => {
                result.loosen(&mut choices, self.environment.denormals_of(to).output, true);
                Scalar::either(to, &choices).poisoned_if(choices.iter().any(|&own| result.forbids(own)), to.bits())
            }
        }
    }

    /// An operation whose result is an integer, or poison where `compute` gives none.
    fn giving_integer(self, width: u32, operands: &[Scalar], compute: impl Fn([u64; 3]) -> Option<u128>) -> Scalar {
        match self.each(operands, |bits, results| results.push(compute(bits))) {
            Err((bits, kind)) => kind(bits.unwrap_or(0), width),
            Ok(results) => {
                let bits = results[0].unwrap_or(0);
                let open = results.iter().flatten().fold(0, |open, own| open | own ^ bits);
                Scalar { open, ..Scalar::exact(bits) }.poisoned_if(results.contains(&None), width)
            }
        }
    }

    fn rounded(self, operation: Operation, rounding: Rounding, operands: [u64; 3]) -> u64 {
        Arithmetic::new(operation, self.format, rounding.into()).apply(operands)
    }

    fn is_small_and_whole(self, value: Scalar) -> bool {
        let number = widen(self.format, value.bits as u64);
        value.open == 0 && number.fract() == 0.0 && number.abs() <= f64::from(1 << (self.format.fraction_bits() / 3))
    }

    /// A result that a fast-math flag leaves open. It may then be one that another flag forbids.
    pub fn opened(self, result: Scalar) -> Scalar {
        let may_be_poison = result.is_poison() || self.has(Flag::NoNans) || self.has(Flag::NoInfinities);
        Scalar::any(result.bits, self.format.bits()).poisoned_if(may_be_poison, self.format.bits())
    }

    /// A result that an approximation gives, which is only held to anything far from overflow and underflow.
    fn approximated(self, result: Scalar, operands: &[Scalar]) -> Scalar {
        let is_moderate =
            |own: &Scalar| own.open == 0 && (1.0 / 1024.0..=64.0).contains(&widen(self.format, own.bits as u64).abs());
        match is_moderate(&result) && operands.iter().all(is_moderate) {
            true => Scalar { leeway: Leeway::Near(self.format), ..Scalar::any(result.bits, self.format.bits()) },
            false => self.opened(result),
        }
    }

    /// A sum that may be fused with a product of known factors, if it is one.
    fn contracted(self, operation: Operation, operands: &[Scalar]) -> Option<Scalar> {
        let is_sum = matches!(operation, Operation::Add | Operation::Sub);
        let source = operands.iter().map(|own| own.trace).max();
        if !is_sum
            || !self.has(Flag::Contract)
            || self.has(Flag::Reassociate)
            || !matches!(source, Some(Trace::Product(_)))
        {
            return None;
        }
        let signs = [0, if operation == Operation::Sub { self.format.sign_bit() } else { 0 }];
        let result = self.giving(self.format, operands, |terms, results| {
            results.push(self.rounded(operation, Rounding::NearestEven, terms));
            for (own, other) in [(0, 1), (1, 0)] {
                if let Trace::Product([a, b]) = operands[own].trace {
                    results.push(self.rounded(
                        Operation::Fma,
                        Rounding::NearestEven,
                        [a ^ signs[own], b, terms[other] ^ signs[other]],
                    ));
                }
            }
        });
        Some(Scalar { trace: Trace::Computed, ..result })
    }

    /// With `may_split`, a fused multiply-add may round its product too.
    pub fn arithmetic(self, operation: Operation, operands: &[Scalar], may_split: bool) -> Scalar {
        if let Some(sum) = self.contracted(operation, operands) {
            return sum;
        }
        let nearest = |operation, operands| self.rounded(operation, Rounding::NearestEven, operands);
        let denormals = self.environment.denormals_of(self.format);
        let through = |between: u64| {
            let mut choices = vec![between];
            [denormals.output, denormals.input].into_iter().for_each(|flush| self.loosen(&mut choices, flush, true));
            choices.into_iter()
        };
        let result = self.giving(self.format, operands, |[a, b, c], results| {
            results.push(nearest(operation, [a, b, c]));
            match operation {
                Operation::Fma if may_split || self.has(Flag::Reassociate) || self.has(Flag::Contract) => results
                    .extend(
                        through(nearest(Operation::Mul, [a, b, 0]))
                            .map(|product| nearest(Operation::Add, [product, c, 0])),
                    ),
                Operation::Div if self.has(Flag::Reciprocal) => results.extend(
                    through(nearest(Operation::Rcp, [b, 0, 0])).map(|inverse| nearest(Operation::Mul, [a, inverse, 0])),
                ),
                _ => {}
            }
        });

        let is_sum = matches!(operation, Operation::Add | Operation::Sub);
        let is_division = matches!(operation, Operation::Div | Operation::Sqrt);
        let source = operands.iter().map(|own| own.trace).max().unwrap_or_default();
        // Only where there are no infinities may `(x + 1) * y` become a multiply-add.
        let may_be_contracted = match operation {
            Operation::Mul => self.has(Flag::NoInfinities),
            _ => is_division || is_sum && source == Trace::RoundedProduct,
        };
        // A zero is left out, since its sign depends on the order, and since it hides how large other factors are.
        let is_whole = !is_division
            && source <= Trace::Whole
            && self.format.magnitude(result.bits as u64) != 0
            && operands.iter().chain([&result]).all(|&own| self.is_small_and_whole(own));
        // Under `arcp`, `a / (b / c)` and `a * (c / b)` may stand for each other.
        let may_invert_quotient = match operation {
            Operation::Div => operands[1].trace == Trace::Quotient,
            Operation::Mul => operands.iter().any(|own| own.trace == Trace::Quotient),
            _ => false,
        };
        let is_rewritable = source > Trace::Fresh
            && (self.has(Flag::Reassociate)
                || self.has(Flag::Contract) && may_be_contracted
                || self.has(Flag::Reciprocal) && may_invert_quotient);
        let bits = std::array::from_fn(|index| operands.get(index).map_or(0, |own| own.bits as u64));
        let is_rounded = || {
            result.open != 0
                || self.rounded(operation, Rounding::Up, bits) != self.rounded(operation, Rounding::Down, bits)
        };
        let is_plain = |own: &Scalar| own.open == 0 && !self.format.is_subnormal(own.bits as u64);
        let trace = match operation {
            _ if is_whole => Trace::Whole,
            Operation::Mul if is_rounded() && !is_rewritable && operands.iter().all(is_plain) => {
                Trace::Product([bits[0], bits[1]])
            }
            Operation::Mul if is_rounded() => Trace::RoundedProduct,
            Operation::Div => Trace::Quotient,
            _ => Trace::Computed,
        };
        let result = match () {
            _ if is_rewritable && !is_whole => self.opened(result),
            _ if is_division
                && (self.has(Flag::Approximate) || operands.iter().any(|own| own.trace == Trace::Approximate)) =>
            {
                self.approximated(result, operands)
            }
            _ => result,
        };
        Scalar { trace, ..result }
    }

    /// A function whose result is exact in any format if it is computed in doubles, such as `floor` or `frem`.
    pub fn exact_function(self, operands: &[Scalar], function: impl Fn(f64, f64) -> f64) -> Scalar {
        let format = self.format;
        self.giving(format, operands, |[a, b, _], results| {
            results.push(narrow(format, function(widen(format, a), widen(format, b))))
        })
    }

    pub fn remainder(self, operands: &[Scalar]) -> Scalar {
        let result = self.exact_function(operands, |a, b| a % b);
        if self.has(Flag::Approximate) { self.opened(result) } else { result }
    }

    /// A function of the math library, whose accuracy the LangRef leaves to the target.
    pub fn library_function(self, operands: &[Scalar], function: impl Fn(f64, f64) -> f64) -> Scalar {
        Scalar { trace: Trace::Computed, ..self.approximated(self.exact_function(operands, function), operands) }
    }

    /// `fneg`, `fabs` and `copysign`. PTX's instructions for them may change a NaN, so it is held only to its class.
    pub fn with_sign(self, operands: &[Scalar], is_negative: impl Fn(bool, bool) -> bool) -> Scalar {
        let format = self.format;
        let result = self.giving(format, operands, |[a, b, _], results| {
            let is_negative = is_negative(format.is_negative(a), format.is_negative(b));
            results.push(format.magnitude(a) | if is_negative { format.sign_bit() } else { 0 })
        });
        let trace = match operands[0].trace {
            Trace::Product([a, b]) if result.open == 0 => {
                Trace::Product([a ^ (result.bits ^ operands[0].bits) as u64 & format.sign_bit(), b])
            }
            Trace::Product(_) => Trace::RoundedProduct,
            other => other,
        };
        Scalar { trace, ..result }
    }

    pub fn extremum(self, operands: &[Scalar], is_max: bool, rule: NanRule) -> Scalar {
        let format = self.format;
        self.giving(format, operands, |[a, b, _], results| {
            let (nan, number) = if format.is_nan(a) { (a, b) } else { (b, a) };
            match rule {
                NanRule::NanWins if format.is_nan(nan) => results.push(nan),
                NanRule::Lenient if format.is_nan(nan) && nan & format.quiet_bit() == 0 => {
                    results.extend([number, nan])
                }
                _ if format.is_nan(nan) => results.push(number),
                NanRule::Lenient if format.magnitude(a | b) == 0 => results.extend([a, b]),
                _ => results.push(if widen(format, a).total_cmp(&widen(format, b)).is_gt() == is_max { a } else { b }),
            }
        })
    }

    pub fn compare(self, predicate: FloatPredicate, operands: &[Scalar]) -> Scalar {
        self.giving_integer(1, operands, |[a, b, _]| {
            // The predicates are listed so that their bits stand for equal, greater, less and unordered.
            let bit = widen(self.format, a)
                .partial_cmp(&widen(self.format, b))
                .map_or(3, |order| [2, 0, 1][(order as i32 + 1) as usize]);
            Some(predicate as u128 >> bit & 1)
        })
    }

    /// The bit of `llvm.is.fpclass` that stands for the class of these bits.
    pub fn class_of(format: Format, bits: u64) -> u32 {
        let rank = match () {
            _ if format.is_nan(bits) => return u32::from(bits & format.quiet_bit() != 0),
            _ if format.is_infinite(bits) => 3,
            _ if format.magnitude(bits) == 0 => 0,
            _ => 2 - u32::from(format.is_subnormal(bits)),
        };
        if format.is_negative(bits) { 5 - rank } else { 6 + rank }
    }

    pub fn is_in_classes(self, operand: Scalar, classes: u128) -> Scalar {
        self.giving_integer(1, &[operand], |[a, ..]| Some(classes >> Float::class_of(self.format, a) & 1))
    }

    pub fn convert(self, to: Format, operand: Scalar) -> Scalar {
        let result = self.giving(to, &[operand], |[a, ..], results| results.push(convert(to, self.format, a)));
        let may_cancel = operand.trace > Trace::Whole && (self.has(Flag::Contract) || self.has(Flag::Reassociate));
        let result = if may_cancel { Float { format: to, ..self }.opened(result) } else { result };
        let trace = match operand.trace {
            Trace::Product(_) => Trace::RoundedProduct,
            other if to.bits() < self.format.bits() => other.max(Trace::Computed),
            other => other,
        };
        Scalar { trace, ..result }
    }

    /// After `round`. Out of range it is poison, or with `saturates` the nearest integer, and zero for a NaN.
    pub fn to_integer(
        self,
        operand: Scalar,
        (width, is_signed): (u32, bool),
        saturates: bool,
        round: fn(f64) -> f64,
    ) -> Scalar {
        let result = self.giving_integer(width, &[operand], |[a, ..]| {
            let (number, limit) = (round(widen(self.format, a)), 2f64.powi((width - u32::from(is_signed)) as i32));
            let fits = number < limit && number >= if is_signed { -limit } else { 0.0 };
            let bits = match is_signed {
                true => (number as i128).clamp(!(mask(width - 1) as i128), mask(width - 1) as i128) as u128,
                false => (number as u128).min(mask(width)),
            };
            (fits || saturates).then_some(bits & mask(width))
        });
        result.poisoned_if(!saturates && result.open != 0 && self.readings(operand).is_none(), width)
    }

    pub fn convert_integer(self, operand: Scalar, (width, is_signed): (u32, bool)) -> Scalar {
        let is_negative = is_signed && signed(operand.bits, width) < 0;
        let magnitude = if is_negative { signed(operand.bits, width).unsigned_abs() } else { operand.bits };
        // A double holds 53 bits. For a narrower format, a last bit that says if any was lost prevents a second rounding.
        let lost = if self.format == Format::F64 { 0 } else { (128 - magnitude.leading_zeros()).saturating_sub(53) };
        let number = ((magnitude >> lost | u128::from(magnitude & mask(lost) != 0)) << lost) as f64;
        Scalar::from_all(
            narrow(self.format, if is_negative { -number } else { number }).into(),
            self.format.bits(),
            &[operand],
        )
    }

    /// A float that is only passed on, by a `select`, a `phi` or a call that has fast-math flags.
    pub fn passed(self, value: Scalar) -> Scalar {
        let plain =
            Float { environment: Environment { flags: self.environment.flags, ..Environment::default() }, ..self };
        let result = plain.giving(self.format, &[value], |[a, ..], results| results.push(a));
        let is_affected = result.is_poison() || self.has(Flag::NoSignedZeros) && !self.format.is_nan(value.bits as u64);
        if is_affected { Scalar { trace: value.trace, ..result } } else { value }
    }
}
