//! What each optimiser does to one weight and its slots. The operations are in TensorFlow's order.

use flexlite_runtime::{Result, Tensor, ensure};

use super::job::Job;
use super::number::{Field, Real};

/// A rule must be inlined into its loop for the loop to use vector instructions.
macro_rules! update {
    ($job:ident, $variables:ident, |$state:pat_param, $grad:ident| $body:expr) => {
        $job.update(
            $variables,
            #[inline(always)]
            move |$state, $grad: T| $body,
        )
    };
}

/// `average` moved towards `value`.
#[inline(always)]
fn follow<T: Field>(average: T, value: T, decay: T) -> T {
    average + (value - average) * (T::ONE - decay)
}

/// The same as [`follow`] but for rounding.
#[inline(always)]
fn blend<T: Field>(average: T, value: T, decay: T) -> T {
    average * decay + value * (T::ONE - decay)
}

/// `value` moved towards 0 by `amount`, and no further.
#[inline(always)]
fn shrink<T: Real>(value: T, amount: T) -> T {
    value.sign() * (value.abs() - amount).at_least(T::ZERO)
}

/// A step of gradient descent with L1 and L2 penalties.
#[inline(always)]
fn proximal<T: Real>(weight: T, grad: T, rate: T, l1: T, l2: T) -> T {
    let moved = weight - grad * rate;
    (if l1 > T::ZERO { shrink(moved, rate * l1) } else { moved }) / (T::ONE + l2 * rate)
}

fn check_penalties<T: Real>(penalties: &[T]) -> Result<()> {
    let are_valid = penalties.iter().all(|&penalty| penalty >= T::ZERO);
    ensure!(are_valid, "a regularisation strength must not be negative");
    Ok(())
}

pub fn gradient_descent<T: Field>(job: &Job, variables: &mut [Tensor]) -> Result<()> {
    let [rate] = job.scalars();
    update!(job, variables, |[weight], grad| [weight - grad * rate])
}

pub fn proximal_descent<T: Real>(job: &Job, variables: &mut [Tensor]) -> Result<()> {
    let [rate, l1, l2] = job.scalars();
    update!(job, variables, |[weight], grad| [proximal(weight, grad, rate, l1, l2)])
}

pub fn momentum<T: Field>(job: &Job, variables: &mut [Tensor]) -> Result<()> {
    let ([rate, momentum], is_nesterov) = (job.scalars(), job.option);
    update!(job, variables, |[weight, speed], grad| {
        let speed = speed * momentum + grad;
        let step = if is_nesterov { grad * rate + speed * momentum * rate } else { speed * rate };
        [weight - step, speed]
    })
}

pub fn keras_momentum<T: Field>(job: &Job, variables: &mut [Tensor]) -> Result<()> {
    let ([rate, momentum], is_nesterov) = (job.scalars(), job.option);
    update!(job, variables, |[weight, speed], grad| {
        let speed = speed * momentum - grad * rate;
        [weight + if is_nesterov { speed * momentum - grad * rate } else { speed }, speed]
    })
}

pub fn adagrad<T: Field>(job: &Job, variables: &mut [Tensor]) -> Result<()> {
    let ([rate], updates_slots) = (job.scalars(), job.option);
    let [epsilon] = if job.scalars.len() > 1 { job.scalars_from(1) } else { [T::ZERO] };
    update!(job, variables, |[weight, squares], grad| {
        let squares = if updates_slots { squares + grad * grad } else { squares };
        [weight - grad * rate / (squares.sqrt() + epsilon), squares]
    })
}

pub fn proximal_adagrad<T: Real>(job: &Job, variables: &mut [Tensor]) -> Result<()> {
    let [rate, l1, l2]: [T; 3] = job.scalars();
    ensure!(rate > T::ZERO, "the learning rate must be positive");
    check_penalties(&[l1, l2])?;
    update!(job, variables, |[weight, squares], grad| {
        let squares = squares + grad * grad;
        [proximal(weight, grad, rate / squares.sqrt(), l1, l2), squares]
    })
}

