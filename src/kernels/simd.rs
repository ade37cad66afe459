//! Run-time choice of the instruction set, and the vector arithmetic that `pulp` lacks.

use std::sync::LazyLock;

use pulp::{Arch, Simd};

/// Evaluates an expression with `simd` bound to the chosen instruction set:
/// `dispatch!(|simd| kernel(simd, input, output))`.
///
/// Only code inlined into the expression is compiled for that set, so `kernel` and all that it calls, closures
/// included, must be `#[inline(always)]`. Dispatch inside each parallel job, not around the jobs.
macro_rules! dispatch {
    (|$simd:ident| $body:expr) => {
        $crate::kernels::simd::dispatch!($crate::kernels::simd::arch(), |$simd| $body)
    };
    ($arch:expr, |$simd:ident| $body:expr) => {
        match $arch {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            pulp::Arch::V4($simd) => $crate::kernels::simd::dispatch!(@in $simd, $body),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            pulp::Arch::V3($simd) => $crate::kernels::simd::dispatch!(@in $simd, $body),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon($simd) => $crate::kernels::simd::dispatch!(@in $simd, $body),
            _ => {
                let $simd = pulp::Scalar;
                $crate::kernels::simd::dispatch!(@in $simd, $body)
            }
        }
    };
    (@in $simd:ident, $body:expr) => {
        pulp::Simd::vectorize($simd, $crate::kernels::simd::once(#[inline(always)] || {
            let _ = $simd;
            $body
        }))
    };
}
pub(crate) use dispatch;

/// Makes a closure `FnOnce` alone. Any other is called through a shim, which need not be inlined.
#[inline(always)]
pub(crate) fn once<R, F: FnOnce() -> R>(closure: F) -> F {
    closure
}

/// A loop of up to eight steps, written out. The compiler keeps longer bodies as loops, and their arrays in memory.
macro_rules! unrolled {
    ($index:ident in $count:expr => $body:expr) => {
        const { assert!($count <= 8) };
        unrolled!(@each 0 1 2 3 4 5 6 7, $index, $count, $body)
    };
    (@each $($step:literal)*, $index:ident, $count:expr, $body:expr) => {$(
        if const { $step < $count } {
            let $index = $step % $count;
            $body;
        }
    )*};
}
pub(super) use unrolled;

/// The instruction sets that this CPU offers, narrowest first.
fn levels() -> Vec<(&'static str, Arch)> {
    let levels = [
        Some(("scalar", Arch::Scalar)),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        pulp::x86::V3::try_new().map(|simd| ("avx2", Arch::V3(simd))),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        pulp::x86::V4::try_new().map(|simd| ("avx512", Arch::V4(simd))),
        #[cfg(target_arch = "aarch64")]
        pulp::aarch64::Neon::try_new().map(|simd| ("neon", Arch::Neon(simd))),
    ];
    levels.into_iter().flatten().collect()
}

/// The level called `cap` if the CPU offers it, and otherwise the widest.
fn capped(cap: &str) -> Arch {
    let named = levels().into_iter().find(|(name, _)| name.eq_ignore_ascii_case(cap));
    named.map_or_else(Arch::new, |(_, arch)| arch)
}

/// The widest instruction set of this CPU, unless `GENSEG_SIMD` (`scalar`, `avx2`, `avx512`) caps it.
#[inline]
pub(crate) fn arch() -> Arch {
    static CHOSEN: LazyLock<Arch> =
        LazyLock::new(|| capped(&std::env::var("GENSEG_SIMD").unwrap_or_default()));
    #[cfg(test)]
    if let Some(arch) = FORCED.get() {
        return arch;
    }
    *CHOSEN
}

#[cfg(test)]
thread_local! {
    static FORCED: std::cell::Cell<Option<Arch>> = const { std::cell::Cell::new(None) };
}

/// Runs `test` once for each instruction set of this CPU, and passes it the set's name.
///
/// The choice holds on the calling thread alone, so `test` should work on `Threads::single()`.
#[cfg(test)]
pub(crate) fn at_every_level(mut test: impl FnMut(&str)) {
    for (name, arch) in levels() {
        FORCED.set(Some(arch));
        test(name);
    }
    FORCED.set(None);
}

/// Adding this rounds a small number to an integer, and leaves that integer in the low bits of the sum.
pub(super) const ROUNDER: f32 = 12_582_912.0;

/// The polynomial with these coefficients, highest power first, at `x`.
#[inline(always)]
pub(crate) fn polynomial<S: Simd>(simd: S, x: S::f32s, coefficients: &[f32]) -> S::f32s {
    let mut sum = simd.splat_f32s(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = simd.mul_add_e_f32s(sum, x, simd.splat_f32s(coefficient));
    }
    sum
}

/// `e^x` within a relative error of 1e-6. It saturates above 88, and is 0 below -69 (1e-30), which keeps later
/// products clear of the slow subnormal numbers.
#[inline(always)]
pub(crate) fn exp<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    // The exponent's bias is added along with the rounding.
    const BIASED: f32 = ROUNDER + 127.0;
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = -2.121_944_4e-4;
    let vanishes = simd.less_than_f32s(x, simd.splat_f32s(-69.0));
    let x = simd.min_f32s(simd.splat_f32s(88.0), x);
    let biased = simd.mul_add_e_f32s(x, simd.splat_f32s(std::f32::consts::LOG2_E), simd.splat_f32s(BIASED));
    let power = simd.sub_f32s(biased, simd.splat_f32s(BIASED));
    let rest = simd.mul_add_e_f32s(power, simd.splat_f32s(-LN_2_HIGH), x);
    let rest = simd.mul_add_e_f32s(power, simd.splat_f32s(-LN_2_LOW), rest);
    let fraction =
        polynomial(simd, rest, &[0.008_290_315, 0.041_897_93, 0.166_676_36, 0.499_991_5, 0.999_999_7, 1.0]);
    let scale = simd.mul_u32s(simd.transmute_u32s_f32s(biased), simd.splat_u32s(1 << 23));
    let result = simd.mul_f32s(fraction, simd.transmute_f32s_u32s(scale));
    simd.select_f32s(vanishes, simd.splat_f32s(0.0), result)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_matches_the_standard_library() {
        at_every_level(|level| {
            let of = |x: f32| dispatch!(|simd| simd.reduce_max_f32s(exp(simd, simd.splat_f32s(x))));
            for x in (-6900..8800).map(|step| step as f32 * 0.01) {
                assert!((of(x) / x.exp() - 1.0).abs() < 1e-6, "{level}: exp({x}) = {}", of(x));
            }
            assert_eq!([of(0.0), of(-70.0), of(-1e30), of(f32::NEG_INFINITY)], [1.0, 0.0, 0.0, 0.0]);
            assert_eq!(of(f32::INFINITY), of(88.0));
        });
    }

    #[test]
    fn a_cap_picks_its_level_and_anything_else_the_widest() {
        let kind = |arch: Arch| std::mem::discriminant(&arch);
        for (name, arch) in levels() {
            assert_eq!(kind(capped(name)), kind(arch));
        }
        assert_eq!(kind(capped("")), kind(Arch::new()));
    }
}
