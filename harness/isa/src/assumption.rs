//! What the semantics assume where the ISA is silent.

use crate::{Named, named};

macro_rules! assumptions {
    ($($case:ident = $name:literal: $statement:literal, rival $rival:literal, evidence $standing:literal;)+) => {
        named! {
            /// A choice that the ISA's text does not settle. A GPU run confirms or refutes it.
            pub enum Assumption { $($case = $name),+ }
        }

        impl Assumption {
            pub fn statement(self) -> &'static str {
                match self { $(Self::$case => $statement),+ }
            }

            /// The likeliest other reading. Only a case on which that gives other bytes can confirm the assumption.
            pub fn rival(self) -> &'static str {
                match self { $(Self::$case => $rival),+ }
            }

            /// The outside evidence, none of it repeated by this project.
            pub fn standing(self) -> &'static str {
                match self { $(Self::$case => $standing),+ }
            }
        }
    };
}

assumptions! {
    StoreClip = "store-clip":
        "A store writes whole 16-byte chunks of dimension 0, past the tensor's end.",
        rival "It stops at the tensor's last byte.",
        evidence "reported on H100 and VR200";
    ReduceClip = "reduce-clip":
        "A reduction is clipped in 16-byte chunks too.",
        rival "It stops at the tensor's last element.",
        evidence "reported on VR200";
    NarrowRow = "narrow-row":
        "A row narrower than the swizzle span still occupies the span.",
        rival "Rows lie back to back.",
        evidence "reported on B200 for tile mode";
    InnerStride = "inner-stride":
        "The element stride of dimension 0 is ignored without interleave.",
        rival "It divides the row's length, in whole 16-byte chunks.",
        evidence "reported on B200";
    AddNan = "add-nan":
        "A floating add that yields NaN gives all ones but the sign.",
        rival "The NaN keeps an operand's payload.",
        evidence "guess";
    AddSubnormal = "add-subnormal":
        "An f32 add keeps subnormals; on ftz types it flushes inputs and result to signed zero.",
        rival "f32 flushes them, and ftz types keep them.",
        evidence "guess";
    AddTf32 = "add-tf32":
        "An add on a tf32 map is a plain f32 add.",
        rival "The sum is rounded to tf32.",
        evidence "guess";
    ExtremeNan = "extreme-nan":
        "In floating min and max a lone NaN loses, and two give all ones but the sign.",
        rival "A NaN wins, with its payload.",
        evidence "guess";
    ExtremeZero = "extreme-zero":
        "In floating min and max, -0 is less than +0.",
        rival "They are equal, and the old value stays.",
        evidence "guess";
    FtzCopy = "ftz-copy":
        "Plain copies of ftz types do not flush subnormals.",
        rival "They flush them to signed zero.",
        evidence "guess";
    Tf32Store = "tf32-store":
        "A tf32 store copies bits and does not round.",
        rival "It rounds as a load does.",
        evidence "guess";
    Tf32Load = "tf32-load":
        "A tf32 load rounds to nearest even at 10 mantissa bits.",
        rival "It copies bits.",
        evidence "reported on RTX PRO 6000";
    Tf32Nan = "tf32-nan":
        "A tf32 load turns every NaN into 0x7FFFE000.",
        rival "A NaN keeps its bits.",
        evidence "weak report on sm_100";
    FillNan = "fill-nan":
        "The fill NaN is 0x7FF7 in every 16 bits, for every floating type.",
        rival "It is all ones but the sign.",
        evidence "reported on B200 for f16, f32 and f64";
    Interleave = "interleave":
        "With interleave, dimension 0 counts slices and follows its element stride.",
        rival "Dimension 0 ignores its element stride.",
        evidence "guess";
    InterleaveBox = "interleave-box":
        "With interleave, a tiled box takes one position of the last dimension but one, whatever its size there.",
        rival "It takes them all, as without interleave.",
        evidence "fits a report on H100 and B200";
    Im2colCorners = "im2col-corners":
        "Index 0 of an im2col corner is W.",
        rival "The corners are in the order D, H, W.",
        evidence "follows CUTLASS, against cuda.h";
    Im2colWalk = "im2col-walk":
        "The im2col walk follows element strides, and stores drop pixels past the last image.",
        rival "The walk ignores element strides.",
        evidence "weak report on sm_100";
    WideWalk = "wide-walk":
        "im2col::w wraps from W to N, and w::128 puts its halos behind the 128 rows.",
        rival "Each halo follows its 32 rows.",
        evidence "weak report on sm_100";
    WideStop = "wide-stop":
        "im2col_no_offs::w stops silently at the first pixel out of bounds.",
        rival "It skips that pixel and goes on.",
        evidence "guess";
    SixBitOrder = "six-bit-order":
        "Packed 6-bit values are little-endian.",
        rival "They are big-endian.",
        evidence "guess";
    PaddedLoad = "padded-load":
        "A padded sub-byte load counts its packed bytes on the barrier.",
        rival "It counts the padding too, which no byte of memory can show.",
        evidence "guess";
    SwizzleFlip = "swizzle-flip":
        "The 8-byte flip applies to odd 128-byte lines.",
        rival "No line is flipped.",
        evidence "guess";
    Swizzle96 = "swizzle-96":
        "The 96B swizzle has a row pitch of 96 bytes.",
        rival "The pitch is 128 bytes.",
        evidence "guess";
    OverrideSize = "override-size":
        "A size override is the size minus one, though LLVM's text and the ISA say the size.",
        rival "It is the size.",
        evidence "reported on VR200";
    ReplaceComplete = "replace-complete":
        "An edited map acts as one encoded with the new value.",
        rival "The edit has no effect.",
        evidence "guess";
    TmemPlacement = "tmem-placement":
        "tcgen05.alloc returns the lowest free column aligned to the size.",
        rival "It returns the highest.",
        evidence "reported on B200";
    TmemUnpack = "tmem-unpack":
        "An unpacking store clears the upper half of each cell.",
        rival "The upper half keeps its bits.",
        evidence "reported on B200";
    TmemSplit = "tmem-split":
        "Both halves of 16x32bx2 use the same lanes, and packing does not double the offset.",
        rival "Packing doubles the offset.",
        evidence "follows CUTLASS";
    TmemReduce = "tmem-reduce":
        "tcgen05.ld.red treats floats as min and max do, and .abs clears the result's sign only.",
        rival "A NaN always wins, and .abs is ignored.",
        evidence "guess";
}

