//! What can be installed, and where it comes from.

use crate::pattern;

pub const PTXAS: &str = "ptxas";

/// It turns IR text into the bitcode that the wheel of `llvm-24` links.
pub const LLVM_AS: &str = "llvm-as";

pub(crate) enum Origin {
    Wheel(String),
    CondaForge(&'static [&'static str]),
}

pub struct Package {
    pub name: String,
    pub(crate) origin: Origin,
    pub size: &'static str,
    /// The folder of its programs or headers, inside the install.
    pub(crate) tools: &'static str,
}

impl Package {
    /// Those at a fixed version. Other releases of ptxas can be had by [`Package::named`].
    pub fn pinned() -> [Package; 6] {
        let wheel = |requirement: &str| Origin::Wheel(requirement.into());
        [
            ("llvm-24", wheel("iree-base-compiler==3.14.0"), "345 MB", "iree/compiler/_mlir_libs"),
            ("llvm-21", Origin::CondaForge(&["mlir=21.1.8", "llvm-tools=21.1.8"]), "1.4 GB", "bin"),
            ("llvm-20", Origin::CondaForge(&["mlir=20.1.8", "llvm-tools=20.1.8"]), "1.4 GB", "bin"),
            (LLVM_AS, Origin::CondaForge(&["llvm-tools=22.1"]), "390 MB", "bin"),
            (PTXAS, wheel("nvidia-cuda-nvcc==13.5.79.post1"), "143 MB", "nvidia/cu13/bin"),
            ("cuda-headers", wheel("nvidia-cuda-runtime==13.5.76"), "10 MB", "nvidia/cu13/include"),
        ]
        .map(|(name, origin, size, tools)| Package { name: name.into(), origin, size, tools })
    }

    /// A pinned package, or a release of ptxas such as `ptxas-13.0.88`.
    pub fn named(name: &str) -> Option<Package> {
        let Some(release) = pattern!(r"^ptxas-((1[1-9])\.\d+\.\d+(?:\.post\d+)?)$").captures(name) else {
            return Package::pinned().into_iter().find(|package| package.name == name);
        };
        // NVIDIA renamed the wheel and moved its contents with CUDA 13.
        let (wheel, tools) = match &release[2] {
            major @ ("11" | "12") => (format!("nvidia-cuda-nvcc-cu{major}"), "nvidia/cuda_nvcc/bin"),
            _ => ("nvidia-cuda-nvcc".into(), "nvidia/cu13/bin"),
        };
        let origin = Origin::Wheel(format!("{wheel}=={}", &release[1]));
        Some(Package { name: name.into(), origin, size: "up to 150 MB", tools })
    }

    /// Whether `--toolchain` can name it.
    pub fn is_toolchain(&self) -> bool {
        is_toolchain_name(&self.name)
    }

    pub fn origin(&self) -> String {
        match &self.origin {
            Origin::Wheel(requirement) => format!("{requirement} from PyPI"),
            Origin::CondaForge(specifications) => format!("{} from conda-forge", specifications.join(" and ")),
        }
    }
}

/// Whether it has the form of `llvm-22`.
pub(crate) fn is_toolchain_name(name: &str) -> bool {
    pattern!(r"^llvm-\d+$").is_match(name)
}
