//! Where a network runs.

use std::fmt;
use std::str::FromStr;

use super::ops::Backend;
use crate::{Error, Result};

/// Where a network runs. As text: `cpu`, `cuda`, `cuda:INDEX` or `auto`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The CPU, on the threads of each call's [`Run`](crate::Run).
    #[default]
    Cpu,
    /// The CUDA device of this index. It is an error if the build or the machine lacks it.
    Cuda(usize),
    /// The first CUDA device if there is one, and the CPU otherwise.
    Auto,
}

impl Device {
    /// Opens the device, and says which one that was.
    pub(crate) fn open(self, half: bool) -> Result<(Self, Backend)> {
        match self {
            Self::Cpu => Ok((self, Backend::cpu())),
            Self::Cuda(index) => Ok((self, open_cuda(index, half)?)),
            Self::Auto => Self::Cuda(0).open(half).or_else(|_| Self::Cpu.open(half)),
        }
    }
}

#[cfg(feature = "cuda")]
fn open_cuda(index: usize, half: bool) -> Result<Backend> {
    let missing = |cause: &dyn fmt::Display| {
        Error::Device(format!("this machine has no usable CUDA device {index}: {cause}"))
    };
    // The driver takes an `int`, to which a larger index would wrap.
    i32::try_from(index).map_err(|cause| missing(&cause))?;
    Backend::cuda(index, half).map_err(|cause| missing(&cause))
}

#[cfg(not(feature = "cuda"))]
fn open_cuda(index: usize, _half: bool) -> Result<Backend> {
    Err(Error::Unsupported { what: format!("the device {}", Device::Cuda(index)), feature: "cuda" })
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text, text.strip_prefix("cuda:").map(str::parse)) {
            ("cpu", _) => Ok(Self::Cpu),
            ("auto", _) => Ok(Self::Auto),
            ("cuda", _) => Ok(Self::Cuda(0)),
            (_, Some(Ok(index))) => Ok(Self::Cuda(index)),
            _ => Err(Error::invalid(
                "device",
                format!("is {text:?}, but must be cpu, cuda, cuda:INDEX or auto"),
            )),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(index) => write!(f, "cuda:{index}"),
            Self::Auto => f.write_str("auto"),
        }
    }
}

#[doc(hidden)]
impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        // candle boxes the driver's and cuBLAS's errors, so their names are all that is left of them.
        let text = error.to_string();
        if text.contains("OUT_OF_MEMORY") || text.contains("ALLOC_FAILED") {
            Self::OutOfMemory(format!("the GPU refused an allocation ({text})"))
        } else {
            Self::Device(text)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_names_each_device() {
        for device in [Device::Cpu, Device::Cuda(3), Device::Auto] {
            assert_eq!(device.to_string().parse::<Device>().unwrap(), device);
        }
        assert_eq!("cuda".parse::<Device>().unwrap(), Device::Cuda(0));
        assert!("cuda:-1".parse::<Device>().unwrap_err().to_string().contains("cuda:INDEX"));
    }

    #[test]
    #[cfg(not(feature = "cuda"))]
    fn only_auto_falls_back_to_the_cpu() {
        assert_eq!(Device::Auto.open(false).unwrap().0, Device::Cpu);
        assert!(Device::Cuda(0).open(false).unwrap_err().to_string().contains("feature `cuda`"));
    }
}
