//! Starts the kernels of `kernels.cu`: on a GPU, or in tests on the host.
#![allow(unsafe_code, reason = "kernels take raw pointers")]

use candle_core::{DType, Result, Storage, Tensor, bail};

#[cfg(feature = "cuda")]
pub(super) use cuda::open as open_cuda;

/// Mirrors `Args` in `kernels.cu`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Args {
    inputs: [u64; 3],
    output: u64,
    count: u32,
    geometry: Geometry,
}

/// What a kernel needs to know beside its data; each says in `kernels.cu` which fields it reads.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Geometry {
    pub height: i32,
    pub width: i32,
    /// In fours.
    pub channels: i32,
    pub out_height: i32,
    pub out_width: i32,
    pub size: i32,
    pub stride: i32,
    pub mode: i32,
    pub factors: [f32; 6],
}

/// What a kernel writes: `values` numbers of one type, `per_thread` of them in each thread.
#[derive(Clone, Copy)]
pub(super) struct Output {
    pub values: usize,
    pub per_thread: usize,
    pub dtype: DType,
}

#[derive(Debug)]
pub(super) enum Launcher {
    #[cfg(feature = "cuda")]
    Cuda(cuda::Module),
    #[cfg(test)]
    Host(libloading::Library),
}

impl Launcher {
    /// Runs the kernel `name`. `geometry` must describe `inputs` and `output`: the kernels check no bounds.
    pub fn run(
        &self,
        name: &'static str,
        inputs: &[Option<&Tensor>],
        geometry: Geometry,
        output: Output,
    ) -> Result<Storage> {
        let tensors = inputs.iter().flatten();
        if !tensors.clone().all(|input| input.is_contiguous()) {
            bail!("an input of the kernel `{name}` is not contiguous");
        }
        if tensors
            .map(|input| input.elem_count())
            .chain([output.values])
            .any(|values| values > i32::MAX as usize)
        {
            bail!("the image is too large for the GPU's kernels, which index at most {} values", i32::MAX);
        }
        let args = Args { count: (output.values / output.per_thread) as u32, geometry, ..Args::default() };
        match self {
            #[cfg(feature = "cuda")]
            Self::Cuda(module) => module.run(name, inputs, args, output),
            #[cfg(test)]
            Self::Host(library) => host::run(library, name, inputs, args, output),
        }
    }
}

#[cfg(feature = "cuda")]
mod cuda {
    use std::collections::HashMap;
    use std::sync::{Arc, Mutex};

    use candle_core::cuda::cudarc::driver::{
        CudaFunction, CudaModule, DevicePtr, DeviceRepr, LaunchConfig, PushKernelArg, result, sys,
    };
    use candle_core::cuda::{CudaDType, WrapErr};
    use candle_core::{CudaDevice, CudaStorage, DType, Device, Result, Storage, Tensor, bail};
    use half::f16;

    use super::{Args, Launcher, Output};

    const BLOCK: u32 = 128;

    // SAFETY: `Args` is plain data with C's layout.
    unsafe impl DeviceRepr for Args {}

    #[derive(Debug)]
    pub(in crate::net::ops) struct Module {
        device: CudaDevice,
        module: Arc<CudaModule>,
        functions: Mutex<HashMap<&'static str, CudaFunction>>,
    }

    pub(in crate::net::ops) fn open(index: usize) -> Result<Device> {
        let device = CudaDevice::new_with_stream(index)?;
        let context = device.cuda_stream().context().clone();
        // SAFETY: this device's tensors are only ever used on its one stream, which orders their uses.
        unsafe { device.disable_event_tracking() };
        if context.has_async_alloc() {
            // By default the pool hands its memory back at every download, and the next pass maps it again.
            let mut keep = u64::MAX;
            let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            // SAFETY: the device is open, and this attribute is a `u64`.
            unsafe {
                let pool = result::device::get_mem_pool(context.cu_device()).w()?;
                result::mem_pool::set_attribute(pool, threshold, (&raw mut keep).cast()).w()?;
            }
        }
        Ok(Device::Cuda(device))
    }

    impl Launcher {
        pub fn cuda(device: &CudaDevice, dtype: DType) -> Result<Self> {
            let ptx = match dtype {
                DType::F16 => include_str!(concat!(env!("OUT_DIR"), "/half.ptx")),
                _ => include_str!(concat!(env!("OUT_DIR"), "/float.ptx")),
            };
            let module = device.cuda_stream().context().load_module(ptx.into()).w()?;
            Ok(Self::Cuda(Module { device: device.clone(), module, functions: Mutex::default() }))
        }
    }

