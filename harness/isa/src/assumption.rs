//! What the semantics assume where the ISA is silent.

use crate::{Named, named};

macro_rules! assumptions {
    ($($case:ident = $name:literal: $statement:literal, $standing:literal;)+) => {
        named! {
            /// A choice that the ISA's text does not settle. A GPU run confirms or refutes it.
            pub enum Assumption { $($case = $name),+ }
        }

        impl Assumption {
            pub fn statement(self) -> &'static str {
                match self { $(Self::$case => $statement),+ }
            }

            /// The outside evidence, none of it repeated by this project.
            pub fn standing(self) -> &'static str {
                match self { $(Self::$case => $standing),+ }
            }
        }
    };
}

assumptions! {
    StoreClip = "store-clip": "A store writes whole 16-byte chunks of dimension 0, past the tensor's end.", "reported on H100 and VR200";
    ReduceClip = "reduce-clip": "A reduction is clipped in 16-byte chunks too.", "reported on VR200";
    NarrowRow = "narrow-row": "A row narrower than the swizzle span still occupies the span.", "reported on B200 for tile mode";
    InnerStride = "inner-stride": "The element stride of dimension 0 is ignored without interleave.", "reported on B200";
    AddNan = "add-nan": "A floating add that yields NaN gives all ones but the sign.", "guess";
    AddSubnormal = "add-subnormal": "An f32 add keeps subnormals; on ftz types it flushes inputs and result to signed zero.", "guess";
    AddTf32 = "add-tf32": "An add on a tf32 map is a plain f32 add.", "guess";
    ExtremeNan = "extreme-nan": "In floating min and max a lone NaN loses, and two give all ones but the sign.", "guess";
    ExtremeZero = "extreme-zero": "In floating min and max, -0 is less than +0.", "guess";
    FtzCopy = "ftz-copy": "Plain copies of ftz types do not flush subnormals.", "guess";
    Tf32Store = "tf32-store": "A tf32 store copies bits and does not round.", "guess";
    Tf32Load = "tf32-load": "A tf32 load rounds to nearest even at 10 mantissa bits.", "reported on RTX PRO 6000";
    Tf32Nan = "tf32-nan": "A tf32 load turns every NaN into 0x7FFFE000.", "weak report on sm_100";
    FillNan = "fill-nan": "The fill NaN is 0x7FF7 in every 16 bits, for every floating type.", "reported on B200 for f16, f32 and f64";
    Interleave = "interleave": "With interleave, dimension 0 counts slices and follows its element stride.", "guess";
    Im2colCorners = "im2col-corners": "Index 0 of an im2col corner is W.", "follows CUTLASS, against cuda.h";
    Im2colWalk = "im2col-walk": "The im2col walk follows element strides, and stores drop pixels past the last image.", "weak report on sm_100";
    WideWalk = "wide-walk": "im2col::w wraps from W to N, and w::128 puts its halos behind the 128 rows.", "weak report on sm_100";
    WideStop = "wide-stop": "im2col_no_offs::w stops silently at the first pixel out of bounds.", "guess";
    SixBitOrder = "six-bit-order": "Packed 6-bit values are little-endian.", "guess";
    PaddedLoad = "padded-load": "A padded sub-byte load counts its packed bytes on the barrier.", "guess";
    SwizzleFlip = "swizzle-flip": "The 8-byte flip applies to odd 128-byte lines.", "guess";
    Swizzle96 = "swizzle-96": "The 96B swizzle has a row pitch of 96 bytes.", "guess";
    OverrideSize = "override-size": "A size override is the size minus one, though LLVM's text and the ISA say the size.", "reported on VR200";
    ReplaceComplete = "replace-complete": "An edited map acts as one encoded with the new value.", "guess";
    TmemPlacement = "tmem-placement": "tcgen05.alloc returns the lowest free column aligned to the size.", "reported on B200";
    TmemUnpack = "tmem-unpack": "An unpacking store clears the upper half of each cell.", "reported on B200";
    TmemSplit = "tmem-split": "Both halves of 16x32bx2 use the same lanes, and packing does not double the offset.", "follows CUTLASS";
    TmemReduce = "tmem-reduce": "tcgen05.ld.red treats floats as min and max do, and .abs clears the result's sign only.", "guess";
}

/// The assumptions that one result rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Assumptions(u64);

impl Assumptions {
    pub fn insert(&mut self, assumption: Assumption) {
        self.0 |= 1 << assumption as u32;
    }

    pub fn insert_if(&mut self, holds: bool, assumption: Assumption) {
        self.0 |= u64::from(holds) << assumption as u32;
    }

    pub fn extend(&mut self, other: Assumptions) {
        self.0 |= other.0;
    }

    pub fn iter(self) -> impl Iterator<Item = Assumption> {
        Assumption::ALL.iter().copied().filter(move |&assumption| self.0 >> assumption as u32 & 1 == 1)
    }
}
