//! The few things that are asked of the CUDA driver.

use crate::{
    Gpu,
    library::{Library, Status},
};
use anyhow::{Context, Result, ensure};
use cudarc::driver::sys::{self, CUdevice_attribute::*, CUresult};
use nvconform_isa::{
    Element, Geometry, MAP_BYTES, Swizzle, TensorMap, Trap,
    launch::{CONSTANT_MAPS, Shape},
};
use std::{
    collections::HashMap,
    ffi::{CStr, CString},
    path::Path,
    ptr,
};

/// A real driver reaches its device through one of these: the first on Linux, the second under WSL.
const DEVICE_FILES: [&str; 2] = ["/dev/nvidiactl", "/dev/dxg"];

/// The primary context is current on the thread that opened it, the only one that calls the driver.
pub struct Cuda {
    library: Library,
    pub gpu: Gpu,
    memory: (sys::CUdeviceptr, usize),
    modules: HashMap<u128, sys::CUmodule>,
}

/// Calls a function of the library, and fails with its name unless it succeeds.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr),*)) => {
        $library.check(stringify!($name), ($library.$name)($($argument),*))
    };
}

fn data_type(element: Element) -> sys::CUtensorMapDataType {
    use sys::CUtensorMapDataType::*;
    match element {
        Element::U8 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
        Element::U16 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
        Element::U32 => CU_TENSOR_MAP_DATA_TYPE_UINT32,
        Element::S32 => CU_TENSOR_MAP_DATA_TYPE_INT32,
        Element::U64 => CU_TENSOR_MAP_DATA_TYPE_UINT64,
        Element::S64 => CU_TENSOR_MAP_DATA_TYPE_INT64,
        Element::F16 => CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        Element::F32 => CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        Element::F32Ftz => CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ,
        Element::F64 => CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
        Element::Bf16 => CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
        Element::Tf32 => CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
        Element::Tf32Ftz => CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ,
        Element::B4x16 => CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B,
        Element::B4x16P64 => CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B,
        Element::B6x16 => CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B,
    }
}

fn swizzle(swizzle: Swizzle) -> Option<sys::CUtensorMapSwizzle> {
    use sys::CUtensorMapSwizzle::*;
    Some(match swizzle {
        Swizzle::None => CU_TENSOR_MAP_SWIZZLE_NONE,
        Swizzle::B32 => CU_TENSOR_MAP_SWIZZLE_32B,
        Swizzle::B64 => CU_TENSOR_MAP_SWIZZLE_64B,
        Swizzle::B128 => CU_TENSOR_MAP_SWIZZLE_128B,
        Swizzle::B128Atom32 => CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B,
        Swizzle::B128Atom32Flip8 => CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B_FLIP_8B,
        Swizzle::B128Atom64 => CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B,
        Swizzle::B96 => return None,
    })
}

/// The statuses that say what a kernel did wrong. Any other may be the machine's doing, and is an error.
fn trap(status: Status) -> Option<Trap> {
    let traps = [
        (CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION, Trap::IllegalInstruction),
        (CUresult::CUDA_ERROR_MISALIGNED_ADDRESS, Trap::MisalignedAddress),
        (CUresult::CUDA_ERROR_ILLEGAL_ADDRESS, Trap::IllegalAddress),
        (CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE, Trap::IllegalAddress),
        (CUresult::CUDA_ERROR_LAUNCH_FAILED, Trap::LaunchFailure),
        (CUresult::CUDA_ERROR_TENSOR_MEMORY_LEAK, Trap::TensorMemoryLeak),
        (CUresult::CUDA_ERROR_HARDWARE_STACK_ERROR, Trap::StackError),
        (CUresult::CUDA_ERROR_INVALID_PC, Trap::InvalidProgramCounter),
        (CUresult::CUDA_ERROR_ASSERT, Trap::Assertion),
    ];
    traps.into_iter().find_map(|(result, trap)| status.is(result).then_some(trap))
}

/// The header's alignment for a map, which is stricter than the bindings'.
#[repr(C, align(128))]
struct Aligned([u8; MAP_BYTES]);

