//! Puts a body's result on candle's tape.

use std::sync::Mutex;

use candle_core::op::BackpropOp;
use candle_core::{CpuStorage, CudaStorage, CustomOp3, Layout, Result, Storage, Tensor, bail};

use crate::kernels::Shape;

type Gradients = [Option<Tensor>; 3];
type Backward = dyn Fn([&Tensor; 3], [bool; 3], &Tensor, &Tensor) -> Result<Gradients> + Send + Sync;

/// A tensor that gradients do not pass through.
pub(super) fn untracked(storage: Storage, shape: Shape) -> Tensor {
    Tensor::from_storage(storage, dims(shape), BackpropOp::none(), false)
}

/// Makes `output` the result of an operation on `inputs`, of which the first is always present.
/// `backward` gets the inputs, which of them need a gradient, the output and its gradient.
pub(super) fn record(
    output: Storage,
    shape: Shape,
    inputs: [Option<&Tensor>; 3],
    backward: impl Fn([&Tensor; 3], [bool; 3], &Tensor, &Tensor) -> Result<Gradients> + Send + Sync + 'static,
) -> Result<Tensor> {
    let wanted = inputs.map(|input| input.is_some_and(Tensor::track_op));
    if wanted == [false; 3] {
        return Ok(untracked(output, shape));
    }
    let [first, second, third] = inputs.map(|input| input.or(inputs[0]).expect("the first input is present"));
    let op = Computed { output: Mutex::new(Some(output)), shape, wanted, backward: Box::new(backward) };
    first.apply_op3(second, third, op)
}

fn dims(shape: Shape) -> candle_core::Shape {
    (shape.batch, shape.height, shape.width, shape.channels).into()
}

/// An operation whose forward pass has already run, so that bodies can work on tensors and not on raw storage.
struct Computed {
    output: Mutex<Option<Storage>>,
    shape: Shape,
    wanted: [bool; 3],
    backward: Box<Backward>,
}

impl Computed {
    fn take(&self) -> Option<Storage> {
        self.output.lock().ok()?.take()
    }
}

impl CustomOp3 for Computed {
    fn name(&self) -> &'static str {
        "genseg"
    }

    fn cpu_fwd(
        &self,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
    ) -> Result<(CpuStorage, candle_core::Shape)> {
        let Some(Storage::Cpu(output)) = self.take() else { bail!("the result is not on the CPU") };
        Ok((output, dims(self.shape)))
    }

    fn cuda_fwd(
        &self,
        _: &CudaStorage,
        _: &Layout,
        _: &CudaStorage,
        _: &Layout,
        _: &CudaStorage,
        _: &Layout,
    ) -> Result<(CudaStorage, candle_core::Shape)> {
        let Some(Storage::Cuda(output)) = self.take() else { bail!("the result is not on the GPU") };
        Ok((output, dims(self.shape)))
    }

    fn bwd(
        &self,
        first: &Tensor,
        second: &Tensor,
        third: &Tensor,
        y: &Tensor,
        dy: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let inputs = [first, second, third].map(Tensor::detach);
        Ok((self.backward)(inputs.each_ref(), self.wanted, &y.detach(), &dy.contiguous()?)?.into())
    }
}
