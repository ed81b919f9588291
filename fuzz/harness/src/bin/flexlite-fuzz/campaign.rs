//! Runs cases in a child process, so that a run outlives signals and hangs and finds every fault.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, fs, ops::Range, panic, path::Path, thread};

use anyhow::{Result, ensure};

use crate::inputs::Inputs;

/// A case that takes longer is a hang. `FUZZ_HANG_SECONDS` replaces it.
const HANG: Duration = Duration::from_secs(20);
/// Far above the memory limit of any case, so that only memory outside the budget reaches it.
const MOST_MEMORY: u64 = 1 << 30;
const FAULTS: &str = "target/fuzz-faults";

/// What the child prints once it has its seeds, and after each case.
const READY: &str = "ready";
const ACCEPTED: &str = "accepted";
const REFUSED: &str = "refused";

/// The child: prints one line for each case.
pub fn work(inputs: &Inputs, numbers: Range<u64>) -> Result<()> {
    let limit = libc::rlimit { rlim_cur: MOST_MEMORY as _, rlim_max: MOST_MEMORY as _ };
    #[expect(unsafe_code, reason = "the standard library cannot limit a process")]
    // SAFETY: the pointer is to a whole `rlimit`.
    let status = unsafe { libc::setrlimit(libc::RLIMIT_DATA, &limit) };
    ensure!(status == 0, "memory cannot be limited");
    static MESSAGE: std::sync::Mutex<Option<String>> = std::sync::Mutex::new(None);
    panic::set_hook(Box::new(|info| {
        MESSAGE.lock().unwrap().get_or_insert(info.to_string().replace('\n', "\t"));
    }));
    println!("{READY}");
    for number in numbers {
        match panic::catch_unwind(|| (inputs.target.run)(&inputs.get(number))) {
            Ok(is_accepted) => println!("{}", if is_accepted { ACCEPTED } else { REFUSED }),
            Err(_) => println!("{}", MESSAGE.lock().unwrap().take().unwrap_or_default()),
        }
    }
    Ok(())
}

/// The parent: reports each kind of fault once, and saves an input for it.
pub fn supervise(source: &str, cases: u64, seed: u64) -> Result<()> {
    let (inputs, start) = (Inputs::new(source, seed)?, Instant::now());
    let hang =
        env::var("FUZZ_HANG_SECONDS").map_or(Ok(HANG), |it| it.parse().map(Duration::from_secs))?;
    for (path, file) in inputs.paths.iter().zip(&inputs.seeds) {
        if !(inputs.target.run)(file) {
            println!("{} fails even undamaged", path.display());
        }
    }
    let (mut number, mut accepted, mut faults) = (0, 0, BTreeMap::<String, usize>::new());
    while number < cases {
        let mut command = Command::new(env::current_exe()?);
        command.args(["work", source]).args([seed, number, cases].map(|it| it.to_string()));
        let mut child = command.stdout(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        ensure!(lines.next().transpose()?.as_deref() == Some(READY), "the child did not start");
        let (sender, lines_in_time) = mpsc::channel();
        thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let mut is_alive = true;
        while is_alive && number < cases {
            let line = lines_in_time.recv_timeout(hang);
            is_alive = line.is_ok();
            let line = match line {
                Ok(line) => line,
                Err(RecvTimeoutError::Timeout) => format!("case {number} hangs"),
                Err(_) => format!("case {number} ends with {}", child.wait()?),
            };
            accepted += u64::from(line == ACCEPTED);
            if line != ACCEPTED && line != REFUSED {
                let count = faults.entry(kind(&line)).or_default();
                *count += 1;
                if *count == 1 {
                    println!("{}: {line}", save(&inputs, seed, number)?);
                }
            }
            number += 1;
        }
        child.kill()?;
        child.wait()?;
    }
    let mut shares = vec![0; inputs.seeds.len()];
    (0..cases).for_each(|number| shares[inputs.origin(number)] += 1);
    println!(
        "{source}: {cases} cases of seed {seed} in {:.0?}, from {} seeds with at least {} each; {accepted} accepted; {} faults of {} kinds",
        start.elapsed(),
        shares.len(),
        shares.iter().min().unwrap_or(&0),
        faults.values().sum::<usize>(),
        faults.len(),
    );
    ensure!(
        faults.is_empty(),
        "`flexlite-fuzz replay {} FILE` repeats a fault",
        inputs.target.name
    );
    Ok(())
}

/// The place of a panic and the start of its message, without the values that it quotes.
fn kind(line: &str) -> String {
    let mut parts = line.split('\t');
    let (place, message) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    place.chars().chain(message.chars().filter(|letter| !letter.is_ascii_digit())).collect()
}

fn save(inputs: &Inputs, seed: u64, number: u64) -> Result<String> {
    let path = Path::new(FAULTS).join(format!("{}-{seed}-{number}", inputs.target.name));
    fs::create_dir_all(FAULTS)?;
    fs::write(&path, inputs.get(number))?;
    Ok(path.display().to_string())
}