impl Cuda {
    /// The first visible GPU; `CUDA_VISIBLE_DEVICES` chooses it.
    pub fn open() -> Result<Cuda> {
        let library = Library::load()?;
        let (mut device, mut context, mut name) = (0, ptr::null_mut(), [0u8; 256]);
        let (mut major, mut minor, mut version) = (0, 0, 0);
        // SAFETY: every pointer is to a live value of the right type, and the name's length is given with it.
        unsafe {
            let found = call!(library, cuInit(0)).and_then(|()| call!(library, cuDeviceGet(&mut device, 0)));
            found.context("the NVIDIA driver finds no GPU")?;
            call!(library, cuDevicePrimaryCtxRetain(&mut context, device))?;
            call!(library, cuCtxSetCurrent(context))?;
            call!(library, cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
            call!(library, cuDeviceGetAttribute(&mut major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device))?;
            call!(library, cuDeviceGetAttribute(&mut minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device))?;
            call!(library, cuDriverGetVersion(&mut version))?;
        }
        let release = std::fs::read_to_string("/sys/module/nvidia/version").unwrap_or_default();
        let gpu = Gpu {
            name: CStr::from_bytes_until_nul(&name)?.to_string_lossy().into(),
            chip: (10 * major + minor) as u16,
            driver: format!("CUDA {}.{} {}", version / 1000, version % 1000 / 10, release.trim()).trim().into(),
            hardware: DEVICE_FILES.iter().any(|file| Path::new(file).exists()),
        };
        let gpu = Gpu { hardware: gpu.is_hardware(), ..gpu };
        Ok(Cuda { library, gpu, memory: (0, 0), modules: HashMap::new() })
    }

    /// The address of device memory with room for `bytes`. Earlier contents are lost.
    pub fn reserve(&mut self, bytes: usize) -> Result<u64> {
        if bytes > self.memory.1 {
            let (old, mut new, size) = (std::mem::take(&mut self.memory).0, 0, bytes.next_power_of_two());
            // SAFETY: `old` is null or our own allocation, and no kernel is running.
            unsafe {
                (old != 0).then(|| call!(self.library, cuMemFree_v2(old))).transpose()?;
                call!(self.library, cuMemAlloc_v2(&mut new, size))?;
            }
            self.memory = (new, size);
        }
        Ok(self.memory.0)
    }

    /// `None` if the driver refuses the map.
    pub fn encode(&self, map: &TensorMap) -> Result<Option<[u8; MAP_BYTES]>> {
        use sys::{CUtensorMapFloatOOBfill::*, CUtensorMapIm2ColWideMode::*, CUtensorMapInterleave::*};
        let Some(swizzle) = swizzle(map.swizzle) else { return Ok(None) };
        let interleave = [CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_INTERLEAVE_16B, CU_TENSOR_MAP_INTERLEAVE_32B]
            [map.interleave as usize];
        let fill = if map.nan_fill {
            CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA
        } else {
            CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE
        };
        let promotion = sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_NONE;
        // The arrays hold rank 5; a larger rank is for the driver to refuse, and it must not read past them first.
        fn padded<T: Copy>(values: &[T], filler: T) -> [T; 8] {
            std::array::from_fn(|i| values.get(i).copied().unwrap_or(filler))
        }
        let (dim, stride, steps) = (padded(&map.dim, 1), padded(&map.stride, 16), padded(&map.element_stride, 1));
        let mut bytes = Aligned([0; MAP_BYTES]);
        let (out, ty, rank, address) =
            ((&raw mut bytes).cast(), data_type(map.element), map.rank.min(8) as u32, map.address as *mut _);
        let (dim, stride, steps) = (dim.as_ptr(), stride.as_ptr(), steps.as_ptr());
        // SAFETY: `out` has a map's size and alignment, each array has at least `rank` entries and outlives the call,
        // and the address is only stored.
        let status = unsafe {
            match map.geometry {
                Geometry::Tiled { box_dim } => {
                    let sizes = padded(&box_dim, 1);
                    (self.library.cuTensorMapEncodeTiled)(
                        out,
                        ty,
                        rank,
                        address,
                        dim,
                        stride,
                        sizes.as_ptr(),
                        steps,
                        interleave,
                        swizzle,
                        promotion,
                        fill,
                    )
                }
                Geometry::Im2col { lower, upper, channels, pixels } => {
                    let (lower, upper) = (padded(&lower, 0), padded(&upper, 0));
                    let (lower, upper) = (lower.as_ptr(), upper.as_ptr());
                    (self.library.cuTensorMapEncodeIm2col)(
                        out, ty, rank, address, dim, stride, lower, upper, channels, pixels, steps, interleave,
                        swizzle, promotion, fill,
                    )
                }
                Geometry::Wide { lower, upper, channels, pixels, w128 } => {
                    let mode =
                        if w128 { CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128 } else { CU_TENSOR_MAP_IM2COL_WIDE_MODE_W };
                    self.library.cuTensorMapEncodeIm2colWide.context("the NVIDIA driver lacks wide im2col maps")?(
                        out, ty, rank, address, dim, stride, lower, upper, channels, pixels, steps, interleave, mode,
                        swizzle, promotion, fill,
                    )
                }
            }
        };
        if status.is(CUresult::CUDA_ERROR_INVALID_VALUE) || status.is(CUresult::CUDA_ERROR_NOT_SUPPORTED) {
            return Ok(None);
        }
        self.library.check("cuTensorMapEncode", status).map(|()| Some(bytes.0))
    }

    pub fn load(&mut self, key: u128, cubin: &[u8]) -> Result<()> {
        ensure!(cubin.starts_with(b"\x7fELF"), "a cubin is no ELF file");
        let mut module = ptr::null_mut();
        // SAFETY: the image is what ptxas wrote, and the driver copies it before it returns.
        let loaded = unsafe { call!(self.library, cuModuleLoadData(&mut module, cubin.as_ptr().cast())) };
        loaded.context("the driver cannot load a cubin; it may be older than ptxas needs")?;
        self.modules.insert(key, module);
        Ok(())
    }

    pub fn unload_all(&mut self) -> Result<()> {
        // SAFETY: each module is loaded, and is forgotten here.
        self.modules.drain().try_for_each(|(_, module)| unsafe { call!(self.library, cuModuleUnload(module)) })
    }

    fn module(&self, key: u128) -> Result<sys::CUmodule> {
        self.modules.get(&key).copied().context("the cubin is not loaded")
    }

    /// Fills the module's variable for tensor maps. It has none if the compiler found that no kernel uses a map.
    pub fn write_constant_maps(&self, key: u128, maps: &[u8]) -> Result<()> {
        let (module, name, mut address, mut size) = (self.module(key)?, CString::new(CONSTANT_MAPS)?, 0, 0);
        // SAFETY: the module is loaded, every pointer is to a live value, and the copy is no longer than either side.
        unsafe {
            let status = (self.library.cuModuleGetGlobal_v2)(&mut address, &mut size, module, name.as_ptr());
            if status.is(CUresult::CUDA_ERROR_NOT_FOUND) {
                return Ok(());
            }
            self.library.check("cuModuleGetGlobal_v2", status)?;
            ensure!(maps.len() <= size, "the tensor maps do not fit in their variable");
            call!(self.library, cuMemcpyHtoD_v2(address, maps.as_ptr().cast(), maps.len()))
        }
    }

    /// Copies `arena` to the reserved memory, runs the grid on it, and copies it back unless the kernel traps.
    /// The kernel's parameters are the address of that memory and then `maps`.
    pub fn launch(
        &self,
        key: u128,
        function: &str,
        shape: Shape,
        clusters: u32,
        maps: &[[u8; MAP_BYTES]],
        arena: &mut [u8],
    ) -> Result<Option<Trap>> {
        let (library, name, mut kernel) = (&self.library, CString::new(function)?, ptr::null_mut());
        let module = self.module(key)?;
        let (mut address, size) = self.memory;
        ensure!(arena.len() <= size, "the arena is larger than the reserved memory");
        // SAFETY: the module is loaded; the arena fits the allocation; the attribute is plain data, valid when zeroed;
        // the kernel takes exactly these parameters, which the driver only reads; and everything that the launch points
        // to lives until the wait is over.
        unsafe {
            call!(library, cuModuleGetFunction(&mut kernel, module, name.as_ptr()))?;
            let most_shared = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            call!(library, cuFuncSetAttribute(kernel, most_shared, shape.shared_bytes as i32))?;
            call!(library, cuMemcpyHtoD_v2(address, arena.as_ptr().cast(), arena.len()))?;

            let mut cluster: sys::CUlaunchAttribute = std::mem::zeroed();
            cluster.id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
            (cluster.value.clusterDim.x, cluster.value.clusterDim.y, cluster.value.clusterDim.z) = (shape.blocks, 1, 1);
            let configuration = sys::CUlaunchConfig {
                gridDimX: clusters * shape.blocks,
                gridDimY: 1,
                gridDimZ: 1,
                blockDimX: shape.threads,
                blockDimY: 1,
                blockDimZ: 1,
                sharedMemBytes: shape.shared_bytes,
                hStream: ptr::null_mut(),
                attrs: &mut cluster,
                numAttrs: (shape.blocks > 1).into(),
            };
            let mut parameters = vec![(&raw mut address).cast()];
            parameters.extend(maps.iter().map(|map| map.as_ptr().cast_mut().cast::<std::ffi::c_void>()));
            // With CUDA_LAUNCH_BLOCKING set, it is the launch that tells how the kernel ended.
            let mut status =
                (library.cuLaunchKernelEx)(&configuration, kernel, parameters.as_mut_ptr(), ptr::null_mut());
            if status.is(CUresult::CUDA_SUCCESS) {
                status = (library.cuCtxSynchronize)();
            }
            if let Some(trap) = trap(status) {
                return Ok(Some(trap));
            }
            library.check("the kernel", status)?;
            call!(library, cuMemcpyDtoH_v2(arena.as_mut_ptr().cast(), address, arena.len()))?;
        }
        Ok(None)
    }
}
