//! Repeats a run, and keeps its times.

use std::time::{Duration, Instant};

use crate::Result;

/// Without a number of runs, a model is timed for this long, and at least this often.
const USUAL_TIME: Duration = Duration::from_secs(1);
const FEWEST_RUNS: usize = 5;
/// Keeping every time of a tiny model would take more memory than the model does.
const MOST_KEPT: usize = 1 << 16;

#[derive(clap::Args)]
#[command(next_help_heading = super::benchmark_model::HEADING, rename_all = "snake_case")]
pub struct Pace {
    /// Keep timing for at least this long [default: 1, or 0 with --runs]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    min_secs: Option<Duration>,
    /// Start no further invoke after warming up, or timing, for this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    max_secs: Option<Duration>,
    /// Keep warming up for at least this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    warmup_min_secs: Option<Duration>,
    /// Pause for this long between invokes
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    run_delay: Option<Duration>,
    /// Start this many invokes a second, in place of --run_delay
    #[arg(long, value_name = "RATE", value_parser = period, allow_negative_numbers = true)]
    run_frequency: Option<Duration>,
}

/// How long runs took.
pub struct Times {
    pub count: usize,
    pub total: Duration,
    pub least: Duration,
    pub most: Duration,
    /// All of them, or a fair sample of very many, in ascending order.
    kept: Vec<Duration>,
}

impl Pace {
    pub fn warm_up(&self, runs: usize, run: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.repeat(runs, self.warmup_min_secs.unwrap_or_default(), run).map(drop)
    }

    /// Makes at least one run.
    pub fn time(&self, runs: Option<usize>, run: &mut dyn FnMut() -> Result<()>) -> Result<Times> {
        let shortest = self.min_secs.or(runs.is_none().then_some(USUAL_TIME));
        self.repeat(runs.unwrap_or(FEWEST_RUNS), shortest.unwrap_or_default(), run)
    }

    fn repeat(
        &self,
        fewest: usize,
        shortest: Duration,
        run: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Times> {
        let (mut times, mut random) = (Times::NONE, fastrand::Rng::with_seed(0));
        let (first, mut spent, mut due) = (Instant::now(), Duration::ZERO, Duration::ZERO);
        while times.count < fewest || spent < shortest {
            if self.max_secs.is_some_and(|longest| spent.max(due) > longest) {
                break;
            }
            if due > spent {
                std::thread::sleep(due - spent);
            }
            let start = Instant::now();
            run()?;
            let end = Instant::now();
            times.add(end - start, &mut random);
            spent = end - first;
            due = match self.run_frequency.filter(|period| !period.is_zero()) {
                Some(period) => due.saturating_add(period),
                None => spent.saturating_add(self.run_delay.unwrap_or_default()),
            };
        }
        times.kept.sort_unstable();
        Ok(times)
    }
}

impl Times {
    const NONE: Self = Self {
        count: 0,
        total: Duration::ZERO,
        least: Duration::MAX,
        most: Duration::ZERO,
        kept: Vec::new(),
    };

    pub fn percentile(&self, percent: usize) -> Duration {
        self.kept[((self.kept.len() - 1) * percent).div_ceil(100)]
    }

    fn add(&mut self, time: Duration, random: &mut fastrand::Rng) {
        self.count += 1;
        self.total += time;
        (self.least, self.most) = (self.least.min(time), self.most.max(time));
        if self.count <= MOST_KEPT {
            self.kept.push(time);
        } else if let Some(kept) = self.kept.get_mut(random.usize(..self.count)) {
            *kept = time;
        }
    }
}

/// A negative number stands for none.
fn seconds(text: &str) -> Result<Duration, &'static str> {
    duration(text, |seconds| seconds)
}

fn period(text: &str) -> Result<Duration, &'static str> {
    duration(text, f64::recip)
}

fn duration(text: &str, to_seconds: fn(f64) -> f64) -> Result<Duration, &'static str> {
    match text.parse::<f64>().or(Err("it is not a number"))? {
        ..=0.0 => Ok(Duration::ZERO),
        number => Duration::try_from_secs_f64(to_seconds(number)).or(Err("it is out of range")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn very_many_times_are_sampled_fairly() {
        let (mut times, mut random) = (Times::NONE, fastrand::Rng::with_seed(0));
        (1..=400_000).for_each(|time| times.add(Duration::from_micros(time), &mut random));
        times.kept.sort_unstable();
        assert_eq!((times.count, times.kept.len()), (400_000, MOST_KEPT));
        assert_eq!([times.least.as_micros(), times.most.as_micros()], [1, 400_000]);
        for percent in [10, 50, 90] {
            assert!(times.percentile(percent).as_micros().abs_diff(4000 * percent as u128) < 4000);
        }
    }
}
