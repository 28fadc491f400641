//! Which targets and PTX versions have which forms.

use crate::{PtxVersion, Target, named, target::Suffix};

named! {
    /// A group of instruction forms that share their targets and first PTX version.
    pub enum Feature {
        Bulk = "bulk copies",
        TensorMapFence = "tensor-map fences",
        LoadToCta = "loads to shared::cta",
        BlackwellToCta = "gather4 and im2col::w to shared::cta",
        ByteMask = "cp_mask",
        Blackwell = "Blackwell copy modes",
        Rubin = "overrides and im2col_no_offs::w",
        Replace = "tensormap.replace",
        ReplaceAtomicity = "swizzle atomicity",
        ReplaceSubByte = "sub-byte element types",
        ReplaceSwizzle96 = "the 96B swizzle",
        Tcgen05 = "tcgen05",
        Tcgen05Reduce = "tcgen05.ld.red",
        Tcgen05Exclusive = "exclusive allocation",
    }
}

impl Feature {
    pub fn first_version(self) -> PtxVersion {
        use Feature::*;
        PtxVersion(match self {
            Bulk => 80,
            TensorMapFence | Replace => 83,
            LoadToCta | BlackwellToCta | ByteMask | Blackwell | ReplaceAtomicity | Tcgen05 => 86,
            ReplaceSubByte => 87,
            ReplaceSwizzle96 | Tcgen05Reduce => 88,
            Rubin | Tcgen05Exclusive => 94,
        })
    }

    pub fn is_on(self, target: Target) -> bool {
        use Feature::*;
        let among = |chips: &[u16]| target.suffix != Suffix::None && chips.contains(&target.chip);
        match self {
            Bulk | TensorMapFence | LoadToCta => target.chip >= 90,
            BlackwellToCta | ByteMask => target.chip >= 100,
            Blackwell | Tcgen05 | Tcgen05Exclusive => among(&[100, 101, 103, 107, 110]),
            Rubin => among(&[107]),
            Replace => among(&[90, 100, 101, 103, 107, 110, 120, 121]),
            ReplaceAtomicity | ReplaceSubByte => among(&[100, 101, 103, 107, 110, 120, 121]),
            ReplaceSwizzle96 => target.suffix == Suffix::Architecture && among(&[103, 107]),
            Tcgen05Reduce => among(&[101, 103, 107, 110]),
        }
    }

    /// The first of `needs` that the chip lacks or, failing that, the version.
    pub fn unmet(needs: &[Feature], target: Target, version: PtxVersion) -> Option<Feature> {
        let by_chip = needs.iter().find(|need| !need.is_on(target));
        by_chip.or_else(|| needs.iter().find(|need| version < need.first_version())).copied()
    }
}