/// The assumptions that one result rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Assumptions(u64);

impl Assumptions {
    pub fn insert(&mut self, assumption: Assumption) {
        self.0 |= 1 << assumption as u32;
    }

    pub fn insert_if(&mut self, holds: bool, assumption: Assumption) {
        self.0 |= u64::from(holds) << assumption as u32;
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Those that both have.
    pub fn shared_with(self, other: Assumptions) -> Assumptions {
        Assumptions(self.0 & other.0)
    }

    pub fn extend(&mut self, other: Assumptions) {
        self.0 |= other.0;
    }

    pub fn iter(self) -> impl Iterator<Item = Assumption> {
        Assumption::ALL.iter().copied().filter(move |&assumption| self.0 >> assumption as u32 & 1 == 1)
    }
}

impl FromIterator<Assumption> for Assumptions {
    fn from_iter<I: IntoIterator<Item = Assumption>>(assumptions: I) -> Assumptions {
        Assumptions(assumptions.into_iter().fold(0, |bits, assumption| bits | 1 << assumption as u32))
    }
}

/// How one run reads the ISA's silences. By default it follows every assumption.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// The one assumption whose rival it follows instead.
    pub rival: Option<Assumption>,
    /// Those that have mattered so far.
    pub assumed: Assumptions,
}

impl Reading {
    pub fn with_rival(rival: Option<Assumption>) -> Reading {
        Reading { rival, assumed: Assumptions::default() }
    }

    /// Notes that the result rests on the assumption, and says whether to follow its rival.
    #[inline]
    pub fn takes_rival(&mut self, assumption: Assumption) -> bool {
        self.takes_rival_if(true, assumption)
    }

    /// As [`Reading::takes_rival`] where the assumption `matters`, and otherwise false.
    #[inline]
    pub fn takes_rival_if(&mut self, matters: bool, assumption: Assumption) -> bool {
        self.assumed.insert_if(matters, assumption);
        matters && self.rival == Some(assumption)
    }
}
