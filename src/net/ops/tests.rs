use candle_core::{Device, Tensor, Var};

use super::*;
use crate::net::tests::{assert_close, noise};

const WINDOWS: [Window; 5] = [
    Window { size: 3, stride: 1 },
    Window { size: 3, stride: 2 },
    Window { size: 5, stride: 1 },
    Window { size: 5, stride: 2 },
    Window { size: 1, stride: 1 },
];
const SIZES: [(usize, usize); 3] = [(1, 1), (6, 5), (7, 40)];

fn tensor(shape: &[usize], seed: u64) -> Tensor {
    Tensor::from_vec(noise(shape.iter().product(), seed), shape, &Device::Cpu).unwrap()
}

fn values(tensor: &Tensor) -> Vec<f32> {
    tensor.flatten_all().unwrap().to_vec1().unwrap()
}

fn dot(a: &Tensor, b: &Tensor) -> f64 {
    values(a).iter().zip(values(b)).map(|(&a, b)| f64::from(a) * f64::from(b)).sum()
}

/// Checks that both bodies agree, fused and on the tape, and each gradient against a finite difference.
fn check(what: &str, shapes: &[&[usize]], op: impl Fn(&Ops, &[Tensor]) -> Result<Tensor>) {
    const STEP: f64 = 1e-3;
    let inputs: Vec<Tensor> = shapes.iter().zip(1..).map(|(shape, seed)| tensor(shape, seed)).collect();
    let bodies = [Backend::cpu(), Backend::emulated_cuda()].map(|backend| backend.ops(&Threads::single()));
    let expected = op(&bodies[0], &inputs).unwrap();
    let dy = tensor(expected.dims(), 99);
    let gradients = bodies.each_ref().map(|ops| {
        let variables: Vec<Tensor> =
            inputs.iter().map(|input| Var::from_tensor(input).unwrap().into_inner()).collect();
        let forward = || Ok(op(ops, &variables).and_then(|y| Ok(((&y * &dy)?, y)))?);
        let (store, y) = ops.differentiate(forward).unwrap();
        assert_close(what, &values(&y), &values(&expected), 1e-4);
        assert_close(what, &values(&op(ops, &inputs).unwrap()), &values(&expected), 1e-4);
        variables.iter().map(|variable| store.get(variable).unwrap().clone()).collect::<Vec<_>>()
    });
    for (index, (fused, gpu)) in gradients[0].iter().zip(&gradients[1]).enumerate() {
        assert_close(what, &values(gpu), &values(fused), 1e-4);
        // Along the gradient's own signs the terms add up, so a few kinks and f32's rounding do not show.
        let direction = (fused.sign().unwrap() + tensor(fused.dims(), 7).affine(0.5, 0.0).unwrap()).unwrap();
        let at = |step: f64| {
            let mut moved = inputs.clone();
            moved[index] = (&inputs[index] + (&direction * step).unwrap()).unwrap();
            dot(&op(&bodies[0], &moved).unwrap(), &dy)
        };
        let (difference, slope) = ((at(STEP) - at(-STEP)) / (2.0 * STEP), dot(fused, &direction));
        assert!(
            (difference - slope).abs() <= 0.02 * slope.abs() + 1e-3,
            "{what}, input {index}: {slope} for {difference}"
        );
    }
}

#[test]
fn convolutions() {
    use Activation::*;
    for (height, width) in SIZES {
        for (window, then) in WINDOWS.into_iter().zip([Relu, HardSwish, Identity, Gelu, HardSigmoid]) {
            let (what, taps) = (format!("{window:?} on {width}×{height}"), window.size.pow(2));
            let x = [2, height, width, 8];
            let residual = [2, height.div_ceil(window.stride), width.div_ceil(window.stride), 12];
            for shapes in [&[&x[..], &[taps * 8 + 1, 12], &residual][..], &[&x, &[taps * 8 + 1, 12]]] {
                check(&what, shapes, |ops, inputs| {
                    let filter = Filter::new(inputs[1].clone(), window);
                    ops.conv(&inputs[0], &filter, inputs.get(2), then)
                });
            }
            if window.size > 1 {
                check(&what, &[&x, &[taps + 1, 8]], |ops, inputs| {
                    ops.depthwise(&inputs[0], &inputs[1], window, then)
                });
            }
        }
    }
}

#[test]
fn squeeze_and_excite() {
    for (height, width) in [(1, 1), (37, 41)] {
        let x = [2, height, width, 8];
        check("means", &[&x], |ops, inputs| ops.channel_means(&inputs[0]));
        check("scaling", &[&x, &[2, 1, 1, 8]], |ops, inputs| ops.scale_channels(&inputs[0], &inputs[1]));
    }
}

#[test]
fn resampling() {
    for (height, width) in SIZES {
        for (step_y, step_x) in [(0.5, 0.5), (0.57, 1.3), (0.2, 0.9)] {
            let to = Resampling { height: 2 * height, width: 2 * width - 1, step_y, step_x };
            check(&format!("{to:?}"), &[&[2, height, width, 4]], |ops, inputs| ops.resample(&inputs[0], to));
        }
    }
}

#[test]
fn pooling_dilation_and_centring() {
    for (height, width) in SIZES {
        let x = [2, height, width, 8];
        check("pooling", &[&x], |ops, inputs| ops.max_pool(&inputs[0]));
        check("sum", &[&x, &x], |ops, inputs| ops.add(&inputs[0], &inputs[1]));
        check("centring", &[&x], |ops, inputs| ops.centre(&inputs[0]));
        check("dilation", &[&x, &[9 * 8 + 1, 8]], |ops, inputs| {
            let filter = Filter::new(inputs[1].clone(), WINDOWS[0]);
            Ok(ops.dilated(&inputs[0], |x| Ok(ops.conv(x, &filter, None, Activation::Identity)?)).unwrap())
        });
    }
}

#[test]
fn gradients_add_up_across_branches_and_pass_through_candles_operations() {
    check("mixed", &[&[2, 6, 5, 8]], |ops, inputs| {
        let shared = ops.centre(&inputs[0])?;
        let squares = ops.centre(&(shared.sqr()? + &inputs[0])?)?;
        ops.add(&ops.add(&shared, &squares)?, &shared)? * &shared
    });
}