pub fn dual_averaging<T: Real>(job: &Job, variables: &mut [Tensor]) -> Result<()> {
    let [rate, l1, l2]: [T; 3] = job.scalars();
    let steps = T::of((job.scalars[3].scalar::<i64>()? as f32).into());
    update!(job, variables, |[_, sum, squares], grad| {
        let (sum, squares) = (sum + grad, squares + grad * grad);
        let pull = if l1 > T::ZERO { shrink(sum, steps * l1) } else { sum };
        [rate.negated() * pull / (l2 * (steps * rate) + squares.sqrt()), sum, squares]
    })
}

pub fn adadelta<T: Field>(job: &Job, variables: &mut [Tensor]) -> Result<()> {
    let [rate, decay, epsilon] = job.scalars();
    update!(job, variables, |[weight, squares, steps], grad| {
        let squares = blend(squares, grad * grad, decay);
        let step = (steps + epsilon).sqrt() * (T::ONE / (squares + epsilon).sqrt()) * grad;
        [weight - step * rate, squares, blend(steps, step * step, decay)]
    })
}

/// The scalars of RMSProp. TensorFlow's dense and sparse ops round in different orders, which shows
/// in half floats.
#[derive(Clone, Copy)]
struct RootMeanSquare<T> {
    scalars: [T; 4],
    is_sparse: bool,
}

impl<T: Field> RootMeanSquare<T> {
    fn new(job: &Job) -> Self {
        Self { scalars: job.scalars(), is_sparse: job.indices.is_some() }
    }

    #[inline(always)]
    fn average(self, average: T, value: T) -> T {
        let decay = self.scalars[1];
        if self.is_sparse { blend(average, value, decay) } else { follow(average, value, decay) }
    }

    #[inline(always)]
    fn speed(self, speed: T, grad: T, squares: T, mean: T) -> T {
        let [rate, _, momentum, epsilon] = self.scalars;
        let step = match self.is_sparse {
            true => T::ONE / (squares + epsilon - mean * mean).sqrt() * rate * grad,
            false => grad * rate / (squares - mean * mean + epsilon).sqrt(),
        };
        speed * momentum + step
    }
}

pub fn rms_prop<T: Field>(job: &Job, variables: &mut [Tensor]) -> Result<()> {
    let rule = RootMeanSquare::new(job);
    update!(job, variables, |[weight, squares, speed], grad| {
        let squares = rule.average(squares, grad * grad);
        let speed = rule.speed(speed, grad, squares, T::ZERO);
        [weight - speed, squares, speed]
    })
}

pub fn centered_rms_prop<T: Field>(job: &Job, variables: &mut [Tensor]) -> Result<()> {
    let rule = RootMeanSquare::new(job);
    update!(job, variables, |[weight, mean, squares, speed], grad| {
        let (mean, squares) = (rule.average(mean, grad), rule.average(squares, grad * grad));
        let speed = rule.speed(speed, grad, squares, mean);
        [weight - speed, mean, squares, speed]
    })
}

/// Adam's learning rate, corrected for averages that start at 0, then its other scalars.
fn adam_scalars<T: Field>(job: &Job) -> [T; 4] {
    let [power1, power2, rate, beta1, beta2, epsilon]: [T; 6] = job.scalars();
    [rate * (T::ONE - power2).sqrt() / (T::ONE - power1), beta1, beta2, epsilon]
}

pub fn adam<T: Field>(job: &Job, variables: &mut [Tensor]) -> Result<()> {
    let ([rate, beta1, beta2, epsilon], is_nesterov) = (adam_scalars(job), job.option);
    update!(job, variables, |[weight, mean, squares], grad| {
        let (mean, squares) = (follow(mean, grad, beta1), follow(squares, grad * grad, beta2));
        let direction = if is_nesterov { blend(mean, grad, beta1) } else { mean };
        [weight - direction * rate / (squares.sqrt() + epsilon), mean, squares]
    })
}

