//! The functions of `libcuda`, loaded at run time.
//!
//! The types are cudarc's, but its loader is of no use here. It prefers `libcuda.so`, which is often the toolkit's
//! stub, panics on a missing function, and takes each status for a case of an enum that newer drivers outgrow.

use anyhow::{Context, Result, bail};
use cudarc::driver::sys::*;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

/// A `CUresult`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(pub c_uint);

impl Status {
    pub fn is(self, result: CUresult) -> bool {
        self.0 == result as c_uint
    }
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)+) => {
        #[allow(non_snake_case)]
        pub struct Library {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> Status,)+
            /// Only drivers for CUDA 12.8 and later have it.
            pub cuTensorMapEncodeIm2colWide: Option<EncodeWide>,
            _loaded: libloading::Library,
        }

        impl Library {
            fn bind(loaded: libloading::Library) -> Result<Library> {
                let too_old = |name: &str| format!("the NVIDIA driver is too old: it lacks {name}");
                // SAFETY: each type is that of the function in cuda.h, and the library stays loaded beside them.
                unsafe {
                    Ok(Library {
                        $($name: *loaded.get(stringify!($name)).with_context(|| too_old(stringify!($name)))?,)+
                        cuTensorMapEncodeIm2colWide: loaded.get("cuTensorMapEncodeIm2colWide").ok().map(|own| *own),
                        _loaded: loaded,
                    })
                }
            }
        }
    };
}

type EncodeWide = unsafe extern "C" fn(
    *mut CUtensorMap,
    CUtensorMapDataType,
    u32,
    *mut c_void,
    *const u64,
    *const u64,
    c_int,
    c_int,
    u32,
    u32,
    *const u32,
    CUtensorMapInterleave,
    CUtensorMapIm2ColWideMode,
    CUtensorMapSwizzle,
    CUtensorMapL2promotion,
    CUtensorMapFloatOOBfill,
) -> Status;

functions! {
    cuInit(c_uint);
    cuGetErrorName(Status, *mut *const c_char);
    cuDriverGetVersion(*mut c_int);
    cuDeviceGet(*mut CUdevice, c_int);
    cuDeviceGetName(*mut c_char, c_int, CUdevice);
    cuDeviceGetAttribute(*mut c_int, CUdevice_attribute, CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuCtxSetCurrent(CUcontext);
    cuCtxSynchronize();
    cuMemAlloc_v2(*mut CUdeviceptr, usize);
    cuMemFree_v2(CUdeviceptr);
    cuMemcpyHtoD_v2(CUdeviceptr, *const c_void, usize);
    cuMemcpyDtoH_v2(*mut c_void, CUdeviceptr, usize);
    cuModuleLoadData(*mut CUmodule, *const c_void);
    cuModuleUnload(CUmodule);
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuModuleGetGlobal_v2(*mut CUdeviceptr, *mut usize, CUmodule, *const c_char);
    cuFuncSetAttribute(CUfunction, CUfunction_attribute, c_int);
    cuLaunchKernelEx(*const CUlaunchConfig, CUfunction, *mut *mut c_void, *mut *mut c_void);
    cuTensorMapEncodeTiled(
        *mut CUtensorMap, CUtensorMapDataType, u32, *mut c_void, *const u64, *const u64, *const u32, *const u32,
        CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion, CUtensorMapFloatOOBfill
    );
    cuTensorMapEncodeIm2col(
        *mut CUtensorMap, CUtensorMapDataType, u32, *mut c_void, *const u64, *const u64, *const c_int, *const c_int,
        u32, u32, *const u32, CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion,
        CUtensorMapFloatOOBfill
    );
}

impl Library {
    pub fn load() -> Result<Library> {
        // SAFETY: the initialisers of the driver's library are sound.
        let loaded =
            unsafe { libloading::Library::new("libcuda.so.1").or_else(|_| libloading::Library::new("libcuda.so")) };
        let Ok(loaded) = loaded else { bail!("there is no NVIDIA driver (libcuda)") };
        Library::bind(loaded)
    }

    /// Fails, with the driver's name for the status, unless `call` succeeded.
    pub fn check(&self, call: &str, status: Status) -> Result<()> {
        if status.is(CUresult::CUDA_SUCCESS) {
            return Ok(());
        }
        let mut name = std::ptr::null();
        // SAFETY: the pointer is to a live one, which the driver sets to a static string or leaves null.
        let name = unsafe {
            (self.cuGetErrorName)(status, &mut name);
            if name.is_null() { c"no name" } else { CStr::from_ptr(name) }
        };
        bail!("{call} failed with status {} ({})", status.0, name.to_string_lossy())
    }
}
