//! Runs seeded cases of the fuzz targets, with no fuzzer and no sanitizer.

#[cfg(target_os = "linux")]
mod campaign;
#[cfg(target_os = "linux")]
mod inputs;

const USAGE: &str = "usage:
  flexlite-fuzz run TARGET|FOLDER CASES SEED   a folder stands for damaged copies of its models
  flexlite-fuzz replay TARGET FILE...          the target of a folder's cases is `corpus`
  flexlite-fuzz seeds TARGET FOLDER COUNT      writes a corpus for cargo-fuzz";

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("this needs Linux\n{USAGE}");
}

#[cfg(target_os = "linux")]
fn main() -> anyhow::Result<()> {
    use std::{fs, path::Path};

    use anyhow::{Context, bail};
    use inputs::Inputs;

    let arguments = Vec::from_iter(std::env::args().skip(1));
    let target = |name| flexlite_fuzz::targets::named(name).context("there is no such target");
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["run", source, cases, seed] => campaign::supervise(source, cases.parse()?, seed.parse()?)?,
        ["work", source, seed, first, end] => {
            campaign::work(&Inputs::new(source, seed.parse()?)?, first.parse()?..end.parse()?)?;
        }
        ["replay", name, ref files @ ..] => {
            for file in files {
                let is_accepted = (target(name)?.run)(&fs::read(file)?);
                println!("{file}: {}", if is_accepted { "accepted" } else { "refused" });
            }
        }
        ["seeds", name, folder, count] => {
            let seeds = (target(name)?.seeds)();
            fs::create_dir_all(folder)?;
            let stride = seeds.len().div_ceil(count.parse()?);
            for (number, seed) in seeds.iter().enumerate().step_by(stride) {
                fs::write(Path::new(folder).join(format!("seed-{number}")), seed)?;
            }
        }
        _ => bail!(USAGE),
    }
    Ok(())
}
