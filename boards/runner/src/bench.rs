//! `boards/run BOARD bench`: a model's instructions, RAM and flash.

use anyhow::Result;
use flexlite::cli::bench::{Arguments, Workload};
use flexlite::cli::report::{Report, print_json};
use flexlite::firmware::Board;
use serde_json::{Value, json};

use crate::job::{Invoke, Invoked, Reply, Step};
use crate::trial::{Loading, Trial};

pub fn main(board: Board, arguments: &Arguments, loading: Loading, json: bool) -> Result<()> {
    let trial = Trial::new(board, &arguments.subject, &arguments.engine, loading)?;
    let Workload { mut interpreter, turns, .. } = Workload::new(arguments, &|| trial.open_here())?;
    let mut sets = Vec::new();
    for turn in turns {
        turn.into_iter().try_for_each(|(at, input)| interpreter.set_input(at, input))?;
        let inputs = (0..interpreter.inputs().len()).map(|at| interpreter.input(at).cloned());
        sets.push(inputs.collect::<Result<Vec<_>, _>>()?);
    }
    // With no caches to fill, only a first invoke can differ from the rest.
    let (warmup, runs) = (arguments.warmup.min(1), arguments.runs.unwrap_or(1));
    let kinds = std::iter::repeat_n(false, warmup + runs).chain(arguments.profile.then_some(true));
    let run = |is_profiled| sets.iter().map(move |inputs| Invoke { inputs, is_profiled });
    let (reply, program) =
        trial.run(interpreter.outputs(), &Vec::from_iter(kinds.flat_map(run)))?;

    let total = |run: &[Invoked]| run.iter().map(|invoked| invoked.instructions).sum();
    let counted = reply.invoked.chunks(sets.len()).skip(warmup).take(runs);
    let mut counts: Vec<u64> = counted.map(total).collect();
    counts.sort_unstable();
    let (instructions, steps) = (counts[runs / 2], steps(&reply));
    let Reply { start_instructions, has_heap, arena, statics, stack, flash, .. } = reply;
    let ram = arena + statics + stack;
    let second_core = reply.waited.map(|waited| waited as f64 / total(&reply.invoked) as f64);
    if json {
        let (arena, heap) = if has_heap { (0, arena) } else { (arena, 0) };
        let mut object = json!({
            "instructions": instructions, "ram_bytes": ram, "flash_bytes": flash,
            "arena_bytes": arena, "heap_bytes": heap, "static_bytes": statics, "stack_bytes": stack,
            "init_instructions": start_instructions, "runs": runs,
            "board": board.name, "kernels": trial.kernels.name(), "firmware": program.display().to_string(),
        });
        if let Some(share) = second_core {
            object["second_core_share"] = share.into();
        }
        if arguments.profile {
            object["steps"] = steps.iter().map(describe).collect();
        }
        return Ok(print_json(&object)?);
    }
    let (mut report, kind) = (Report::default(), if has_heap { "heap at peak" } else { "arena" });
    report.line(format!("invoke    {instructions} instructions, which are not cycles"));
    if let Some(share) = second_core {
        report.line(format!("core 1    {:.1}% of all invokes' instructions", 100.0 * share));
    }
    report.line(format!("load      {start_instructions} instructions"));
    report
        .line(format!("RAM       {ram} bytes ({kind} {arena}, statics {statics}, stack {stack})"));
    report.line(format!("flash     {flash} bytes"));
    report.line(format!("kernels   {}", trial.kernels.name()));
    report.line(format!("firmware  {}", program.display()));
    let row = |(Step { origin, kernel, shape, instructions: own }, calls): &(Step, usize)| {
        let share = format!("{:.1}%", 100.0 * *own as f64 / instructions as f64);
        let (calls, shape) = (format!("{calls}x"), format!("{shape:?}"));
        vec![own.to_string(), share, calls, origin.to_string(), shape, kernel.clone()]
    };
    report.section("Instructions per step", steps.iter().map(row));
    Ok(report.print()?)
}

/// Each operator's calls of one kernel as one step, with their number.
fn steps(reply: &Reply) -> Vec<(Step, usize)> {
    let mut steps: Vec<(Step, usize)> = Vec::new();
    for step in reply.invoked.iter().flat_map(|invoked| &invoked.steps) {
        let is_same = |own: &Step| own.origin == step.origin && own.kernel == step.kernel;
        match steps.iter_mut().find(|(own, _)| is_same(own)) {
            Some((own, calls)) => {
                own.instructions += step.instructions;
                *calls += 1;
            }
            None => steps.push((step.clone(), 1)),
        }
    }
    steps
}

fn describe((Step { origin, kernel, shape, instructions }, calls): &(Step, usize)) -> Value {
    json!({
        "subgraph": origin.subgraph, "node": origin.node, "op": *origin.op,
        "kernel": kernel, "shape": shape, "calls": calls, "instructions": instructions,
    })
}
