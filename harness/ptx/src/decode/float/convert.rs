//! `cvt` to or from a floating-point or fixed-point type (ISA 9.7.10).

use super::{Decoder, IEEE_ROUNDINGS, STOCHASTIC, types::FloatType};
use crate::{
    Looseness,
    decode::operands::Width,
    lane::{Input, Lane, ZERO},
    program::Op,
    syntax::Type,
};
use nvconform_numerics::float::{
    Conversion,
    Format::{self, Bf16, E2m1, E2m3, E3m2, E4m3, E5m2, F16, F32, F64, Tf32, Ue5m3, Ue8m0},
    Mode,
    Number::{self, Float, Integer, S2f6},
    Packing,
    Rounding::{self, Down, NearestAway, NearestEven, TowardZero, Up},
    Scaling, random_bits,
};

/// The type of the source or of the destination.
#[derive(Clone, Copy)]
struct Side {
    number: Number,
    packing: Packing,
}

impl Side {
    fn from_word(word: &str) -> Option<Side> {
        if word == "s2f6x2" {
            return Some(Side { number: S2f6, packing: Packing { count: 2, stride: 8 } });
        }
        // Only arithmetic takes fp4 with padding.
        if let Some(FloatType { format, packing }) = FloatType::from_word(word).filter(|_| word != "e2m1p4x4") {
            return Some(Side { number: Float(format), packing });
        }
        let Type { bits, is_signed, .. } = Type::from_word(word).filter(|_| word.starts_with(['u', 's']))?;
        Some(Side { number: Integer { bits, signed: is_signed }, packing: Packing { count: 1, stride: bits } })
    }

    /// Whether it is one of the scalar types, any of which converts to any other.
    fn is_scalar(self) -> bool {
        self.packing.count == 1 && self.number != Float(Tf32)
    }

    /// Only registers of the fundamental types may be wider than the type.
    fn width(self) -> Width {
        match self.number {
            Integer { .. } | Float(F16 | F32 | F64) => Width::AtLeast(self.packing.bits()),
            _ => Width::Exactly(self.packing.bits()),
        }
    }
}

/// The two scalings: by one factor for all elements, and by one factor for each.
const SHARED_SCALE: &str = "scaled::n1::ue8m0";
const OWN_SCALES: &str = "scaled::n2::ue8m0";

