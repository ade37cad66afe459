//! Reverse-mode differentiation of our operations, joined with candle's for the losses.
//!
//! candle's own backward pass adds every gradient to a new map of zeros, on a thread pool of its own that fights with
//! ours; that doubled the time of a training step. So candle sees each of our results as a variable, and stops there.

use std::sync::{Arc, Mutex, MutexGuard};

use candle_core::op::BackpropOp;
use candle_core::{Result, Storage, Tensor};

use super::Ops;
use crate::kernels::Shape;

type Gradients = [Option<Tensor>; 3];
type Backward = dyn Fn([&Tensor; 3], [bool; 3], &Tensor, &Tensor) -> Result<Gradients> + Send + Sync;

/// The operations since `Ops::differentiate` began; none outside it.
#[derive(Clone, Default)]
pub(super) struct Tape(Arc<Mutex<Option<Vec<Step>>>>);

#[cfg_attr(not(any(test, feature = "train")), expect(dead_code, reason = "only training reads the tape"))]
struct Step {
    inputs: [Tensor; 3],
    wanted: [bool; 3],
    output: Tensor,
    backward: Box<Backward>,
}

impl Tape {
    fn steps(&self) -> MutexGuard<'_, Option<Vec<Step>>> {
        self.0.lock().expect("nothing panics while holding the lock")
    }
}

/// A tensor that gradients do not pass through.
pub(super) fn untracked(storage: Storage, shape: Shape) -> Tensor {
    tensor(storage, shape, false)
}

fn tensor(storage: Storage, shape: Shape, is_variable: bool) -> Tensor {
    let dims = (shape.batch, shape.height, shape.width, shape.channels);
    Tensor::from_storage(storage, dims, BackpropOp::none(), is_variable)
}

impl Ops {
    /// Whether an operation on `inputs` goes on the tape.
    pub(super) fn tracks(&self, inputs: [Option<&Tensor>; 3]) -> bool {
        inputs.into_iter().flatten().any(Tensor::track_op) && self.tape.steps().is_some()
    }

    /// Makes `output` the result of an operation on `inputs`, of which the first is always present.
    /// `backward` gets the inputs, which of them need a gradient, the output and its gradient.
    pub(super) fn record(
        &self,
        output: Storage,
        shape: Shape,
        inputs: [Option<&Tensor>; 3],
        backward: impl Fn([&Tensor; 3], [bool; 3], &Tensor, &Tensor) -> Result<Gradients> + Send + Sync + 'static,
    ) -> Result<Tensor> {
        let output = tensor(output, shape, self.tracks(inputs));
        if output.is_variable() {
            self.tape.steps().get_or_insert_default().push(Step {
                inputs: inputs.map(|input| input.or(inputs[0]).expect("the first input is present").clone()),
                wanted: inputs.map(|input| input.is_some_and(Tensor::track_op)),
                output: output.clone(),
                backward: Box::new(backward),
            });
        }
        Ok(output)
    }
}

#[cfg(any(test, feature = "train"))]
mod reverse {
    use candle_core::backprop::GradStore;
    use candle_core::{Result, Tensor, TensorId};

    use super::super::{Ops, shape_of};
    use super::{Step, untracked};

    impl Ops {
        /// Runs `forward`, which returns a loss and whatever else. Returns the gradient of the loss's sum for each
        /// variable, and that rest.
        pub fn differentiate<T>(
            &self,
            forward: impl FnOnce() -> crate::Result<(Tensor, T)>,
        ) -> crate::Result<(GradStore, T)> {
            *self.tape.steps() = Some(Vec::new());
            let result = forward();
            let steps = self.tape.steps().take().unwrap_or_default();
            let (loss, rest) = result?;
            let mut gradients = loss.backward()?;
            drop(loss);
            steps.into_iter().rev().try_for_each(|step| self.undo(step, &mut gradients))?;
            Ok((gradients, rest))
        }

        fn undo(&self, Step { inputs, wanted, output, backward }: Step, all: &mut GradStore) -> Result<()> {
            let Some(dy) = all.remove(&output) else { return Ok(()) };
            let plain = inputs.each_ref().map(Tensor::detach);
            let gradients = backward(plain.each_ref(), wanted, &output.detach(), &dy.detach().contiguous()?)?;
            for ((input, gradient), wanted) in inputs.iter().zip(gradients).zip(wanted) {
                let Some(gradient) = gradient.filter(|_| wanted) else { continue };
                if input.is_variable() {
                    self.accumulate(input.id(), &gradient, all)?;
                    continue;
                }
                // candle made this input, and takes the gradient on to the variables before it.
                let earlier = (input * gradient)?.backward()?;
                for variable in input.sorted_nodes().into_iter().filter(|node| node.is_variable()) {
                    if let Some(gradient) = earlier.get(variable) {
                        self.accumulate(variable.id(), gradient, all)?;
                    }
                }
            }
            Ok(())
        }

        fn accumulate(&self, id: TensorId, gradient: &Tensor, all: &mut GradStore) -> Result<()> {
            let gradient = gradient.detach();
            let sum = match all.get_id(id) {
                None => gradient,
                Some(sum) if sum.rank() == 4 => {
                    untracked(self.body.add(&sum.contiguous()?, &gradient.contiguous()?)?, shape_of(sum)?)
                }
                Some(sum) => (sum.detach() + gradient)?,
            };
            all.insert_id(id, sum);
            Ok(())
        }
    }
}
