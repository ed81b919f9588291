//! The real transports, with the server on a thread: shared memory, and a pseudo-terminal.

use std::process::Command;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::{fs::File, thread, time::Duration};

use flexlite::delegate::ops;
use flexlite::link::{Doorbell, Letterbox, Line, LinkPlatform, Mailbox, Serial, Trouble, Tty};
use flexlite::{ErrorKind, Options};
use rustix::pty::{self, OpenptFlags};

use crate::board::{KERNELS, MEMORY, options_with, server};
use crate::{assert_same, invoke, load, on_cpu};

const MODEL: &str = "small_int8_cnn";

struct Bell(SyncSender<()>, Receiver<()>, Duration);

impl Doorbell for Bell {
    fn ring(&mut self) {
        _ = self.0.try_send(());
    }

    fn wait(&mut self) -> Result<(), Trouble> {
        self.1.recv_timeout(self.2).map_err(|error| match error {
            RecvTimeoutError::Timeout => Trouble::Timeout,
            RecvTimeoutError::Disconnected => Trouble::Closed,
        })
    }

    fn start_timeout(&mut self, timeout: Duration) {
        self.2 = timeout;
    }
}

#[test]
fn threads_share_a_device_behind_a_mailbox() {
    static BOXES: [Letterbox; 2] = [const { Letterbox::new() }; 2];
    let platform = LinkPlatform::new("CORE", ops::ALL, || {
        let [(to_core, from_host), (to_host, from_core)] = [1; 2].map(sync_channel);
        let (doorbell, mut server) =
            (Bell(to_host, from_host, Duration::MAX), server(&KERNELS, MEMORY));
        thread::spawn(move || {
            server.serve(&mut Mailbox { inbox: &BOXES[0], outbox: &BOXES[1], doorbell })
        });
        let doorbell = Bell(to_core, from_core, Duration::MAX);
        Ok(Mailbox { inbox: &BOXES[1], outbox: &BOXES[0], doorbell })
    });
    let options = &options_with(Arc::new(platform.patience(Duration::from_secs(100))));
    thread::scope(|scope| {
        for name in [MODEL, MODEL, "blocks_int8"] {
            scope.spawn(move || {
                let (mut remote, mut cpu) = (load(name, options).unwrap(), on_cpu(name));
                assert!(remote.model().fallbacks().is_empty());
                for seed in 0..3 {
                    assert_same(
                        &invoke(&mut remote, seed).unwrap(),
                        &invoke(&mut cpu, seed).unwrap(),
                    );
                }
            });
        }
    });
}

/// The board's end of a new pseudo-terminal, the path of the host's, and a handle that keeps it open.
fn terminal() -> (File, String, File) {
    let master =
        pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::grantpt(&master).and(pty::unlockpt(&master)).unwrap();
    rustix::io::ioctl_fionbio(&master, true).unwrap();
    let path = pty::ptsname(&master, []).unwrap().into_string().unwrap();
    let flags = rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
    let held = rustix::fs::open(&path, flags, rustix::fs::Mode::empty()).unwrap();
    (master.into(), path, held.into())
}

/// Hangs up once it has read this many bytes.
struct Fragile(Tty, usize);

impl Line for Fragile {
    fn write(&mut self, bytes: &[u8]) -> Result<(), Trouble> {
        self.0.write(bytes)
    }

    fn read(&mut self, bytes: &mut [u8]) -> Result<usize, Trouble> {
        let len = self.0.read(bytes)?;
        self.1 = self.1.checked_sub(len).ok_or(Trouble::Closed)?;
        Ok(len)
    }

    fn start_timeout(&mut self, _: Duration) {}
}

fn serve_on_terminal(bytes: usize) -> (String, File) {
    let ((master, path, held), mut server) = (terminal(), server(&KERNELS, MEMORY));
    let line = Fragile(Tty::new(master, 115_200).unwrap(), bytes);
    thread::spawn(move || server.serve(&mut Serial::new(line)));
    (format!("serial:{path}"), held)
}

#[test]
fn a_terminal_serves_one_host_at_a_time() {
    let (device, _held) = serve_on_terminal(usize::MAX);
    let (model, folder) = (crate::path(MODEL), tempfile::tempdir().unwrap());
    let bench = |device: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_flexlite"));
        command.args(["bench", &model, "--runs", "2", "--device", device]).output().unwrap()
    };
    let output = bench(&format!("{device}@921600"));
    assert!(output.status.success(), "{output:?}");

    let mut interpreter = load(MODEL, &Options::default().device(&device)).unwrap();
    assert!(interpreter.model().fallbacks().is_empty());
    assert_same(&invoke(&mut interpreter, 0).unwrap(), &invoke(&mut on_cpu(MODEL), 0).unwrap());
    let message = String::from_utf8(bench(&device).stderr).unwrap();
    assert!(message.contains("another host is using it"), "{message}");
    drop(interpreter);

    let file = tempfile::NamedTempFile::new_in(&folder).unwrap();
    let rows = [
        (format!("{device}@0"), "the speed cannot be 0"),
        (format!("serial:{}", file.path().display()), "it is not a serial port"),
        (format!("serial:{}/none", folder.path().display()), "No such file"),
    ];
    for (device, cause) in rows {
        let message = String::from_utf8(bench(&device).stderr).unwrap();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_terminal_that_hangs_up_is_an_error() {
    let (device, _held) = serve_on_terminal(3000);
    let error =
        invoke(&mut load(MODEL, &Options::default().device(device)).unwrap(), 0).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io);
    assert!(error.to_string().ends_with("the line to the device is closed"), "{error}");
}

#[test]
fn a_terminal_that_is_silent_or_babbles_is_an_error() {
    for babble in ["", "U-Boot> "] {
        let (master, path, _held) = terminal();
        let mut board = Tty::new(master, 115_200).unwrap();
        let platform = LinkPlatform::serial(&format!("{path}@4000000"), ops::ALL);
        let options = options_with(Arc::new(platform.patience(Duration::from_millis(100))));
        let host =
            thread::spawn(move || flexlite::catalog::devices(&options).unwrap_err().to_string());
        while !babble.is_empty() && !host.is_finished() {
            board.start_timeout(Duration::ZERO);
            _ = board.write(babble.as_bytes());
        }
        assert_eq!(host.join().unwrap(), "platform SERIAL: the device has not answered for 100ms");
    }
}