/// The bits of `rbits` that the ISA wants to be zero in `cvt.rs.f16x2.f32`.
const UNUSED_F16_RANDOM_BITS: u32 = 0xE000_E000;

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn float_cvt(&mut self) -> Option<Op> {
        let (to, from) = (self.first(Side::from_word)?, self.first(Side::from_word)?);
        let mut conversion = Conversion::new(to.number, from.number, Mode::default());
        // ptxas takes `.pzo` beside `.ftz` for bf16, which the ISA does not, and emits the same code as without it.
        if self.has_if(to.number == Float(Bf16) && self.qualifiers.contains(&"ftz"), "pzo") {
            self.mark(Looseness::Unspecified);
        }
        // From f32 to a half there are two sets of qualifiers, which do not mix.
        let narrows = self.qualifiers.iter().any(|word| ["relu", "satfinite", "pzo"].contains(word));
        match (from.number, from.packing.count) {
            _ if to.is_scalar() && from.is_scalar() && !narrows => self.scalar_qualifiers(&mut conversion)?,
            (Float(F32), 1) => self.narrowing_qualifiers(&mut conversion, to.packing.count)?,
            (Float(F16 | Bf16), 2) if to.packing.count == 2 && to.number.bits() <= 8 => {
                self.narrowing_qualifiers(&mut conversion, 2)?;
            }
            (_, 2) if to.packing.count == 2 && from.number.bits() <= 8 => self.widening_qualifiers(&mut conversion)?,
            _ => return None,
        }
        self.converted(conversion, to, from)
    }

    /// `cvt{.irnd}{.ftz}{.sat}` and `cvt{.frnd}{.ftz}{.sat}`.
    fn scalar_qualifiers(&mut self, Conversion { to, from, mode, integral, .. }: &mut Conversion) -> Option<()> {
        let involves = |format: Format| [*to, *from].contains(&Float(format));
        let integer_roundings = [("rni", NearestEven), ("rzi", TowardZero), ("rmi", Down), ("rpi", Up)];
        mode.rounding = match (*to, *from) {
            (Integer { .. }, _) => self.choose(&integer_roundings)?,
            _ if to == from => self.choose(&integer_roundings).inspect(|_| *integral = true).unwrap_or_default(),
            // ptxas takes a rounding between bf16 and a float that is no narrower, whether or not it can matter.
            (Float(_), Float(Bf16)) | (Float(Bf16), Float(F16)) => self.rounding(&IEEE_ROUNDINGS).unwrap_or_default(),
            (Float(to), Float(from)) if to.bits() > from.bits() => NearestEven,
            _ => self.rounding(&IEEE_ROUNDINGS)?,
        };
        mode.flush = self.has_if(involves(F32), "ftz");
        // An integer result saturates with or without `.sat`, and takes no notice of this clamp.
        mode.clamp = self.clamp(!involves(Bf16), false);
        Some(())
    }

    /// From f32 or a pair of halves to `count` values of a narrower format.
    fn narrowing_qualifiers(&mut self, conversion: &mut Conversion, count: u32) -> Option<()> {
        let Conversion { to, from, mode, scaling, .. } = conversion;
        let is_alternate = matches!(to, Float(E5m2 | E4m3 | E3m2 | E2m3 | E2m1));
        if self.has_if(count == 2 && (is_alternate || *to == Float(Ue5m3)), SHARED_SCALE) {
            *scaling = Scaling::FlushAndDivide;
        } else if self.has_if(*to == S2f6, OWN_SCALES) {
            *scaling = Scaling::Divide;
        }
        mode.rounding = self.rounding(match (*to, count) {
            (Float(Ue8m0) | S2f6, _) if *from == Float(F16) => return None,
            (Float(F16 | Bf16), 2) => &[NearestEven, TowardZero, STOCHASTIC],
            (Float(Tf32), 1) => &[NearestEven, TowardZero, NearestAway],
            (Float(Ue8m0), 2) => &[TowardZero, Up],
            (Float(Ue5m3), 2) if *scaling == Scaling::None => &[NearestEven, TowardZero, Up],
            (Float(F16 | Bf16 | Ue5m3) | S2f6, _) => &[NearestEven, TowardZero],
            (_, 2) if is_alternate => &[NearestEven, TowardZero],
            (_, 4) if is_alternate => &[STOCHASTIC],
            _ => return None,
        })?;
        let has_sign_options = !matches!(to, Float(Ue8m0 | Ue5m3)) && mode.rounding != NearestAway;
        mode.clamp = self.clamp(false, has_sign_options);
        mode.positive_zero = self.has_if(has_sign_options && *to != S2f6, "pzo");
        mode.finite = self.has("satfinite");
        (mode.finite || !is_alternate && *to != S2f6).then_some(())
    }

    /// From a pair of values of 8 bits or fewer to a pair of halves.
    fn widening_qualifiers(&mut self, Conversion { to, from, mode, scaling, .. }: &mut Conversion) -> Option<()> {
        let takes_scales = match (*to, *from) {
            (Float(F16), Float(Ue8m0) | S2f6) => return None,
            (Float(F16), _) | (Float(Bf16), Float(Ue8m0)) => false,
            (Float(Bf16), _) => true,
            _ => return None,
        };
        mode.rounding = self.rounding(&[NearestEven])?;
        mode.clamp = self.clamp(false, !matches!(from, Float(Ue8m0 | Ue5m3)));
        mode.finite = self.has_if(takes_scales, "satfinite");
        if self.has_if(takes_scales, OWN_SCALES) {
            *scaling = Scaling::Multiply;
        }
        Some(())
    }

    /// Takes the operands, and converts each element.
    fn converted(&mut self, conversion: Conversion, to: Side, from: Side) -> Option<Op> {
        let d = self.output(to.width())?;
        let mut sources = match to.packing.count / from.packing.count {
            4 => self.inputs(4, from.width())?,
            count => (0..count).map(|_| self.input(from.width())).collect::<Option<_>>()?,
        };
        // The first operand gives the highest element.
        sources.reverse();
        let stochastic = match (conversion.mode.rounding, to.number) {
            (STOCHASTIC, Float(format)) => Some((format, self.input(32)?)),
            _ => None,
        };
        if let Some((F16, rbits)) = stochastic {
            self.mark_unspecified_if(move |lane| lane.u32(rbits) & UNUSED_F16_RANDOM_BITS != 0);
        }
        let (scales, scale_stride) = match conversion.scaling {
            Scaling::None => (Input::new(ZERO, 8), 0),
            Scaling::FlushAndDivide => (self.input(8)?, 0),
            Scaling::Multiply | Scaling::Divide => (self.input(16)?, 8),
        };
        if let Some(op) = self.host_conversion(conversion, d, &sources) {
            return Some(op);
        }
        let convert = move |lane: Lane, index: u32| {
            let source = lane.u64(sources[(index / from.packing.count) as usize]);
            let mut conversion = conversion;
            if let Some((format, rbits)) = stochastic {
                conversion.mode.rounding = Rounding::Stochastic(random_bits(format, lane.u32(rbits), index));
            }
            let scale = (lane.u32(scales) >> (index * scale_stride)) as u8;
            conversion.apply(from.packing.element(source, index % from.packing.count), scale)
        };
        self.compute_rare(&[d], move |lane| to.packing.pack(|index| convert(lane, index)))
    }
}