    impl Module {
        pub(super) fn run(
            &self,
            name: &'static str,
            inputs: &[Option<&Tensor>],
            mut args: Args,
            output: Output,
        ) -> Result<Storage> {
            for (pointer, input) in args.inputs.iter_mut().zip(inputs) {
                let Some(input) = input else { continue };
                let (storage, layout) = input.storage_and_layout();
                let Storage::Cuda(storage) = &*storage else {
                    bail!("an input of `{name}` is not on the GPU")
                };
                *pointer = self.address(storage, input.dtype())?
                    + (layout.start_offset() * input.dtype().size_in_bytes()) as u64;
            }
            let storage = match output.dtype {
                DType::F16 => self.allocate::<f16>(output.values)?,
                _ => self.allocate::<f32>(output.values)?,
            };
            args.output = self.address(&storage, output.dtype)?;
            let config = LaunchConfig {
                grid_dim: (args.count.div_ceil(BLOCK), 1, 1),
                block_dim: (BLOCK, 1, 1),
                shared_mem_bytes: 0,
            };
            let function = self.function(name)?;
            // SAFETY: every kernel takes one `Args`; the caller vouches for its geometry; and memory is freed in
            // stream order, so the inputs outlive the kernel.
            unsafe { self.device.cuda_stream().launch_builder(&function).arg(&args).launch(config) }.w()?;
            Ok(Storage::Cuda(storage))
        }

        fn function(&self, name: &'static str) -> Result<CudaFunction> {
            let mut functions = self.functions.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            if !functions.contains_key(name) {
                functions.insert(name, self.module.load_function(name).w()?);
            }
            Ok(functions[name].clone())
        }

        fn allocate<T: CudaDType + DeviceRepr>(&self, values: usize) -> Result<CudaStorage> {
            // SAFETY: the kernel writes every value before anything reads one.
            let slice = unsafe { self.device.alloc::<T>(values) }?;
            Ok(CudaStorage::wrap_cuda_slice(slice, self.device.clone()))
        }

        fn address(&self, storage: &CudaStorage, dtype: DType) -> Result<u64> {
            let stream = self.device.cuda_stream();
            let address = match dtype {
                DType::U8 => storage.as_cuda_slice::<u8>()?.device_ptr(&stream).0,
                DType::F16 => storage.as_cuda_slice::<f16>()?.device_ptr(&stream).0,
                _ => storage.as_cuda_slice::<f32>()?.device_ptr(&stream).0,
            };
            Ok(address)
        }
    }
}

#[cfg(test)]
mod host {
    use std::process::Command;
    use std::sync::{Arc, LazyLock};

    use candle_core::{CpuStorage, DType, Result, Storage, Tensor};
    use libloading::Library;

    use super::{Args, Launcher, Output};
    use crate::net::ops::fused::with_values;

    impl Launcher {
        pub fn host() -> Arc<Self> {
            static COMPILED: LazyLock<Arc<Launcher>> = LazyLock::new(|| {
                let folder = tempfile::tempdir().unwrap();
                let library = folder.path().join("kernels.so");
                let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src/net/ops/kernels.cu");
                let mut compile = Command::new("c++");
                compile
                    .args(["-O2", "-shared", "-fPIC", "-std=c++17", "-x", "c++", source, "-o"])
                    .arg(&library);
                assert!(compile.status().expect("the tests need a C++ compiler").success());
                // SAFETY: the library has no initialisers.
                Arc::new(Launcher::Host(unsafe { Library::new(&library) }.unwrap()))
            });
            COMPILED.clone()
        }
    }

    pub(super) fn run(
        library: &Library,
        name: &str,
        inputs: &[Option<&Tensor>],
        mut args: Args,
        output: Output,
    ) -> Result<Storage> {
        assert_eq!(output.dtype, DType::F32);
        for (pointer, input) in args.inputs.iter_mut().zip(inputs) {
            *pointer = match input {
                None => 0,
                Some(input) if input.dtype() == DType::U8 => {
                    with_values([input], |[values]: [&[u8]; 1]| values.as_ptr() as u64)?
                }
                Some(input) => with_values([input], |[values]: [&[f32]; 1]| values.as_ptr() as u64)?,
            };
        }
        // NaN shows any value that the kernel leaves unwritten.
        let mut values = vec![f32::NAN; output.values];
        args.output = values.as_mut_ptr() as u64;
        // SAFETY: every kernel takes one `Args`, and the caller vouches for its geometry.
        unsafe { library.get::<unsafe extern "C" fn(Args)>(name).unwrap()(args) };
        Ok(Storage::Cpu(CpuStorage::F32(values)))
    }
}
