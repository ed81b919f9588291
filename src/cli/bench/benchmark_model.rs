//! Turns the flags of TFLite's `benchmark_model` into those of `bench`. The ones that say something
//! new are ordinary flags, in `layers` and `timing`.

use std::ffi::{OsStr, OsString};

use anyhow::{Result, bail};
use clap_lex::OsStrExt;

pub const HEADING: &str = "As in TFLite's benchmark_model";
pub const HELP: &str = "\
These flags of benchmark_model work too: --graph, --num_threads, --num_runs, --warmup_runs,
--signature_to_run_for, --enable_op_profiling and --use_gpu.";

/// What a flag of `benchmark_model` means here.
#[derive(Clone, Copy)]
enum Meaning {
    Model,
    Threads,
    /// This flag, with the same value.
    Renamed(&'static str),
    /// This flag, if it is switched on.
    Implies(&'static str),
    /// It allows something, or tunes a part of TFLite, and the same work is timed without it.
    Nothing,
    /// It is refused for this reason, unless it is off or empty.
    Lacking(&'static str),
}

/// Names that end in `=` take a value. The others are switches.
const FLAGS: [(&str, Meaning); 14] = [
    ("graph=", Meaning::Model),
    ("num_threads=", Meaning::Threads),
    ("num_runs=", Meaning::Renamed("--runs=")),
    ("warmup_runs=", Meaning::Renamed("--warmup=")),
    ("signature_to_run_for=", Meaning::Renamed("--signature=")),
    ("enable_op_profiling", Meaning::Implies("--profile")),
    ("use_gpu", Meaning::Implies("--device=GPU")),
    (
        "use_xnnpack use_caching allow_fp16 verbose benchmark_name= output_prefix= \
         report_peak_memory_footprint memory_footprint_check_interval_ms= \
         max_profiling_buffer_entries= allow_dynamic_profiling_buffer_increase \
         release_dynamic_tensors optimize_memory_for_large_tensors= gpu_precision_loss_allowed \
         gpu_experimental_enable_quant gpu_inference_for_sustained_speed",
        Meaning::Nothing,
    ),
    (
        "use_nnapi use_hexagon use_coreml nnapi_accelerator_name= gpu_backend= \
         external_delegate_path= external_delegate_options= stable_delegate_settings_file=",
        Meaning::Lacking("flexlite has no such delegate; see `flexlite devices` and --device"),
    ),
    ("xnnpack_force_fp16", Meaning::Lacking("flexlite computes in the model's own types")),
    (
        "require_full_delegation max_delegated_partitions= min_nodes_per_partition=",
        Meaning::Lacking("a device takes every op that it can; --compare says which stay behind"),
    ),
    (
        "profiling_output_csv_file= op_profiling_output_file= result_file_path=",
        Meaning::Lacking("use --json or --trace"),
    ),
    ("output_filepath=", Meaning::Lacking("`flexlite run` writes outputs")),
    (
        "dry_run list_signatures print_preinvoke_state print_postinvoke_state",
        Meaning::Lacking("`flexlite inspect` describes a model"),
    ),
];

/// The command line in this command's own flags. That of another subcommand stays as it is.
pub fn translate(command_line: Vec<OsString>) -> Result<Vec<OsString>> {
    let subcommand = command_line.iter().skip(1).find(|word| !word.starts_with("-"));
    if subcommand.is_none_or(|word| word != "bench") {
        return Ok(command_line);
    }
    let (mut own, mut models) = (Vec::new(), Vec::new());
    let mut words = command_line.iter().map(OsString::as_os_str).peekable();
    while let Some(word) = words.next().filter(|&word| word != "--") {
        let (flag, value) = word.split_once("=").map_or((word, None), |(a, b)| (a, Some(b)));
        let Some((takes_value, meaning)) = look_up(flag) else {
            own.push(word.into());
            continue;
        };
        let value = value.or_else(|| match takes_value {
            true => words.next_if(|next| !next.starts_with("--")),
            false => words.next_if(|next| switch(next).is_some()),
        });
        let (flag, is_on) = (flag.display(), value.map_or(Some(true), switch));
        let value = match value {
            None if takes_value => bail!("{flag} needs a value"),
            Some(value) if !takes_value && is_on.is_none() => {
                bail!("{flag} takes true or false, not {value:?}")
            }
            _ => value.unwrap_or("true".as_ref()),
        };
        let with_value = |name: &str| OsString::from_iter([name.as_ref(), value]);
        match meaning {
            // An empty value, or -1, asks for the default.
            _ if value.is_empty() || value == "-1" => {}
            Meaning::Model => models.push(value.into()),
            Meaning::Threads if value == "0" => own.push("--threads=1".into()),
            Meaning::Threads => own.push(with_value("--threads=")),
            Meaning::Renamed(name) => own.push(with_value(name)),
            _ if is_on == Some(false) => {}
            Meaning::Implies(name) => own.push(name.into()),
            Meaning::Nothing => {}
            Meaning::Lacking(reason) => bail!("{flag} is not supported: {reason}"),
        }
    }
    models.extend(words.map(OsString::from));
    own.extend((!models.is_empty()).then(|| "--".into()));
    Ok([own, models].concat())
}

/// Whether the flag takes a value, and its meaning.
fn look_up(flag: &OsStr) -> Option<(bool, Meaning)> {
    let name = flag.to_str()?.strip_prefix("--")?;
    FLAGS.iter().find_map(|&(names, meaning)| {
        let known = names.split(' ').find(|known| known.trim_end_matches('=') == name)?;
        Some((known.ends_with('='), meaning))
    })
}

fn switch(value: &OsStr) -> Option<bool> {
    match value.to_str()? {
        "true" | "True" | "1" => Some(true),
        "false" | "False" | "0" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn translated(flags: &str) -> String {
        let words = format!("flexlite {flags}").split(' ').map(OsString::from).collect();
        match translate(words) {
            Ok(words) => words[1..].join(" ".as_ref()).into_string().unwrap(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn flags_become_our_own() {
        let rows = [
            ("bench --graph=a=b --num_threads=4", "bench --threads=4 -- a=b"),
            ("--json bench -i x --graph -m --num_threads -1", "--json bench -i x -- -m"),
            ("bench m --num_threads=0 --warmup_runs=0", "bench m --threads=1 --warmup=0"),
            ("bench --enable_op_profiling m --num_runs 7", "bench --profile m --runs=7"),
            ("bench --use_gpu true --enable_op_profiling=0 m", "bench --device=GPU m"),
            ("bench m --use_nnapi=false --use_xnnpack=true --external_delegate_path=", "bench m"),
            ("bench --signature_to_run_for=0 -- --graph=x", "bench --signature=0 -- --graph=x"),
            ("run --graph=x bench", "run --graph=x bench"),
            ("bench --graph --json", "--graph needs a value"),
            ("bench --use_gpu=yes", "--use_gpu takes true or false, not \"yes\""),
            ("bench --dry_run", "--dry_run is not supported: `flexlite inspect` describes a model"),
        ];
        rows.iter().for_each(|(flags, expected)| assert_eq!(translated(flags), *expected));
    }
}
