//! Prints the microseconds that one `Relu` of one value takes on a plugin. `dispatch.py` runs it.

use std::{env, time::Instant};

use flexlite::{Options, Result, eager::Context};

const CALLS: u32 = 20_000;

fn main() -> Result<()> {
    let plugin = env::args_os().nth(1).expect("usage: dispatch PLUGIN");
    let mut context = Context::new(&Options::default().threads(1).plugins(plugin))?;
    let x = context.tensor(&[1], &[1f32])?;
    let x = context.call("Relu", &[&x], &[])?;
    assert!(x.device().is_some_and(|name| !name.contains("CPU")), "the plugin has no Relu");
    let mut best = f64::MAX;
    for _ in 0..10 {
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| context.call("Relu", &[&x], &[]).map(drop))?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("{}", best * 1e6 / f64::from(CALLS));
    Ok(())
}