pub fn amsgrad<T: Real>(job: &Job, variables: &mut [Tensor]) -> Result<()> {
    let [rate, beta1, beta2, epsilon] = adam_scalars(job);
    update!(job, variables, |[weight, mean, squares, peak], grad| {
        let (mean, squares) = (follow(mean, grad, beta1), follow(squares, grad * grad, beta2));
        let peak = peak.at_least(squares);
        [weight - mean * rate / (peak.sqrt() + epsilon), mean, squares, peak]
    })
}

pub fn adamax<T: Real>(job: &Job, variables: &mut [Tensor]) -> Result<()> {
    let [power1, rate, beta1, beta2, epsilon]: [T; 5] = job.scalars();
    let rate = rate / (T::ONE - power1);
    update!(job, variables, |[weight, mean, peak], grad| {
        let (mean, peak) = (follow(mean, grad, beta1), (beta2 * peak).at_least(grad.abs()));
        [weight - rate * (mean / (peak + epsilon)), mean, peak]
    })
}

pub fn ftrl<T: Real>(job: &Job, variables: &mut [Tensor]) -> Result<()> {
    let [rate, l1, l2]: [T; 3] = job.scalars();
    let [shrinkage] = if job.scalars.len() > 4 { job.scalars_from(3) } else { [T::ZERO] };
    let [power]: [T; 1] = job.scalars_from(job.scalars.len() - 1);
    ensure!(rate > T::ZERO || job.option && rate == T::ZERO, "the learning rate must be positive");
    ensure!(power <= T::ZERO, "the power of the learning rate must not be positive");
    check_penalties(&[l1, l2, shrinkage])?;

    // The option keeps the linear slot multiplied by the rate, so that nothing is divided by it.
    let (factor, divisor) = if job.option { (rate, T::ONE) } else { (T::ONE, rate) };
    let (l1, l2, shrinkage) = (l1 * factor, (l2 + l2) * factor, shrinkage + shrinkage);
    macro_rules! with_root {
        (|$squares:ident| $root:expr) => {
            update!(job, variables, |[weight, $squares, linear], grad| {
                let old = $root;
                let $squares = $squares + grad * grad;
                let pull = (grad + shrinkage * weight) * factor;
                let new = $root;
                let linear = linear + (pull - (new - old) / divisor * weight);
                let weight = (l1 * linear.sign() - linear) / (new / divisor + l2);
                [if linear.abs() > l1 { weight } else { T::ZERO }, $squares, linear]
            })
        };
    }
    match power == T::of(-0.5) {
        true => with_root!(|squares| squares.sqrt()),
        false => with_root!(|squares| squares.pow(power.negated())),
    }
}

pub fn add_sign<T: Real>(job: &Job, variables: &mut [Tensor]) -> Result<()> {
    let [rate, base, gain, decay]: [T; 4] = job.scalars();
    by_agreement(job, variables, decay, &|agreement| rate * (base + gain * agreement))
}

pub fn power_sign<T: Real>(job: &Job, variables: &mut [Tensor]) -> Result<()> {
    let [rate, log_base, gain, decay]: [T; 4] = job.scalars();
    by_agreement(job, variables, decay, &|agreement| rate * (log_base * gain * agreement).exp())
}

/// Gradient descent at a rate that depends on whether the gradient has the sign of its average.
fn by_agreement<T: Real>(
    job: &Job,
    variables: &mut [Tensor],
    decay: T,
    rate: &dyn Fn(T) -> T,
) -> Result<()> {
    let [against, neither, along] = [T::ONE.negated(), T::ZERO, T::ONE].map(rate);
    update!(job, variables, |[weight, mean], grad| {
        let mean = blend(mean, grad, decay);
        let agreement = grad.sign() * mean.sign();
        let not_along = if agreement < T::ZERO { against } else { neither + agreement };
        [weight - (if agreement > T::ZERO { along } else { not_along }) * grad, mean]
    })
}
