//! The CUDA driver, through cudarc's raw bindings: its safe layer has no tensor maps and no cluster launches.

use crate::{Driver, Gpu};
use anyhow::{Context, Result, anyhow, ensure};
use cudarc::driver::{
    CudaContext, result,
    sys::{self, CUresult},
};
use nvconform_isa::{Element, Geometry, MAP_BYTES, Swizzle, TensorMap, Trap, launch::Shape};
use std::{collections::HashMap, ffi::CString, ptr, sync::Arc};

pub struct Cuda {
    /// It keeps the primary context current on this thread, the only one that calls the driver.
    _context: Arc<CudaContext>,
    gpu: Gpu,
    memory: (sys::CUdeviceptr, usize),
    modules: HashMap<u128, sys::CUmodule>,
}

fn check(call: &str, status: CUresult) -> Result<()> {
    status.result().map_err(|error| anyhow!("{call} failed: {error}"))
}

impl Cuda {
    /// The first visible GPU; `CUDA_VISIBLE_DEVICES` chooses it.
    pub fn open() -> Result<Cuda> {
        // SAFETY: it only tries to load the driver's library, whose initialisers are sound.
        ensure!(unsafe { sys::is_culib_present() }, "there is no NVIDIA driver (libcuda)");
        let context = CudaContext::new(0).context("the NVIDIA driver finds no GPU")?;
        context.bind_to_thread()?;
        let (major, minor) = context.compute_capability()?;
        let mut version = 0;
        // SAFETY: the pointer is to a live integer.
        check("cuDriverGetVersion", unsafe { sys::cuDriverGetVersion(&mut version) })?;
        let release = std::fs::read_to_string("/sys/module/nvidia/version").unwrap_or_default();
        let driver = format!("CUDA {}.{} {}", version / 1000, version % 1000 / 10, release.trim()).trim().to_string();
        let gpu = Gpu { name: context.name()?, chip: (10 * major + minor) as u16, driver, hardware: true };
        Ok(Cuda { _context: context, gpu, memory: (0, 0), modules: HashMap::new() })
    }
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

fn trap(status: CUresult) -> Option<Trap> {
    Some(match status {
        CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION => Trap::IllegalInstruction,
        CUresult::CUDA_ERROR_MISALIGNED_ADDRESS => Trap::MisalignedAddress,
        CUresult::CUDA_ERROR_ILLEGAL_ADDRESS | CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE => Trap::IllegalAddress,
        CUresult::CUDA_ERROR_LAUNCH_FAILED => Trap::LaunchFailure,
        CUresult::CUDA_ERROR_TENSOR_MEMORY_LEAK => Trap::TensorMemoryLeak,
        _ => return None,
    })
}

/// The header's alignment for a map, which is stricter than the bindings'.
#[repr(C, align(128))]
struct Aligned([u8; MAP_BYTES]);

impl Driver for Cuda {
    fn gpu(&self) -> Gpu {
        self.gpu.clone()
    }

    fn reserve(&mut self, bytes: usize) -> Result<u64> {
        if bytes > self.memory.1 {
            let (old, size) = (std::mem::take(&mut self.memory).0, bytes.next_power_of_two());
            // SAFETY: `old` is null or our own allocation, and no kernel is running.
            unsafe {
                (old != 0).then(|| result::free_sync(old)).transpose()?;
                self.memory = (result::malloc_sync(size).context("cuMemAlloc failed")?, size);
            }
        }
        Ok(self.memory.0)
    }

    fn encode(&mut self, map: &TensorMap) -> Result<Option<[u8; MAP_BYTES]>> {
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
                    sys::cuTensorMapEncodeTiled(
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
                    sys::cuTensorMapEncodeIm2col(
                        out, ty, rank, address, dim, stride, lower, upper, channels, pixels, steps, interleave,
                        swizzle, promotion, fill,
                    )
                }
                Geometry::Wide { lower, upper, channels, pixels, w128 } => {
                    let mode =
                        if w128 { CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128 } else { CU_TENSOR_MAP_IM2COL_WIDE_MODE_W };
                    sys::cuTensorMapEncodeIm2colWide(
                        out, ty, rank, address, dim, stride, lower, upper, channels, pixels, steps, interleave, mode,
                        swizzle, promotion, fill,
                    )
                }
            }
        };
        match status {
            CUresult::CUDA_ERROR_INVALID_VALUE | CUresult::CUDA_ERROR_NOT_SUPPORTED => Ok(None),
            status => check("cuTensorMapEncode", status).map(|()| Some(bytes.0)),
        }
    }

    fn load(&mut self, key: u128, cubin: &[u8]) -> Result<()> {
        ensure!(cubin.starts_with(b"\x7fELF"), "a cubin is no ELF file");
        // SAFETY: the image is what ptxas wrote, and the driver copies it before it returns.
        let module = unsafe { result::module::load_data(cubin.as_ptr().cast()) };
        self.modules.insert(key, module.context("the driver cannot load a cubin; it may be older than ptxas needs")?);
        Ok(())
    }

    fn unload_all(&mut self) -> Result<()> {
        // SAFETY: each module is loaded, and is forgotten here.
        Ok(self.modules.drain().try_for_each(|(_, module)| unsafe { result::module::unload(module) })?)
    }

    fn launch(
        &mut self,
        key: u128,
        function: &str,
        shape: Shape,
        clusters: u32,
        arena: &mut Vec<u8>,
    ) -> Result<Option<Trap>> {
        let module = *self.modules.get(&key).context("the cubin is not loaded")?;
        let (mut address, size) = self.memory;
        ensure!(arena.len() <= size, "the arena is larger than the reserved memory");
        // SAFETY: the module is loaded; the arena fits the allocation; the attribute is plain data, valid when zeroed;
        // the kernel takes exactly one pointer; and everything that the launch points to lives until the wait is over.
        unsafe {
            let kernel = result::module::get_function(module, CString::new(function)?)
                .with_context(|| format!("the cubin has no `{function}`"))?;
            let most_shared = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            check("cuFuncSetAttribute", sys::cuFuncSetAttribute(kernel, most_shared, shape.shared_bytes as i32))?;
            result::memcpy_htod_sync(address, arena).context("cuMemcpyHtoD failed")?;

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
            let mut parameters = [(&raw mut address).cast()];
            check(
                "cuLaunchKernelEx",
                sys::cuLaunchKernelEx(&configuration, kernel, parameters.as_mut_ptr(), ptr::null_mut()),
            )?;
            let status = sys::cuCtxSynchronize();
            if let Some(trap) = trap(status) {
                return Ok(Some(trap));
            }
            check("the kernel", status)?;
            result::memcpy_dtoh_sync(arena, address).context("cuMemcpyDtoH failed")?;
        }
        Ok(None)
    }
}
