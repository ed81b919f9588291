//! Timeouts, signals and disks that take no more.
#![allow(unsafe_code, reason = "signals and limits are the C library's")]

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use libc::{SIG_DFL, SIG_IGN, SIGHUP, SIGINT, SIGTERM};

use crate::folder::Folder;

/// A command in progress, which a failed test does not leave behind.
struct Running(Child);

impl Running {
    /// Starts it with this action for the signals, whatever the tests were started with.
    fn start(command: &mut Command, action: libc::sighandler_t) -> Self {
        // SAFETY: `signal` may be called between fork and exec.
        unsafe {
            command.pre_exec(move || {
                [SIGHUP, SIGINT, SIGTERM].into_iter().for_each(|it| _ = libc::signal(it, action));
                Ok(())
            })
        };
        Self(command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap())
    }

    fn send(&self, signal: i32) {
        // SAFETY: it takes plain numbers.
        assert_eq!(unsafe { libc::kill(self.0.id() as i32, signal) }, 0);
    }

    fn status(&mut self) -> ExitStatus {
        eventually(|| self.0.try_wait().unwrap())
    }

    /// Waits until it has used this many hundredths of a second of processor time.
    fn work_for(&self, ticks: u64) {
        eventually(|| (stat(self.0.id())?[11].parse::<u64>().unwrap() >= ticks).then_some(()));
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn eventually<T>(mut test: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = test() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// The fields of a process's `stat` from its state on.
fn stat(process: u32) -> Option<Vec<String>> {
    let text = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    Some(text.rsplit_once(") ")?.1.split(' ').map(String::from).collect())
}

/// With an input on which `spin` does not end, and a good file of each kind in `out`.
fn folder() -> Folder {
    let folder = Folder::new();
    folder.save("endless.npy", &[1], &[i32::MAX]);
    fs::create_dir(folder.path("out")).unwrap();
    for name in ["output_0.npy", "trace.json", "page.html"] {
        folder.write(&format!("out/{name}"), "good");
    }
    folder
}

#[test]
fn a_timeout_is_an_ordinary_error_whatever_is_going_on() {
    let folder = folder();
    let before = folder.files("out");
    let lines = [
        "run spin.tflite -i endless.npy -o out",
        "bench spin.tflite -i endless.npy --trace out/trace.json",
        "bench spin.tflite --runs 1000000000000",
        "bench spin.tflite -i endless.npy --compare --report out/page.html",
        // The model never finishes loading.
        "run /dev/stdin -o out",
    ];
    for line in lines {
        let (mut command, start) = (folder.command(line), Instant::now());
        let mut running =
            Running::start(command.arg("--timeout=0.2").stderr(Stdio::piped()), SIG_DFL);
        assert_eq!(running.status().code(), Some(1), "{line}");
        assert!(start.elapsed() >= Duration::from_millis(200), "{line}");
        let mut errors = String::new();
        running.0.stderr.take().unwrap().read_to_string(&mut errors).unwrap();
        assert_eq!(errors, "flexlite: timed out after 0.2 s; see --timeout\n", "{line}");
        assert_eq!(folder.files("out"), before, "{line}");
    }
}

#[test]
fn a_timeout_that_is_not_reached_changes_nothing() {
    let folder = folder();
    folder.save("five.npy", &[1], &[5]);
    folder.text("run spin.tflite -i five.npy -o out --timeout 1e18");
    assert_eq!(folder.load::<f32>("out/output_0.npy").1, [5.0]);
    for seconds in ["0", "-1", "nan", "inf", "5s"] {
        assert_eq!(folder.attempt(&format!("bench spin.tflite --timeout={seconds}")).0, Some(2));
    }
}

#[test]
fn ctrl_c_ends_an_invoke() {
    let folder = folder();
    let before = folder.files("out");
    let mut running =
        Running::start(&mut folder.command("run spin.tflite -i endless.npy -o out"), SIG_DFL);
    running.work_for(10);
    running.send(SIGINT);
    assert_eq!(running.status().signal(), Some(SIGINT));
    assert_eq!(folder.files("out"), before);
}

#[test]
fn a_signal_that_was_ignored_stays_so() {
    let folder = folder();
    let mut running =
        Running::start(&mut folder.command("run spin.tflite -i endless.npy -o out"), SIG_IGN);
    running.work_for(10);
    running.send(SIGHUP);
    running.work_for(20);
    assert!(running.0.try_wait().unwrap().is_none());
}

#[test]
fn a_signal_removes_a_file_that_is_half_written() {
    let folder = folder();
    let before = folder.files("out");
    // Enough steps for the trace to take a second or more to write.
    folder.save("many.npy", &[1], &[if cfg!(debug_assertions) { 20_000 } else { 300_000 }]);
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        let line = "bench spin.tflite -i many.npy --runs 1 --warmup 0 --trace out/trace.json";
        let mut running = Running::start(&mut folder.command(line), SIG_DFL);
        eventually(|| {
            let mut entries = fs::read_dir(folder.path("out")).unwrap().map(Result::unwrap);
            entries.find(|entry| entry.metadata().is_ok_and(|file| file.len() > 1000))
        });
        running.send(signal);
        assert_eq!(running.status().signal(), Some(signal));
        assert!(folder.files("out") == before);
    }
}

#[test]
fn a_signal_ends_the_trial_of_a_comparison() {
    let folder = folder();
    let mut running = Running::start(
        &mut folder.command("bench spin.tflite -i endless.npy --compare --timeout 200"),
        SIG_DFL,
    );
    let parent = running.0.id().to_string();
    let trial: u32 = eventually(|| {
        let entries = fs::read_dir("/proc").unwrap().flatten();
        let mut processes = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        processes.find(|&process| stat(process).is_some_and(|fields| fields[1] == parent))
    });
    running.send(SIGTERM);
    assert_eq!(running.status().signal(), Some(SIGTERM));
    eventually(|| stat(trial).is_none_or(|fields| fields[0] == "Z").then_some(()));
}

#[test]
fn a_second_ctrl_c_ends_a_command_that_is_stuck() {
    // Its timeout cannot be reported, since standard error is full.
    let (folder, (mut full, _unread)) = (folder(), UnixStream::pair().unwrap());
    full.set_nonblocking(true).unwrap();
    while full.write(&[0; 4096]).is_ok() {}
    full.set_nonblocking(false).unwrap();
    let mut command = folder.command("run spin.tflite -i endless.npy -o out --timeout 0.01");
    let mut running = Running::start(command.stderr(std::os::fd::OwnedFd::from(full)), SIG_DFL);
    for ticks in [10, 20] {
        if running.0.try_wait().unwrap().is_none() {
            running.work_for(ticks);
            running.send(SIGINT);
        }
    }
    assert_eq!(running.status().signal(), Some(SIGINT));
}

#[test]
fn a_file_size_limit_is_an_error_that_loses_nothing() {
    let folder = folder();
    let before = folder.files("out");
    folder.save("long.npy", &[2000, 2], &[1f32; 4000]);
    let cases = [
        ("run signatures.tflite --stream -i long.npy -o out", "output_0.npy"),
        ("bench demo.tflite --runs 5 --warmup 0 --trace out/trace.json", "trace.json"),
        ("bench spin.tflite --runs 1 --compare --device CPU --report out/page.html", "page.html"),
    ];
    for (line, name) in cases {
        let (mut command, limit) =
            (folder.command(line), libc::rlimit { rlim_cur: 4096, rlim_max: 4096 });
        // SAFETY: `setrlimit` may be called between fork and exec.
        unsafe { command.pre_exec(move || Ok(_ = libc::setrlimit(libc::RLIMIT_FSIZE, &limit))) };
        let done = command.output().unwrap();
        let errors = String::from_utf8(done.stderr).unwrap();
        let expected = format!("flexlite: writing out/{name}: File too large (os error 27)\n");
        assert_eq!((done.status.code(), errors), (Some(1), expected));
        assert_eq!(folder.files("out"), before, "{line}");
    }
}

#[test]
fn no_output_is_replaced_unless_all_can_be() {
    let folder = folder();
    folder.write("two.tflite", include_bytes!("../models/two_totals.tflite"));
    fs::create_dir(folder.path("out/output_1.npy")).unwrap();
    folder.save("pair.npy", &[1, 2], &[1f32, 2.0]);
    let (_, _, errors) = folder.attempt("run two.tflite -i pair.npy -o out");
    assert_eq!(errors, "flexlite: writing out/output_1.npy: it is not a regular file\n");
    fs::remove_dir(folder.path("out/output_1.npy")).unwrap();
    assert!(folder.files("out").values().eq([b"good"; 3]));
}

#[test]
fn a_report_to_a_full_device_is_an_error() {
    let folder = folder();
    for line in ["ops", "inspect spin.tflite --json", "classify", "completions bash"] {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let done = folder.command(line).stdout(full).output().unwrap();
        let errors = String::from_utf8(done.stderr).unwrap();
        assert!(done.status.code() == Some(1) && errors.contains("No space left"), "{errors}");
    }
}

#[test]
fn a_replaced_file_keeps_its_links_and_permissions_and_others_are_refused() {
    let folder = folder();
    let (trace, private) = (folder.path("out/trace.json"), fs::Permissions::from_mode(0o100600));
    fs::set_permissions(&trace, private.clone()).unwrap();
    symlink(&trace, folder.path("link")).unwrap();
    folder.text("bench spin.tflite --runs 1 --trace link");
    assert!(fs::read_to_string(&trace).unwrap().ends_with("\n]}\n"));
    assert_eq!(fs::metadata(&trace).unwrap().permissions(), private);

    let _socket = std::os::unix::net::UnixListener::bind(folder.path("socket")).unwrap();
    for (name, cause) in
        [("socket", "it is not a regular file"), ("spin.tflite", "it is the model")]
    {
        let (_, _, errors) = folder.attempt(&format!("bench spin.tflite --trace {name}"));
        assert_eq!(errors, format!("flexlite: writing {name}: {cause}\n"));
    }
    assert!(fs::metadata(folder.path("socket")).unwrap().file_type().is_socket());
}
